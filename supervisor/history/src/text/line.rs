//! A record as text.

use persist_model::Timestamp;

use crate::record::{self, Piece};
use crate::style::Style;

/// What becomes of tabs, and of blanks at the end of a line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Spacing {
    /// Tabs are kept, and trailing blanks dropped. Cursors count the bytes of this text.
    #[default]
    Trimmed,
    /// Both are kept.
    AsPrinted,
    /// Tabs become the blanks that they passed over, and trailing blanks are dropped.
    AsShown,
    /// The same, with trailing blanks.
    AsShownInFull,
}

/// Makes the text that goes before a line from the time at which it was printed, if that is known.
pub type Prefix = fn(Option<Timestamp>) -> String;

#[derive(Clone, Copy, Debug, Default)]
pub struct Format {
    /// With SGR sequences.
    pub styled: bool,
    pub spacing: Spacing,
    pub prefix: Option<Prefix>,
}

impl Format {
    pub const PLAIN: Self = Self { styled: false, spacing: Spacing::Trimmed, prefix: None };
    pub const STYLED: Self = Self { styled: true, ..Self::PLAIN };

    pub fn with(self, spacing: Spacing) -> Self {
        Self { spacing, ..self }
    }
}

#[derive(Clone, Default)]
pub struct Line {
    pub text: String,
    /// The offsets at which the style changes. Empty unless styles were asked for.
    styles: Vec<(usize, Style)>,
    /// A newline follows.
    pub ended: bool,
}

impl Line {
    pub fn new(record: &[u8], Format { styled, spacing, .. }: Format) -> Self {
        let mut line = Self { ended: !record::is_continued(record), ..Self::default() };
        let keeps_tabs = matches!(spacing, Spacing::Trimmed | Spacing::AsPrinted);
        // Where the blank cells at the end of the text begin.
        let mut blanks_from = 0;
        record::decode(record, |piece| match piece {
            Piece::Text(text, style) => {
                line.push(text, styled.then(|| style.sgr_only()));
                blanks_from = line.text.len();
            }
            Piece::Blanks(count, color) => {
                line.push(&" ".repeat(count), styled.then(|| Style::erased(color)))
            }
            Piece::Tab if keeps_tabs => {
                line.truncate(blanks_from);
                line.push("\t", styled.then(Style::default));
                blanks_from = line.text.len();
            }
            Piece::Fill(_) | Piece::Mark(_) | Piece::Tab => {}
        });
        if line.ended && matches!(spacing, Spacing::Trimmed | Spacing::AsShown) {
            line.truncate(line.text.trim_end_matches(' ').len());
        }
        line
    }

    /// Whether it stands for a line that is in the log already.
    pub fn is_repeat(&self) -> bool {
        self.text.is_empty() && !self.ended
    }

    /// Puts `prefix` before the text.
    pub fn prefix(&mut self, prefix: &str) {
        self.text.insert_str(0, prefix);
        if !self.styles.is_empty() {
            self.styles.iter_mut().for_each(|(start, _)| *start += prefix.len());
            self.styles.insert(0, (0, Style::default()));
        }
    }

    /// All of the text, with its newline.
    pub fn render_whole(&self) -> String {
        self.render(0, self.text.len()) + if self.ended { "\n" } else { "" }
    }

    fn truncate(&mut self, length: usize) {
        self.text.truncate(length);
        while self.styles.pop_if(|(start, _)| *start >= length).is_some() {}
    }

    fn push(&mut self, text: &str, style: Option<Style>) {
        if let Some(style) = style.filter(|style| self.styles.last().is_none_or(|(_, last)| last != style)) {
            self.styles.push((self.text.len(), style));
        }
        self.text.push_str(text);
    }

    /// The checksum of the text before `offset`. It leaves out trailing blanks, which a finished line loses.
    pub fn checksum(&self, offset: usize) -> u32 {
        let text = &self.text.as_bytes()[..offset.min(self.text.len())];
        crc32fast::hash(&text[..text.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1)])
    }

    /// The text from `from` to `to`, which starts and ends in the default style.
    pub fn render(&self, from: usize, to: usize) -> String {
        let (from, to) = (self.text.ceil_char_boundary(from), self.text.floor_char_boundary(to));
        if self.styles.is_empty() || from >= to {
            return self.text[from.min(to)..to].to_owned();
        }
        let mut out = Vec::new();
        let mut pen = Style::default();
        let ends = self.styles.iter().skip(1).map(|(start, _)| *start).chain([to]);
        for ((start, style), end) in self.styles.iter().zip(ends) {
            let range = from.max(*start)..to.min(end);
            if !range.is_empty() {
                pen.change_to(style, &mut out);
                out.extend_from_slice(self.text[range].as_bytes());
            }
        }
        pen.change_to(&Style::default(), &mut out);
        String::from_utf8(out).unwrap_or_default()
    }

    /// The furthest end, up to `to`, at which the text from `from` on renders within `budget` bytes.
    pub fn end_within(&self, from: usize, to: usize, budget: usize) -> usize {
        let most = to.saturating_sub(from).min(budget);
        let length = longest(most, |length| self.render(from, from + length).len() <= budget);
        self.text.floor_char_boundary(from + length)
    }

    /// As much of the end of the text as renders within `budget` bytes.
    pub fn tail(&self, budget: usize) -> String {
        let end = self.text.len();
        let length = longest(end.min(budget), |length| self.render(end - length, end).len() <= budget);
        self.render(end - length, end)
    }
}

/// The greatest length up to `most` that fits, by bisection.
fn longest(most: usize, fits: impl Fn(usize) -> bool) -> usize {
    let (mut low, mut high) = (0, most);
    while low < high {
        let middle = high - (high - low) / 2;
        if fits(middle) {
            low = middle;
        } else {
            high = middle - 1;
        }
    }
    low
}
