//! Holders move to a new binary in place. tests/suites/upgrade has the cases that need the released binaries.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use persist_testkit::{Instance, Persist, Run, assert_contains, eventually};
use tempfile::TempDir;

use crate::{AWAIT_GO, go, seq};

/// An instance whose binaries can be replaced.
struct Installed {
    persist: Instance,
    folder: TempDir,
}

fn ours() -> &'static Path {
    Path::new(env!("CARGO_BIN_EXE_persist")).parent().unwrap()
}

impl Installed {
    fn new(binaries: &Path) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let installed = Self { persist: Instance::new(folder.path().join("persist")), folder };
        installed.install(binaries);
        installed
    }

    /// Replaces the files, as a package manager would.
    fn install(&self, binaries: &Path) {
        let files = ["persist", "persistd"].map(|name| binaries.join(name));
        Command::new("cp").arg("--remove-destination").args(files).arg(self.folder.path()).run().ok();
    }

    /// Installs our persistd with `from` changed to `to` in it, and runs a command.
    fn install_changed(&self, from: &str, to: &str) {
        let mut bytes = fs::read(ours().join("persistd")).unwrap();
        let places: Vec<_> = memchr::memmem::find_iter(&bytes, from).collect();
        assert!(!places.is_empty());
        places.into_iter().for_each(|at| bytes[at..at + to.len()].copy_from_slice(to.as_bytes()));
        let mut install = Command::new("install");
        install.arg("/dev/stdin").arg(self.folder.path().join("persistd")).run_with_input(&bytes).ok();
        self.persist.ok("list");
    }

    fn runs_installed_binary(&self, pid: i32) -> bool {
        let inode = |path: PathBuf| fs::metadata(path).ok().map(|meta| meta.ino());
        inode(format!("/proc/{pid}/exe").into()) == inode(self.folder.path().join("persistd"))
    }

    fn upgrade(&self, binaries: &Path, holder: i32) {
        self.install(binaries);
        self.persist.ok("list");
        eventually("the holder to move", || self.runs_installed_binary(holder));
    }
}

#[test]
fn a_holder_moves_with_its_terminal_its_pending_run_and_its_exit_status() {
    let installed = Installed::new(ours());
    let persist = &installed.persist;
    let mut terminal = persist.shell("dev");
    terminal.run("kept=42");
    let holder = persist.holder_pid("dev");
    let mut run = persist.terminal(&format!("run dev -- 'echo before; {AWAIT_GO}; echo after; (exit 3)'"));
    terminal.wait_for("\nbefore");
    let painted = terminal.count_raw("kept=42");

    installed.install_changed(env!("CARGO_PKG_VERSION"), "9");

    let status = persist
        .wait_until("dev", |status| status["holder_version"].as_str().is_some_and(|v| v.starts_with('9')));
    assert!(status["holder_pid"] == holder && status["clients"] == 1, "{status}");
    go(persist);
    assert_eq!((run.wait_exit(), run.raw()), (3, b"before\r\nafter\r\n".into()));
    assert_eq!(terminal.run("echo $kept"), "42");
    assert_eq!(terminal.count_raw("kept=42"), painted, "the terminal was repainted");
    terminal.enter("exit 7");
    assert_eq!(terminal.wait_exit(), 7);
}

#[test]
fn no_byte_of_a_flood_is_lost_over_several_upgrades() {
    let installed = Installed::new(ours());
    let persist = &installed.persist;
    let script = "n=0; until [ -e go ]; do seq $((n + 1)) $((n + 500)); n=$((n + 500)); done; echo $n > last; echo end; sleep 600";
    let terminal = persist.terminal(&format!("attach job -- bash -c '{script}'"));
    terminal.wait_raw("\n500\r");
    let holder = persist.holder_pid("job");
    let descriptors = || fs::read_dir(format!("/proc/{holder}/fd")).unwrap().count();
    let before = descriptors();

    (0..3).for_each(|_| installed.upgrade(ours(), holder));
    go(persist);

    terminal.wait_raw("end");
    let last: u32 = persist.wait_file("last").parse().unwrap();
    assert_eq!(terminal.count_raw((1..=last).map(|n| format!("{n}\r\n")).collect::<String>()), 1);
    let read = persist.json("read job --lines 1000 --json");
    assert_contains!(
        read["text"].as_str().unwrap(),
        &(last - 499..=last).map(|n| format!("{n}\n")).collect::<String>()
    );
    eventually("the old descriptors to be closed", || descriptors() <= before + 1);
}

#[test]
fn a_binary_that_cannot_read_the_snapshot_leaves_the_old_holder_running() {
    let installed = Installed::new(ours());
    let persist = &installed.persist;
    let terminal = persist.shell("dev");
    let holder = persist.holder_pid("dev");

    // It knows one of the session's fields by another name.
    installed.install_changed("reported_exits", "reported_EXITS");

    eventually("the refusal", || persist.ok("logs").contains("not moving to the new persistd"));
    assert!(!installed.runs_installed_binary(holder));
    assert_eq!(terminal.run("echo still here"), "still here");
    installed.upgrade(ours(), holder);
    assert_eq!(terminal.run("echo moved"), "moved");
}

#[test]
#[ignore = "needs the released binaries: tests/run upgrade"]
fn sessions_of_the_released_version_go_on_and_can_be_attached() {
    let installed = Installed::new(std::env::var_os("PERSIST_RELEASED").unwrap().as_ref());
    let persist = &installed.persist;
    let terminal = persist.shell("dev");
    terminal.run("kept=42");
    persist.start("job", &format!("echo first; {AWAIT_GO}; echo second; exit 3"));
    let (holder, shell) = (persist.holder_pid("dev"), persist.pid("dev"));

    installed.install(ours());
    persist.ok("new fresh");

    assert!(installed.runs_installed_binary(persist.supervisor_pid()));
    assert_eq!((persist.holder_pid("dev"), persist.pid("dev")), (holder, shell));
    assert_eq!(terminal.run("echo $kept"), "42");
    assert_eq!(persist.shell("dev").run("echo again $kept"), "again 42");
    assert_eq!(persist.ok("run dev -- 'echo $kept'"), "42\n");
    eventually("the list to know the clients", || {
        persist.list().iter().any(|session| session["clients"] == 1)
    });
    go(persist);
    persist.run("wait job --exit").failed(3);
    assert_contains!(persist.read("job"), "first\nsecond");
    persist.ok("restart dev");
    assert!(installed.runs_installed_binary(persist.holder_pid("dev")));
    assert_contains!(persist.read("dev"), "again 42");
}

#[test]
#[ignore = "needs the released binaries: tests/run upgrade"]
fn the_cursors_commands_and_tmux_state_of_the_released_version_hold_after_a_reboot_into_this_one() {
    let installed = Installed::new(std::env::var_os("PERSIST_RELEASED").unwrap().as_ref());
    let persist = &installed.persist;
    persist.ok("new dev");
    persist.ok("tmux new-session -d -s team -n editor");
    persist.ok(
        "tmux set-option -t team @kept yes ; set-environment -t team NAME value ; set-buffer -b note words",
    );
    persist.ok(
        "tmux split-window cat ; select-pane -T tests ; new-window -d -t 4 -n logs cat ; set -g base-index 1",
    );
    persist.ok("tmux -L other new-session -d -s apart cat");
    let tmux = || {
        let panes = "tmux list-panes -a -F '#S #I#F #{window_id} #W #D #{pane_active} #T #{@kept} #{persist_session}'";
        [panes, "tmux showenv -t team NAME ; showb -b note ; show -g base-index", "tmux -L other ls -F '#S'"]
            .map(|line| persist.ok(line))
    };
    let released_tmux = tmux();
    let cursor = persist.json("run dev --json -- seq 100")["cursor"].take();
    persist.ok("run dev --id count -- seq 101 9000");
    persist.start("live", "seq 9000; sleep 600");
    persist.wait_saved("live", "9000");
    persist.ok("stop dev");
    let before =
        [format!("read dev --since {cursor}"), "events --session dev".to_owned()].map(|it| persist.ok(&it));

    installed.install(ours());
    eventually("the old holder's text to be searched", || persist.run("search ^8999$ live").code == 0);
    assert_eq!(tmux(), released_tmux);
    assert!(!persist.state_dir().join("tmux/servers").exists());
    persist.crash();

    for _ in 0..2 {
        assert!(persist.ok(&format!("read dev --since {cursor}")).starts_with(&before[0]));
        assert_eq!(persist.ok("read dev --command count"), seq(101..=9000));
        assert!(persist.run("read live --all").stdout.starts_with(&seq(1..=9000)));
        assert!(persist.ok("events --session dev").lines().count() >= before[1].lines().count());
        persist.ok("start dev");
    }
    assert_eq!(persist.ok("run dev --id count -- false"), seq(101..=9000));
    assert_eq!(tmux(), released_tmux);
    assert_eq!(persist.ok("tmux new-window -t team -P -F '#D' cat"), "%3\n");
}

#[test]
#[ignore = "needs the released binaries: tests/run upgrade"]
fn a_holder_of_the_released_version_is_silent_without_its_socket_and_is_stopped_by_signal() {
    let installed = Installed::new(std::env::var_os("PERSIST_RELEASED").unwrap().as_ref());
    let persist = &installed.persist;
    persist.start("job", "echo run >>runs; echo last words; sleep 600");
    persist.wait_output("job", "last words");
    let pid = persist.pid("job");
    installed.install(ours());
    persist.stop_supervisor();
    fs::remove_dir_all(persist.runtime_dir().join("sessions")).unwrap();

    persist.ok("start job");
    let status = persist.run("status job");
    assert_contains!(status.stderr, "'job' does not answer");
    assert_contains!(status.ok(), "running");
    persist.ok("stop job");

    assert!(!persist_testkit::process::is_alive(pid));
    assert_eq!(
        (persist.status("job")["state"].as_str(), &*persist.wait_file("runs")),
        (Some("stopped"), "run")
    );
    assert_contains!(persist.read("job"), "last words");
}
