//! Completion, `logs`, `config`, `doctor` and the man pages.

use persist_testkit::{Persist, Run, Terminal, assert_contains};

use crate::instance;

fn completes_names_in(shell: &str, set_up: &str) {
    let instance = instance();
    instance.ok("new zebra-crossing -- sleep 600");
    instance.write(".zshrc", "");
    let terminal = Terminal::spawn(instance.program(shell));
    terminal.enter(&format!("{set_up}; printf 'load%s\\n' ed"));
    terminal.wait_for("loaded");
    terminal.send("persist status zeb\t");
    terminal.wait_for("persist status zebra-crossing");
    terminal.enter("");
    terminal.wait_for("sleep 600");
}

#[test]
fn tab_completes_live_names_in_bash() {
    completes_names_in("bash", "source <(persist completions bash)");
}

#[test]
#[ignore = "needs zsh: tests/run shells"]
fn tab_completes_live_names_in_zsh() {
    let set_up = "persist completions zsh > _persist; fpath=(~ $fpath); autoload compinit; compinit -u";
    completes_names_in("zsh", set_up);
}

#[test]
#[ignore = "needs fish: tests/run shells"]
fn tab_completes_live_names_in_fish() {
    completes_names_in("fish", "persist completions fish | source");
}

#[test]
fn logs_tell_one_sessions_story_and_can_be_followed() {
    let instance = instance();
    instance.ok("new alpha");
    instance.start("quiz", "cat");
    let follower = instance.terminal("logs quiz --follow");
    follower.wait_for("quiz: started bash");
    instance.ok("kill alpha quiz");
    assert!(!follower.wait_for("quiz: stopped").contains("alpha"));
    assert_contains!(instance.ok("logs"), "supervisor", "alpha: stopped");
}

#[test]
fn the_settings_that_config_prints_can_be_read_back() {
    let instance = instance();
    instance.configure("detach_key = 'c-]'\nhistory_bytes = '1M'\nhosts = ['me@box']");
    let (settings, printed) = (instance.json("config --json"), instance.ok("config"));
    instance.configure(&printed);
    assert_eq!(instance.json("config --json"), settings);
    assert_eq!(
        (settings["history_bytes"].as_u64(), settings["hosts"][0].as_str()),
        (Some(1 << 20), Some("me@box"))
    );
}

#[test]
fn each_commands_help_begins_with_what_the_list_says_of_it() {
    let instance = instance();
    let squeezed = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    for parent in ["", "remote", "setup", "config"] {
        let list = instance.ok(&format!("{parent} -h"));
        let lines = list.lines().skip_while(|line| *line != "Commands:").take_while(|line| !line.is_empty());
        let commands = lines.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
        for command in commands.filter(|command| !["", "help"].contains(command)) {
            let help = instance.ok(&format!("help {parent} {command}"));
            let about = squeezed(help.split("\n\n").next().unwrap());
            assert_contains!(squeezed(&list), &format!("{command} {about}"));
        }
    }
}

#[test]
fn the_manual_covers_every_command_and_every_key_of_both_files() {
    let instance = instance();
    instance.ok("manual .");
    let help = instance.ok("help");
    let listed =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands: Vec<&str> = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next()).collect();
    assert!(commands.contains(&"attach"));
    for command in commands.into_iter().filter(|command| !["", "help"].contains(command)) {
        assert!(instance.home().join(format!("man/man1/persist-{command}.1")).exists(), "{command}");
    }
    let page =
        |name: &str| std::fs::read_to_string(instance.home().join(format!("man/man1/{name}.1"))).unwrap();
    assert_contains!(page("persist"), ".SH FILES", ".SH ENVIRONMENT", ".SH EXAMPLES");
    assert_contains!(page("persist-setup-vscode"), "\\-\\-undo", "Make every VS Code tab a session.");
    let (settings, schema) = (instance.json("config --json"), instance.json("config --schema"));
    let keys = [&settings, &schema["definitions"]["Session"]["properties"]]
        .map(|all| all.as_object().unwrap().keys());
    for key in keys.into_iter().flatten() {
        assert_contains!(include_str!("../../client/cli/manual/persist.toml.5"), key);
        assert_contains!(include_str!("../../docs/configuration.md"), key);
    }
}

#[test]
fn doctor_says_what_the_direct_launcher_lacks_and_finds_a_bad_config() {
    let instance = instance();
    let report = instance.json("doctor --json");
    assert_eq!(
        (report["survives"]["logout"].as_bool(), report["survives"]["boot"].as_bool()),
        (Some(true), Some(false))
    );
    instance.configure("\nhistory_lines = 'many'");
    let broken = instance.run("doctor");
    assert_eq!(broken.code, 1);
    assert_contains!(broken.stdout, "config.toml:2", "direct launcher");
}

#[test]
fn doctor_finds_an_editor_profile_whose_program_is_gone() {
    let instance = instance();
    instance.write(".vscode-server/data/Machine/settings.json", "{}");
    assert_contains!(instance.ok("doctor"), "has no profile");
    instance.ok("setup vscode");
    assert_contains!(instance.ok("doctor"), "terminals are sessions");
    instance
        .bash("sed -i 's|/persist\"|/moved/persist\"|' .vscode-server/data/Machine/settings.json")
        .run()
        .ok();
    assert_contains!(instance.run("doctor").stdout, "/moved/persist, which is gone");
}

#[test]
fn a_host_cannot_be_an_option_of_ssh() {
    assert_contains!(instance().command("--host=-oProxyCommand=x list").run().failed(1), "not a host");
}
