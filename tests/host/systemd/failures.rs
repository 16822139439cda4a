//! Nothing of persist's is a single point of failure.

use persist_testkit::host::{Container, Host};
use persist_testkit::{MARKS, Outcome, Persist, assert_contains, eventually, print_mark};

use crate::AWAIT_GO;

/// These pids are the container's own.
const KILL_DAEMONS: &str = "kill -9 $(pgrep -x persistd)";

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn shells_outlive_a_kill_of_every_persist_daemon_and_clients_reconnect() {
    let host = Container::boot();
    let dev = host.user("dev");
    dev.ok("new job -- sh -c 'echo >>runs; while :; do date +%N; sleep 0.05; done'");
    let terminal = dev.shell("dev");
    terminal.run(&format!("kept=42; {}", print_mark(MARKS[0])));
    dev.wait_saved("dev", MARKS[0]);
    let pids = ["dev", "job"].map(|name| dev.pid(name));

    for before in ["true", "systemctl --user daemon-reexec"] {
        let holder = dev.holder_pid("dev");
        dev.sh(before);
        host.root(KILL_DAEMONS);

        dev.wait_until("dev", |status| status["holder_pid"] != holder && status["clients"] == 1);
        terminal.enter(&format!("echo $kept after {holder}"));
        terminal.wait_for(&format!("42 after {holder}"));
        dev.wait_until("job", |status| status["state"] == "running" && status["usage"].is_object());
        assert_eq!(["dev", "job"].map(|name| dev.pid(name)), pids);
    }

    assert_eq!(dev.read("dev").matches(MARKS[0]).count(), 1);
    assert_eq!(dev.sh("wc -l <runs"), "1");
    dev.ok("kill job");
    assert!(!host.test(&format!("kill -0 {}", pids[1])));
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn after_a_holders_crash_an_exit_status_is_unknown_not_invented() {
    let host = Container::boot();
    let dev = host.user("dev");
    dev.ok(&format!("new job -- sh -c '{AWAIT_GO}; exit 3'"));
    let holder = dev.holder_pid("job");
    host.root(&format!("kill -9 {holder}"));
    dev.wait_until("job", |status| status["holder_pid"].is_number() && status["holder_pid"] != holder);

    dev.sh("touch go");

    let status = dev.wait_state("job", "exited");
    assert!(status["exit_code"].is_null() || status["exit_code"] == 3, "{status}");
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn output_lost_with_a_holder_is_marked_and_a_gap() {
    let host = Container::boot();
    let dev = host.user("dev");
    dev.ok("new dev");
    let count = format!("{}; until [ -e go ]; do echo n$((++n)); sleep 0.02; done", print_mark(MARKS[0]));
    let run = format!("run dev --json --id count -- '{count}'");
    let _waiting = dev.terminal(&run);
    dev.wait_saved("dev", MARKS[0]);
    let holder = dev.holder_pid("dev");

    host.root(&format!("kill -9 {holder}"));

    dev.wait_until("dev", |status| status["holder_pid"].is_number() && status["holder_pid"] != holder);
    dev.wait_output("dev", "output may be missing here");
    dev.sh("touch go");
    let joined = dev.run(&run).stdout;
    assert_contains!(joined, r#""gap":true"#, "output may be missing here");
    assert_eq!(dev.json("run dev --json -- echo later")["gap"], false);
    dev.ok("stop dev");
    assert_eq!(dev.json("read dev --json --since 0")["gap"], true);
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn a_command_that_dies_with_its_holder_is_not_run_again() {
    let host = Container::boot();
    let dev = host.user("dev");
    dev.ok("new job -- sh -c 'echo >>runs; echo up; exec sleep 600'");
    dev.wait_output("job", "up");

    host.root(&format!("kill -9 {} {}", dev.holder_pid("job"), dev.pid("job")));

    dev.wait_until("job", |status| status["state"] == "exited" || status["state"] == "interrupted");
    host.wait("! pgrep -f '[p]ersistd hold'");
    assert_eq!(dev.sh("wc -l <runs"), "1");
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn restarting_the_supervisor_or_replacing_the_binaries_disturbs_no_session() {
    let host = Container::boot();
    let dev = host.user("dev");
    let terminal = dev.shell("old");
    let holder = dev.holder_pid("old");

    dev.sh("systemctl --user restart persistd.service");
    assert_eq!(terminal.run("echo one"), "one");
    host.root("cd /usr/local/bin; for binary in persist*; do cp $binary new; mv new $binary; done");
    dev.ok("new new");

    let supervisor = dev.sh("readlink /proc/$(systemctl --user show -P MainPID persistd.service)/exe");
    assert_eq!(supervisor, "/usr/local/bin/persistd");
    host.wait(&format!("[ $(readlink /proc/{holder}/exe | wc -w) = 1 ]"));
    assert_eq!(terminal.run("echo two"), "two");
    assert_eq!(dev.holder_pid("old"), holder);
    assert_contains!(dev.read("old"), "one", "two");

    // The pty is still in systemd's keeping.
    let shell = dev.pid("old");
    host.root(&format!("kill -9 {holder}"));
    dev.wait_until("old", |status| status["holder_pid"] != holder && status["pid"] == shell);
    assert_eq!(dev.ok("run old -- echo three"), "three\n");
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn a_full_disk_stops_no_session_and_saving_resumes_when_there_is_room() {
    let mut host = Container::boot();
    let dev = host.user("dev");
    dev.sh("mkdir -p .local/state; sudo mount -t tmpfs -o size=8M,uid=dev tmpfs .local/state");
    dev.sh("persist new ended -- echo precious; persist new doomed --boot");
    dev.wait_state("ended", "exited");
    let terminal = dev.shell("dev");

    dev.sh("cat /dev/zero >.local/state/filler || true");
    terminal.run(&format!("head -c 200K /dev/urandom | base64; {}", print_mark(MARKS[0])));

    dev.wait_until("dev", |status| status["unsaved"] == true);
    assert_contains!(dev.ok("list"), "unsaved");
    assert_eq!(dev.shell("dev").run("echo attached"), "attached");
    assert_contains!(dev.read("ended"), "precious");
    let Outcome { code, stderr, .. } = dev.run("new fresh");
    assert!(code == 0 && stderr.contains("saved"), "{stderr}");
    let doomed = dev.pid("doomed");
    dev.ok("kill doomed");
    assert!(!host.test(&format!("kill -0 {doomed}")));
    assert_eq!(dev.names(), ["dev", "ended", "fresh"]);

    dev.sh("rm .local/state/filler");
    // Nobody runs a command here: saving resumes by itself.
    eventually("the output to be stored", || dev.is_stored(MARKS[0]));
    dev.wait_until("dev", |status| status["unsaved"] == false);
    dev.wait_until("fresh", |status| status["unsaved"] == false);
    dev.wait_saved("dev", MARKS[0]);

    // The folder is in memory, so it is carried over the crash by hand.
    host.root("kill -STOP $(pgrep -x persistd); cd ~dev/.local; cp -a state kept; umount -l state; mv -T kept state");
    host.crash();
    host.start();
    let dev = host.user("dev");
    assert_eq!(dev.names(), ["dev", "ended", "fresh"]);
    assert_contains!(dev.read("dev"), MARKS[0]);
    assert_contains!(dev.read("ended"), "precious");
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn a_disk_that_is_full_when_the_supervisor_starts_costs_no_stored_session() {
    let host = Container::boot();
    let dev = host.user("dev");
    dev.sh("mkdir -p .local/state; sudo mount -t tmpfs -o size=8M,uid=dev tmpfs .local/state");
    dev.ok("new ended -- echo precious");
    dev.wait_state("ended", "exited");
    dev.sh("systemctl --user stop persistd.service; cat /dev/zero >.local/state/filler || true");

    assert_eq!(dev.shell("dev").run("echo works"), "works");
    dev.sh("rm .local/state/filler");

    dev.wait_until("dev", |status| status["unsaved"] == false);
    dev.wait_output("ended", "precious");
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn a_first_use_with_no_room_for_the_units_still_gives_a_shell() {
    let host = Container::boot();
    let dev = host.user("dev");
    dev.sh("mkdir .config; sudo mount -t tmpfs -o size=4K,uid=dev tmpfs .config; cat /dev/zero >.config/filler || true");

    let terminal = dev.shell("dev");

    assert_contains!(terminal.text(), "No space left", "logout");
    assert_eq!(terminal.run("echo works"), "works");
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn deleting_the_runtime_folder_ends_no_session_and_starts_none_twice() {
    let host = Container::boot();
    let dev = host.user("dev");
    dev.ok("new job -- sh -c 'echo >>runs; echo up; exec sleep 600'");
    dev.wait_output("job", "up");
    let pid = dev.pid("job");
    let supervisor = "systemctl --user show -P MainPID persistd.service";
    let assert_found = || {
        let status = dev.status("job");
        assert!(status["state"] == "running" && status["pid"] == pid, "{status}");
        dev.sh("persist start job; systemctl --user start persist@job");
        assert_eq!(dev.sh("wc -l <runs"), "1");
        assert_eq!(dev.sh(supervisor), dev.sh("cat $XDG_RUNTIME_DIR/persist/supervisor.pid"));
    };

    let first = dev.sh(supervisor);
    dev.sh("rm -r $XDG_RUNTIME_DIR/persist");
    assert_found();
    assert_eq!(dev.sh(supervisor), first);

    // The unit's own socket now has no file, which must not matter to the next supervisor, however it comes.
    host.root("cd /usr/local/bin; cp persistd new; mv new persistd");
    assert_found();
    dev.sh(&format!("kill -9 $({supervisor})"));
    dev.wait_state("job", "running");
    dev.sh("systemctl --user stop persistd.service; rm -r $XDG_RUNTIME_DIR/persist");
    assert_found();

    dev.ok("stop job");
    assert_eq!(dev.status("job")["state"], "stopped");
    assert!(!host.test(&format!("kill -0 {pid}")) && !dev.ok("events").contains("interrupted"));
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn a_holder_that_crashes_with_its_socket_deleted_is_replaced_and_runs_nothing_again() {
    let host = Container::boot();
    let dev = host.user("dev");
    dev.ok("new job -- sh -c 'echo >>runs; echo up; exec sleep 600'");
    dev.wait_output("job", "up");
    let (pid, holder) = (dev.pid("job"), dev.holder_pid("job"));

    dev.sh(&format!("rm $XDG_RUNTIME_DIR/persist/sessions/*.sock; kill -9 {holder} {pid}"));

    dev.wait_state("job", "exited");
    host.wait("! pgrep -f '[p]ersistd hold'");
    assert_eq!(dev.sh("wc -l <runs"), "1");
    // A start by hand is no recovery, though the unit's last start was one.
    dev.sh("systemctl --user start persist@job");
    host.wait("[ $(wc -l <~dev/runs) = 2 ]");
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn a_new_holder_takes_neither_a_question_for_a_prompt_nor_closed_output_for_an_exit() {
    let host = Container::boot();
    let dev = host.user("dev");
    dev.ok("new quiet -- sh -c 'exec sleep 600 <&- >&- 2>&-'");
    dev.sh("persist new asking; persist send asking 'read -p \"sure$?\" answer' --enter");
    dev.wait_output("asking", "sure0");

    for name in ["quiet", "asking"] {
        let holder = dev.holder_pid(name);
        host.root(&format!("kill -9 {holder}"));
        dev.wait_until(name, |status| status["holder_pid"] != holder && status["usage"].is_object());
    }

    assert_contains!(dev.fails("run asking --no-wait -- true"), "running a command");
    assert_eq!(dev.status("quiet")["state"], "running");
}

#[test]
#[ignore = "needs root: run `tests/run systemd`"]
fn a_session_that_is_killed_as_systemd_oomd_does_it_is_reported_as_out_of_memory() {
    let host = Container::boot();
    let dev = host.user("dev");
    // systemd-oomd needs pressure figures, which a container lacks. It marks the cgroup, and then kills all in it.
    let mark = format!(
        r#"perl -e 'syscall({}, shift, shift, shift, 1, 0) == 0 or die' $PWD user.oomd_ooms 1"#,
        libc::SYS_setxattr
    );
    for (name, first) in [("marked", mark.as_str()), ("plain", "")] {
        dev.ok(&format!("new {name} -- cat"));

        host.root(&format!(
            "cd /sys/fs/cgroup$(sed -n s/^0:://p /proc/{}/cgroup)\n{first}\nkill -9 $(cat cgroup.procs)",
            dev.pid(name)
        ));

        let reason = dev.wait_state(name, "exited")["reason"].to_string();
        assert_eq!(reason.contains("out of memory"), name == "marked", "{reason}");
    }
}
