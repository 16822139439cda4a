//! A store that opens badly: cut short, damaged, or never. And what opening must not do to the machine.

use std::fs;
use std::path::PathBuf;

use persist_testkit::{Instance, MARKS, Persist, Run, assert_contains, eventually, find_stored, print_mark};

use crate::instance;
use crate::store::{store_files, wait_stored, with_closed_store};

/// sled's one file whose name begins with `kind`.
pub fn index_file(persist: &Instance, kind: &str) -> PathBuf {
    let files = fs::read_dir(persist.state_dir().join("store/db/metadata")).unwrap().flatten();
    files.into_iter().find(|file| file.file_name().to_string_lossy().starts_with(kind)).unwrap().path()
}

fn halve(file: PathBuf) {
    let bytes = fs::read(&file).unwrap();
    fs::write(file, &bytes[..bytes.len() / 2]).unwrap();
}

#[track_caller]
fn assert_restored(persist: &Instance) {
    eventually("the user to be told", || persist.run("list").stderr.contains("last good copy"));
    persist.ok("set old --label saved");
    persist.crash();
    assert_eq!(persist.status("old")["label"], "saved");
    assert_contains!(persist.read("old"), "precious");
}

#[test]
fn a_crash_before_sled_has_made_its_next_log_loses_nothing() {
    let persist = with_closed_store();
    persist.ok("list");
    persist.crash();
    let log = index_file(&persist, "log");
    assert_eq!(fs::metadata(&log).unwrap().len(), 0);

    fs::remove_file(log).unwrap();

    for _ in 0..3 {
        assert_eq!(persist.run("list").failed(0), "");
        assert_contains!(persist.read("old"), "precious");
        persist.crash();
    }
}

#[test]
fn an_index_that_comes_up_short_is_replaced_from_the_last_good_copy() {
    let damages: [fn(PathBuf); 3] =
        [halve, |file| fs::write(file, "").unwrap(), |file| fs::remove_file(file).unwrap()];
    for (kind, damage) in
        ["log", "snapshot"].into_iter().flat_map(|kind| damages.map(|damage| (kind, damage)))
    {
        let persist = with_closed_store();

        damage(index_file(&persist, kind));

        assert_restored(&persist);
    }
}

#[test]
fn an_open_that_hangs_falls_back_to_the_last_good_copy() {
    let persist = with_closed_store();
    let cookie = persist.state_dir().join("store/db/durability_cookie");
    fs::remove_file(&cookie).unwrap();

    persist.program("mkfifo").arg(cookie).run().ok();

    assert_eq!(persist.names(), ["old"]);
    assert_restored(&persist);
}

#[test]
fn a_damaged_history_is_read_from_the_last_good_copy() {
    let persist = with_closed_store();
    let lines = "seq -f %040g 2000";
    persist.start("long", &format!("{lines}; {}", print_mark(MARKS[0])));
    wait_stored(&persist, "long");
    persist.stop_supervisor();
    for (path, mut bytes) in store_files(&persist).into_iter().filter(|(path, _)| !path.ends_with("backup")) {
        find_stored(&bytes, MARKS[0]).into_iter().for_each(|at| bytes[at] ^= 0xff);
        fs::write(path, bytes).unwrap();
    }

    assert_contains!(persist.ok("read long --lines 9000"), MARKS[0]);

    assert_restored(&persist);
    assert_contains!(persist.ok("read long --lines 9000"), MARKS[0]);
}

/// Crashes before the scrub that follows `line`, as a rule, so the forgotten bytes are still in the files.
fn forget_and_lose_the_index(line: &str) -> Instance {
    let persist = with_closed_store();
    persist.ok("set old --restart on-failure");
    persist.start("job", &print_mark(MARKS[0]));
    wait_stored(&persist, "job");
    persist.ok(line);
    persist.crash();
    fs::remove_file(index_file(&persist, "snapshot")).unwrap();
    persist
}

#[test]
fn the_last_good_copy_neither_brings_back_nor_keeps_what_was_forgotten() {
    for (line, left) in [("kill job", &["old"][..]), ("prune", &["old"]), ("clear job", &["job", "old"])] {
        let persist = forget_and_lose_the_index(line);

        assert_eq!(persist.names(), left, "{line}");

        assert!(!persist.run("read job").stdout.contains(MARKS[0]), "{line}");
        assert!(!persist.is_stored(MARKS[0]), "{line}");
        assert_restored(&persist);
    }
}

#[test]
fn a_copy_that_ends_before_a_kill_is_not_used() {
    let persist = forget_and_lose_the_index("kill job");
    let backup = persist.state_dir().join("store/db/backup");
    let bytes = fs::read(&backup).unwrap();

    fs::write(backup, &bytes[..bytes.len() - 1]).unwrap();

    assert!(!persist.names().contains(&"job".to_owned()));
}

#[test]
fn an_unreadable_screen_costs_no_block_of_history() {
    let persist = instance();
    persist.start("job", "[ -e ran ] && echo again || seq -f %040g 4000; touch ran");
    wait_stored(&persist, "job");
    persist.crash();
    let config = sled::Config::new().path(persist.state_dir().join("store/db")).flush_every_ms(None);
    let db: sled::Db<4> = config.open().unwrap();
    // A screen's key is `t`, the session's id, and two zeros.
    let screen = db.scan_prefix(b"t").map(|entry| entry.unwrap().0).find(|key| key[9..] == [0; 16]).unwrap();
    db.insert(screen, &b"nonsense"[..]).unwrap();
    drop(db);
    let early: String = (1..=3000).map(|n| format!("{n:040}\n")).collect();
    let before = persist.run("read job --lines 9000").stdout;

    persist.ok("start job");

    persist.wait_output("job", "again");
    wait_stored(&persist, "job");
    persist.crash();
    for history in [persist.ok("read job --lines 9000"), before] {
        assert!(history.contains(&early), "only {} lines are left", history.lines().count());
        assert_contains!(history, "persist: output may be missing here");
    }
}

#[test]
fn the_store_never_syncs_the_whole_machine_and_sessions_keep_their_path() {
    let persist = instance();
    let sync = persist.write_program("bin/sync", "#!/bin/sh\necho >>\"$HOME/synced\"\n");
    let path = format!("{}:{}", sync.parent().unwrap().display(), std::env::var("PATH").unwrap());
    persist.command("new job -- sh -c 'echo \"$PATH\" >path; sleep 600'").env("PATH", &path).run().ok();
    persist.ok(&format!("new doomed -- echo {}", MARKS[0]));

    persist.ok("kill doomed");

    eventually("the store to be scrubbed", || !persist.is_stored(MARKS[0]));
    assert!(!persist.home().join("synced").exists());
    assert_eq!(persist.wait_file("path"), path);
    let holder = fs::read_to_string(format!("/proc/{}/environ", persist.holder_pid("job"))).unwrap();
    assert_contains!(holder, format!("PATH={path}\0"));
}
