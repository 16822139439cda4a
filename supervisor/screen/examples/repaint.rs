//! Plays standard input, and prints the repaint at each of the given offsets as a length and its bytes.
//!
//! `repaint COLS ROWS OFFSET...` lets tests/reattach try far more cuts than real sessions have time for.
//! With `FROM:OFFSET`, it prints the catch-up of a terminal that has had the bytes before FROM.

use std::error::Error;
use std::io::{self, Read, Write};

use persist_screen::{Limits, Size, Terminal};

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let [cols, rows, cuts @ ..] = &args[..] else {
        return Err("usage: repaint COLS ROWS [FROM:]OFFSET...".into());
    };
    let size = Size { cols: cols.parse()?, rows: rows.parse()? };
    let mut recording = Vec::new();
    io::stdin().read_to_end(&mut recording)?;

    let mut out = io::stdout().lock();
    for cut in cuts {
        let mut terminal = Terminal::new(size, Limits::default(), 1);
        let (mut fed, mut shown) = (0, None);
        for (index, offset) in cut.split(':').enumerate() {
            shown = (index > 0).then(|| terminal.viewport());
            let offset = offset.parse()?;
            terminal.feed(recording.get(fed..offset).ok_or("an offset is out of range")?, &mut Vec::new());
            fed = offset;
        }
        let repaint = match shown {
            Some(shown) => terminal.catch_up(&shown, usize::MAX),
            None => terminal.repaint(),
        };
        out.write_all(&u32::try_from(repaint.len())?.to_le_bytes())?;
        out.write_all(&repaint)?;
    }
    Ok(())
}
