//! A record as text.

use crate::record::{self, Piece};
use crate::style::Style;

#[derive(Clone, Default)]
pub struct Line {
    pub text: String,
    /// The offsets at which the style changes. Empty unless styles were asked for.
    styles: Vec<(usize, Style)>,
    /// A newline follows.
    pub ended: bool,
}

impl Line {
    /// The text with its trailing blanks.
    pub fn untrimmed(record: &[u8], styled: bool) -> Self {
        let mut line = Self { ended: !record::is_continued(record), ..Self::default() };
        record::decode(record, |piece| match piece {
            Piece::Text(text, style) => line.push(text, styled.then(|| style.sgr_only())),
            Piece::Blanks(count, color) => {
                line.push(&" ".repeat(count), styled.then(|| Style::erased(color)))
            }
            Piece::Fill(_) | Piece::Mark(_) => {}
        });
        line
    }

    pub fn new(record: &[u8], styled: bool) -> Self {
        let mut line = Self::untrimmed(record, styled);
        if line.ended {
            line.text.truncate(line.text.trim_end_matches(' ').len());
        }
        line
    }

    fn push(&mut self, text: &str, style: Option<Style>) {
        if let Some(style) = style.filter(|style| self.styles.last().is_none_or(|(_, last)| last != style)) {
            self.styles.push((self.text.len(), style));
        }
        self.text.push_str(text);
    }

    /// The checksum of the text before `offset`. It leaves out trailing blanks, which a finished line loses.
    pub fn checksum(&self, offset: usize) -> u32 {
        crc32fast::hash(self.text.as_bytes()[..offset.min(self.text.len())].trim_ascii_end())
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
