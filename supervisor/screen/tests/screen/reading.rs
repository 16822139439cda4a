use persist_screen::{Cursor, Effect, Format, Limits, Select, Terminal};

use crate::{all_text, feed, numbered, plain, read, since, size, terminal};

/// What a reader at the end of `before` gets after `after`, and whether it is told of a gap.
fn news(before: &str, after: &str) -> (String, bool) {
    let mut terminal = terminal(20, 5, before);
    let cursor = terminal.end();
    feed(&mut terminal, after);
    let page = since(&mut terminal, cursor);
    let next = since(&mut terminal, page.cursor);
    assert_eq!((next.text.as_str(), next.gap), ("", false));
    (page.text, page.gap)
}

#[test]
fn wraps_are_joined_and_trailing_blanks_trimmed() {
    assert_eq!(all_text(&mut terminal(5, 3, "abcd efgh  \r\n\r\nabcd漢\r\n$ ")), "abcd efgh\n\nabcd漢\n$");
}

#[test]
fn ansi_adds_only_sgr() {
    let mut terminal = terminal(20, 3, "\x1b]133;A\x07a\x1b]8;;u\x07\x1b[31mred\x1b[m\x1b]8;;\x07\r\n");
    assert_eq!(terminal.read(Select::Last(5), Format::STYLED, 100).text, "a\x1b[31mred\x1b[0m\n");
}

#[test]
fn last_lines_keep_their_end_when_cut() {
    let mut terminal = terminal(20, 3, &(numbered(0..10) + "ééé\r\n"));
    assert_eq!(read(&mut terminal, Select::Last(2)), "line 9\nééé\n");
    assert_eq!(read(&mut terminal, Select::Last(0)), "");
    let page = terminal.read(Select::Last(2), Format::PLAIN, 6);
    assert_eq!((page.text.as_str(), page.truncated), ("éé\n", true));
}

#[test]
fn the_alternate_screen_is_shown_but_not_paged() {
    let mut terminal = terminal(20, 3, "$ vi\r\n\x1b[?1049h\x1b[Hfile");
    assert_eq!(read(&mut terminal, Select::Screen), "file");
    assert_eq!(read(&mut terminal, Select::Last(9)), "$ vi\nfile");
    assert_eq!(read(&mut terminal, Select::Last(1)), "file");
    assert_eq!(all_text(&mut terminal), "$ vi\n");
}

#[test]
fn rows_are_physical_and_clamped() {
    let mut terminal = terminal(4, 3, "one\r\nabcdefg\r\nx\r\n");
    let mut rows = |start, end, join| read(&mut terminal, Select::Rows { start, end, join });
    assert_eq!(rows(0, 99, false), "efg\nx\n\n");
    assert_eq!(rows(-1, 0, false), "abcd\nefg\n");
    assert_eq!(rows(i64::MIN, 1, true), "one\nabcdefg\nx\n");
}

#[test]
fn a_line_that_grows_is_continued_and_one_that_is_rewritten_is_repeated() {
    assert_eq!(news("$ ", "ls\r\n"), (" ls\n".into(), false));
    assert_eq!(news("a\r\n10%", "\r99%\r\n"), ("99%\n".into(), false));
}

#[test]
fn lines_redrawn_above_the_cursor_are_given_again_only_if_they_changed() {
    let frame = "top\r\nbusy\r\nprompt\r\n";
    assert_eq!(news(frame, "\x1b[2A\x1b[Jdone\r\nprompt\r\n"), ("done\nprompt\n".into(), false));
    assert_eq!(news(frame, "\x1b[2A\x1b[Jbusy\r\nprompt\r\n"), (String::new(), false));
}

#[test]
fn text_dropped_from_the_history_is_a_gap() {
    let mut terminal = Terminal::new(size(20, 3), Limits { lines: 10, bytes: 1 << 20 }, 1);
    feed(&mut terminal, numbered(0..12));
    assert!(!since(&mut terminal, Cursor::START).gap);
    feed(&mut terminal, numbered(12..13));
    let page = since(&mut terminal, Cursor::START);
    assert_eq!((page.text, page.gap, terminal.history_lines()), (plain(&numbered(1..13)), true, 10));
}

#[test]
fn a_cursor_from_another_terminal_is_a_gap() {
    let cursor = terminal(20, 3, "one\r\n").end();
    let mut other = Terminal::new(size(20, 3), Limits::default(), 2);
    feed(&mut other, "a\r\nb\r\n");
    let page = since(&mut other, cursor);
    assert_eq!((page.text.as_str(), page.gap), ("a\nb\n", true));
    assert!("1-2".parse::<Cursor>().is_err());
}

#[test]
fn marks_enclose_a_commands_output() {
    for output in [String::new(), "no newline".into(), "x".repeat(40), numbered(0..5000)] {
        let mut terminal = terminal(20, 3, "$ run\r\n");
        let effects = feed(&mut terminal, format!("\x1b]6973;C\x07{output}\x1b]6973;D\x07$ "));
        let [Effect::Private { at: from, .. }, Effect::Private { at: to, .. }] = effects[..] else {
            panic!()
        };
        assert_eq!(read(&mut terminal, Select::Between(from, to)), plain(&output));
    }
}

#[test]
fn a_very_long_line_is_read_whole_and_once() {
    let line: String = (0..60_000).map(|number| format!("{number},")).collect();
    let mut terminal = terminal(80, 24, "");
    let (mut cursor, mut pages) = (Cursor::START, String::new());
    for part in line.as_bytes().chunks(50_000) {
        feed(&mut terminal, part);
        let page = since(&mut terminal, cursor);
        (cursor, pages) = (page.cursor, pages + &page.text);
    }
    assert!(pages == line && read(&mut terminal, Select::Last(1)) == line);
}

#[test]
fn clear_keeps_the_cursors_line_and_readers_places() {
    let mut terminal = terminal(20, 5, &(numbered(0..30) + "$ half"));
    let cursor = terminal.end();
    terminal.clear();
    feed(&mut terminal, " typed");
    assert_eq!((all_text(&mut terminal), terminal.cursor_position()), ("$ half typed".into(), (12, 0)));
    let page = since(&mut terminal, cursor);
    assert_eq!((page.text.as_str(), page.gap), (" typed", false));
}
