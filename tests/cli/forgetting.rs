//! `prune`, `clear`, `kill` and `--no-history`: what goes, what stays, and that no byte is left.

use persist_testkit::process::{self, Signal};
use persist_testkit::{Instance, MARKS, Persist, Run, assert_contains, eventually, print_mark};

use crate::{AWAIT_GO, go, instance};

const SECRET: &str = MARKS[0];
const KEPT: &str = MARKS[1];

/// The secret is in `job`'s history and on its screen, and has been stored more than once.
fn with_secret() -> Instance {
    let persist = instance();
    persist.write("secret", format!("{SECRET}\n"));
    persist.start("other", &format!("{}; sleep 600", print_mark(KEPT)));
    persist.start("job", r"printf '\e]2;%s\a' $(<secret); cat secret; seq 3000; cat secret; sleep 600");
    persist.wait_saved("job", SECRET);
    persist.wait_saved("other", KEPT);
    persist.ok("restart job");
    persist.wait_until("job", |status| status["foreground"] == "sleep");
    persist
}

#[track_caller]
fn assert_forgotten(persist: &Instance) {
    eventually("the secret to leave the disk", || !persist.is_stored(SECRET));
    persist.crash();
    assert_contains!(persist.read("other"), KEPT);
    assert!(!persist.is_stored(SECRET));
}

#[test]
fn kill_leaves_no_byte_behind() {
    let persist = with_secret();

    persist.ok("kill job");

    assert_forgotten(&persist);
}

#[test]
fn kill_leaves_no_byte_behind_though_the_machine_crashes_straight_after() {
    let persist = with_secret();

    persist.ok("kill job");
    persist.crash();

    assert_eq!(persist.names(), ["other"]);
    assert_forgotten(&persist);
}

#[test]
fn prune_leaves_no_byte_behind() {
    let persist = with_secret();
    persist.ok("stop job");

    persist.ok("prune");

    assert_forgotten(&persist);
}

#[test]
fn clear_leaves_no_byte_behind_and_the_session_running() {
    let persist = with_secret();
    let pid = persist.pid("job");

    persist.ok("clear job");

    assert_eq!(persist.pid("job"), pid);
    assert_eq!(persist.read("job").trim(), "");
    assert_forgotten(&persist);
}

#[test]
fn clear_works_on_an_ended_session() {
    let persist = with_secret();
    persist.ok("stop job");

    persist.ok("clear job");

    assert_eq!(persist.read("job").trim(), "");
    assert_forgotten(&persist);
}

#[test]
fn cleared_history_does_not_come_back_from_a_report_left_in_the_inbox() {
    let persist = instance();
    persist.write("secret", format!("{SECRET}\n"));
    persist.start("job", &format!("{AWAIT_GO}; cat secret"));
    let (holder, supervisor) = (persist.holder_pid("job"), persist.supervisor_pid());
    process::signal(supervisor, Signal::STOP);
    go(&persist);
    process::wait_gone(holder);
    process::signal(supervisor, Signal::CONT);
    persist.wait_output("job", SECRET);

    persist.ok("clear job");
    persist.stop_supervisor();

    assert_eq!(persist.read("job").trim(), "");
    eventually("the secret to leave the disk", || !persist.is_stored(SECRET));
}

#[test]
fn kill_forgets_the_command_line_and_the_environment_too() {
    let persist = instance();
    persist.command(&format!("new job -- sh -c 'sleep 600' {SECRET}")).env("PLAIN", KEPT).run().ok();
    assert!(persist.is_stored(SECRET) && persist.is_stored(KEPT));

    persist.ok("kill job");

    eventually("both to leave the disk", || !persist.is_stored(SECRET) && !persist.is_stored(KEPT));
}

#[test]
fn a_session_without_history_never_writes_its_output_to_disk() {
    let persist = instance();
    let mut terminal = persist.shell("dev --no-history");
    terminal.run(&format!(r"echo {SECRET}; seq 3000; printf '\e]2;%s\a' {SECRET}; echo {SECRET}"));
    terminal.detach();
    assert_contains!(persist.shell("dev").text(), SECRET);

    // With the supervisor down, a holder's last checkpoint goes to a file of its own.
    let holder = persist.holder_pid("dev");
    persist.start("other", &format!("{}; sleep 600", print_mark(KEPT)));
    persist.wait_saved("other", KEPT);
    persist.stop_supervisor();
    process::signal(holder, Signal::TERM);
    process::wait_gone(holder);

    assert!(!persist.is_stored(SECRET));
    assert_eq!(persist.names(), ["dev", "other"]);
    assert!(!persist.is_stored(SECRET));
}

/// One session in each state that `prune` tells apart.
fn with_every_state() -> Instance {
    let persist = instance();
    persist.ok("new interrupted");
    persist.crash();
    for line in ["new idle", "new busy -- sleep 600", "new exited -- true", "new stopped", "stop stopped"] {
        persist.ok(line);
    }
    persist.wait_state("exited", "exited");
    persist
}

#[test]
fn prune_removes_ended_sessions_and_interrupted_ones_only_if_asked() {
    let persist = with_every_state();

    assert_contains!(persist.ok("prune"), "exited", "stopped");
    assert_eq!(persist.names(), ["busy", "idle", "interrupted"]);

    persist.ok("prune --interrupted");
    assert_eq!(persist.names(), ["busy", "idle"]);
}

#[test]
fn a_dry_run_and_an_age_that_nothing_has_reached_remove_nothing() {
    let persist = with_every_state();

    let report = persist.ok("prune --dry-run");
    persist.ok("prune --interrupted --older-than 1h");

    assert!(report.contains("exited") && report.contains("stopped") && !report.contains("idle"), "{report}");
    assert_eq!(persist.list().len(), 5);
}

#[test]
fn prune_spares_sessions_that_a_project_or_a_restart_policy_declares() {
    let persist = instance();
    persist.write(".persist.toml", "[[session]]\nname = \"server\"\n");
    persist.ok("up");
    persist.ok("down");
    persist.ok("new agent --restart always");
    persist.ok("stop agent");

    persist.ok("prune");

    assert_eq!(persist.names(), ["agent", "home-server"]);
}
