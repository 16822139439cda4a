use fastrand::Rng;
use persist_screen::{Format, Limits, Select, Terminal, Viewport};

use crate::{feed, numbered, plain, shown_text, size, stream, terminal};

/// Feeds `missed` to the session alone, and returns the catch-up.
fn miss(session: &mut Terminal, missed: impl AsRef<[u8]>, max_bytes: usize) -> Vec<u8> {
    let stored = rmp_serde::to_vec_named(&session.viewport()).unwrap();
    feed(session, missed);
    catch_up(session, &rmp_serde::from_slice(&stored).unwrap(), max_bytes)
}

fn catch_up(session: &mut Terminal, shown: &Viewport, max_bytes: usize) -> Vec<u8> {
    let bytes = session.catch_up(shown, max_bytes);
    assert!(!erases_scrollback(&bytes));
    bytes
}

fn erases_scrollback(bytes: &[u8]) -> bool {
    ["\x1b[3J", "\x1bc"].iter().any(|sequence| memchr::memmem::find(bytes, sequence.as_bytes()).is_some())
}

fn screen(terminal: &mut Terminal) -> impl PartialEq + std::fmt::Debug + use<> {
    let rows =
        terminal.read(Select::Rows { start: 0, end: 999, join: false }, Format::STYLED, usize::MAX).text;
    (rows, terminal.cursor_position(), terminal.modes(), terminal.title().map(str::to_owned))
}

#[test]
fn a_viewer_that_catches_up_carries_on_like_one_that_saw_everything() {
    for seed in 0..1000 {
        let mut rng = Rng::with_seed(seed);
        let (cols, rows) = (rng.u16(2..30), rng.u16(2..8));
        let (mut session, mut viewer) = (terminal(cols, rows, ""), terminal(cols, rows, ""));
        let bytes = [stream::mixed(&mut rng, 20, 2), stream::painted(&mut rng, 30)].concat();
        let from = rng.usize(..bytes.len());
        let distance = if rng.bool() { rng.usize(..30) } else { rng.usize(..bytes.len()) };
        let to = bytes.len().min(from + distance);
        let resizes = seed % 4 == 0;
        feed(&mut session, &bytes[..from]);
        feed(&mut viewer, &bytes[..from]);
        let shown = session.viewport();
        feed(&mut session, &bytes[from..to]);
        if resizes {
            let new = size(rng.u16(2..30), rng.u16(2..8));
            session.resize(new);
            viewer.resize(new);
        }
        let max_bytes = if seed % 3 == 0 { rng.usize(..200) } else { usize::MAX };
        feed(&mut viewer, catch_up(&mut session, &shown, max_bytes));
        assert_eq!(screen(&mut viewer), screen(&mut session), "seed {seed}");
        feed(&mut session, &bytes[to..]);
        feed(&mut viewer, &bytes[to..]);
        assert_eq!(screen(&mut viewer), screen(&mut session), "seed {seed}");
        if !resizes && max_bytes == usize::MAX && !erases_scrollback(&bytes) {
            let text = shown_text;
            assert_eq!(text(&mut viewer), text(&mut session), "seed {seed}");
        }
    }
}

/// The rows of a vt100 terminal that has had `bytes`, scrollback included.
fn rows_in_vt100(cols: u16, rows: u16, bytes: &[u8]) -> Vec<String> {
    let mut parser = vt100::Parser::new(rows.try_into().unwrap(), cols.try_into().unwrap(), 100_000);
    parser.process(bytes);
    let screen = parser.screen_mut();
    let mut all = Vec::new();
    for back in (1..=screen.scrollback_len()).rev() {
        screen.set_scrollback(back);
        all.extend(screen.rows(0, cols).next());
    }
    screen.set_scrollback(0);
    all.extend(screen.rows(0, cols));
    all.iter().map(|row| row.trim_end().to_owned()).collect()
}

#[test]
fn in_vt100_every_line_is_shown_once_or_counted_as_skipped() {
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let (rows, total) = (rng.u16(2..10), rng.usize(1..3000));
        let limits =
            Limits { lines: if rng.bool() { 10_000 } else { rng.usize(..100) }, ..Limits::default() };
        let mut session = Terminal::new(size(40, rows), limits, 1);
        let output = numbered(0..total).replace("line", "\x1b[32mline\x1b[m");
        let mut received = Vec::new();
        for (index, chunk) in output.as_bytes().chunks(rng.usize(1..output.len()).max(total / 4)).enumerate()
        {
            if index % 2 == 0 {
                feed(&mut session, chunk);
                received.extend(chunk);
            } else {
                let max_bytes = rng.usize(..20_000);
                let bytes = miss(&mut session, chunk, max_bytes);
                assert!(bytes.len() < max_bytes + 500, "seed {seed}");
                received.extend(bytes);
            }
        }
        // The viewer's terminal may be taller than the session.
        let mut next = 0;
        for row in rows_in_vt100(40, rows + rng.u16(..3), &received).iter().filter(|row| !row.is_empty()) {
            if let Some(notice) = row.strip_prefix(" persist: ") {
                next += notice.split(' ').next().unwrap().parse::<usize>().unwrap();
            } else {
                assert_eq!(*row, format!("line {next}"), "seed {seed}");
                next += 1;
            }
        }
        assert_eq!(next, total, "seed {seed}");
    }
}

#[test]
fn a_small_change_takes_few_bytes_and_sets_no_mode_again() {
    for screen_switch in ["", "\x1b[?1049h"] {
        let full = format!("{screen_switch}\x1b[?1004h❤\u{fe0f}\r\n{}", "\x1b[33msome text ".repeat(180));
        let (mut session, mut viewer) = (terminal(80, 24, &full), terminal(80, 24, &full));
        let counting: String = (0..1000).map(|count| format!("\x1b[10;20H\x1b[1m{count}")).collect();
        let bytes = miss(&mut session, counting, 0);
        assert!(bytes.len() < 70, "{:?}", String::from_utf8_lossy(&bytes));
        feed(&mut viewer, bytes);
        assert_eq!(viewer.repaint(), session.repaint());
    }
}

#[test]
fn what_vt100_panics_on_or_lacks_is_caught_up_exactly() {
    let link = "\x1b]8;;https://example.com\x07link\x1b]8;;\x07";
    for missed in ["\x1b[24;80H❤\u{fe0f}\x1b[23;80Hy", "\x1b[4:3;9mcurly", link] {
        let (mut session, mut viewer) = (terminal(80, 24, "\x1b[?1049h"), terminal(80, 24, "\x1b[?1049h"));
        feed(&mut viewer, miss(&mut session, missed, 0));
        assert_eq!(viewer.repaint(), session.repaint());
    }
}

#[test]
fn the_scrollback_survives_a_clear_that_was_missed() {
    let (mut session, mut viewer) = (terminal(20, 5, &numbered(0..50)), terminal(20, 5, &numbered(0..50)));
    feed(&mut viewer, miss(&mut session, "\x1b[H\x1b[2J\x1b[3Jafter", 1000));
    assert_eq!(shown_text(&mut viewer), plain(&numbered(0..46)) + "after");
}

#[test]
fn a_resize_while_behind_loses_no_line() {
    for (cols, rows, missed) in [(10, 3, 1), (10, 3, 40), (60, 20, 1), (60, 20, 40)] {
        let (mut session, mut viewer) =
            (terminal(20, 5, &numbered(0..50)), terminal(20, 5, &numbered(0..50)));
        let shown = session.viewport();
        session.resize(size(cols, rows));
        viewer.resize(size(cols, rows));
        feed(&mut session, numbered(50..50 + missed));
        feed(&mut viewer, catch_up(&mut session, &shown, usize::MAX));
        assert_eq!(shown_text(&mut viewer), plain(&numbered(0..50 + missed)));
    }
}
