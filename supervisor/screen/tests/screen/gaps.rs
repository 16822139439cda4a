use fastrand::Rng;
use persist_screen::{Cursor, Format, Select, Terminal};

use crate::{all_text, feed, numbered, read, restore, since, size, stream, terminal};

const MARK: &str = " persist: a test\n";

fn copy(terminal: &mut Terminal) -> Terminal {
    let mut copy = restore(terminal.checkpoint(None));
    copy.begin_next_epoch();
    copy
}

fn crash(terminal: &mut Terminal, is_running: bool) -> Terminal {
    let mut recovered = copy(terminal);
    recovered.mark_gap("a test", is_running);
    recovered
}

#[test]
fn a_read_is_a_gap_exactly_when_it_has_the_mark() {
    for seed in 0..100 {
        let mut rng = Rng::with_seed(seed);
        let mut terminal = terminal(rng.u16(50..80), rng.u16(1..9), "");
        let mut cursors = vec![Cursor::START];
        for _ in 0..12 {
            match rng.u8(..6) {
                0 => terminal = crash(&mut terminal, rng.bool()),
                1 => terminal = copy(&mut terminal),
                2 => terminal.resize(size(rng.u16(50..80), rng.u16(1..9))),
                _ => drop(feed(&mut terminal, numbered(0..rng.usize(..6)) + ["", "half"][rng.usize(..2)])),
            }
            cursors.push(terminal.end());
            let from = rng.usize(..cursors.len());
            let (from, to) = (cursors[from], cursors[rng.usize(from..cursors.len())]);
            let rows = Select::Rows { start: rng.i64(-9..9), end: rng.i64(-9..9), join: true };
            let last = Select::Last(rng.usize(..12));
            for select in [Select::Since(from), Select::Between(from, to), last, Select::Screen, rows] {
                let page = terminal.read(select, Format::PLAIN, usize::MAX);
                assert_eq!(page.gap, page.text.contains("persist:"), "seed {seed}: {select:?} {page:?}");
            }
        }
    }
}

#[test]
fn in_any_state_a_reader_meets_the_mark_once_and_then_no_gap() {
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let mut original = terminal(rng.u16(2..30), rng.u16(1..8), "");
        let bytes = stream::mixed(&mut rng, 10, 1);
        feed(&mut original, &bytes[..rng.usize(..bytes.len())]);
        let before = original.end();
        let mut recovered = crash(&mut original, rng.bool());
        let page = since(&mut recovered, before);
        assert!(page.gap && page.text.matches(MARK).count() == 1, "seed {seed}: {page:?}");
        let next = since(&mut copy(&mut recovered), page.cursor);
        assert_eq!((next.text.as_str(), next.gap), ("", false), "seed {seed}");
    }
}

#[test]
fn a_limit_that_leaves_the_mark_out_leaves_the_gap_out() {
    let mut terminal = crash(&mut terminal(80, 24, "before\r\n"), true);
    feed(&mut terminal, "after\r\n");
    for select in [Select::Since(Cursor::START), Select::Last(10)] {
        assert!(!terminal.read(select, Format::PLAIN, 6).gap && terminal.read(select, Format::PLAIN, 12).gap);
    }
}

#[test]
fn a_full_screen_program_keeps_its_screen() {
    for start in ["\x1b[?1049h", "\x1b[?25l", "\x1b[2;4r", "\x1b[5Hstatus"] {
        let mut original = terminal(60, 5, &format!("$ top\r\n{start}\x1b[3;3H\x1b[31mbusy"));
        let mut recovered = crash(&mut original, true);
        for terminal in [&mut original, &mut recovered] {
            feed(terminal, "\x1b[2Ddone");
        }
        let screens =
            [&mut original, &mut recovered].map(|it| it.read(Select::Screen, Format::STYLED, 1000).text);
        assert_eq!(screens[0], screens[1]);
        feed(&mut recovered, "\x1b[?1049l");
        assert_eq!(all_text(&mut recovered).matches(MARK).count(), 1, "{start:?}");
    }
}

#[test]
fn the_prompt_after_a_full_screen_program_follows_the_mark() {
    let mut terminal = crash(&mut terminal(60, 2, "$ vi\r\n\x1b[?1049hfile\x1b]2;cut sh"), true);
    assert!(terminal.read(Select::Screen, Format::PLAIN, 100).gap);
    feed(&mut terminal, "\x1b[?1049l$");
    assert_eq!(read(&mut terminal, Select::Last(9)), format!("$ vi\n{MARK}$"));
}

#[test]
fn text_that_takes_the_place_of_a_wiped_mark_is_no_gap() {
    let mut terminal = crash(&mut terminal(80, 24, "before\r\n"), true);
    feed(&mut terminal, "\x1b[H\x1b[2J".to_owned() + &numbered(0..5));
    assert!(!terminal.read(Select::Last(10), Format::PLAIN, 1000).gap);
}
