//! Aligned columns that fit the terminal.

use std::fmt::Write;

use anstyle::Style;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use persist_client::phrase::printable;

const GAP: usize = 2;
const NARROWEST: usize = 12;

#[derive(Default)]
pub struct Table {
    rows: Vec<Vec<(String, Style)>>,
    /// The columns that may be cut short to fit.
    elastic: Vec<usize>,
}

impl Table {
    pub fn with_elastic(columns: impl Into<Vec<usize>>) -> Self {
        Self { rows: Vec::new(), elastic: columns.into() }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = (impl AsRef<str>, Style)>) {
        self.rows.push(cells.into_iter().map(|(text, style)| (printable(text.as_ref()), style)).collect());
    }

    /// Nothing is cut unless standard output is a terminal.
    pub fn render(&self) -> String {
        let terminal = rustix::termios::tcgetwinsize(std::io::stdout()).ok().filter(|size| size.ws_col > 0);
        let widths = self.widths(terminal.map_or(usize::MAX, |size| size.ws_col.into()));
        let mut text = String::new();
        for row in &self.rows {
            let mut padding = 0;
            for ((cell, style), &width) in row.iter().zip(&widths) {
                let cell = cut(cell, width);
                _ = write!(text, "{:padding$}{style}{cell}{style:#}", "");
                padding = width.saturating_sub(cell.width()) + GAP;
            }
            text.push('\n');
        }
        text
    }

    fn widths(&self, room: usize) -> Vec<usize> {
        let columns = self.rows.iter().map(Vec::len).max().unwrap_or(0);
        let widest = |column| {
            self.rows
                .iter()
                .filter_map(|row| row.get(column))
                .map(|(text, _): &(String, _)| text.width())
                .max()
        };
        let mut widths: Vec<usize> = (0..columns).map(|column| widest(column).unwrap_or(0)).collect();
        while widths.iter().sum::<usize>() + GAP * columns.saturating_sub(1) > room {
            let shrinkable = self
                .elastic
                .iter()
                .filter(|&&column| widths.get(column).is_some_and(|&width| width > NARROWEST));
            let Some(&column) = shrinkable.max_by_key(|&&column| widths[column]) else { break };
            widths[column] -= 1;
        }
        widths
    }
}

/// A path keeps its end, and anything else its start.
fn cut(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    let mut used = 1;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used <= width
    };
    if text.starts_with(['/', '~']) && !text.contains(' ') {
        let end: Vec<char> = text.chars().rev().take_while(fits).collect();
        ['…'].into_iter().chain(end.into_iter().rev()).collect()
    } else {
        text.chars().take_while(fits).chain(['…']).collect()
    }
}
