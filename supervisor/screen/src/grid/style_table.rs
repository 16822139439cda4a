//! Interns styles, since a vt100 cell has room only for an entry.

use std::collections::HashMap;

use persist_history::row::{Cell, Content};
use persist_history::style::Style;

/// Links beyond this many bytes on one screen are dropped, and their text is kept.
const MAX_LINK_BYTES: usize = 2 << 20;
const MIN_ALLOWANCE: usize = 64 << 10;

/// Each entry is a style, with the cell's content too if vt100 cannot hold that. Entry 0 is the default style.
pub struct StyleTable {
    styles: Vec<Cell>,
    numbers: HashMap<Cell, u32>,
    free: Vec<u32>,
    /// The number given last, which is the likeliest to be asked for next.
    latest: u32,
    link_bytes: usize,
    /// How many more bytes may be added before a sweep is due.
    allowance: usize,
}

impl Default for StyleTable {
    fn default() -> Self {
        let styles = vec![Cell::default()];
        Self {
            styles,
            numbers: HashMap::new(),
            free: Vec::new(),
            latest: 0,
            link_bytes: 0,
            allowance: MIN_ALLOWANCE,
        }
    }
}

impl StyleTable {
    pub fn get(&self, number: u32) -> &Cell {
        &self.styles[number as usize]
    }

    #[inline]
    pub fn number(&mut self, content: &Content, style: &Style) -> u32 {
        if *content == Content::Blank && style.is_default() {
            return 0;
        }
        let latest = self.get(self.latest);
        if latest.content != *content || latest.style != *style {
            self.latest = self.find_or_add(Cell { content: content.clone(), style: style.clone() });
        }
        self.latest
    }

    fn find_or_add(&mut self, mut entry: Cell) -> u32 {
        if let Some(&number) = self.numbers.get(&entry) {
            return number;
        }
        self.allowance = self.allowance.saturating_sub(size_of::<Cell>() + link_bytes(&entry));
        if self.link_bytes + link_bytes(&entry) > MAX_LINK_BYTES {
            entry.style.link = None;
            return self.number(&entry.content, &entry.style);
        }
        self.link_bytes += link_bytes(&entry);
        let number = self.free.pop().unwrap_or_else(|| {
            self.styles.push(Cell::default());
            self.styles.len() as u32 - 1
        });
        self.styles[number as usize] = entry.clone();
        self.numbers.insert(entry, number);
        number
    }

    pub fn is_sweep_due(&self) -> bool {
        self.allowance == 0
    }

    /// Frees every entry that none of the given cells uses.
    pub fn sweep(&mut self, cells: &[u32]) {
        let mut used = vec![false; self.styles.len()];
        cells.iter().for_each(|&number| used[number as usize] = true);
        for (entry, number) in self.numbers.extract_if(|_, number| !used[*number as usize]) {
            self.link_bytes -= link_bytes(&entry);
            self.styles[number as usize] = Cell::default();
            self.free.push(number);
        }
        // The allowance grows with the cost of a sweep, so that the cost per entry is constant.
        self.allowance = MIN_ALLOWANCE + cells.len() * size_of::<Cell>() / 4;
    }
}

fn link_bytes(entry: &Cell) -> usize {
    entry.style.link.as_ref().map_or(0, |link| link.len())
}
