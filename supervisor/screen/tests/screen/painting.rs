use persist_screen::{Modes, RESET, Terminal};

use crate::{all_text, feed, numbered, plain, terminal};

const EDITOR: &str = "\x1b[>1u\x1b[?1049h\x1b[>5u\x1b[>4;2m\x1b[?1;6;1002;1006;2004h\x1b[?7;25l\x1b=\x1b[5 q\
                      \x1b[2;3r\x1b[4h\x1b(0\x1b[1;44mfile\x1b]0;unfinished";

fn repaint(terminal: &mut Terminal) -> String {
    String::from_utf8(terminal.repaint()).unwrap()
}

#[test]
fn a_repaint_keeps_what_the_terminal_showed() {
    let mut session = terminal(20, 5, &numbered(0..8));
    for (before, kept) in [("", ""), ("mine\r\n", "mine\n"), ("unfinished", "unfinished\n")] {
        let mut user = terminal(20, 5, before);
        feed(&mut user, session.repaint());
        assert_eq!(all_text(&mut user), kept.to_owned() + &plain(&numbered(0..8)));
    }
}

#[test]
fn a_repaint_has_prompt_marks_in_place_and_no_side_effects() {
    let command = "\x1b]633;A\x07$ \x1b]633;B\x07ls\r\n\x1b]633;E;ls;nonce\x07\x1b]633;C\x07file\r\n";
    let effects = "\x07\x1b[c\x1b]52;c;eA==\x07\x1b]9;hi\x07\x1b]6973;x\x07\x1b]633;EnvJson;{}\x07";
    for after in [String::new(), numbered(0..50)] {
        let painted = repaint(&mut terminal(20, 5, &format!("{command}{effects}{after}")));
        assert!(painted.contains(command), "{painted:?}");
        assert_eq!(painted, repaint(&mut terminal(20, 5, &format!("{command}{after}"))));
    }
}

#[test]
fn keyboard_modes_are_repainted() {
    let mut user = terminal(20, 5, "");
    feed(&mut user, terminal(20, 5, EDITOR).repaint());
    assert_eq!((user.modes().kitty_keyboard, user.modes().modify_other_keys), (5, 2));
    feed(&mut user, "\x1b[?1049l");
    assert_eq!(user.modes().kitty_keyboard, 1);
}

#[test]
fn release_and_reset_undo_what_a_program_set() {
    let release = terminal(20, 5, &format!("$ vi\r\n{EDITOR}")).release();
    for undo in [&release, RESET] {
        let mut user = terminal(20, 5, &format!("$ vi\r\n{EDITOR}"));
        feed(&mut user, undo);
        assert_eq!(user.modes(), Modes::default());
        // Where the cursors were saved does not matter.
        let next = "\x1b[?47h\x1b7\x1b[?47l\x1b7next";
        feed(&mut user, next);
        assert_eq!(repaint(&mut user), repaint(&mut terminal(20, 5, &format!("$ vi\r\n{next}"))));
    }
}

#[test]
fn reset_leaves_a_sane_terminal_alone() {
    let mut user = terminal(20, 5, "one\r\ntwo");
    feed(&mut user, [RESET, b"!"].concat());
    assert_eq!(repaint(&mut user), repaint(&mut terminal(20, 5, "one\r\ntwo!")));
}

#[test]
fn a_new_run_starts_on_a_fresh_line_below_the_text() {
    for (before, kept) in [("", ""), ("a\r\n", "a\n"), ("a", "a\n"), ("a\r\nb\x1b[H\x1b[3", "a\nb\n")] {
        let mut terminal = terminal(20, 2, before);
        terminal.begin_run();
        feed(&mut terminal, "next");
        assert_eq!(all_text(&mut terminal), format!("{kept}next"));
    }
}

#[test]
fn a_redraw_replaces_any_state() {
    let mut session = terminal(20, 5, &numbered(0..20));
    let mut user = terminal(20, 5, &(numbered(0..10) + EDITOR));
    feed(&mut user, session.redraw());
    assert_eq!((all_text(&mut user), user.modes()), (all_text(&mut session), Modes::default()));
}
