//! An immutable run of records, compressed in the form in which it is stored.

use std::borrow::Cow;
use std::ops::Range;

use super::record;
use crate::seal::{seal, unseal};

pub struct Block {
    pub number: u64,
    pub lines: Range<u64>,
    /// The size of its records.
    pub length: usize,
    data: Data,
}

enum Data {
    Records(Vec<u8>),
    /// The records and then the first line's number, sealed.
    Packed(Box<[u8]>),
}

impl Block {
    pub fn new(number: u64, lines: Range<u64>, records: Vec<u8>) -> Self {
        Self { number, lines, length: records.len(), data: Data::Records(records) }
    }

    /// `None` if the bytes are damaged.
    pub fn load(number: u64, stored: Vec<u8>) -> Option<Self> {
        let contents = unseal(&stored).ok()?;
        let (records, start) = contents.split_last_chunk()?;
        let start = u64::from_le_bytes(*start);
        let lines = start..start.checked_add(record::count(records))?;
        Some(Self { number, lines, length: records.len(), data: Data::Packed(stored.into()) })
    }

    pub fn is_packed(&self) -> bool {
        matches!(self.data, Data::Packed(_))
    }

    pub fn pack(&mut self) {
        if let Data::Records(records) = &mut self.data {
            records.extend_from_slice(&self.lines.start.to_le_bytes());
            self.data = Data::Packed(seal(records).into());
        }
    }

    /// What to write to disk, once the block is packed.
    pub fn stored(&self) -> &[u8] {
        match &self.data {
            Data::Packed(stored) => stored,
            Data::Records(_) => &[],
        }
    }

    pub fn records(&self) -> Cow<'_, [u8]> {
        match &self.data {
            Data::Records(records) => records.into(),
            Data::Packed(stored) => {
                let mut records = unseal(stored).unwrap_or_default();
                records.truncate(self.length);
                records.into()
            }
        }
    }
}
