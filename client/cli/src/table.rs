//! Aligned columns that fit the terminal.

use std::fmt::Write;

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use persist_client::phrase::{cut, printable};

const GAP: usize = 2;
const NARROWEST: usize = 12;

#[derive(Default)]
pub struct Table {
    rows: Vec<Vec<(String, Style)>>,
    /// The columns that may be cut short to fit.
    elastic: Vec<usize>,
    /// The columns that are left out if that is not enough, in this order.
    expendable: Vec<usize>,
}

impl Table {
    pub fn with_elastic(columns: impl Into<Vec<usize>>) -> Self {
        Self { elastic: columns.into(), ..Self::default() }
    }

    pub fn and_expendable(self, columns: impl Into<Vec<usize>>) -> Self {
        Self { expendable: columns.into(), ..self }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = (impl AsRef<str>, Style)>) {
        self.rows.push(cells.into_iter().map(|(text, style)| (printable(text.as_ref()), style)).collect());
    }

    /// Nothing is cut unless standard output is a terminal.
    pub fn render(&self) -> String {
        let terminal = rustix::termios::tcgetwinsize(std::io::stdout()).ok().filter(|size| size.ws_col > 0);
        let room = terminal.map_or(usize::MAX, |size| size.ws_col.into());
        let mut layouts =
            (0..=self.expendable.len()).map(|count| self.widths(room, &self.expendable[..count]));
        let widths = layouts
            .find(|widths| total(widths) <= room)
            .unwrap_or_else(|| self.widths(room, &self.expendable));
        let mut text = String::new();
        for row in &self.rows {
            let mut padding = 0;
            let filled = row.iter().rposition(|(cell, _)| !cell.is_empty()).map_or(0, |last| last + 1);
            for ((cell, style), width) in row[..filled].iter().zip(&widths) {
                let &Some(width) = width else { continue };
                let cell = cut(cell, width);
                _ = write!(text, "{:padding$}{style}{cell}{style:#}", "");
                padding = width.saturating_sub(cell.width()) + GAP;
            }
            text.push('\n');
        }
        text
    }

    /// `None` for those that are `left_out`.
    fn widths(&self, room: usize, left_out: &[usize]) -> Vec<Option<usize>> {
        let columns = self.rows.iter().map(Vec::len).max().unwrap_or(0);
        let widest = |column: usize| {
            self.rows.iter().filter_map(|row| row.get(column)).map(|(text, _)| text.width()).max()
        };
        let mut widths: Vec<_> =
            (0..columns).map(|column| widest(column).filter(|_| !left_out.contains(&column))).collect();
        while total(&widths) > room {
            let elastic = widths.iter_mut().enumerate().filter(|(column, _)| self.elastic.contains(column));
            let Some(width) = elastic.flat_map(|(_, width)| width).max().filter(|width| **width > NARROWEST)
            else {
                break;
            };
            *width -= 1;
        }
        widths
    }
}

fn total(widths: &[Option<usize>]) -> usize {
    widths.iter().flatten().map(|width| width + GAP).sum::<usize>().saturating_sub(GAP)
}
