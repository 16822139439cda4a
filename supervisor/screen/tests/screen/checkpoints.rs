use std::collections::BTreeMap;

use persist_model::Block;
use persist_screen::{Cursor, Limits, RestoreError, Select, Terminal};

use crate::{all_text, feed, numbered, plain, read, since, size, terminal};

#[derive(Default)]
struct Store {
    state: Vec<u8>,
    blocks: BTreeMap<u64, Vec<u8>>,
}

impl Store {
    fn of(terminal: &mut Terminal) -> Self {
        let mut store = Self::default();
        store.save(terminal);
        store
    }

    fn save(&mut self, terminal: &mut Terminal) {
        let checkpoint = terminal.checkpoint(None);
        self.state = checkpoint.screen;
        self.blocks = checkpoint.blocks.into_iter().map(|Block { index, bytes }| (index, bytes)).collect();
    }

    fn restore(&self) -> Result<Terminal, RestoreError> {
        let blocks = self.blocks.clone().into_iter().map(|(index, bytes)| Block { index, bytes }).collect();
        let mut terminal = Terminal::restore(&self.state, blocks)?;
        terminal.history_mut().fill_scrollback(Limits::default());
        terminal.begin_epoch(2);
        Ok(terminal)
    }
}

#[test]
fn a_checkpoint_shows_the_same_across_resizes_and_restores() {
    let mut terminal = terminal(20, 5, "\x1b]2;title\x07");
    let mut store = Store::default();
    for round in 0..12 {
        feed(&mut terminal, numbered(round * 1500..(round + 1) * 1500));
        store.save(&mut terminal);
        // A taller screen takes lines back out of sealed blocks.
        terminal.resize(size(20, if round % 2 == 0 { 1000 } else { 5 }));
        store.save(&mut terminal);
        let mut restored = store.restore().unwrap();
        // It takes lines from the log in place of those that went back to the screen.
        let shown = terminal.history_lines() + 2 * usize::from(terminal.size().rows);
        assert!(
            read(&mut restored, Select::Last(shown)).ends_with(&read(&mut terminal, Select::Last(shown)))
        );
        assert_eq!(restored.cursor_position(), terminal.cursor_position());
        terminal = restored;
    }
    assert!(all_text(&mut terminal).ends_with(&plain(&numbered(9000..18_000))));
    assert_eq!(terminal.title(), Some("title"));
}

#[test]
fn a_flood_stores_only_the_history_it_leaves() {
    let small = Store::of(&mut terminal(20, 5, &numbered(490_000..500_000)));
    let flood = Store::of(&mut terminal(20, 5, &numbered(0..500_000)));
    assert!(flood.blocks.len() <= small.blocks.len() + 2);
}

#[test]
fn a_damaged_block_is_a_gap_and_a_damaged_state_an_error() {
    let mut store = Store::of(&mut terminal(20, 5, &numbered(0..5000)));
    store.blocks.get_mut(&1).unwrap()[100] ^= 1;
    let page = since(&mut store.restore().unwrap(), Cursor::START);
    assert!(page.gap && page.text.starts_with("line 0\n") && page.text.ends_with("line 4999\n"));
    store.state[10] ^= 1;
    assert_eq!(store.restore().err(), Some(RestoreError::Damaged));
}

#[test]
fn a_cursor_past_the_checkpoint_is_a_gap_and_misses_nothing_new() {
    let mut terminal = terminal(20, 5, "saved\r\n");
    let store = Store::of(&mut terminal);
    let at_checkpoint = terminal.end();
    feed(&mut terminal, "lost\r\n");
    let mut restored = store.restore().unwrap();
    restored.begin_run();
    feed(&mut restored, "new\r\n");
    for (cursor, gap) in [(at_checkpoint, false), (terminal.end(), true)] {
        let page = since(&mut restored, cursor);
        assert_eq!((page.text.as_str(), page.gap), ("new\n", gap));
    }
}

#[test]
fn clear_leaves_nothing_in_the_store() {
    let mut terminal = terminal(20, 5, &("secret\r\n".repeat(5000) + "\x1b[?1049hfile"));
    let mut store = Store::of(&mut terminal);
    terminal.clear();
    store.save(&mut terminal);
    assert!(store.blocks.is_empty() && !store.state.windows(6).any(|bytes| bytes == b"secret"));
    assert!(store.restore().unwrap().modes().alternate_screen);
}

/// These files are what users have on disk: never regenerate them.
#[test]
fn the_first_format_can_still_be_read() {
    let blocks = [(0, include_bytes!("format-1/block-0").to_vec())].into();
    let mut terminal = Store { state: include_bytes!("format-1/state").to_vec(), blocks }.restore().unwrap();
    assert_eq!(all_text(&mut terminal), plain(&numbered(0..1300)) + "$");
    assert_eq!((terminal.title(), terminal.modes().bracketed_paste), (Some("title"), true));
}
