//! An editor's tabs, as far as they can be shown without the editor. tests/vscode has the real one.

use std::path::PathBuf;
use std::process::Command;

use persist_testkit::{
    Instance, MARKS, Persist, Run, Terminal, assert_contains, eventually, print_mark, process,
};

use crate::instance;

/// Stands where VS Code has its script, and signs a mark as that does.
const SCRIPT: &str = r#"nonce=$VSCODE_NONCE; unset VSCODE_NONCE
sign() { printf '\e]633;E;%s;%s\a' "$1" "${2-$nonce}"; }"#;

/// A server as Remote-SSH lays it out, whose `code` command prints its version.
pub fn install_server(persist: &Instance, version: &str) -> PathBuf {
    let root = format!(".vscode-server/cli/servers/Stable-{version}/server");
    let scripts = "out/vs/workbench/contrib/terminal/common/scripts";
    persist.write(&format!("{root}/{scripts}/shellIntegration-bash.sh"), SCRIPT);
    for program in ["bin/remote-cli/code", "bin/helpers/browser.sh", "extensions/git/dist/askpass.sh"] {
        persist.write_program(&format!("{root}/{program}"), &format!("#!/bin/sh\necho {version}"));
    }
    persist.home().join(root)
}

/// Gives a command the environment of a tab in the folder `app`.
pub fn in_tab(persist: &Instance, mut command: Command, version: &str, nonce: &str) -> Command {
    let server = install_server(persist, version);
    let workspace = persist.write("app/src/file", "").ancestors().nth(2).unwrap().to_owned();
    let path = command.get_envs().find(|(name, _)| *name == "PATH").unwrap().1.unwrap().display().to_string();
    command
        .env("PATH", format!("{}/bin/remote-cli:{path}", server.display()))
        .env("BROWSER", server.join("bin/helpers/browser.sh"))
        .env("GIT_ASKPASS", server.join("extensions/git/dist/askpass.sh"))
        .envs([("TERM_PROGRAM", "vscode"), ("VSCODE_NONCE", nonce)])
        .env("PERSIST_WORKSPACE", &workspace)
        .current_dir(workspace);
    command
}

pub fn open(command: Command) -> Terminal {
    let terminal = Terminal::spawn(command);
    terminal.wait_prompt();
    terminal
}

/// A tab of the window that has been open since the tests began.
fn tab(persist: &Instance, nonce: &str) -> Terminal {
    open(in_tab(persist, persist.command("shell"), "one", nonce))
}

/// A tab whose parent, the editor, has only just started.
pub fn tab_of_new_window(persist: &Instance, version: &str, nonce: &str) -> Command {
    in_tab(persist, persist.bash("persist shell; exit"), version, nonce)
}

fn session_of(tab: &Terminal) -> String {
    tab.run("echo $PERSIST_SESSION")
}

/// Types in the tab, closes it, and returns its session's name.
pub fn use_and_close(persist: &Instance, mut tab: Terminal) -> String {
    let name = session_of(&tab);
    let client = serde_json::from_value(persist.status(&name)["client_pids"][0].take()).unwrap();
    tab.hang_up();
    process::wait_gone(client);
    persist.wait_until(&name, |status| status["clients"] == 0);
    name
}

#[test]
fn each_tab_has_its_own_session_named_after_the_workspace() {
    let persist = instance();
    let (first, second) = (tab(&persist, "a"), tab(&persist, "b"));

    assert_eq!([session_of(&first), session_of(&second)], ["app-1", "app-2"]);
    assert_eq!(persist.status("app-2")["workspace"], persist.home().join("app").to_str().unwrap());
}

#[test]
fn a_closed_tabs_job_goes_on_and_a_new_terminal_does_not_bring_it_back() {
    let persist = instance();
    let mut closed = tab(&persist, "a");
    closed.enter("sleep 600");
    persist.wait_until("app-1", |status| status["foreground"] == "sleep");
    closed.hang_up();
    persist.wait_until("app-1", |status| status["clients"] == 0);

    assert_eq!(session_of(&tab(&persist, "b")), "app-2");
    assert_eq!(persist.status("app-1")["foreground"], "sleep");
}

#[test]
fn a_revived_tab_returns_to_its_own_session_and_clears_its_old_buffer() {
    let persist = instance();
    for nonce in ["a", "b", "c"] {
        use_and_close(&persist, tab(&persist, nonce));
    }
    persist.stop_supervisor();

    let revived = open(tab_of_new_window(&persist, "one", "b"));

    assert_eq!(session_of(&revived), "app-2");
    assert_eq!(revived.count_raw("\x1b[3J"), 1);
}

#[test]
fn tabs_that_open_together_adopt_each_shell_once() {
    let persist = instance();
    for nonce in ["a", "b", "c"] {
        use_and_close(&persist, tab(&persist, nonce));
    }

    let commands = ["d", "e", "f", "g", "h"].map(|nonce| tab_of_new_window(&persist, "one", nonce));
    let tabs = commands.map(Terminal::spawn);

    let mut names: Vec<_> = tabs.iter().inspect(|tab| _ = tab.wait_prompt()).map(session_of).collect();
    names.sort();
    assert_eq!(names, ["app-1", "app-2", "app-3", "app-4", "app-5"]);
}

#[test]
fn a_session_that_no_tab_made_is_never_adopted() {
    let persist = instance();
    in_tab(&persist, persist.command("new app-1"), "one", "a").run().ok();
    persist.ok("run app-1 -- true");

    assert_eq!(session_of(&open(tab_of_new_window(&persist, "one", "b"))), "app-2");
}

#[test]
fn a_split_opens_in_its_own_directory_instead_of_adopting() {
    let persist = instance();
    use_and_close(&persist, tab(&persist, "a"));

    let mut split = tab_of_new_window(&persist, "one", "b");
    split.current_dir(persist.home().join("app/src"));

    assert_eq!(open(split).run("echo $PERSIST_SESSION ${PWD##*/}"), "app-2 src");
}

#[test]
fn after_a_reboot_a_tab_restores_the_shell_in_its_directory_with_the_new_environment() {
    let persist = instance();
    let before = tab(&persist, "a");
    before.run(&format!("cd src; sign old; {}", print_mark(MARKS[0])));
    persist.wait_saved("app-1", MARKS[0]);
    persist.crash();

    let mut command = tab_of_new_window(&persist, "two", "new-tab");
    command.env("FRESH", "yes");
    let after = open(command);

    after.wait_text("a new prompt", |text| {
        text.split("started again").nth(1).is_some_and(|new| new.contains('>'))
    });
    assert_eq!(after.run("echo $PERSIST_SESSION ${PWD##*/} $FRESH $(code)"), "app-1 src yes two");
    assert_eq!(after.count_raw("633;E;old;new-tab"), 1);
}

#[test]
fn a_tab_that_nobody_typed_in_leaves_nothing_behind() {
    let persist = instance();
    let mut untouched = tab(&persist, "a");
    let shell = persist.pid("app-1");
    untouched.send("\x1b[?62;4c\x1b[I");

    untouched.hang_up();

    eventually("the session to go", || persist.list().is_empty());
    process::wait_gone(shell);
}

#[test]
fn a_shell_that_was_sent_something_or_renamed_stays() {
    let persist = instance();
    let tabs = [tab(&persist, "a"), tab(&persist, "b"), tab(&persist, "c")];
    persist.ok("run app-1 -- true");
    persist.ok("rename app-2 notes");

    tabs.into_iter().for_each(|mut tab| tab.hang_up());

    eventually("only the third to go", || persist.names() == ["app-1", "notes"]);
    persist.wait_until("notes", |status| status["clients"] == 0);
    assert_eq!(persist.ok("prune notes"), "");
    assert_eq!(persist.ok("prune"), "removed app-1 (running)\n");
}

#[test]
fn an_untouched_tab_that_is_relaunched_gets_the_new_environment() {
    let persist = instance();
    let mut old = tab(&persist, "a");
    let mut command = in_tab(&persist, persist.command("shell"), "one", "a");
    command.env("FRESH", "yes");

    let new = open(command);

    assert_eq!(old.wait_exit(), 0);
    assert_eq!(new.run("echo $FRESH"), "yes");
    assert_eq!(persist.names(), ["app-1"]);
}

#[test]
fn marks_carry_the_nonce_of_the_tab_that_shows_them_and_forged_ones_do_not() {
    let persist = instance();
    let first = tab(&persist, "FIRST-NONCE");
    first.run("sign old; sign forged guess; sign longer ${nonce}x");
    first.wait_raw("633;E;old;FIRST-NONCE\x07");
    use_and_close(&persist, first);

    let second = open(tab_of_new_window(&persist, "one", "SECOND-NONCE"));
    let watcher = persist.shell("app-1");
    second.run("sign new; echo $nonce QUIXOTIC");

    second.wait_raw("633;E;old;SECOND-NONCE");
    second.wait_raw("633;E;new;SECOND-NONCE");
    assert_eq!(second.count_raw("NONCE"), 2);
    persist.wait_saved("app-1", "QUIXOTIC");
    watcher.wait_for("QUIXOTIC");
    assert_eq!(watcher.count_raw("NONCE"), 0);
    assert!(!persist.is_stored("FIRST-NONCE") && !persist.is_stored("SECOND-NONCE"));
}

#[test]
fn a_session_made_inside_a_tab_can_be_attached_and_detached_there() {
    let persist = instance();
    let tab = tab(&persist, "a");
    tab.run("export VSCODE_SHELL_INTEGRATION=1; persist new job -- env");
    persist.wait_state("job", "exited");
    let inherited = persist.ok("read job --lines 1000");
    assert!(!["SHELL_AFTER", "SHELL_INTEGRATION", "NONCE"].iter().any(|name| inherited.contains(name)));

    tab.enter("persist attach inner");
    persist.wait_until("inner", |status| status["clients"] == 1);
    assert_eq!(persist.ok("run inner -- code"), "one\n");
    tab.send(persist_testkit::DETACH);

    tab.wait_for("detached from 'inner'");
    assert_eq!(persist.status("app-1")["clients"], 1);
}

#[test]
fn the_tab_takes_the_name_and_directory_of_what_it_shows() {
    let persist = instance();
    let tab = tab(&persist, "a");
    let process = PathBuf::from(format!("/proc/{}", tab.pid()));
    let is_called = |name: &str| std::fs::read_to_string(process.join("cmdline")).unwrap().starts_with(name);
    eventually("the shell's name", || is_called("bash\0"));

    tab.enter("cd src; read -t 1.5 <> <(:); tail -f /dev/null");

    eventually("the job's name", || is_called("tail\0"));
    assert!(process.join("cwd").read_link().unwrap().ends_with("app/src"));
}

#[test]
fn a_job_that_ends_stays_in_view_and_runs_again_only_if_asked() {
    let persist = instance();
    persist.start("job", "echo run $$ >>runs; read -r; echo broken; exit 3");
    let id = persist.status("job")["id"].as_str().unwrap().to_owned();
    let mut tab = persist.terminal(&format!("shell --session {id}"));
    persist.wait_until("job", |status| status["clients"] == 1);
    assert_eq!(persist.terminal("shell --session job --if-detached").wait_exit(), 0);

    tab.enter("");
    assert_contains!(tab.wait_for("Run it again?"), "broken", "exit code 3");
    tab.enter("y");
    persist.wait_until("job", |status| status["clients"] == 1);
    tab.enter("");
    eventually("a second question", || tab.count_raw("Run it again?") == 2);
    tab.enter("");

    assert_eq!(tab.wait_exit(), 0);
    assert_eq!(persist.wait_file("runs").lines().count(), 2);
}

#[test]
fn the_tab_of_a_job_that_has_ended_follows_whoever_starts_renames_or_kills_it() {
    let persist = instance();
    persist.start("job", "echo ready; read -r line; echo got $line; exit 3");
    persist.ok("stop job");
    let mut tab = persist.terminal("shell --session job");
    tab.wait_for("job was stopped.\nRun it again?");
    tab.enter("source .venv/bin/activate");
    eventually("a second question", || tab.count_raw("Run it again?") == 2);

    persist.ok("rename job deploy");
    persist.ok("start deploy");
    persist.wait_until("deploy", |status| status["clients"] == 1);
    tab.enter("this");
    assert_contains!(tab.wait_for("deploy failed: exit code 3.\nRun it again?"), "got this");

    persist.ok("kill deploy");
    assert_eq!(tab.wait_exit(), 0);
}

#[test]
fn the_tab_of_a_tmux_pane_stays_through_a_respawn_and_goes_with_the_pane() {
    let persist = instance();
    persist.ok("tmux new-session -d -s team 'echo first; cat'");
    let mut tab = persist.terminal("shell --session team");
    tab.wait_for("first");

    persist.ok("tmux respawn-pane -k -t team 'echo sec$(echo ond); read -r line; exit 3'");
    tab.wait_for("second");
    tab.enter("");

    assert_eq!(tab.wait_exit(), 0);
}

#[test]
fn a_tab_whose_shell_has_gone_can_have_a_new_one_and_adopts_none() {
    let persist = instance();
    use_and_close(&persist, open(tab_of_new_window(&persist, "one", "a")));
    let reopen = |name: &str| {
        let line = format!("persist shell --session {name} --or-new -- $SHELL; exit");
        session_of(&open(in_tab(&persist, persist.bash(&line), "one", name)))
    };

    assert_eq!([reopen("0123456789ab"), reopen("app-1")], ["app-2", "app-1"]);
}

#[test]
fn an_extension_that_takes_persist_for_the_shell_gets_the_shell() {
    let persist = instance();

    for flags in ["-c", "-lc", "--login -c"] {
        assert_eq!(persist.ok(&format!("{flags} 'echo $0 ${{BASH:+bash}}' name")), "name bash\n");
    }
}

#[test]
fn what_was_cleared_from_a_tab_is_not_repainted_and_stays_in_the_log() {
    let persist = instance();
    let first = open(tab_of_new_window(&persist, "one", "a"));
    first.run("seq -f old-%g 100");

    persist.ok("clear app-1 --screen");
    use_and_close(&persist, first);

    let text = open(tab_of_new_window(&persist, "one", "b")).text();
    assert!(text.contains("app-1") && !text.contains("old-"), "{text}");
    assert_contains!(persist.ok("read app-1 --all"), "old-1\n", "old-100\n");
}

#[test]
fn when_persist_cannot_start_the_tab_says_why_and_is_a_plain_shell() {
    let persist = instance();
    persist.configure("history_lines = 'many'");

    let tab = tab(&persist, "a");

    assert_contains!(tab.text(), "config.toml:1", "plain shell");
    assert_eq!(tab.run("echo $$"), tab.pid().to_string());
}

/// Leaves `app-1` detached, with a job running.
fn leave_job(persist: &Instance) {
    let mut tab = tab(persist, "a");
    tab.enter("cat");
    persist.wait_until("app-1", |status| status["foreground"] == "cat");
    tab.hang_up();
    persist.wait_until("app-1", |status| status["clients"] == 0);
}

#[test]
fn ctrl_c_by_itself_interrupts_the_job_of_a_reopened_tab() {
    let persist = instance();
    leave_job(&persist);
    let reopened = Terminal::spawn(tab_of_new_window(&persist, "one", "b"));
    persist.wait_until("app-1", |status| status["clients"] == 1);

    reopened.send("\x03");

    persist.wait_until("app-1", |status| status["foreground"] == "bash");
}

#[test]
fn copilots_terminal_neither_adopts_nor_is_adopted() {
    let persist = instance();
    use_and_close(&persist, tab(&persist, "a"));
    let mut copilot = tab_of_new_window(&persist, "one", "b");
    copilot.envs([("GIT_EDITOR", ":"), ("GIT_PAGER", "cat"), ("GIT_MERGE_AUTOEDIT", "no")]);

    assert_eq!(use_and_close(&persist, open(copilot)), "app-2");

    let tabs = ["c", "d"].map(|nonce| open(tab_of_new_window(&persist, "one", nonce)));
    assert_eq!(tabs.each_ref().map(session_of), ["app-1", "app-3"]);
}

#[test]
fn a_mistake_in_the_settings_keeps_no_tab_from_its_running_session() {
    let persist = instance();
    leave_job(&persist);
    persist.configure("histroy_lines = 1");
    let by_name = in_tab(&persist, persist.command("shell --session app-1"), "one", "b");

    let _adopting = Terminal::spawn(tab_of_new_window(&persist, "one", "c"));
    persist.wait_until("app-1", |status| status["clients"] == 1);
    let _named = Terminal::spawn(by_name);
    persist.wait_until("app-1", |status| status["clients"] == 2);
}
