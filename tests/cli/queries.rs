//! A program that asks its terminal something gets exactly one answer.

use persist_testkit::{Instance, Persist, Terminal};

use crate::{AWAIT_GO, go, instance};

/// Asks for the device attributes, then for the cursor's position. Terminals answer in order, so all
/// the answers to the first query are in by the time that the second is answered.
fn start_asker(persist: &Instance, before: &str) {
    let ask = r#"printf '\e[c\e[5;7H\e[6n'; IFS= read -rd R answers; echo "$answers" >answers"#;
    let rest = r#"printf asked; IFS= read -rd . rest; echo "[$rest]" >rest"#;
    persist.start(
        "job",
        &format!("stty raw -echo; printf ready; {AWAIT_GO}; {before}; {ask}; {rest}; sleep 600"),
    );
}

fn attach(persist: &Instance, options: &str) -> Terminal {
    let terminal = persist.terminal(&format!("attach job {options}"));
    terminal.wait_for("ready");
    terminal
}

#[track_caller]
fn assert_holder_answered(persist: &Instance) {
    let answers = persist.wait_file("answers");
    assert!(answers.starts_with("\x1b[?") && answers.ends_with("c\x1b[5;7"), "{answers:?}");
    assert!(answers.matches('c').count() == 1 && !answers.contains(Terminal::IDENTITY), "{answers:?}");
}

#[test]
fn the_holder_answers_when_nobody_is_attached() {
    let persist = instance();
    start_asker(&persist, ":");

    go(&persist);

    assert_holder_answered(&persist);
}

#[test]
fn the_holder_answers_when_only_watchers_are_attached() {
    let persist = instance();
    start_asker(&persist, ":");
    let _watcher = attach(&persist, "--read-only");

    go(&persist);

    assert_holder_answered(&persist);
}

#[test]
fn of_several_attached_terminals_exactly_one_answers() {
    let persist = instance();
    start_asker(&persist, ":");
    let terminals = ["", "--read-only", ""].map(|options| attach(&persist, options));

    go(&persist);

    assert_eq!(persist.wait_file("answers"), format!("{}\x1b[5;7", Terminal::IDENTITY));
    terminals.iter().for_each(|terminal| terminal.wait_raw("asked"));
    assert_eq!(terminals.iter().map(|terminal| terminal.count_raw("\x1b[c")).sum::<usize>(), 1);
    terminals[0].send(".");
    assert_eq!(persist.wait_file("rest"), "[]");
}

#[test]
fn the_holder_answers_for_a_terminal_that_has_stalled() {
    let persist = instance();
    start_asker(&persist, "seq 100000");
    let terminal = attach(&persist, "");
    terminal.stall();

    go(&persist);

    assert_holder_answered(&persist);
}

/// Asks for the cursor's position, and keeps the answer and all that follows it, up to a full stop.
fn start_single_asker(persist: &Instance) -> Terminal {
    let ask = r#"printf '\e[5;7H\e[6n'; echo >asked; IFS= read -rd R answer; echo "$answer" >answer"#;
    let rest = r#"IFS= read -rd . rest; echo "[$rest]" >rest"#;
    persist.start("job", &format!("stty raw -echo; printf ready; {AWAIT_GO}; {ask}; {rest}; sleep 600"));
    let terminal = attach(persist, "");
    terminal.stall();
    go(persist);
    persist.wait_file("asked");
    terminal
}

#[test]
fn a_query_on_a_dead_link_is_answered_and_the_late_answer_is_not_typed() {
    let persist = instance();
    let terminal = start_single_asker(&persist);

    assert_eq!(persist.wait_file("answer"), "\x1b[5;7");

    terminal.resume();
    terminal.wait_raw("\x1b[6n");
    terminal.send("typed.");
    assert_eq!(persist.wait_file("rest"), "[typed]");
}

#[test]
fn a_query_is_answered_when_the_terminal_goes_away_first() {
    let persist = instance();

    drop(start_single_asker(&persist));

    assert_eq!(persist.wait_file("answer"), "\x1b[5;7");
}

#[test]
fn a_detached_session_answers_as_its_last_terminal_did_even_after_a_restart() {
    let persist = instance();
    let ask = r#"printf '\e]11;?\a\e[c'; IFS= read -rd c answers; echo "$answers" >>answers; printf asked"#;
    persist.start("job", &format!("stty raw -echo; printf ready; {AWAIT_GO}; {ask}; sleep 600"));
    let mut terminal = attach(&persist, "");
    let background = "\x1b]11;rgb:fdfd/f6f6/e3e3\x1b\\";
    terminal.send(background);
    go(&persist);
    terminal.wait_for("asked");
    terminal.detach();
    std::fs::remove_file(persist.home().join("answers")).unwrap();

    persist.ok("restart job");

    let identity = Terminal::IDENTITY.trim_end_matches('c');
    assert_eq!(persist.wait_file("answers"), format!("{background}{identity}"));
}
