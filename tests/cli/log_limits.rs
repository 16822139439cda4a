//! The log's files: their limits, damage to them, and forgetting them.

use std::fs;
use std::path::PathBuf;

use persist_testkit::{Instance, MARKS, Outcome, Persist, assert_contains, eventually, print_mark};

use crate::store::wait_stored;
use crate::{instance, seq};

/// Prints about `megabytes` that do not compress, in numbered lines.
pub fn noise(megabytes: u32) -> String {
    format!("head -c {}K /dev/urandom | base64 -w 60 | cat -n", megabytes * 700)
}

pub fn log_files(persist: &Instance) -> Vec<PathBuf> {
    let logs = persist.state_dir().join("logs");
    let mut files: Vec<_> =
        persist.state_files().into_iter().filter(|file| file.starts_with(&logs)).collect();
    files.sort();
    files
}

pub fn logs_size(persist: &Instance) -> u64 {
    log_files(persist).iter().filter_map(|file| file.metadata().ok()).map(|meta| meta.len()).sum()
}

/// The numbers of the lines of [`noise`] that are left, which must be in a row, and whether a gap was reported.
pub fn kept(persist: &Instance, name: &str) -> (Vec<u32>, bool) {
    let Outcome { stdout, stderr, .. } = persist.run(&format!("read {name} --all"));
    let numbers: Vec<u32> =
        stdout.lines().filter_map(|line| line.split('\t').next()?.trim().parse().ok()).collect();
    assert!(numbers.windows(2).all(|pair| pair[1] == pair[0] + 1));
    (numbers, stderr.contains("gone"))
}

#[test]
fn a_log_keeps_to_its_size_by_dropping_its_oldest_lines_and_says_so() {
    let persist = instance();
    persist.start("job --log-size 2M", &format!("{}; echo the-end; sleep 600", noise(6)));
    persist.wait_output("job", "the-end");

    let (numbers, gap) = kept(&persist, "job");
    assert!(gap && numbers[0] > 1 && numbers.last() == Some(&95_574) && numbers.len() > 20_000);
    assert!(logs_size(&persist) <= 2 << 20);
    assert_contains!(persist.run("search nothing-like-this").failed(1), "no longer kept");

    persist.ok("set job --log-size 1M");
    eventually("the running session's log to shrink", || logs_size(&persist) <= 1 << 20);
    persist.ok("stop job");
    persist.ok("set job --log-size 256K");
    assert!(logs_size(&persist) <= 256 << 10);
    assert_eq!(kept(&persist, "job").0.last(), Some(&95_574));
}

#[test]
fn all_logs_keep_to_the_total_and_the_oldest_lines_go_first() {
    let persist = instance();
    persist.configure("log_total = '8M'");
    for name in ["old", "new"] {
        persist.start(name, &noise(5));
        wait_stored(&persist, name);
    }

    let (old, new) = (kept(&persist, "old"), kept(&persist, "new"));

    assert!(logs_size(&persist) <= 8 << 20);
    assert!(old.1 && old.0.len() > 10_000 && !new.1 && new.0[0] == 1);
}

#[test]
fn damage_to_any_file_of_a_log_costs_one_block_at_most_and_is_a_gap() {
    let persist = instance();
    persist.start("job --log-size 4M", "seq 200000; sleep 600");
    persist.wait_output("job", "200000");
    persist.ok("stop job");
    let mut rng = fastrand::Rng::with_seed(14);
    assert!(log_files(&persist).len() > 3);

    for file in log_files(&persist) {
        let whole = fs::read(&file).unwrap();
        for round in 0..4 {
            let (mut bytes, at) = (whole.clone(), rng.usize(..whole.len()));
            match round {
                0 => bytes.truncate(whole.len() - 1),
                1 => bytes[at..whole.len().min(at + 64)].fill(0),
                _ => bytes[at] ^= 1 << rng.u8(..8),
            }
            fs::write(&file, bytes).unwrap();
            let Outcome { stdout, stderr, .. } = persist.run("read job --all");
            let numbers: Vec<u32> = stdout.lines().map(|line| line.parse().unwrap()).collect();
            let lost = 200_000 - numbers.len();
            // A block has 64 KB of lines.
            assert!(numbers.is_sorted_by(|a, b| a < b) && lost < 13_000, "{file:?} {round}: {lost}");
            assert_eq!(lost > 0, stderr.contains("gone"), "{file:?} {round}");
            assert_eq!(persist.run("search . job").stdout.lines().count(), numbers.len());
        }
        fs::write(&file, whole).unwrap();
    }
}

#[test]
fn a_session_whose_log_has_gone_keeps_its_snapshot_and_goes_on_logging() {
    let persist = instance();
    persist.start("job", "seq 9000");
    wait_stored(&persist, "job");
    fs::remove_dir_all(persist.state_dir().join("logs")).unwrap();

    let Outcome { stdout, stderr, .. } = persist.run("read job --all");
    assert!(stdout.ends_with(&seq(8500..=9000)) && stderr.contains("gone"));

    persist.ok("start job");
    wait_stored(&persist, "job");
    assert!(persist.run("read job --all").stdout.ends_with(&seq(1..=9000)));
}

#[test]
fn a_session_that_is_forgotten_or_cleared_leaves_no_byte_in_its_log() {
    for (is_running, line) in
        [(true, "kill job"), (true, "clear job"), (false, "clear job"), (false, "prune")]
    {
        let persist = instance();
        persist.start("job", &format!("{}; seq 9000; sleep 600", print_mark(MARKS[0])));
        eventually("the mark to be logged", || persist.is_stored(MARKS[0]));
        if !is_running {
            persist.ok("stop job");
        }

        persist.ok(line);

        eventually("the mark to leave the disk", || !persist.is_stored(MARKS[0]));
        assert!(log_files(&persist).iter().all(|file| file.extension().unwrap() != "lines"), "{line}");
        assert_eq!(persist.run("search .").failed(1), "", "{line}");
    }
}

#[test]
fn a_session_with_no_history_has_no_log_and_can_still_be_searched() {
    let persist = instance();
    persist.start("job --no-history", r"seq 9000; printf '\33[H\33[2J'; echo end; sleep 600");
    persist.wait_output("job", "end");
    for _ in 0..2 {
        assert_eq!(persist.ok("read job --all"), seq(1..=9000) + "end\n");
        assert_contains!(persist.ok("search ^8999$"), ":8999");
        persist.ok("stop job");
    }
    assert!(!persist.state_dir().join("logs").exists());
}
