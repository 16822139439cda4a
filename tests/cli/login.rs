//! A caller that has not read the profile, such as ssh with a command or cron, still makes a session like a login.

use std::fs;
use std::process::Command;

use persist_testkit::{Instance, MARKS, Persist, Run, Terminal, assert_contains};

use crate::instance;

const SSH: (&str, &str) = ("SSH_CONNECTION", "192.0.2.1 50000 192.0.2.2 22");

/// The profile is noisy, and counts how often it is read.
fn with_profile(lines: &str) -> Instance {
    let instance = instance();
    let usual = fs::read_to_string(instance.home().join(".bash_profile")).unwrap();
    instance
        .write(".bash_profile", format!("{usual}echo Welcome; echo >>~/reads\nPATH=~/bin:$PATH\n{lines}\n"));
    instance
}

fn reads(instance: &Instance) -> usize {
    fs::read(instance.home().join("reads")).map_or(0, |lines| lines.len())
}

fn without_login(instance: &Instance, line: &str) -> Command {
    let mut command = instance.command(line);
    command.env_remove("XDG_CURRENT_DESKTOP").env("PATH", "/usr/bin:/bin");
    command
}

#[test]
fn a_shell_made_by_ssh_is_a_login_shell_that_reads_the_profile_once() {
    let instance = with_profile("umask 027; greet() { echo hello; }");
    instance.ok("new first -- cat");
    let mut attach = without_login(&instance, "attach dev");
    attach.envs([SSH]);

    let terminal = Terminal::spawn(attach);

    let report = terminal.run("shopt -q login_shell && echo $(greet) $(umask) ${PATH%%:*}");
    assert_eq!(report, format!("hello 0027 {}/bin", instance.home().display()));
    assert_eq!(reads(&instance), 1);
}

#[test]
fn a_command_gets_the_profiles_exports_and_the_callers_own_values_win() {
    let instance = with_profile("export EDITOR=ed COLOUR=red; persist list; sleep 600 &");
    instance.write_program(
        "bin/report",
        "#!/bin/sh\necho $EDITOR $COLOUR ${LANG:+language} >out; echo $PATH >path",
    );

    let mut new = without_login(&instance, "new job -- report");
    new.env("COLOUR", "teal").env_remove("LANG").env("PATH", "/venv/bin:/usr/bin:/bin").run().ok();

    assert_eq!(instance.wait_file("out"), "ed teal language");
    assert!(instance.wait_file("path").starts_with(&format!("/venv/bin:{}/bin:", instance.home().display())));
}

#[test]
fn a_caller_that_has_logged_in_does_not_read_the_profile_again() {
    let instance = with_profile("export EDITOR=ed");
    let mut login = instance.program("bash");
    login.arg("-l").env_remove("XDG_CURRENT_DESKTOP").envs([SSH]);
    let terminal = Terminal::spawn(login);

    terminal.run("unset EDITOR; sh -c 'persist new dev; true'");

    assert_eq!(instance.ok("run dev -- 'echo ${EDITOR-unset}'"), "unset\n");
    assert_eq!(reads(&instance), 1);
}

#[test]
fn a_secret_in_the_profile_is_not_stored_and_is_found_again_at_a_start() {
    let instance = with_profile(&format!("export API_TOKEN={}", MARKS[0]));
    without_login(&instance, "new job -- sh -c 'echo $API_TOKEN >token'").run().ok();
    instance.wait_state("job", "exited");
    instance.crash();
    assert!(!instance.is_stored(MARKS[0]));
    fs::remove_file(instance.home().join("token")).unwrap();

    without_login(&instance, "start job").run().ok();

    assert_eq!(instance.wait_file("token"), MARKS[0]);
}

#[test]
fn a_caller_that_lacks_the_users_state_folder_uses_it_all_the_same() {
    let instance = instance();
    instance.command("new dev").env("XDG_STATE_HOME", instance.home().join("state")).run().ok();
    instance.crash();

    assert_contains!(without_login(&instance, "list").run().ok(), "dev");
}

#[test]
fn a_first_use_over_ssh_takes_the_state_folder_from_the_profile() {
    let instance = with_profile("export XDG_STATE_HOME=~/state");

    without_login(&instance, "new dev").envs([SSH]).run().ok();

    assert!(instance.home().join("state/persist").exists());
    assert!(!instance.home().join(".local/state/persist").exists());
}
