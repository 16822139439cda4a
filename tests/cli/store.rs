//! The store: crashes in mid-write, damage, other versions, and its size.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Instant;

use persist_testkit::process::Signal;
use persist_testkit::{
    Instance, MARKS, Outcome, Persist, assert_contains, eventually, find_stored, print_mark, process,
};

use crate::log_limits::logs_size;
use crate::{AWAIT_GO, go, instance};

/// Waits until the session has ended, and its holder has gone with the news that all of it is stored.
pub fn wait_stored(persist: &Instance, name: &str) {
    persist.wait_state(name, "exited");
    eventually("only the supervisor to be left", || persist.processes() == [persist.supervisor_pid()]);
}

/// An instance with nothing running, and one ended session in its store.
pub fn with_closed_store() -> Instance {
    let persist = instance();
    persist.start("old", "echo precious");
    wait_stored(&persist, "old");
    persist.stop_supervisor();
    persist
}

pub fn store_files(persist: &Instance) -> Vec<(PathBuf, Vec<u8>)> {
    let store = persist.state_dir().join("store");
    let files = persist.state_files().into_iter().filter(|path| path.starts_with(&store));
    files.filter_map(|path| Some((path.clone(), fs::read(path).ok()?))).collect()
}

pub fn store_size(persist: &Instance) -> usize {
    let room = |(path, _): &(PathBuf, _)| fs::metadata(path).map_or(0, |meta| meta.blocks() as usize * 512);
    store_files(persist).iter().map(room).sum()
}

/// Each round makes, renames or kills a session while another prints, and kills the supervisor meanwhile.
#[test]
fn a_hundred_kills_of_the_supervisor_in_mid_write_lose_nothing_acknowledged() {
    let persist = instance();
    let mut rng = fastrand::Rng::with_seed(4);
    persist.start("counter", "for ((n = 1; ; n++)); do echo $n; ((n % 10)) || sleep 0.1; done");
    let counter = persist.pid("counter");
    let start = Instant::now();
    persist.ok("new first -- seq 2000");
    let window = start.elapsed();
    let mut names = BTreeSet::from(["first".to_owned()]);
    let mut cut_short = 0;

    for round in 0..100 {
        let (fresh, existing) = (format!("s{round}"), rng.choice(&names).cloned());
        let mut after = names.clone();
        let line = match (rng.u8(..3), existing) {
            (0, Some(old)) if after.remove(&old) => format!("kill {old}"),
            (1, Some(old)) if after.remove(&old) && after.insert(fresh.clone()) => {
                format!("rename {old} {fresh}")
            }
            _ => {
                after.insert(fresh.clone());
                format!("new {fresh} -- seq 2000")
            }
        };
        let supervisor = persist.supervisor_pid();
        let mut request = persist.command(&line).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(window.mul_f64(rng.f64()));
        process::kill(supervisor);
        let acknowledged = request.wait().unwrap().success();
        cut_short += u32::from(!acknowledged);

        // A holder that was on its way needs a supervisor to find out what it is for.
        persist.ok("list");
        eventually("only the supervisor and the counter's holder to be left", || {
            let is_daemon = |pid: &i32| {
                fs::read_link(format!("/proc/{pid}/exe")).is_ok_and(|exe| exe.ends_with("persistd"))
            };
            persist.processes().into_iter().filter(is_daemon).count() == 2
        });
        let found: BTreeSet<_> = persist.names().into_iter().filter(|name| name != "counter").collect();
        assert!(found == after || (!acknowledged && found == names), "round {round}, {line}: {found:?}");
        names = found;
    }

    assert!(cut_short > 0, "no kill came during a request");
    assert_eq!(persist.pid("counter"), counter);
    persist.ok("stop counter");
    persist.crash();
    let history = persist.ok("read counter --lines 9000");
    let numbers: Vec<u32> = history.lines().filter_map(|line| line.parse().ok()).collect();
    assert!(numbers.len() > 10 && numbers.windows(2).all(|pair| pair[1] == pair[0] + 1), "{history}");
}

#[test]
fn an_unreadable_store_is_set_aside_and_the_user_is_told() {
    let persist = with_closed_store();
    for (path, _) in store_files(&persist).iter().filter(|(path, _)| !path.ends_with("FORMAT")) {
        fs::write(path, "damaged beyond repair ".repeat(500)).unwrap();
    }

    let Outcome { code, stderr, .. } = persist.run("list");

    assert_eq!(code, 0);
    assert_contains!(stderr, persist.state_dir().to_str().unwrap());
    persist.ok("new dev");
    persist.ok("kill dev");
    persist.stop_supervisor();
    assert!(persist.is_stored("damaged beyond repair"), "the old store was deleted");
}

#[test]
fn without_a_good_copy_damage_in_one_history_costs_only_that_and_saving_goes_on() {
    let persist = with_closed_store();
    // The other commands keep the damaged one out of the leaves that the sessions share.
    persist.ok("new long");
    for line in
        [["echo first"; 8].as_slice(), &[&format!(": {}", MARKS[0])], &["seq 4000; echo last"; 8]].concat()
    {
        persist.ok(&format!("run long -- '{line}'"));
    }
    persist.ok("stop long");
    persist.stop_supervisor();
    for (path, mut bytes) in store_files(&persist) {
        find_stored(&bytes, MARKS[0]).into_iter().for_each(|at| bytes[at] ^= 0xff);
        fs::write(path, bytes).unwrap();
    }

    persist.run("read long");
    eventually("the user to be told", || persist.run("list").stderr.contains("set aside"));
    assert_contains!(persist.read("old"), "precious");
    assert_contains!(persist.run("read long --all").stdout, "first", "last");
    persist.ok("kill long");
    persist.crash();
    assert_eq!(persist.names(), ["old"]);
}

#[test]
fn running_sessions_are_found_again_when_the_store_is_lost() {
    let persist = instance();
    persist.start("job", &format!("{}; sleep 600", print_mark(MARKS[0])));
    persist.wait_saved("job", MARKS[0]);
    let (pid, supervisor) = (persist.pid("job"), persist.supervisor_pid());

    fs::remove_dir_all(persist.state_dir().join("store")).unwrap();
    process::kill(supervisor);

    assert_eq!(persist.wait_state("job", "running")["pid"], pid);
    persist.wait_saved("job", MARKS[0]);
}

#[test]
fn a_holder_that_a_new_supervisor_missed_makes_itself_known() {
    let persist = instance();
    persist.start("job", "while echo tick; do sleep 0.1; done");
    let (pid, holder) = (persist.pid("job"), persist.holder_pid("job"));
    let (sessions, hidden) = (persist.runtime_dir().join("sessions"), persist.runtime_dir().join("hidden"));
    process::signal(holder, Signal::STOP);
    process::kill(persist.supervisor_pid());
    fs::remove_dir_all(persist.state_dir().join("store")).unwrap();
    fs::rename(&sessions, &hidden).unwrap();
    assert!(persist.names().is_empty());

    fs::rename(hidden, sessions).unwrap();
    process::signal(holder, Signal::CONT);

    assert_eq!(persist.wait_state("job", "running")["pid"], pid);
}

#[test]
fn a_session_that_ends_while_the_store_is_lost_is_found_at_once() {
    let persist = instance();
    persist.start("job", &format!("{AWAIT_GO}; echo result; exit 3"));
    let (pid, supervisor) = (persist.pid("job"), persist.supervisor_pid());
    process::signal(supervisor, Signal::STOP);
    go(&persist);
    process::wait_gone(pid);

    fs::remove_dir_all(persist.state_dir().join("store")).unwrap();
    process::kill(supervisor);

    assert_eq!(persist.wait_state("job", "exited")["exit_code"], 3);
    persist.wait_output("job", "result");
}

#[test]
fn a_store_from_a_newer_version_is_refused_untouched() {
    let persist = with_closed_store();
    let format = persist.state_dir().join("store/FORMAT");
    let ours = fs::read(&format).unwrap();
    fs::write(&format, "999\n").unwrap();
    let before = store_files(&persist);

    assert_contains!(persist.fails("new dev"), "newer");

    assert!(store_files(&persist) == before, "the store was changed");
    persist.crash();
    fs::write(&format, ours).unwrap();
    assert_contains!(persist.read("old"), "precious");
}

#[test]
fn a_flood_leaves_the_store_small_and_a_kill_gives_the_room_of_its_log_back() {
    let persist = instance();
    persist.start("flood", "head -c 24M /dev/urandom | base64");
    wait_stored(&persist, "flood");

    assert!(store_size(&persist) < 300_000 && logs_size(&persist) > 24 << 20, "{}", store_size(&persist));
    persist.ok("kill flood");
    assert_eq!(logs_size(&persist), 0);
}
