//! `persist setup vscode`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use persist_testkit::{Instance, Persist, Run, assert_contains};
use serde_json::{Value, json};

use crate::instance;

const REMOTE: &str = ".vscode-server/data/Machine/settings.json";
const LOCAL: &str = ".config/Code/User/settings.json";
const PROFILES: &str = "terminal.integrated.profiles.linux";
const DEFAULT: &str = "terminal.integrated.defaultProfile.linux";

const HANDWRITTEN: &str = r#"// Mine.
{
	"editor.fontSize": 13, /* small */
	"terminal.integrated.profiles.linux": {
		// The old way.
		"tmux": { "path": "tmux" },
	},
	"terminal.integrated.defaultProfile.linux": "tmux", // for now
	"terminal.integrated.persistentSessionScrollback": 500,
}
"#;

fn text(persist: &Instance, file: &str) -> String {
    fs::read_to_string(persist.home().join(file)).unwrap()
}

fn settings(persist: &Instance, file: &str) -> Value {
    serde_json::from_str(&text(persist, file)).unwrap()
}

#[test]
fn a_remote_ssh_server_gets_the_profile_and_the_desktop_beside_it_does_not() {
    let persist = instance();
    crate::editor::install_server(&persist, "one");
    persist.write(LOCAL, "{}");

    let printed = persist.json("setup vscode --print");
    assert!(!persist.home().join(REMOTE).exists());
    assert_contains!(persist.ok("setup vscode"), REMOTE);

    let written = settings(&persist, REMOTE);
    assert_eq!(written, printed);
    assert_eq!(written[PROFILES]["persist"]["path"], env!("CARGO_BIN_EXE_persist"));
    assert_eq!(written[DEFAULT], "persist");
    assert!(
        written["terminal.integrated.automationProfile.linux"]["path"].as_str().unwrap().ends_with("/bash")
    );
    assert_eq!(written["terminal.integrated.persistentSessionScrollback"], 10_000);
    assert_eq!(text(&persist, LOCAL), "{}");
}

#[test]
fn with_no_server_the_desktop_gets_it_and_keeps_its_shell() {
    let persist = instance();
    assert_contains!(persist.fails("setup vscode"), "--settings");

    for (path, shell) in [(json!("/bin/bash"), "/bin/bash"), (json!(["/nowhere/zsh", "/bin/sh"]), "/bin/sh")]
    {
        let login = json!({ "path": path, "args": ["-l"], "env": { "A": "1" } });
        persist.write(LOCAL, json!({ DEFAULT: "login", PROFILES: { "login": login } }).to_string());

        persist.ok("setup vscode");

        let ours = &settings(&persist, LOCAL)[PROFILES]["persist"];
        assert_eq!((&ours["args"], &ours["env"]["A"]), (&json!(["shell", "--", shell, "-l"]), &json!("1")));
    }
}

#[test]
fn a_profile_of_the_users_own_with_our_name_is_neither_taken_over_nor_removed() {
    let persist = instance();
    let mine = json!({ DEFAULT: "persist", PROFILES: { "persist": { "path": "persist", "args": ["attach", "dev"] } } });
    persist.write(REMOTE, mine.to_string());

    assert_contains!(persist.fails("setup vscode"), "rename it");
    persist.ok("setup vscode --undo");

    assert_eq!(settings(&persist, REMOTE), mine);
}

#[test]
fn a_file_as_people_save_it_survives_and_an_undo_gives_back_its_bytes() {
    let windows = format!("\u{feff}{}", HANDWRITTEN.replace('\n', "\r\n"));
    for original in [HANDWRITTEN, &windows, "{\n    \"a\": 1\n}\n"] {
        let persist = instance();
        persist.write(REMOTE, original);

        persist.ok("setup vscode");
        let changed = text(&persist, REMOTE);
        assert_contains!(persist.ok("setup vscode"), "already set up");
        persist.ok("setup vscode --undo");

        assert_contains!(changed, &format!("\"{DEFAULT}\": \"persist\""), "10000");
        assert_eq!(changed.matches("//").count(), original.matches("//").count());
        assert_eq!(changed.lines().count() == changed.matches("\r\n").count(), original.contains('\r'));
        assert_eq!(text(&persist, REMOTE), original);
    }
}

#[test]
fn an_undo_leaves_what_the_user_has_changed_since() {
    let persist = instance();
    persist.write(REMOTE, "");
    persist.ok("setup vscode");
    persist.write(REMOTE, text(&persist, REMOTE).replace("10000", "77"));

    persist.ok("setup vscode --undo");

    assert_eq!(settings(&persist, REMOTE), json!({ "terminal.integrated.persistentSessionScrollback": 77 }));
}

#[test]
fn a_broken_file_is_named_with_its_line_and_left_alone() {
    let persist = instance();
    for broken in ["{\n\"a\": 1 \"b\": 2}", "{\n\"terminal.integrated.profiles.linux\": []}"] {
        persist.write(REMOTE, broken);

        assert_contains!(persist.fails("setup vscode"), "settings.json:2:");
        assert_eq!(text(&persist, REMOTE), broken);
    }
}

#[test]
fn a_linked_file_stays_linked_and_a_read_only_one_is_refused() {
    let persist = instance();
    let real = persist.write("dotfiles/settings.json", "{}");
    symlink(&real, persist.home().join("link.json")).unwrap();
    fs::set_permissions(&real, fs::Permissions::from_mode(0o444)).unwrap();
    assert_contains!(persist.fails("setup vscode --settings link.json"), "--print");
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();

    persist.ok("setup vscode --settings link.json");

    assert_eq!(settings(&persist, "dotfiles/settings.json")[DEFAULT], "persist");
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn the_doctor_asks_for_an_earlier_set_up_to_be_run_again() {
    const CHAT: &str = "chat.tools.terminal.terminalProfile.linux";
    for (file, setup) in [(REMOTE, "setup vscode"), ("own.json", "setup vscode --settings own.json")] {
        let persist = instance();
        let report = || {
            persist.command("doctor").output().map(|said| String::from_utf8(said.stdout)).unwrap().unwrap()
        };
        persist.write(file, "{}");
        persist.ok(setup);
        let mut earlier = settings(&persist, file);
        earlier.as_object_mut().unwrap().remove(CHAT);
        persist.write(file, earlier.to_string());
        assert_contains!(report(), "must be set up again", file, "persist setup vscode");

        persist.ok(setup);

        assert!(settings(&persist, file)[CHAT]["path"].as_str().unwrap().ends_with("/bash"));
        assert!(!report().contains("set up again"));
    }
}

#[test]
fn a_shell_that_was_chosen_in_the_editor_is_kept_wherever_it_was_written() {
    const MACHINE: &str = ".local/share/code-server/Machine/settings.json";
    let persist = instance();
    let args = || settings(&persist, MACHINE)[PROFILES]["persist"]["args"].take();
    let laptops =
        json!({ DEFAULT: "mine", PROFILES: { "mine": { "path": "/opt/laptop/sh", "args": ["-l"] } } });
    persist.write(".local/share/code-server/User/settings.json", laptops.to_string());

    assert_contains!(persist.ok("setup vscode"), "and run sh");
    assert_eq!(args(), json!(["shell", "--", "sh", "-l"]));

    let mut later = settings(&persist, MACHINE);
    later[DEFAULT] = json!("bash");
    persist.write(MACHINE, later.to_string());
    persist.ok("setup vscode");
    assert_contains!(persist.ok("setup vscode"), "already set up");
    assert_eq!(args(), json!(["shell", "--", "bash"]));

    assert_contains!(persist.fails("setup vscode -- nosuchsh"), "no shell 'nosuchsh'");
    persist.ok("setup vscode -- /bin/sh");
    assert_eq!(args(), json!(["shell", "--", "/bin/sh"]));
}

#[test]
fn a_desktops_tasks_do_not_depend_on_a_shell_that_only_it_has() {
    let persist = instance();
    persist.write(LOCAL, "{}");

    persist.ok("setup vscode");

    let tasks = &settings(&persist, LOCAL)["terminal.integrated.automationProfile.linux"];
    assert_eq!(tasks["path"], "${env:SHELL}");
}

#[test]
fn codespaces_and_a_server_in_a_folder_of_its_own_are_found() {
    let persist = instance();
    let files = [".vscode-remote", "elsewhere"].map(|folder| format!("{folder}/data/Machine/settings.json"));
    files.iter().for_each(|file| _ = persist.write(file, "{}"));

    persist.command("setup vscode").env("VSCODE_AGENT_FOLDER", persist.home().join("elsewhere")).run().ok();

    files.iter().for_each(|file| assert_eq!(settings(&persist, file)[DEFAULT], "persist"));
}
