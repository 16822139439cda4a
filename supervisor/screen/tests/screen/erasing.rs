//! What a program erases or prints over stays in the text, and a terminal's view is as it would be.

use fastrand::Rng;
use persist_model::Timestamp;
use persist_screen::{Cursor, Effect, Format, Select, Spacing, Terminal};

use crate::{all_text, feed, numbered, plain, read, restore, since, size, terminal};

const CLEAR: &str = "\x1b[H\x1b[2J\x1b[3J";
const CLEARS: [&str; 6] =
    ["\x1b[H\x1b[2J", "\x1b[H\x1b[J", CLEAR, "\x1b[3J\x1b[H\x1b[2J", "\x1bc", "\x1b[99;99H\x1b[1J\x1b[H"];

fn mark(terminal: &mut Terminal, kind: &str) -> Cursor {
    let effects = feed(terminal, format!("\x1b]6973;token;{kind};\x07"));
    let [Effect::Private { at, .. }] = effects[..] else { panic!("{effects:?}") };
    at
}

/// What `run` gives for a command that prints `output`.
fn run(terminal: &mut Terminal, output: &str) -> String {
    mark(terminal, "prompt");
    feed(terminal, "$ x\r\n");
    let from = mark(terminal, "start");
    feed(terminal, output);
    let to = mark(terminal, "printed");
    let text = terminal.read(Select::Between(from, to), Format::PLAIN.with(Spacing::AsPrinted), usize::MAX);
    assert!(!text.gap);
    text.text
}

#[test]
fn no_kind_of_clear_loses_a_line() {
    for clear in CLEARS {
        for before in ["one\r\n".to_owned(), numbered(0..3), numbered(0..30), "x".repeat(150)] {
            let mut terminal = terminal(20, 5, &before);
            let cursor = terminal.end();
            feed(&mut terminal, format!("unread{clear}new"));
            let page = since(&mut terminal, cursor);
            assert_eq!((page.text.as_str(), page.gap), ("unread\nnew", false), "{clear:?} {before:?}");
            for terminal in [&mut restore(terminal.checkpoint(None)), &mut terminal] {
                assert_eq!(all_text(terminal), plain(&before) + "unread\nnew", "{clear:?}");
                assert!(!read(terminal, Select::Last(99)).contains("unread"), "{clear:?}");
                assert!(!String::from_utf8(terminal.repaint()).unwrap().contains("unread"), "{clear:?}");
            }
        }
    }
}

#[test]
fn rows_deleted_from_the_top_are_kept() {
    for delete in ["\x1b[2S", "\x1b[H\x1b[2M"] {
        let mut terminal = terminal(20, 5, &(numbered(0..4) + delete));
        assert_eq!(all_text(&mut terminal).trim_end(), plain(&numbered(0..4)).trim_end());
        assert_eq!(read(&mut terminal, Select::Screen).trim_end(), "line 2\nline 3");
    }
}

#[test]
fn a_screen_that_stood_still_is_kept_when_a_program_draws_over_it_but_not_each_frame_of_an_animation() {
    let rows = "\x1b[K\n".repeat(4);
    for wipe in [
        "\x1b[2;1H\x1b[J",
        "\x1b[Hnew\x1b[K\r\n\x1b[J",
        &format!("\x1b[H{rows}"),
        "\x1b[H\x1b[99L",
        "\x1b[99T",
    ] {
        let mut terminal = terminal(20, 5, "");
        terminal.set_time(Timestamp(9000));
        feed(&mut terminal, format!("a\r\nTRACE\r\nb\r\n{wipe}"));
        for frame in 0..50 {
            terminal.set_time(Timestamp(9000 + frame * 100));
            feed(&mut terminal, format!("\x1b[Hframe {frame}\r\nbelow\r\n\x1b[J"));
        }
        let text = all_text(&mut terminal);
        assert!(text.starts_with("a\nTRACE\nb\n") && text.matches("frame").count() == 1, "{wipe:?} {text:?}");
    }
}

#[test]
fn a_clear_names_every_line_of_the_log_that_has_the_text_that_it_took() {
    for before in
        [&format!("secret\r\nx\r\n{CLEAR}secret\r\nx\r\n"), "secret\r\nx\r\n\x1b[H\x1b]6973;t;prompt;\x07"]
    {
        let mut terminal = terminal(20, 5, before);
        let effects = feed(&mut terminal, "\x1b[H\x1b[2J");
        assert!(matches!(&effects[..], [Effect::Erased { lines, .. }] if lines.contains(&0)), "{effects:?}");
    }
}

#[test]
fn erased_screens_do_not_push_lines_out_of_the_scrollback() {
    let mut terminal = terminal(20, 5, &numbered(0..50));
    (0..5000).for_each(|round| drop(feed(&mut terminal, format!("\x1b[H\x1b[2J{round}\r\n\r\nx"))));
    assert!(read(&mut terminal, Select::Last(99)).starts_with("line 0\n"));
}

#[test]
fn text_that_is_printed_again_after_a_clear_is_logged_once() {
    for (clear, length) in CLEARS.into_iter().flat_map(|clear| [(clear, 3), (clear, 40)]) {
        let mut terminal = terminal(20, 5, &numbered(0..length));
        (0..4).for_each(|_| drop(feed(&mut terminal, clear.to_owned() + &numbered(0..length))));
        assert_eq!(all_text(&mut terminal), plain(&numbered(0..length)), "{clear:?}");
        feed(&mut terminal, clear.to_owned() + &numbered(0..length + 2));
        assert_eq!(all_text(&mut terminal), plain(&numbered(0..length + 2)), "{clear:?}");
        for terminal in [&mut restore(terminal.checkpoint(None)), &mut terminal] {
            assert!(
                read(terminal, Select::Last(999)).ends_with(&plain(&numbered(0..length + 2))),
                "{clear:?}"
            );
        }
    }
}

#[test]
fn a_reader_that_waits_for_the_next_round_sees_it_though_it_is_the_same() {
    let mut terminal = terminal(20, 5, "passed\r\n");
    let cursor = terminal.end();
    feed(&mut terminal, format!("{CLEAR}passed\r\n"));
    assert_eq!(since(&mut terminal, cursor).text, "passed\n");
}

#[test]
fn a_command_is_not_taken_for_a_repeat_of_the_one_before() {
    let mut terminal = terminal(20, 5, "");
    for _ in 0..3 {
        assert_eq!(run(&mut terminal, &format!("{CLEAR}{}", numbered(0..9))), plain(&numbered(0..9)));
    }
}

#[test]
fn after_the_cursor_goes_home_commands_give_only_their_own_output() {
    let mut terminal = terminal(40, 8, &"a long line that was there before\r\n".repeat(20));
    assert_eq!(run(&mut terminal, "last words\r\n\x1b[H"), "last words\n");
    assert_eq!(run(&mut terminal, "a\tb\r\n\r\nc\r\n"), "a\tb\n\nc\n");
    assert!(read(&mut terminal, Select::Screen).contains("was there before"));
    assert_eq!(run(&mut terminal, &numbered(0..20)), plain(&numbered(0..20)));
    assert_eq!(all_text(&mut terminal).matches("a long line that was there before\n").count(), 20);
}

#[test]
fn a_commands_tabs_and_blanks_come_back_as_printed() {
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let mut terminal = terminal(rng.u16(4..50), rng.u16(1..8), "");
        let pieces = ["\t", "\t", " ", "a", "word", "漢", "\r\n", "\r\n", "\x1b[31m", "\x1b[m"];
        let output: String = (0..rng.usize(..400)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
        let expected = plain(&output).replace("\x1b[31m", "").replace("\x1b[m", "");
        assert_eq!(run(&mut terminal, &output), expected, "seed {seed}");
        assert!(!read(&mut terminal, Select::Last(999)).contains('\t') && !terminal.repaint().contains(&0));
    }
}

#[test]
fn lines_that_a_resize_brings_back_and_a_program_prints_over_are_all_kept() {
    let mut terminal = terminal(20, 3, &numbered(0..10));
    terminal.resize(size(20, 8));
    feed(&mut terminal, "\x1b[Hother\x1b[K\x1b[8H");
    feed(&mut terminal, numbered(10..30));
    let text = all_text(&mut terminal);
    assert!(text.contains("other\n") && (0..30).all(|n| text.contains(&format!("line {n}\n"))), "{text}");
}

#[test]
fn a_follower_gets_every_line_once_whatever_is_cleared_resized_or_restored() {
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let mut terminal = terminal(rng.u16(4..30), rng.u16(1..8), "");
        let (mut cursor, mut followed, mut count) = (Cursor::START, String::new(), 0);
        for _ in 0..40 {
            match rng.u8(..8) {
                0 => drop(feed(&mut terminal, CLEARS[rng.usize(..5)])),
                1 => drop(feed(&mut terminal, "\x1b[3J")),
                2 => terminal.resize(size(rng.u16(4..30), rng.u16(1..8))),
                3 => terminal = restore(terminal.checkpoint(None)),
                4 => {
                    let page = since(&mut terminal, cursor);
                    assert!(!page.gap, "seed {seed}");
                    (cursor, followed) = (page.cursor, followed + &page.text);
                }
                _ => {
                    let more = count + rng.usize(..9);
                    feed(&mut terminal, numbered(std::mem::replace(&mut count, more)..more));
                }
            }
        }
        assert_eq!(followed + &since(&mut terminal, cursor).text, plain(&numbered(0..count)), "seed {seed}");
        assert_eq!(all_text(&mut terminal), plain(&numbered(0..count)), "seed {seed}");
    }
}
