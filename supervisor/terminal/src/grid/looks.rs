//! Numbers for what a vt100 cell has no room for.

use std::collections::HashMap;

use crate::row::{Cell, Content};
use crate::style::Style;

/// Links beyond this many bytes on one screen are dropped, and their text is kept.
const MAX_LINK_BYTES: usize = 2 << 20;
const MIN_ALLOWANCE: usize = 64 << 10;

/// A table of looks. A look is a style, with the content too if vt100 cannot hold that. Look 0 is plain.
pub struct Looks {
    looks: Vec<Cell>,
    numbers: HashMap<Cell, u32>,
    free: Vec<u32>,
    /// The number given last, which is the likeliest to be asked for next.
    latest: u32,
    link_bytes: usize,
    /// How many more bytes may be added before a sweep is due.
    allowance: usize,
}

impl Default for Looks {
    fn default() -> Self {
        let looks = vec![Cell::default()];
        Self {
            looks,
            numbers: HashMap::new(),
            free: Vec::new(),
            latest: 0,
            link_bytes: 0,
            allowance: MIN_ALLOWANCE,
        }
    }
}

impl Looks {
    pub fn get(&self, number: u32) -> &Cell {
        &self.looks[number as usize]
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

    fn find_or_add(&mut self, mut look: Cell) -> u32 {
        if let Some(&number) = self.numbers.get(&look) {
            return number;
        }
        self.allowance = self.allowance.saturating_sub(size_of::<Cell>() + link_bytes(&look));
        if self.link_bytes + link_bytes(&look) > MAX_LINK_BYTES {
            look.style.link = None;
            return self.number(&look.content, &look.style);
        }
        self.link_bytes += link_bytes(&look);
        let number = self.free.pop().unwrap_or_else(|| {
            self.looks.push(Cell::default());
            self.looks.len() as u32 - 1
        });
        self.looks[number as usize] = look.clone();
        self.numbers.insert(look, number);
        number
    }

    pub fn is_sweep_due(&self) -> bool {
        self.allowance == 0
    }

    /// Frees all looks but those of the given cells.
    pub fn sweep(&mut self, cells: &[u32]) {
        let mut used = vec![false; self.looks.len()];
        cells.iter().for_each(|&number| used[number as usize] = true);
        for (look, number) in self.numbers.extract_if(|_, number| !used[*number as usize]) {
            self.link_bytes -= link_bytes(&look);
            self.looks[number as usize] = Cell::default();
            self.free.push(number);
        }
        // In proportion to the cost of a sweep, so that the cost per look is constant.
        self.allowance = MIN_ALLOWANCE + cells.len() * size_of::<Cell>() / 4;
    }
}

fn link_bytes(look: &Cell) -> usize {
    look.style.link.as_ref().map_or(0, |link| link.len())
}
