//! The store under a kill at each of its file-system calls, and on a small disk. tests/suites/store runs these.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Child;
use std::sync::Mutex;

use persist_testkit::{Instance, MARKS, Persist, Run, assert_contains, eventually, print_mark, process};

use crate::instance;
use crate::log_limits::{kept, logs_size, noise};
use crate::machine_id::{OLD, change_machine_id};
use crate::store::wait_stored;
use crate::store_recovery::index_file;
use crate::stored_format::with_fixture;

const SECRET: &str = MARKS[0];
/// The calls that can change a file. A kill at any other leaves the same files as one at the next of these.
const CALLS: &str = "/^(open|creat|write|pwrite|ftruncate|fallocate|rename|unlink|mkdir|rmdir|f(data)?sync)";

/// The `nth` time that a thread makes `call` on `file`, which is relative to the home folder.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Point {
    call: String,
    file: String,
    nth: usize,
}

/// A supervisor under strace, on a copy of another instance's state.
struct Traced {
    persist: Instance,
    strace: Child,
}

impl Traced {
    fn start(template: &Instance, kill_at: Option<&Point>) -> Self {
        let persist = instance();
        persist.program("cp").arg("-a").arg(template.home().join(".local")).arg(".").run().ok();
        let mut strace = persist.program("strace");
        strace.args(["-f", "-qq", "-y", "-s0", "-o", "trace", "-e"]);
        match kill_at {
            Some(Point { call, file, nth }) => strace
                .args([format!("trace={call}"), format!("--inject={call}:signal=KILL:when={nth}")])
                .arg("-P")
                .arg(persist.home().join(file)),
            None => strace.arg(format!("trace={CALLS}")),
        };
        let strace = strace.args(["persistd", "serve", "--direct"]).spawn().unwrap();
        let mut traced = Self { persist, strace };
        // Until then, a command would start a supervisor of its own.
        eventually("the supervisor to listen", || {
            traced.is_killed() || traced.persist.runtime_dir().join("supervisor.pid").exists()
        });
        traced
    }

    fn is_killed(&mut self) -> bool {
        self.strace.try_wait().unwrap().is_some()
    }

    /// Whether the command was acknowledged.
    fn ask(&mut self, line: &str) -> bool {
        let pid = fs::read_to_string(self.persist.runtime_dir().join("supervisor.pid")).unwrap_or_default();
        if self.is_killed() {
            return false;
        }
        let outcome = self.persist.run(line);
        // The command sees its connection close before strace sees the supervisor end.
        if outcome.code != 0
            && pid
                .trim()
                .parse()
                .is_ok_and(|pid| process::field(pid, "TracerPid").is_some_and(|tracer| tracer != "0"))
        {
            eventually(&format!("strace to finish after {}", outcome.stderr), || self.is_killed());
        }
        outcome.code == 0
    }

    fn crash(mut self) -> Instance {
        self.persist.crash();
        self.strace.wait().unwrap();
        self.persist
    }
}

/// Every call under `store` in the instance's trace. Of sled's 80 data files, one stands for all that stay empty.
fn points(persist: &Instance, store: &Path) -> BTreeSet<Point> {
    let trace = fs::read_to_string(persist.home().join("trace")).unwrap();
    let home = persist.home();
    let store = home.join(store);
    let mut calls = Vec::new();
    let mut points = BTreeSet::new();
    for line in trace.lines() {
        let Some((head, arguments)) = line.split_once('(').filter(|_| !line.contains("resumed>")) else {
            continue;
        };
        let words: Vec<&str> = arguments.split(" = ").next().unwrap().split(['"', '<', '>']).collect();
        let Some(file) = words.iter().copied().find(|word| Path::new(word).starts_with(&store)) else {
            continue;
        };
        let is_empty_slab = |word: &&str| {
            let size = word.rsplit('/').next().unwrap();
            let is_written = || trace.contains(&format!("/slabs/{size}>, \""));
            file.contains("/slabs") && size.parse::<u64>().is_ok_and(|size| size != 1 << 20) && !is_written()
        };
        // A draft has a pid in its name, so no other run would reach it.
        if !words.iter().any(is_empty_slab) && !file.ends_with(".tmp") {
            points.insert(Point {
                call: head.split_whitespace().last().unwrap().to_owned(),
                file: Path::new(file).strip_prefix(&home).unwrap().to_str().unwrap().to_owned(),
                nth: 1 + calls.iter().filter(|call| **call == (head, file)).count(),
            });
        }
        calls.push((head, file));
    }
    points
}

/// Records the calls that `work` causes in the template's `folder`, and then repeats it with a kill at each. `check` sees what is left.
fn kill_at_every_call<T>(
    template: &Instance,
    folder: &Path,
    work: impl Fn(&mut Traced) -> T + Sync,
    check: impl Fn(&Instance, T) + Sync,
) {
    let mut whole = Traced::start(template, None);
    work(&mut whole);
    process::kill(whole.persist.supervisor_pid());
    eventually("strace to finish", || whole.is_killed());
    let points = points(&whole.crash(), folder.strip_prefix(template.home()).unwrap());
    let (queue, missed) = (Mutex::new(points.iter()), Mutex::new(Vec::new()));
    let try_point = |point: &Point| {
        let mut traced = Traced::start(template, Some(point));
        let acknowledged = work(&mut traced);
        let has_died = traced.is_killed() || {
            let pid = fs::read_to_string(traced.persist.runtime_dir().join("supervisor.pid")).unwrap();
            process::field(pid.trim().parse().unwrap_or(0), "TracerPid").is_none_or(|tracer| tracer == "0")
        };
        missed.lock().unwrap().extend((!has_died).then(|| format!("{point:?}")));
        let persist = traced.crash();
        // sled loses a database only at the second open after the crash.
        persist.ok("list");
        persist.crash();
        check(&persist, acknowledged);
    };
    std::thread::scope(|scope| {
        // Traced supervisors keep the processors busy. More at once would only starve each past its clients' patience.
        for _ in 0..3 {
            scope.spawn(|| {
                while let Some(point) = { queue.lock().unwrap().next() } {
                    // The thread's name puts the point in the message of a failure.
                    let thread = std::thread::Builder::new().name(format!("{point:?}"));
                    std::thread::scope(|scope| _ = thread.spawn_scoped(scope, || try_point(point)).unwrap());
                }
            });
        }
    });
    // A few files differ from run to run: a value's size decides its data file.
    let (missed, all) = (missed.into_inner().unwrap(), points.len());
    println!("killed at {} of {all} calls; never reached: {missed:#?}", all - missed.len());
    assert!(all > 20 && missed.len() * 10 <= all);
}

fn is_scrubbing(pid_file: PathBuf) -> bool {
    let threads = fs::read_dir(format!("/proc/{}/task", fs::read_to_string(pid_file).unwrap().trim()));
    let mut threads = threads.into_iter().flatten().flatten();
    threads.any(|thread| fs::read(thread.path().join("comm")).is_ok_and(|name| name == b"store-helper\n"))
}

fn with_two_sessions() -> Instance {
    let persist = instance();
    for (name, script) in [("kept", "seq 1000"), ("doomed", &print_mark(SECRET))] {
        persist.start(name, script);
        wait_stored(&persist, name);
    }
    persist.crash();
    persist
}

#[track_caller]
fn assert_history_is_whole(persist: &Instance) {
    let lines: String = (1..=1000).map(|n| format!("{n}\n")).collect();
    assert_contains!(persist.ok("read kept --lines 2000"), lines);
}

#[test]
#[ignore = "needs strace: run `tests/run store`"]
fn a_kill_at_any_call_of_opening_committing_or_erasing_loses_nothing() {
    let work = |traced: &mut Traced| {
        let (is_labelled, is_forgotten) = (traced.ask("set kept --label new"), traced.ask("kill doomed"));
        if is_forgotten {
            eventually("the scrub", || traced.is_killed() || !traced.persist.is_stored(SECRET));
            eventually("its end", || {
                traced.is_killed() || !is_scrubbing(traced.persist.runtime_dir().join("supervisor.pid"))
            });
            // This commit waits for the one that ends the scrub.
            traced.ask("set kept --label new");
        }
        (is_labelled, is_forgotten)
    };
    let template = with_two_sessions();
    kill_at_every_call(
        &template,
        &template.state_dir().join("store"),
        work,
        |persist, (is_labelled, is_forgotten)| {
            assert_eq!(persist.run("list").failed(0), "", "a crash alone is no damage");
            assert_history_is_whole(persist);
            assert!(!is_labelled || persist.status("kept")["label"] == "new");
            if is_forgotten || persist.names() == ["kept"] {
                assert_eq!(persist.names(), ["kept"]);
                eventually("the secret to leave the disk", || !persist.is_stored(SECRET));
            } else {
                assert_contains!(persist.read("doomed"), SECRET);
            }
        },
    );
}

#[test]
#[ignore = "needs strace: run `tests/run store`"]
fn a_kill_at_any_call_of_restoring_the_last_good_copy_loses_nothing() {
    let template = with_two_sessions();
    fs::remove_file(index_file(&template, "snapshot")).unwrap();
    kill_at_every_call(
        &template,
        &template.state_dir().join("store"),
        |traced| traced.ask("list"),
        |persist, _| {
            let warnings = persist.run("list").stderr;
            assert!(warnings.contains("last good copy") && !warnings.contains("set aside"), "{warnings}");
            assert_history_is_whole(persist);
            assert_contains!(persist.read("doomed"), SECRET);
        },
    );
}

#[test]
#[ignore = "needs strace: run `tests/run store`"]
fn a_kill_at_any_call_of_adopting_loses_nothing() {
    let template = with_two_sessions();
    template.ok("tmux new-session -d -s work sleep 600");
    let (_, ours) = change_machine_id(&template);
    kill_at_every_call(
        &template,
        &ours.join("adopting"),
        |traced| traced.ask("adopt"),
        |persist, _| {
            if persist.names().is_empty() {
                persist.ok(&format!("adopt {OLD} --force"));
            }
            assert_eq!(persist.run("list").failed(0), "");
            assert_eq!(persist.names().len(), 3);
            assert_history_is_whole(persist);
            assert_eq!(persist.json("tmux windows --json")[0]["panes"][0]["session"], "work");
            persist.ok("kill doomed");
            eventually("the secret to leave the disk", || !persist.is_stored(SECRET));
        },
    );
}

/// A file system of 64 MiB in place of the state folder.
struct SmallDisk(PathBuf);

impl SmallDisk {
    fn mount(persist: &Instance) -> Self {
        let folder = persist.home().join(".local/state");
        fs::create_dir_all(&folder).unwrap();
        persist.program("mount").args(["-t", "tmpfs", "-o", "size=64M", "none"]).arg(&folder).run().ok();
        Self(folder)
    }

    fn free(&self) -> u64 {
        let disk = rustix::fs::statvfs(&self.0).unwrap();
        disk.f_bavail * disk.f_frsize
    }

    fn fill(&self, left: u64) -> PathBuf {
        let filler = self.0.join("filler");
        // The supervisor may take some of the room meanwhile.
        if let Err(error) = fs::write(&filler, vec![1; (self.free() - left) as usize]) {
            assert_eq!((error.kind(), left), (std::io::ErrorKind::StorageFull, 0));
        }
        filler
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        _ = std::process::Command::new("umount").arg("-l").arg(&self.0).status();
    }
}

#[test]
#[ignore = "needs a mount namespace: run `tests/run store`"]
fn a_kill_needs_no_room_and_after_a_crash_on_a_full_disk_sessions_are_listed_read_and_started() {
    let persist = instance();
    let disk = SmallDisk::mount(&persist);
    for name in 0..10 {
        persist.start(&format!("s{name}"), "head -c 550K /dev/urandom | base64; echo precious");
        wait_stored(&persist, &format!("s{name}"));
    }
    persist.start("doomed", &print_mark(SECRET));
    wait_stored(&persist, "doomed");
    let filler = disk.fill(3 << 19);

    persist.ok("kill doomed");

    eventually("the secret to leave the disk", || !persist.is_stored(SECRET));
    assert_eq!(persist.run("list").failed(0), "");
    persist.crash();
    fs::remove_file(filler).unwrap();
    let filler = disk.fill(0);

    assert_eq!(persist.names().len(), 10);
    assert_contains!(persist.read("s0"), "precious");
    assert_contains!(persist.run("start s1").failed(0), "not saved");
    persist.wait_until("s1", |status| status["state"] == "exited");
    fs::remove_file(filler).unwrap();
    eventually("the warning to go", || persist.run("list").stderr.is_empty());
    assert_eq!(persist.names().len(), 10);
}

#[test]
#[ignore = "needs a mount namespace: run `tests/run store`"]
fn a_disk_that_fills_slowly_keeps_the_last_good_copy_for_the_next_start() {
    let persist = instance();
    let disk = SmallDisk::mount(&persist);
    persist.start("old", "echo precious");
    wait_stored(&persist, "old");
    let filler = disk.fill(2 << 20);
    // Enough for the copy to double, with no room to write it anew.
    for round in 0..8 {
        persist.ok(&format!("set old --resume {round}{}", "x".repeat(30_000)));
    }
    persist.crash();
    fs::remove_file(filler).unwrap();
    disk.fill(0);

    assert_eq!(persist.names(), ["old"]);
    assert_contains!(persist.read("old"), "precious");
}

#[test]
#[ignore = "needs strace: run `tests/run store`"]
fn a_kill_at_any_call_of_the_migration_from_format_1_loses_nothing() {
    let (template, _) = with_fixture();
    let lines: String = (1..=3000).map(|n| format!("line {n}\n")).collect();
    kill_at_every_call(
        &template,
        &template.state_dir(),
        |traced| traced.ask("read dev") && traced.ask("set dev --label moved"),
        |persist, _| {
            assert_eq!(persist.run("list").failed(0), "", "a crash alone is no damage");
            assert_eq!(persist.run("read dev --all").stdout.matches(&lines).count(), 1);
            assert_contains!(persist.read("failed"), "last words");
            assert!(logs_size(persist) > 5000);
        },
    );
}

#[test]
#[ignore = "needs a mount namespace: run `tests/run store`"]
fn a_log_leaves_the_last_of_the_free_space_alone_and_keeps_its_newest_lines() {
    let persist = instance();
    let disk = SmallDisk::mount(&persist);
    disk.fill(24 << 20);

    persist.start("job", &noise(40));

    wait_stored(&persist, "job");
    let (lines, gap) = kept(&persist, "job");
    assert!(disk.free() > 5 << 20 && logs_size(&persist) > 10 << 20, "{} are free", disk.free());
    assert!(gap && lines.last() == Some(&637_156));
    assert_eq!(persist.run("list").failed(0), "");
}

#[test]
#[ignore = "needs a mount namespace: run `tests/run store`"]
fn what_is_printed_on_a_full_disk_is_logged_once_there_is_room() {
    let persist = instance();
    let disk = SmallDisk::mount(&persist);
    persist.ok("new dev");
    let filler = disk.fill(0);

    assert_eq!(persist.ok("run dev -- seq 100000"), crate::seq(1..=100_000));
    assert_eq!(logs_size(&persist), 0);
    fs::remove_file(filler).unwrap();
    persist.ok("run dev -- true");

    eventually("the log to be written", || logs_size(&persist) > 300_000);
    persist.crash();
    assert_contains!(persist.run("read dev --all").stdout, crate::seq(1..=90_000));
}
