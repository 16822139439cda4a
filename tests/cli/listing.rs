//! What `list`, `status`, `read` and `--help` show.

use persist_testkit::{Persist, Run, Terminal, assert_contains};

use crate::instance;

#[test]
fn the_table_shows_state_foreground_command_and_directory() {
    let persist = instance();
    persist.write("site/index.html", "");
    let terminal = persist.shell("dev");
    terminal.enter("cd site; sleep 600");
    persist.start("done", "exit 3");
    persist.wait_state("done", "exited");
    let status = persist.wait_until("dev", |status| status["foreground"] == "sleep");
    assert_eq!(status["clients"], 1);
    assert_eq!(status["cwd"].as_str(), persist.home().join("site").to_str());

    for line in ["list", "ls", ""] {
        let table = persist.ok(line);
        let row = |name| table.lines().find(|row| row.contains(name)).unwrap_or_default();
        assert_contains!(row("dev"), "running", "1", "sleep", "site");
        assert_contains!(row("done"), "exited", "3");
    }
}

#[test]
fn json_has_the_promised_fields_also_for_an_ended_session() {
    let persist = instance();
    assert_eq!(persist.ok("list --json").trim(), "[]");
    persist.ok("new live");
    persist.ok("new ended -- true");
    persist.wait_state("ended", "exited");

    assert_eq!(persist.names(), ["ended", "live"]);
    for session in persist.list() {
        for field in ["name", "state", "pid", "clients", "cwd", "command", "workspace", "exit_code"] {
            assert!(session.get(field).is_some(), "no {field} in {session}");
        }
    }
    assert!(persist.status("ended")["pid"].is_null());
}

#[test]
fn commands_that_change_a_session_report_it_as_json() {
    let persist = instance();
    for (line, state) in
        [("new", "running"), ("stop", "stopped"), ("start", "running"), ("restart", "running")]
    {
        assert_eq!(persist.json(&format!("{line} dev --json"))["state"], state, "{line}");
    }
    assert_eq!(persist.json("rename dev work --json")["name"], "work");
}

#[test]
fn colour_is_for_terminals_and_no_color_turns_it_off() {
    let persist = instance();
    persist.ok("new dev");
    let escapes = |no_color| {
        let mut command = persist.command("list");
        command.env("NO_COLOR", no_color);
        let mut terminal = Terminal::spawn(command);
        assert_eq!(terminal.wait_exit(), 0);
        terminal.count_raw("\x1b")
    };

    assert!(escapes("") > 0);
    assert_eq!(escapes("1"), 0);
    assert!(!persist.ok("list").contains('\x1b'));
}

#[test]
fn control_characters_in_paths_labels_titles_and_program_names_stay_text() {
    let persist = instance();
    let trap = "a\x1b]0;owned\x07\u{9b}2J\nb";
    persist.write(&format!("{trap}/file"), "");
    let script =
        r"printf '\e]2;x\177y\a'; name=$'\e]0;x\a'; ln -s $(type -p bash) $name; exec ./$name -c read";
    persist.start(&format!("job --cwd '{trap}' --label '{trap}'"), script);
    assert_eq!(persist.wait_until("job", |status| status["foreground"] == "\x1b]0;x\x07")["label"], trap);

    for line in ["list", "status job"] {
        let mut terminal = persist.terminal(line);
        assert_eq!(terminal.wait_exit(), 0);
        for control in ["\x1b]", "\x07", "\x7f", "\u{9b}", "\nb"] {
            assert_eq!(terminal.count_raw(control), 0, "{control:?} in {line}");
        }
    }
}

#[test]
fn read_gives_plain_text_with_soft_wraps_joined() {
    let persist = instance();
    persist.start("job --size 20x5", r"printf '\e[31mred\e[m\n%050d\n10%%\r99%%\n' 0; seq 8");
    persist.wait_state("job", "exited");

    assert_eq!(persist.read("job"), format!("red\n{:050}\n99%\n1\n2\n3\n4\n5\n6\n7\n8\n", 0));
}

#[test]
fn status_shows_what_the_session_uses() {
    let persist = instance();
    persist.start("job", "sleep 600 & sleep 600 & wait");

    let status = persist.wait_until("job", |status| status["usage"]["tasks"] == 3);
    assert!(status["usage"]["memory_bytes"].as_u64() > Some(0), "{status}");
}

#[test]
fn the_workspace_is_the_option_else_the_projects_root_else_the_directory() {
    let persist = instance();
    for file in ["repo/.git/HEAD", "repo/src/file", "project/.persist.toml", "project/src/file", "plain/file"]
    {
        persist.write(file, "");
    }
    let cases = [
        ("repo/src", "", "repo"),
        ("project/src", "", "project"),
        ("plain", "", "plain"),
        ("repo", "--workspace ../plain", "plain"),
    ];

    for (n, (cwd, option, workspace)) in cases.into_iter().enumerate() {
        persist
            .command(&format!("new s{n} {option} -- true"))
            .current_dir(persist.home().join(cwd))
            .run()
            .ok();
        assert_eq!(
            persist.status(&format!("s{n}"))["workspace"].as_str(),
            persist.home().join(workspace).to_str()
        );
    }
}

#[test]
fn help_describes_every_command_and_starts_nothing() {
    let persist = instance();
    let help = persist.ok("--help");
    for verb in
        ["attach", "new", "list", "status", "detach", "stop", "start", "restart", "kill", "rename", "read"]
    {
        assert_contains!(help, verb);
        assert_contains!(persist.ok(&format!("{verb} --help")), &format!("persist {verb}"));
    }
    assert_contains!(persist.ok("--version"), env!("CARGO_PKG_VERSION"));
    assert!(persist.processes().is_empty());
}
