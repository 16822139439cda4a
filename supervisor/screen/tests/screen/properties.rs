use fastrand::Rng;
use persist_screen::{Cursor, Effect, Format, Limits, Select, Size, Terminal};

use crate::{all_text, feed, restore, size, stream};

const SEEDS: u64 = 200;

fn any_size(rng: &mut Rng) -> Size {
    size(rng.u16(1..30), rng.u16(1..8))
}

fn new(size: Size) -> Terminal {
    Terminal::new(size, Limits::default(), 1)
}

/// All of the state, in a form that does not depend on how the history spelled its colours, or on how the output that
/// drew a row was cut into the pieces of its script.
fn state(terminal: &mut Terminal) -> (String, String) {
    let mut copy = new(terminal.size()).without_fast_path();
    feed(&mut copy, terminal.repaint());
    let text = terminal.read(Select::Since(Cursor::START), Format::STYLED, usize::MAX).text;
    let rows = [false, true].map(|join| {
        copy.read(Select::Rows { start: -100_000, end: 1000, join }, Format::STYLED, usize::MAX).text
    });
    (text, format!("{rows:?} {:?}", copy.viewport()))
}

/// The effects that are never collapsed, without their place in the input.
fn answers_and_marks(effects: Vec<Effect>) -> Vec<String> {
    let describe = |effect| match effect {
        Effect::Query { reply, .. } => String::from_utf8(reply).ok(),
        Effect::Private { at, .. } => Some(at.to_string()),
        _ => None,
    };
    effects.into_iter().filter_map(describe).collect()
}

fn assert_paths_agree(bytes: &[u8], rng: &mut Rng, seed: u64) {
    let size = any_size(rng);
    let (mut slow, mut fast) = (new(size).without_fast_path(), new(size));
    let expected = feed(&mut slow, bytes);
    let mut effects = Vec::new();
    for chunk in stream::chunks(rng, bytes) {
        effects.extend(feed(&mut fast, chunk));
        if rng.u8(..50) == 0 {
            fast.cursor_position();
        }
    }
    assert_eq!(answers_and_marks(effects), answers_and_marks(expected), "seed {seed}");
    assert_eq!(state(&mut fast), state(&mut slow), "seed {seed}");
    assert_eq!(fast.end(), slow.end(), "seed {seed}");
}

#[test]
fn the_fast_path_in_any_chunks_equals_the_slow_path_in_one() {
    for seed in 0..SEEDS {
        let mut rng = Rng::with_seed(seed);
        let (lines, calm) = if seed % 10 == 0 { (2000, 500) } else { (60, rng.usize(1..20)) };
        assert_paths_agree(&stream::mixed(&mut rng, lines, calm), &mut rng, seed);
    }
}

#[test]
fn the_fast_path_for_long_lines_equals_the_slow_path() {
    for seed in 0..SEEDS / 4 {
        let mut rng = Rng::with_seed(seed);
        let mut bytes = Vec::new();
        for round in 0..3 {
            bytes.extend(stream::mixed(&mut rng, 1, 3));
            let length = if (seed % 16, round) == (0, 1) { 300_000 } else { rng.usize(..2000) };
            bytes.extend(std::iter::repeat_with(|| rng.u8(b' '..=b'~')).take(length));
        }
        assert_paths_agree(&bytes, &mut rng, seed);
    }
}

#[test]
fn rows_drawn_over_and_over_equal_the_slow_path() {
    for seed in 0..SEEDS {
        let mut rng = Rng::with_seed(seed);
        let strokes = if seed % 20 == 0 { 20_000 } else { 100 };
        let bytes = [
            stream::painted(&mut rng, strokes),
            stream::mixed(&mut rng, 2, 2),
            stream::painted(&mut rng, 30),
        ];
        assert_paths_agree(&bytes.concat(), &mut rng, seed);
    }
}

#[test]
fn a_terminal_restored_at_any_byte_carries_on_like_the_original() {
    for seed in 0..SEEDS {
        let mut rng = Rng::with_seed(seed);
        let mut original = new(size(rng.u16(2..30), rng.u16(2..8)));
        let mut restored = new(original.size());
        let bytes = stream::mixed(&mut rng, 15, 2);
        let (mut cursors, mut has_cleared) = (vec![Cursor::START], false);
        // One stream in four is cut at every byte.
        for chunk in bytes.chunks(if seed % 4 == 0 { 1 } else { rng.usize(2..60) }) {
            let effects = [&mut original, &mut restored].map(|it| feed(it, chunk));
            has_cleared |= effects[0].iter().any(|effect| matches!(effect, Effect::Erased { .. }));
            let effects = effects.map(answers_and_marks);
            assert_eq!(effects[0], effects[1], "seed {seed}");
            restored = restore(restored.checkpoint(None));
            let select = Select::Since(cursors[rng.usize(..cursors.len())]);
            let page = original.read(select, Format::STYLED, usize::MAX);
            let mut copy = restored.read(select, Format::STYLED, usize::MAX);
            // A checkpoint does not know the page that a clear may repeat. These streams repeat only empty lines.
            if has_cleared && copy.text.replace('\n', "") == page.text.replace('\n', "") {
                copy.text = page.text.clone();
            }
            assert_eq!(copy, page, "seed {seed}");
            cursors.push(page.cursor);
        }
        // A checkpoint has no line that a clear has cut in two, and does not know the page that a clear may repeat.
        if has_cleared || restored.history().has_unshown_lines() {
            [&mut restored, &mut original].into_iter().for_each(Terminal::clear_scrollback);
            assert_eq!(state(&mut restored).1, state(&mut original).1, "seed {seed}");
        } else {
            assert_eq!(state(&mut restored), state(&mut original), "seed {seed}");
        }
    }
}

#[test]
fn resizing_loses_and_duplicates_nothing() {
    for seed in 0..SEEDS {
        let mut rng = Rng::with_seed(seed);
        let (mut resized, mut wide) = (new(any_size(&mut rng)), new(size(200, 5)));
        for _ in 0..8 {
            // Where a tab ends depends on the width.
            let output: String = (0..rng.usize(..10)).map(|_| stream::line(&mut rng)).collect();
            let output = output.replace('\t', "").replace("\x1b[K", "") + "\x1b[mprompt";
            feed(&mut resized, &output);
            feed(&mut wide, &output);
            resized.resize(any_size(&mut rng));
            assert_eq!(all_text(&mut resized), all_text(&mut wide), "seed {seed}");
        }
    }
}

#[test]
fn pages_add_up_to_the_whole_whatever_happens_between_them() {
    for seed in 0..SEEDS {
        let mut rng = Rng::with_seed(seed);
        let mut terminal = new(any_size(&mut rng));
        let output: String = (0..30).map(|_| stream::line(&mut rng).replace('\t', "")).collect();
        let mut words = output.split_inclusive([' ', '\n', '5']).peekable();
        let (mut cursor, mut pages) = (Cursor::START, String::new());
        for epoch in 2.. {
            words.by_ref().take(rng.usize(..6)).for_each(|word| drop(feed(&mut terminal, word)));
            match rng.u8(..10) {
                0 => terminal.resize(any_size(&mut rng)),
                1 => {
                    terminal = restore(terminal.checkpoint(None));
                    terminal.begin_epoch(epoch);
                }
                _ => {}
            }
            let budget = rng.usize(..40);
            let page = terminal.read(Select::Since(cursor), Format::PLAIN, budget);
            assert!(!page.gap && page.text.len() <= budget.max(4), "seed {seed}");
            pages += &page.text;
            cursor = page.cursor.to_string().parse().unwrap();
            if words.peek().is_none() && !page.truncated {
                break;
            }
        }
        assert_eq!(pages, all_text(&mut terminal), "seed {seed}");
    }
}

#[test]
fn no_mix_of_output_and_calls_panics() {
    for seed in 0..SEEDS {
        let mut rng = Rng::with_seed(seed);
        let limits = Limits { lines: rng.usize(..50), bytes: rng.usize(..2000) };
        let mut terminal = Terminal::new(any_size(&mut rng), limits, 1);
        let mut cursor = Cursor::START;
        for _ in 0..30 {
            feed(&mut terminal, stream::mixed(&mut rng, 3, 1));
            match rng.u8(..8) {
                0 => terminal.resize(any_size(&mut rng)),
                1 => terminal.clear(),
                2 => terminal.begin_run(),
                3 => feed(&mut terminal, std::iter::repeat_with(|| rng.u8(..)).take(500).collect::<Vec<_>>())
                    .clear(),
                _ => {}
            }
            let rows = Select::Rows { start: rng.i64(-9..9), end: rng.i64(..), join: rng.bool() };
            for select in [Select::Last(3), Select::Screen, rows, Select::Since(cursor)] {
                let page = terminal.read(select, Format { styled: rng.bool(), ..Format::PLAIN }, 50);
                assert!(page.text.len() <= 50, "seed {seed}");
                cursor = page.cursor;
            }
            feed(&mut new(terminal.size()), terminal.redraw());
        }
    }
}
