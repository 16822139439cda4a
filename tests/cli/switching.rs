//! Moving one terminal between sessions.

use persist_testkit::{Instance, Persist, Terminal, assert_contains};

use crate::instance;

const SWITCH_KEY: &str = "\x1b\x1c";

#[track_caller]
fn assert_shows(persist: &Instance, terminal: &Terminal, name: &str) {
    persist.wait_until(name, |status| status["client_pids"][0] == terminal.pid());
    persist_testkit::eventually("no other session to have a client", || {
        persist.list().iter().all(|session| session["name"] == name || session["clients"] == 0)
    });
}

#[test]
fn switch_and_attach_inside_a_session_move_the_terminal_and_one_key_then_detaches_it() {
    let persist = instance();
    persist.ok("new two");
    let mut terminal = persist.shell("one");
    assert_contains!(terminal.run("persist switch -"), "no other session");
    assert_contains!(terminal.run("persist switch nowhere"), "no session 'nowhere'");

    for (line, name) in
        [("switch two", "two"), ("switch -", "one"), ("attach three", "three"), ("switch -", "one")]
    {
        terminal.enter(&format!("persist {line}"));
        assert_shows(&persist, &terminal, name);
        terminal.enter(&format!("echo $PERSIST_SESSION-{}", line.len()));
        terminal.wait_for(&format!("\n{name}-{}", line.len()));
    }

    terminal.detach();
    assert!(terminal.is_cooked() && persist.list().iter().all(|session| session["clients"] == 0));
}

#[test]
fn only_the_terminal_that_typed_it_moves_and_a_script_cannot_choose_among_several() {
    let persist = instance();
    persist.ok("new two");
    let (typist, other) = (persist.shell("one"), persist.shell("one"));
    assert_contains!(persist.run("run one -- persist switch two").stdout, "several terminals");

    typist.enter("persist switch two");

    persist.wait_until("two", |status| status["client_pids"][0] == typist.pid());
    assert_eq!(persist.status("one")["client_pids"], serde_json::json!([other.pid()]));
}

#[test]
fn returning_adds_only_what_is_new_to_the_scrollback() {
    let persist = instance();
    persist.ok("new two");
    persist.ok("run two -- seq -f two-%g. 100");
    let terminal = persist.shell("one");
    terminal.run("seq -f one-%g. 100");
    for round in 1..=3 {
        terminal.enter("persist switch two");
        assert_shows(&persist, &terminal, "two");
        // None, a few, and more than a screen.
        persist.ok(&format!("run one -- seq -f new{round}-%g. {}", [0, 3, 60][round - 1]));
        terminal.enter("persist switch -");
        assert_shows(&persist, &terminal, "one");
    }

    let text = terminal.wait_for("new3-60.");
    for (prefix, count) in [("one", 100), ("two", 70), ("new2", 3), ("new3", 60)] {
        let copies: Vec<_> = (1..=count).map(|n| text.matches(&format!("{prefix}-{n}.")).count()).collect();
        assert!(copies.iter().all(|&copies| copies == 1), "{prefix}: {copies:?}");
    }
}

#[test]
fn the_key_opens_the_picker_over_a_full_screen_program_and_leaving_it_puts_all_back() {
    let persist = instance();
    persist.start("other", "echo the other one; sleep 600");
    let terminal =
        persist.terminal(r#"attach job -- sh -c 'printf "\33[?1049h\33[?1000hthe file"; sleep 600'"#);
    terminal.wait_for("the file");
    let before = terminal.screen().state_formatted();

    terminal.send(SWITCH_KEY);
    terminal.wait_for("the other one");
    terminal.send("q");

    assert_shows(&persist, &terminal, "job");
    persist_testkit::eventually("the screen to be back", || terminal.screen().state_formatted() == before);
    terminal.send(SWITCH_KEY);
    terminal.wait_for("the other one");
    terminal.send("\r");
    assert_shows(&persist, &terminal, "other");
}

#[test]
fn the_switch_key_can_be_changed_or_given_to_the_program() {
    let persist = instance();
    persist.configure("switch_key = 'none'\ndetach_key = 'C-]'");
    let terminal = persist.terminal("attach job -- sh -c 'stty raw; echo ready; head -c2 | od -c'");
    terminal.wait_for("ready");
    terminal.send(SWITCH_KEY);
    terminal.wait_for("033 034");

    persist.configure("switch_key = 'x'");
    assert_contains!(persist.fails("config"), "cannot be the switch key");
}

#[test]
fn an_editors_tab_stays_with_its_session_and_says_that_it_shows_another_inside() {
    let persist = instance();
    persist.ok("new two");
    let tab = persist.terminal("shell");
    tab.wait_prompt();
    assert_contains!(tab.run("persist switch two"), "editor's tab");

    tab.enter("persist attach two");

    persist.wait_until("two", |status| status["clients"] == 1 && status["client_pids"][0] != tab.pid());
    tab.send("\x1c");
    assert_contains!(tab.wait_for("detached from 'two'"), "showing 'two' inside");
}

#[test]
fn lines_limits_a_repaint_of_a_running_or_an_ended_session() {
    let persist = instance();
    persist.start("live", "seq 1000; sleep 600");
    persist.start("ended", "seq 1000");
    persist.wait_output("live", "1000");
    persist.ok("wait ended --exit");
    for (name, lines) in [("live", 0), ("live", 10), ("ended", 10)] {
        let text = persist.terminal(&format!("attach {name} --lines {lines}")).wait_for("\n1000");
        // The screen has 23 lines and the cursor.
        assert_eq!(text.lines().next(), Some(&*(978 - lines).to_string()), "{name}");
    }
}

#[test]
fn with_no_terminal_an_unknown_name_makes_no_shell() {
    let persist = instance();
    assert_contains!(persist.fails("attach typo"), "no session 'typo'");
    assert!(persist.names().is_empty());
}
