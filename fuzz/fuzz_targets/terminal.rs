//! No output panics the terminal, and neither the fast path nor the way it is split changes the result.
#![no_main]

use libfuzzer_sys::fuzz_target;
use persist_screen::{Format, Cursor, Limits, Select, Size, Terminal};

fn size(byte: u8) -> Size {
    Size { cols: u16::from(byte & 31) + 1, rows: u16::from(byte >> 5) + 1 }
}

fn text(terminal: &mut Terminal) -> String {
    terminal.read(Select::Since(Cursor::START), Format::STYLED, usize::MAX).text
}

fuzz_target!(|input: &[u8]| {
    let [first, second, chunk, output @ ..] = input else { return };
    let limits = Limits::default();
    let mut whole = Terminal::new(size(*first), limits, 1).without_fast_path();
    let mut split = Terminal::new(size(*first), limits, 1);
    whole.feed(output, &mut Vec::new());
    output.chunks(usize::from(*chunk) + 1).for_each(|bytes| split.feed(bytes, &mut Vec::new()));
    assert_eq!(text(&mut split), text(&mut whole));
    assert_eq!(split.release(), whole.release());

    let shown = split.viewport();
    split.resize(size(*second));
    split.feed(output, &mut Vec::new());
    whole.feed(&split.catch_up(&shown, usize::from(*chunk)), &mut Vec::new());
    let saved = split.checkpoint(None);
    let mut restored = Terminal::restore(&saved.screen, saved.blocks).expect("it is intact");
    restored.history_mut().fill_scrollback(limits);
    assert_eq!(restored.modes(), split.modes());
    restored.read(Select::Rows { start: -9, end: 9, join: true }, Format::STYLED, usize::from(*chunk));
    restored.mark_gap("fuzz", chunk % 2 == 0);
    restored.clear();
    restored.begin_run();
    whole.feed(&split.redraw(), &mut Vec::new());
});
