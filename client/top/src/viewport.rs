//! A session's text in its colours, laid out by vt100.

use std::num::NonZero;
use std::ops::RangeInclusive;

use anstream::adapter::strip_str;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::Span;
use regex::Regex;

/// Bounds the memory, at 32 bytes for a cell. Beyond it the oldest rows go.
const MAX_CELLS: usize = 2 << 20;

/// From one cell to another, each as its row and column.
pub type Extent = RangeInclusive<(u16, u16)>;

pub struct Viewport {
    parser: vt100::Parser,
    height: u16,
}

impl Viewport {
    /// Lines that are longer than `wrap` go on in the next row.
    pub fn new(text: &str, wrap: u16) -> Self {
        // The variation selector can make vt100 panic, and a preview does without.
        let text = text.trim_end().replace('\u{fe0f}', "");
        let widths: Vec<usize> = text.lines().map(width).collect();
        let cols = widths.iter().max().map_or(0, |widest| widest + 1).min(wrap.into()).max(2);
        // A wide character can leave a row's last column empty.
        let rows = widths.iter().map(|width| width.div_ceil(cols - 1).max(1)).sum::<usize>();
        let positive =
            |count: usize| NonZero::new(count.min(u16::MAX.into()) as u16).unwrap_or(NonZero::<u16>::MIN);
        let mut parser = vt100::Parser::new(positive(rows.min(MAX_CELLS / cols) + 1), positive(cols), 0);
        parser.process(text.replace('\n', "\r\n").as_bytes());
        Self { height: parser.screen().cursor_position().0 + 1, parser }
    }

    pub fn height(&self) -> u16 {
        self.height
    }

    /// Draws the rows from `first` on.
    pub fn draw(&self, first: u16, area: Rect, buffer: &mut Buffer) {
        for Position { x, y } in area.positions() {
            let cell = self.parser.screen().cell(first.saturating_add(y - area.y), x - area.x);
            if let Some(cell) = cell.filter(|cell| !cell.is_wide_continuation()) {
                let text = if cell.has_contents() { cell.contents() } else { " " };
                buffer.set_stringn(x, y, text, usize::from(area.right() - x), style(cell));
            }
        }
    }

    /// Every match, from the top. One may run over the end of a row.
    pub fn find(&self, pattern: &Regex) -> Vec<Extent> {
        let screen = self.parser.screen();
        let (mut found, mut line, mut cells) = (Vec::new(), String::new(), Vec::new());
        for row in 0..self.height {
            for col in 0..screen.size().1.get() {
                line += screen.cell(row, col).map_or("", vt100::Cell::contents);
                cells.resize(line.len(), (row, col));
            }
            if !screen.row_wrapped(row) {
                found.extend(pattern.find_iter(&line).map(|it| cells[it.start()]..=cells[it.end() - 1]));
                line.clear();
                cells.clear();
            }
        }
        found
    }
}

/// Adds up single characters, as vt100 does.
fn width(styled: &str) -> usize {
    let of_char = |c: char| if c.is_ascii() { 1 } else { Span::raw(&*c.encode_utf8(&mut [0; 4])).width() };
    strip_str(styled).flat_map(str::chars).map(of_char).sum()
}

fn style(cell: &vt100::Cell) -> Style {
    let colour = |colour| match colour {
        vt100::Color::Default => Color::Reset,
        vt100::Color::Idx(index) => Color::Indexed(index),
        vt100::Color::Rgb(red, green, blue) => Color::Rgb(red, green, blue),
    };
    let mut modifiers = Modifier::empty();
    modifiers.set(Modifier::BOLD, cell.bold());
    modifiers.set(Modifier::DIM, cell.dim());
    modifiers.set(Modifier::ITALIC, cell.italic());
    modifiers.set(Modifier::UNDERLINED, cell.underline());
    modifiers.set(Modifier::REVERSED, cell.inverse());
    Style::new().fg(colour(cell.fgcolor())).bg(colour(cell.bgcolor())).add_modifier(modifiers)
}
