//! `persist setup agents`. That the agents take what it writes is shown in `agent_clis`.

use std::fs;

use persist_testkit::{Persist, Run, assert_contains};

use crate::instance;

const ALL: &str = "setup agents claude codex gemini opencode copilot";
const OWN: [(&str, &str); 5] = [
    (
        ".claude/settings.json",
        "{\n  \"hooks\": {\n    \"SessionStart\": [\n      {\"hooks\": []}\n    ]\n  }\n}\n",
    ),
    (".claude.json", "{\n\t\"theme\": \"dark\"\n}"),
    (".codex/config.toml", "# mine\nmodel = 'x'\n\n[mcp_servers.other]\ncommand = 'y' # why\n"),
    (".gemini/settings.json", "{\n  // mine\n  \"ui\": {}\n}\n"),
    (".config/opencode/opencode.jsonc", "{\n  \"mcp\": {\n    \"other\": 1,\n  },\n}\n"),
];

#[test]
fn it_keeps_the_users_settings_however_they_are_saved_and_undo_gives_back_every_byte() {
    for (mark, newline) in [("", "\n"), ("\u{feff}", "\r\n")] {
        let persist = instance();
        let own = OWN.map(|(file, text)| (file, mark.to_owned() + &text.replace('\n', newline)));
        own.iter().for_each(|(file, text)| _ = persist.write(file, text));
        let read = |file: &str| fs::read_to_string(persist.home().join(file)).unwrap_or_default();
        let is_as_it_was = || own.iter().for_each(|(file, text)| assert_eq!(read(file), *text));

        assert_contains!(
            persist.ok(&format!("{ALL} --print")),
            "~/.codex/config.toml",
            "[mcp_servers.persist]"
        );
        is_as_it_was();
        assert!(!persist.ok(ALL).contains("already"));
        own.iter().for_each(|(file, _)| assert_contains!(read(file), env!("CARGO_BIN_EXE_persist")));
        assert_contains!(read(".copilot/hooks/persist.json"), "report --hook copilot done");
        assert!(persist.ok(ALL).lines().all(|line| line.ends_with("already set up")));

        persist.ok("setup agents --undo");
        is_as_it_was();
        for ours in
            [".copilot/mcp-config.json", ".copilot/hooks/persist.json", ".config/opencode/plugins/persist.js"]
        {
            assert!(!persist.home().join(ours).exists(), "{ours}");
        }
    }
}

#[test]
fn it_follows_a_moved_program_and_leaves_a_server_of_the_users_own_and_a_broken_file() {
    let persist = instance();
    let hook = r#"{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "'/o ld/persist' report --hook claude-code"}]}]}}"#;
    let (hooks, own) = (
        persist.write(".claude/settings.json", hook),
        r#"{"mcpServers": {"persist": {"command": "persist"}}}"#,
    );
    let (servers, broken) =
        (persist.write(".claude.json", own), persist.write(".gemini/settings.json", "{\n\"hooks\": 1"));

    assert_contains!(persist.fails("setup agents claude gemini"), ".gemini/settings.json:");

    let [hooks, servers, broken] = [hooks, servers, broken].map(|file| fs::read_to_string(file).unwrap());
    assert!(hooks.matches("--hook").count() == 1 && !hooks.contains("/o ld"), "{hooks}");
    assert_eq!([servers, broken], [own, "{\n\"hooks\": 1"]);
    assert_contains!(persist.fails("setup agents vim"), "none of the agents");
}

#[test]
fn a_hook_says_nothing_outside_a_session_and_is_ignored_from_anything_but_its_agent() {
    let persist = instance();
    let outcome = persist.command("report --hook gemini working").run_with_input(b"not JSON");
    assert_eq!((outcome.code, outcome.stdout + &outcome.stderr), (0, String::new()));

    persist.ok("new dev");
    persist.ok("run dev -- 'echo {} | persist report --hook gemini done'");
    assert!(persist.status("dev")["agent"].is_null());
}
