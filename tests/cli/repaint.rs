//! What a client is sent: live output untouched, and on attaching a repaint without side effects.

use persist_testkit::{PROMPT, Persist, Terminal, eventually};

use crate::{AWAIT_GO, go, instance};

#[test]
fn live_output_passes_through_untouched() {
    let persist = instance();
    let output = b"\x1b_Gf=100;AAAA\x1b\\\x1bPq#0~\x1b\\\x1b]52;c;aGk=\x07\x1b[4:3;58:5:1m\xff\xfe\0caf\xc3\xa9\x07\n\x1b[?9999h.";
    persist.write("output", output);
    let script = format!("stty raw; printf ready; {AWAIT_GO}; cat output; sleep 600");
    let terminal = persist.terminal(&format!("attach job -- sh -c '{script}'"));
    terminal.wait_for("ready");

    go(&persist);

    terminal.wait_raw(output);
}

#[test]
fn history_goes_into_the_terminals_own_scrollback_after_what_was_there() {
    let persist = instance();
    persist.start("job", "seq 500; sleep 600");
    persist.wait_output("job", "500");

    let terminal = Terminal::spawn(persist.bash("seq -f 'earlier %g' 40; exec persist attach job"));

    let expected = (1..=40).map(|n| format!("earlier {n}")).chain((1..=500).map(|n| n.to_string()));
    let text = terminal.wait_for("\n500");
    assert_eq!(
        text.lines().filter(|line| !line.is_empty()).collect::<Vec<_>>(),
        expected.collect::<Vec<_>>()
    );
    assert!(!terminal.screen().alternate_screen());
}

#[test]
fn attaching_again_and_again_neither_adds_to_the_history_nor_cuts_it() {
    let persist = instance();
    let mut first = persist.shell("dev");
    first.run("seq -f 'line %g 日本語' 100");
    let expected = first.text();
    first.detach();

    for _ in 0..3 {
        let mut again = persist.terminal("attach dev");
        again.wait_for(&format!("line 100 日本語\n{PROMPT}"));
        assert_eq!(again.text(), expected);
        again.detach();
    }
}

#[test]
fn attaching_restores_modes_colours_and_the_screen_behind_an_editor() {
    let persist = instance();
    let modes = r"\e[?1049h\e[?1h\e[?2004h\e[?1002h\e[?1006h\e[5 q\e[>1u\e]2;notes.txt\a";
    persist.start(
        "job",
        &format!(
            r"echo behind; printf '{modes}\e[3;5H\e[1mediting'; {AWAIT_GO}; printf '\e[?1049lback'; sleep 600"
        ),
    );
    persist.wait_until("job", |status| status["title"] == "notes.txt");

    let terminal = persist.terminal("attach job");

    eventually("the editor's screen and modes", || {
        let screen = terminal.screen();
        screen.alternate_screen()
            && screen.application_cursor()
            && screen.bracketed_paste()
            && screen.mouse_protocol_mode() != Default::default()
            && screen.cell(2, 4).is_some_and(|cell| cell.contents() == "e" && cell.bold())
            && screen.cursor_position() == (2, 11)
    });
    terminal.wait_raw("\x1b[5 q");
    terminal.wait_raw("notes.txt");
    go(&persist);
    assert_eq!(terminal.wait_for("back"), "behind\nback");
}

#[test]
fn attaching_repeats_no_side_effect_and_probes_nothing() {
    let persist = instance();
    persist.start("job", r"stty -echo; printf '\a\e]52;c;aGk=\a\e]9;note\a\e]777;notify;a;b\a\e[c\e[6n\e]11;?\adone'; sleep 600");
    persist.wait_output("job", "done");

    let mut terminal = persist.terminal("attach job");
    terminal.wait_for("done");
    terminal.detach();

    for effect in
        ["\x1b]52", "\x1b]9;", "\x1b]777", "\x1b[c", "\x1b[0c", "\x1b[>c", "\x1b[6n", ";?", "\x1b[?u", "$p"]
    {
        assert_eq!(terminal.count_raw(effect), 0, "{effect:?}");
    }
    assert!(terminal.count_raw("\x07") <= terminal.count_raw("\x1b]"), "a bell rang");
}

#[test]
fn attaching_inside_a_character_or_an_escape_sequence_corrupts_nothing() {
    let persist = instance();
    let cases = [("character", r"\346\227", r"\245"), ("sequence", r"\e[38;5;", "196m日")];
    for (name, head, rest) in cases {
        persist.start(name, &format!("printf 'before {head}'; {AWAIT_GO}; printf '{rest} after'; sleep 600"));
        persist.wait_output(name, "before");
    }
    let terminals = cases.map(|(name, ..)| persist.terminal(&format!("attach {name}")));
    terminals.iter().for_each(|terminal| _ = terminal.wait_for("before"));

    go(&persist);

    for terminal in terminals {
        assert_eq!(terminal.wait_for("after"), "before 日 after");
    }
}

#[test]
fn clearing_the_terminal_clears_the_history_too() {
    let persist = instance();
    persist.start("job", r"seq 100; printf '\e[H\e[2J\e[3Jfresh'; sleep 600");

    assert_eq!(persist.wait_output("job", "fresh").trim(), "fresh");
    assert_eq!(persist.terminal("attach job").wait_for("fresh"), "fresh");
}

#[test]
fn a_program_that_shows_an_image_is_asked_to_redraw() {
    let persist = instance();
    persist.start("job", r"draw() { printf '\ePq#0~~\e\\'; }; trap draw WINCH; draw; echo ready; while :; do read -t 0.05; done");
    persist.wait_output("job", "ready");

    persist.terminal("attach job").wait_raw("\x1bPq#0~~\x1b\\");
}
