//! Every line that a session prints is kept, whatever the program does, and can be read in full.

use std::io::Read;
use std::process::Stdio;

use persist_testkit::{MARKS, Persist, Run, assert_contains, eventually, print_mark, process};

use crate::store::wait_stored;
use crate::{AWAIT_GO, go, instance, seq};

#[test]
fn a_long_job_is_read_whole_while_it_runs_after_it_ends_and_after_a_restart() {
    let persist = instance();
    persist.start("job", &format!("seq 300000; {AWAIT_GO}"));
    persist.wait_output("job", "300000");
    let all = seq(1..=300_000);
    let check = || {
        assert!(persist.ok("read job --all") == all && persist.ok("read job --since 0") == all);
        assert!(persist.ok("read job --lines 250000") == seq(50_001..=300_000));
        let page = persist.json("read job --all --json");
        assert!(page["truncated"] == true && page["gap"] == false && page["text"] == all[..1 << 20]);
        assert!(persist.ok(&format!("read job --since {}", page["cursor"])) == all[1 << 20..]);
    };

    check();
    go(&persist);
    wait_stored(&persist, "job");
    check();

    persist.ok("start job");
    wait_stored(&persist, "job");
    let text = persist.ok("read job --all");
    assert!(text.starts_with(&all) && text.ends_with(&all) && text.lines().count() == 600_001);
}

#[test]
fn a_follower_that_stalls_loses_nothing() {
    let persist = instance();
    persist.start("job", &format!("echo 0; {AWAIT_GO}; seq 400000; echo > done"));
    let mut follower = persist.command("read job --follow").stdout(Stdio::piped()).spawn().unwrap();
    let (mut output, mut text) = (follower.stdout.take().unwrap(), String::new());
    output.by_ref().take(2).read_to_string(&mut text).unwrap();

    go(&persist);
    persist.wait_file("done");

    output.read_to_string(&mut text).unwrap();
    assert!(follower.wait().unwrap().success() && text == seq(0..=400_000), "{} lines", text.lines().count());
}

#[test]
fn memory_does_not_follow_the_size_of_the_history() {
    let persist = instance();
    let peak_after = |name: &str, lines: u32| {
        let script = format!("head -c {} /dev/urandom | base64; echo the-end; sleep 600", lines * 57);
        persist.start(&format!("{name} --history-lines 1000000"), &script);
        persist.wait_output(name, "the-end");
        assert_eq!(persist.ok(&format!("read {name} --all")).lines().count(), lines as usize + 1);
        [persist.holder_pid(name), persist.supervisor_pid()].map(process::peak_memory)
    };
    let (small, large) = (peak_after("small", 50_000), peak_after("large", 700_000));
    // The larger history is 54 MB. Up to 8 MB of it may wait for the disk, with copies.
    assert!(large[0] < small[0] + (25 << 20) && large[1] < small[1] + (4 << 20), "{small:?} {large:?}");
}

#[test]
fn a_long_scrollback_is_painted_from_the_log() {
    let persist = instance();
    persist.start("job --history-lines 30000", "seq 50000; echo end; sleep 600");
    persist.wait_output("job", "end");

    let terminal = persist.terminal("attach job");

    terminal.wait_raw("end");
    let raw = String::from_utf8(terminal.raw()).unwrap();
    let numbers: Vec<u32> = raw.lines().filter_map(|line| line.rsplit('J').next()?.parse().ok()).collect();
    assert!(numbers.iter().copied().eq(19_979..=50_000), "{:?} {}", numbers.first(), numbers.len());
}

#[test]
fn what_is_erased_leaves_the_screen_and_stays_in_the_log() {
    let persist = instance();
    let terminal = persist.shell("dev");
    terminal.run("echo Trace$((1 + 1))back");
    terminal.send("\x0c");
    terminal.run("echo after");
    let crash = r"printf 'crash %s\n\33[H\33[2J\33[3Jwatching\n' $((6 * 7))";
    assert_eq!(persist.ok(&format!("run dev --id watch -- \"{crash}\"")), "crash 42\nwatching\n");

    for _ in 0..2 {
        let (shown, all) = (persist.read("dev"), persist.ok("read dev --all"));
        assert!(shown.starts_with("watching\n") && !shown.contains("Trace2back"), "{shown}");
        assert!(all.contains("\nTrace2back\n") && all.contains("\ncrash 42\nwatching\n"), "{all}");
        assert_eq!(persist.ok("read dev --command watch"), "crash 42\nwatching\n");
        persist.ok("stop dev");
    }
    assert_eq!(persist.shell("dev").count_raw("crash 42"), 0);
}

#[test]
fn a_clear_in_the_start_up_files_does_not_wipe_what_a_reboot_restored() {
    let persist = instance();
    persist.shell("dev").run(&print_mark(MARKS[0]));
    persist.wait_saved("dev", MARKS[0]);
    persist.crash();
    persist.write(".bashrc", r"printf '\33[H\33[2J\33[3J'; PS1='fresh$ '");

    persist.ok("start dev");

    assert_eq!(persist.wait_output("dev", "fresh$"), "fresh$");
    assert_contains!(persist.ok("read dev --all"), MARKS[0]);
}

#[test]
fn a_watcher_that_prints_the_same_again_is_logged_once() {
    let persist = instance();
    persist.start("watch", r"for round in {1..30}; do printf '\33[H\33[2J\33[3J'; seq 500; done; echo end");
    wait_stored(&persist, "watch");

    for line in ["read watch --all", "read watch --lines 9999"] {
        assert_eq!(persist.ok(line), seq(1..=500) + "end\n", "{line}");
    }
    assert_eq!(persist.ok("search ^7$").lines().count(), 1);
}

#[test]
fn run_gives_files_back_as_they_are() {
    let persist = instance();
    persist.ok("new dev");
    let table: String =
        (0..9000).map(|row| format!("{row}\t\t{}\t \n", "field\t".repeat(row % 40))).collect();
    for text in ["all:\n\tcc -o x x.c \n \n+\ta \t\n", &table] {
        persist.write("file", text);
        assert!(persist.ok("run dev -- cat file") == text);
    }
    persist.ok(r#"run dev -- 'printf "\33[H"'"#);
    assert_eq!(persist.ok("run dev -- echo hi"), "hi\n");
    assert_eq!(persist.ok("run dev -- 'echo; echo there'"), "\nthere\n");
}

#[test]
fn a_plain_read_of_a_full_screen_program_ends_with_its_screen() {
    let persist = instance();
    persist.start("editor", r"echo before; printf '\33[?1049h\33[Hthe file'; sleep 600");
    assert_eq!(persist.wait_output("editor", "the file"), "before\nthe file");
}

#[test]
fn each_line_has_the_time_at_which_it_was_printed_and_not_that_at_which_it_scrolled() {
    let persist = instance();
    let now = || persist.bash("date -u +%FT%T.%3NZ").run().ok().trim().to_owned();
    let start = now();
    persist.start("job", &format!("echo early; {AWAIT_GO}; sleep 0.05; seq 5000"));
    persist.wait_output("job", "early");
    let between = now();
    go(&persist);
    wait_stored(&persist, "job");

    for line in ["read job --all --timestamps", "read job --lines 5001 --timestamps"] {
        let text = persist.ok(line);
        let (times, lines): (Vec<_>, Vec<_>) = text.lines().map(|line| line.split_once(' ').unwrap()).unzip();
        assert_eq!(lines.join("\n") + "\n", "early\n".to_owned() + &seq(1..=5000));
        assert!(
            [&*start, times[0], &between, times[1], times[5000], &now()].is_sorted(),
            "{:?}",
            &times[..2]
        );
    }
}

#[test]
fn a_crash_in_a_flood_leaves_the_lines_in_order_and_each_once() {
    let persist = instance();
    persist.start("job", "seq 999999999");
    persist.ok("wait job --match ^300000$");
    eventually("a flush of the log", || persist.state_files().iter().any(|file| file.ends_with("screen.0")));

    persist.crash();

    let text = persist.run("read job --all").stdout;
    let (numbers, mark) = text.trim_end().rsplit_once('\n').unwrap();
    assert_contains!(mark, "output may be missing here");
    // The last line may have been half printed.
    let whole = &numbers[..=numbers.rfind('\n').unwrap()];
    assert!(whole.len() > 1_000_000 && whole == seq(1..=whole.lines().count() as u32));
}

#[test]
fn the_screen_survives_a_crash_though_no_supervisor_has_run_since_it_was_printed() {
    let persist = instance();
    persist.start("job", &format!("{AWAIT_GO}; {}; sleep 600", print_mark(MARKS[0])));
    process::signal(persist.supervisor_pid(), process::Signal::STOP);
    go(&persist);
    eventually("the screen to be saved", || persist.is_stored(MARKS[0]));

    persist.crash();

    assert_contains!(persist.run("read job").stdout, MARKS[0]);
}
