//! The terminal through its public interface. tests/reattach compares it with xterm.js.

mod checkpoints;
mod effects;
mod gaps;
mod limits;
mod painting;
mod properties;
mod reading;
mod stream;
mod viewports;

use persist_screen::{Cursor, Effect, Limits, Select, Size, Terminal, Text};

fn size(cols: u16, rows: u16) -> Size {
    Size { cols, rows }
}

fn terminal(cols: u16, rows: u16, output: &str) -> Terminal {
    let mut terminal = Terminal::new(size(cols, rows), Limits::default(), 1);
    feed(&mut terminal, output);
    terminal
}

fn feed(terminal: &mut Terminal, output: impl AsRef<[u8]>) -> Vec<Effect> {
    let mut effects = Vec::new();
    terminal.feed(output.as_ref(), &mut effects);
    effects
}

fn read(terminal: &mut Terminal, select: Select) -> String {
    terminal.read(select, false, usize::MAX).text
}

fn since(terminal: &mut Terminal, cursor: Cursor) -> Text {
    terminal.read(Select::Since(cursor), false, usize::MAX)
}

fn all_text(terminal: &mut Terminal) -> String {
    since(terminal, Cursor::START).text
}

/// Numbered lines, as a program prints them.
fn numbered(lines: std::ops::Range<usize>) -> String {
    lines.map(|number| format!("line {number}\r\n")).collect()
}

fn plain(output: &str) -> String {
    output.replace('\r', "")
}
