//! Plays standard input, and prints the repaint at each of the given offsets as a length and its bytes.
//!
//! `repaint COLS ROWS OFFSET...` lets tests/reattach try far more cuts than real sessions have time for.

use std::error::Error;
use std::io::{self, Read, Write};

use persist_terminal::{Limits, Size, Terminal};

fn main() -> Result<(), Box<dyn Error>> {
    let numbers = std::env::args().skip(1).map(|arg| arg.parse()).collect::<Result<Vec<usize>, _>>()?;
    let [cols, rows, ref cuts @ ..] = numbers[..] else {
        return Err("usage: repaint COLS ROWS OFFSET...".into());
    };
    let size = Size { cols: cols.try_into()?, rows: rows.try_into()? };
    let mut recording = Vec::new();
    io::stdin().read_to_end(&mut recording)?;

    let mut out = io::stdout().lock();
    for &cut in cuts {
        let mut terminal = Terminal::new(size, Limits::default(), 1);
        terminal.feed(recording.get(..cut).ok_or("an offset is past the end")?, &mut Vec::new());
        let repaint = terminal.repaint();
        out.write_all(&u32::try_from(repaint.len())?.to_le_bytes())?;
        out.write_all(&repaint)?;
    }
    Ok(())
}
