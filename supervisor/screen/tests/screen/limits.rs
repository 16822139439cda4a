use persist_screen::{Format, Limits, Select, Terminal};

use crate::{all_text, feed, read, size, terminal};

#[test]
fn a_line_without_end_stays_under_the_byte_cap() {
    let mut terminal = Terminal::new(size(80, 24), Limits { lines: 10_000, bytes: 300_000 }, 1);
    feed(&mut terminal, "x".repeat(3_000_000));
    assert!((200_000..400_000).contains(&terminal.repaint().len()));
}

#[test]
fn an_endless_sequence_is_skipped_to_its_end_also_after_a_repaint() {
    for (start, end) in [("\x1b]2;", "\x07"), ("\x1bPq", "\x1b\\"), ("\x1b[", "m")] {
        let mut session = terminal(80, 24, &format!("before {start}{}", "1".repeat(1_000_000)));
        let repaint = session.repaint();
        assert!(repaint.len() < 1000);
        let mut user = terminal(80, 24, "");
        feed(&mut user, repaint);
        feed(&mut user, format!("111{end}after"));
        assert_eq!((all_text(&mut user).as_str(), user.title()), ("before after", None));
    }
}

#[test]
fn huge_counts_work_at_every_extreme_size() {
    for (cols, rows) in [(0, 0), (1, 1), (2, 1), (1, 1000), (1000, 1), (u16::MAX, u16::MAX)] {
        let mut terminal = terminal(cols, rows, "");
        for action in "b@ABCDEFGHILMPSTXZ`adefr".chars() {
            feed(&mut terminal, format!("漢\x1b[99999999999999999999;4294967296{action}"));
        }
        feed(&mut terminal, "\x1bcx");
        assert_eq!(read(&mut terminal, Select::Screen), "x");
    }
}

#[test]
fn what_vt100_cannot_hold_survives() {
    let text = "\u{fffd}🥲e\u{301}\u{302}❤\u{fe0f}";
    assert_eq!(all_text(&mut terminal(4, 2, text)), text);
}

#[test]
fn colours_survive_the_reuse_of_their_numbers() {
    let mut terminal = terminal(20, 2, "\x1b[38;2;9;9;9mkept\r\n");
    for color in 0..20_000 {
        feed(&mut terminal, format!("\r\x1b[38;2;0;{};{}mx", color / 256, color % 256));
    }
    let expected = "\x1b[38;2;9;9;9mkept\x1b[0m\n\x1b[38;2;0;78;31mx\x1b[0m";
    assert_eq!(terminal.read(Select::Screen, Format::STYLED, 100).text, expected);
}
