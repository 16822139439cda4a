//! The terminal through its public interface. tests/reattach compares it with xterm.js.

mod checkpoints;
mod effects;
mod erasing;
mod gaps;
mod limits;
mod painting;
mod properties;
mod reading;
mod stream;
mod viewports;

use persist_model::Checkpoint;
use persist_screen::{Cursor, Effect, Format, Limits, Select, Size, Terminal, Text};

fn size(cols: u16, rows: u16) -> Size {
    Size { cols, rows }
}

fn terminal(cols: u16, rows: u16, output: &str) -> Terminal {
    let mut terminal = Terminal::new(size(cols, rows), Limits::default(), 1);
    feed(&mut terminal, output);
    terminal
}

fn restore(saved: Checkpoint) -> Terminal {
    let mut terminal = Terminal::restore(&saved.screen, saved.blocks).unwrap();
    terminal.history_mut().fill_scrollback(Limits::default());
    terminal
}

fn feed(terminal: &mut Terminal, output: impl AsRef<[u8]>) -> Vec<Effect> {
    let mut effects = Vec::new();
    terminal.feed(output.as_ref(), &mut effects);
    effects
}

fn read(terminal: &mut Terminal, select: Select) -> String {
    terminal.read(select, Format::PLAIN, usize::MAX).text
}

fn since(terminal: &mut Terminal, cursor: Cursor) -> Text {
    terminal.read(Select::Since(cursor), Format::PLAIN, usize::MAX)
}

fn all_text(terminal: &mut Terminal) -> String {
    since(terminal, Cursor::START).text
}

fn shown_text(terminal: &mut Terminal) -> String {
    read(terminal, Select::Last(usize::MAX))
}

/// Numbered lines, as a program prints them.
fn numbered(lines: std::ops::Range<usize>) -> String {
    lines.map(|number| format!("line {number}\r\n")).collect()
}

fn plain(output: &str) -> String {
    output.replace('\r', "")
}
