//! A restored shell is as its user left it.

use std::os::unix::fs::symlink;

use persist_testkit::{Instance, MARKS, Persist, Run, Terminal, assert_contains, eventually, print_mark};

use crate::shells::{attach, in_each_shell, with_settings};

/// Cuts the power once all that came before is on disk.
fn cut_power(persist: &Instance, terminal: &Terminal) {
    terminal.run(&format!(" export LAST=$({})", print_mark(MARKS[0])));
    // The store writes in order, so a change that is acknowledged now comes after the commands.
    persist.ok("set dev --label saved");
    eventually("the exports to be stored", || persist.is_stored(MARKS[0]));
    persist.crash();
}

in_each_shell!(
    exports_come_back_on_top_of_the_start_up_files,
    the_directory_is_spelled_as_it_was,
    up_offers_the_sessions_own_commands,
);

fn exports_come_back_on_top_of_the_start_up_files(shell: &str) {
    let persist = with_settings(shell, "export GPU=rc GONE=rc EDITED=$(cat ~/edited)");
    persist.write("edited", "before");
    let odd = "a 'b' \"$c\" \\ \u{e9}!\n\x1b`d`";
    persist.write("odd", odd);
    let old = attach(&persist, shell, &[]);
    old.run(r#"export GPU=2 PATH="/added:$PATH" ODD="$(cat odd)""#);
    old.run(if shell == "fish" { "set -e GONE" } else { "unset GONE" });
    old.run(&format!("export API_TOKEN=$({})", print_mark(MARKS[1])));
    cut_power(&persist, &old);
    assert!(!persist.is_stored(MARKS[1]));
    persist.write("edited", "after");

    for _ in 0..2 {
        let new = attach(&persist, shell, &[]);
        assert_eq!(new.run("printenv GPU GONE EDITED API_TOKEN"), "2\nafter");
        assert_eq!(new.run("printenv PATH | grep -o /added:"), "/added:");
        new.run("printenv ODD >copy");
        assert_eq!(persist.wait_file("copy"), odd);
        persist.ok("stop dev");
    }
}

fn the_directory_is_spelled_as_it_was(shell: &str) {
    let persist = with_settings(shell, "cd /");
    persist.write("real/file", "");
    let link = persist.home().join("link");
    symlink("real", &link).unwrap();
    let old = attach(&persist, shell, &[]);
    old.enter("cd ~/link && sleep 600");
    persist.wait_until("dev", |status| status["foreground"] == "sleep");
    persist.ok("stop dev");

    assert_eq!(attach(&persist, shell, &[]).run("echo $PWD"), link.to_str().unwrap());
}

fn up_offers_the_sessions_own_commands(shell: &str) {
    let settings = match shell {
        "bash" => "HISTCONTROL=ignorespace HISTIGNORE='true*'",
        "zsh" => "HISTFILE=~/.history SAVEHIST=100; setopt hist_ignore_space",
        _ => "",
    };
    let persist = with_settings(shell, settings);
    let old = attach(&persist, shell, &[]);
    old.run("echo 'gr\u{f6}\u{df}e!' >>ran");
    old.run(if shell == "bash" { "true ignored" } else { " true hidden" });
    cut_power(&persist, &old);

    let new = attach(&persist, shell, &[]);
    new.enter("\x1b[A");

    eventually("a second run", || persist.wait_file("ran").lines().eq(["gr\u{f6}\u{df}e!"; 2]));
}

#[test]
fn a_command_of_several_lines_comes_back_and_none_is_written_twice() {
    let persist = with_settings("bash", "shopt -s histappend");
    let old = attach(&persist, "bash", &[]);
    old.enter("for n in 1; do\recho $n >ran\rdone");
    persist.wait_file("ran");
    old.wait_prompt();
    persist.ok("stop dev");

    assert_eq!(attach(&persist, "bash", &[]).run("history | grep -c 'for n in 1; d[o]'"), "1");
    persist.ok("stop dev");

    assert_eq!(persist.wait_file(".bash_history").matches("echo $n").count(), 1);
}

#[test]
fn clear_and_kill_forget_the_exports_and_no_history_stores_none() {
    for (options, forget) in [("", "clear dev"), ("", "kill dev"), ("--no-history", "stop dev")] {
        let persist = with_settings("bash", "");
        persist.ok(&format!("new dev {options}"));
        let terminal = attach(&persist, "bash", &[]);
        terminal.run(&format!("export PLAIN=$({})", print_mark(MARKS[0])));
        eventually("the export to be stored", || !options.is_empty() || persist.is_stored(MARKS[0]));

        persist.ok(forget);
        persist.run("run dev -- true");
        persist.run("stop dev");

        assert!(!persist.is_stored(MARKS[0]), "{forget}");
    }
}

#[test]
fn the_banner_has_the_time_when_an_idle_session_was_last_known_to_be_alive() {
    let persist = with_settings("bash", "");
    attach(&persist, "bash", &[]);
    let (date, alive) = (|| persist.bash("date '+%F %T'").run().ok(), persist.state_dir().join("alive"));
    let later = std::time::SystemTime::now() + std::time::Duration::from_secs(3);
    eventually("a beat", || {
        persist.status("dev");
        alive.metadata().and_then(|meta| meta.modified()).is_ok_and(|beat| beat > later)
    });
    persist.crash();
    let beat = persist.program("date").arg("-r").arg(&alive).arg("+%F %T").run().ok();
    eventually("a later second", || date() != beat);

    assert_contains!(attach(&persist, "bash", &[]).text(), &format!("interrupted {}", beat.trim()));
}

fn a_virtual_environment_is_active_again(shell: &str) {
    let persist = with_settings(shell, "");
    persist.bash("python3 -m venv --without-pip ml").run().ok();
    let old = attach(&persist, shell, &[]);
    let plain = old.run("printenv PATH | cksum");
    old.run(if shell == "fish" { "source ml/bin/activate.fish" } else { "source ml/bin/activate" });
    cut_power(&persist, &old);

    let new = attach(&persist, shell, &[]);

    assert!(new.text().ends_with("\n(ml) test>"), "{}", new.text());
    new.enter("python -c 'import sys; print(sys.prefix)' >prefix; deactivate");
    assert!(persist.wait_file("prefix").ends_with("/ml"));
    new.wait_text("the plain prompt", |text| text.ends_with("\ntest>"));
    assert_eq!(new.run("printenv PATH VIRTUAL_ENV | cksum"), plain);
}

#[test]
#[ignore = "needs Python, zsh and fish: tests/run shells"]
fn a_virtual_environment_is_active_again_with_tools() {
    ["bash", "zsh", "fish"].into_iter().for_each(a_virtual_environment_is_active_again);
}

#[test]
#[ignore = "needs direnv: tests/run shells"]
fn what_direnv_loaded_is_left_to_it_with_tools() {
    let persist = with_settings("bash", r#"eval "$(direnv hook bash)""#);
    persist.write("app/.envrc", format!("PATH_add tools; export APP={}", MARKS[1]));
    let old = attach(&persist, "bash", &[]);
    old.run("direnv allow app; cd app");
    old.run("PATH=/mine:$PATH");
    cut_power(&persist, &old);
    assert!(!persist.is_stored(MARKS[1]));

    let new = attach(&persist, "bash", &[]);

    assert_eq!(new.run("echo $APP"), MARKS[1]);
    new.run("cd");
    assert_eq!(new.run("echo $APP $PATH | grep -oE '^/mine|app/tools'"), "/mine");
}
