//! Back-pressure: readers get every byte, a stalled one holds up nobody, and input is never dropped.

use std::fs;

use persist_testkit::{DETACH, Persist, assert_contains, process};

use crate::{AWAIT_GO, go, instance};

/// What `seq` prints, as a raw terminal passes it on.
fn sequence(last: u32) -> String {
    (1..=last).map(|n| format!("{n}\n")).collect()
}

#[test]
fn every_client_that_keeps_reading_gets_every_byte() {
    let persist = instance();
    persist.start("job", &format!("stty raw; printf ready; {AWAIT_GO}; seq 500000; printf end; sleep 600"));
    let terminals = ["attach job", "attach job --read-only"].map(|line| persist.terminal(line));
    terminals.iter().for_each(|terminal| terminal.wait_raw("ready"));

    go(&persist);

    for terminal in terminals {
        terminal.wait_raw("end");
        assert_eq!(terminal.count_raw(sequence(500_000) + "end"), 1);
    }
}

#[test]
fn a_stalled_client_holds_up_nobody_and_is_repainted_when_it_wakes() {
    let persist = instance();
    persist.start("job", &format!("echo ready; {AWAIT_GO}; seq 700000; echo end; cat"));
    let [stalled, reading] = [(); 2].map(|()| persist.terminal("attach job"));
    stalled.wait_for("ready");
    reading.wait_for("ready");
    stalled.stall();

    go(&persist);

    reading.wait_raw("700000\r\nend");
    assert_eq!(reading.count_raw(sequence(700_000).replace('\n', "\r\n")), 1);
    // A client counts as stalled only after a second, and a fast machine has printed everything by then.
    std::thread::sleep(std::time::Duration::from_millis(2500));
    stalled.resume();
    stalled.wait_for("699999\n700000\nend");
    assert!(stalled.raw().len() < reading.raw().len(), "the stalled client was not skipped ahead");
    stalled.enter("awake");
    stalled.wait_for("end\nawake\nawake");
}

#[test]
fn a_stalled_client_does_not_keep_an_ended_session_alive() {
    let persist = instance();
    let terminal = persist.terminal(&format!("attach job -- sh -c 'echo ready; {AWAIT_GO}; seq 50000'"));
    terminal.wait_for("ready");
    let holder = persist.holder_pid("job");
    terminal.stall();

    go(&persist);

    persist.wait_state("job", "exited");
    process::wait_gone(holder);
}

#[test]
fn a_paste_of_megabytes_arrives_whole_while_the_program_echoes_it() {
    let persist = instance();
    let paste = sequence(1_000_000);
    let script =
        format!("stty raw -echo; printf ready; head -c {} | tee pasted; printf end; sleep 600", paste.len());
    let terminal = persist.terminal(&format!("attach job -- sh -c '{script}'"));
    terminal.wait_raw("ready");

    terminal.send(&paste);

    terminal.wait_raw("end");
    assert!(fs::read_to_string(persist.home().join("pasted")).unwrap() == paste, "the paste was changed");
}

#[test]
fn the_detach_key_inside_a_bracketed_paste_is_only_text() {
    let persist = instance();
    let script = r#"stty raw -echo; printf "\033[?2004hready"; head -c 15 >pasted; printf end; sleep 600"#;
    let terminal = persist.terminal(&format!("attach job -- sh -c '{script}'"));
    terminal.wait_for("ready");

    terminal.send("\x1b[200~a\x1cb\x1b[201~");

    terminal.wait_for("end");
    assert_eq!(fs::read(persist.home().join("pasted")).unwrap(), b"\x1b[200~a\x1cb\x1b[201~");
}

#[test]
fn ctrl_c_and_the_detach_key_act_in_a_flood() {
    let persist = instance();
    let mut terminal = persist.shell("dev");
    let flood = |word: &str| {
        terminal.enter(&format!("yes {word}"));
        terminal.wait_raw(format!("{word}\r\n").repeat(20_000));
    };

    flood("first");
    terminal.send("\x03");
    persist.wait_until("dev", |status| status["foreground"] == "bash");
    flood("second");
    terminal.send(DETACH);

    assert_eq!(terminal.wait_exit(), 0);
    assert_eq!(persist.status("dev")["foreground"], "yes");
}

#[test]
fn a_program_that_reads_nothing_can_still_be_watched_and_stopped_under_a_paste() {
    let persist = instance();
    let terminal = persist.terminal("attach job -- sh -c 'stty raw -echo; printf ready; sleep 600'");
    terminal.wait_for("ready");

    terminal.send(vec![b'x'; 32 << 10]);

    assert_eq!(persist.terminal("attach job --read-only").wait_for("ready"), "ready");
    persist.ok("stop job");
}

#[test]
fn a_slow_watcher_holds_up_nobody_and_skips_ahead_without_erasing_its_scrollback() {
    let persist = instance();
    let terminal = persist.shell("dev");
    let watcher = persist.terminal("attach dev --read-only");
    watcher.wait_prompt();
    watcher.throttle(20_000);

    // At the watcher's pace this would take minutes.
    terminal.enter("seq 600000; echo end $((6 * 7))");

    terminal.wait_raw("end 42");
    assert_eq!(terminal.count_raw(sequence(600_000).replace('\n', "\r\n")), 1);
    assert_contains!(watcher.wait_for("600000\nend 42"), "seq 600000", "skipped");
    assert_eq!(watcher.count_raw("\x1b[3J"), 0);
}
