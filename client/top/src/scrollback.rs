//! A session's scrollback, held still to be scrolled and searched.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect, Size};
use ratatui::style::Style;
use regex::{Regex, RegexBuilder};

use crate::action::Target;
use crate::viewport::{Extent, Viewport};

pub struct Scrollback {
    pub target: Target,
    text: String,
    size: Size,
    viewport: Viewport,
    /// The first row on show.
    top: u16,
    pattern: Option<Regex>,
    matches: Vec<Extent>,
    current: usize,
}

impl Scrollback {
    /// Begins at the bottom.
    pub fn new(target: Target, text: String, size: Size) -> Self {
        let viewport = Viewport::new(&text, size.width);
        let top = viewport.height().saturating_sub(size.height);
        Self { target, text, size, viewport, top, pattern: None, matches: Vec::new(), current: 0 }
    }

    pub fn resize(&mut self, size: Size) {
        if std::mem::replace(&mut self.size, size).width != size.width {
            let old = std::mem::replace(&mut self.viewport, Viewport::new(&self.text, size.width));
            self.top =
                (u32::from(self.top) * u32::from(self.viewport.height()) / u32::from(old.height())) as u16;
            self.matches = self.pattern.iter().flat_map(|pattern| self.viewport.find(pattern)).collect();
        }
        self.scroll(0);
    }

    /// A positive count goes down.
    pub fn scroll(&mut self, rows: i32) {
        let last = self.viewport.height().saturating_sub(self.size.height);
        self.top = i32::from(self.top).saturating_add(rows).clamp(0, last.into()) as u16;
    }

    /// The rows of one page, which keeps a row of the page before.
    pub fn page(&self) -> i32 {
        (i32::from(self.size.height) - 1).max(1)
    }

    fn bottom(&self) -> u16 {
        self.top.saturating_add(self.size.height).min(self.viewport.height())
    }

    /// Goes to the last match that is not below the view. Case counts only if `text` has a capital.
    pub fn search(&mut self, text: &str) {
        let mut pattern = RegexBuilder::new(&regex::escape(text));
        pattern.case_insensitive(!text.contains(char::is_uppercase));
        self.pattern = pattern.build().ok().filter(|_| !text.is_empty());
        self.matches = self.pattern.iter().flat_map(|pattern| self.viewport.find(pattern)).collect();
        self.current =
            self.matches.partition_point(|found| found.start().0 < self.bottom()).saturating_sub(1);
        self.step_match(0);
    }

    /// Goes round at either end.
    pub fn step_match(&mut self, by: isize) {
        let Some(to) = (self.current.cast_signed() + by).checked_rem_euclid(self.matches.len().cast_signed())
        else {
            return;
        };
        self.current = to.cast_unsigned();
        let row = self.matches[self.current].start().0;
        if !(self.top..self.bottom()).contains(&row) {
            self.top = row.saturating_sub(self.size.height / 2);
            self.scroll(0);
        }
    }

    /// Where the view is, and how the search went.
    pub fn status(&self) -> String {
        let place = format!("{}/{}", self.bottom(), self.viewport.height());
        match (&self.pattern, self.matches.len()) {
            (None, _) => place,
            (Some(_), 0) => format!("no match, {place}"),
            (Some(_), count) => format!("match {} of {count}, {place}", count.min(self.current + 1)),
        }
    }

    pub fn draw(&self, area: Rect, buffer: &mut Buffer) {
        self.viewport.draw(self.top, area, buffer);
        for Position { x, y } in area.positions() {
            let cell = (self.top.saturating_add(y - area.y), x - area.x);
            let index = self.matches.partition_point(|found| *found.end() < cell);
            if self.matches.get(index).is_some_and(|found| found.contains(&cell)) {
                let style = Style::reset().reversed();
                buffer[(x, y)].set_style(if index == self.current { style.yellow().bold() } else { style });
            }
        }
    }
}
