//! A frame: some lines, compressed, with their times. Damage to one costs no other.
//!
//! | Bytes | |
//! |---|---|
//! | 4 | [`MAGIC`] |
//! | 4 | the CRC-32 of all that follows |
//! | 8, 4 | the number of the first line, and how many there are |
//! | 4, 4, 4 | the sizes of the three parts |
//! | | the times as MessagePack, the text as LZ4, and the markup as LZ4 |
//!
//! Numbers are little-endian. Each LZ4 block begins with its size in four bytes.

use std::ops::Range;

use persist_history::{Span, Times, record};

use crate::markup;

/// No text has the first byte, so a program cannot print a frame.
const MAGIC: [u8; 4] = *b"\xffPL2";
const HEADER: usize = 32;
/// A frame that claims more is not ours. The longest record is a sixteenth of this.
const MAX_UNPACKED: usize = 64 << 20;

pub struct Frame<'a> {
    pub lines: Range<u64>,
    times: &'a [u8],
    text: &'a [u8],
    markup: &'a [u8],
}

/// Keeps its buffers between frames.
#[derive(Default)]
pub struct Encoder {
    text: Vec<u8>,
    markup: Vec<u8>,
}

impl Encoder {
    /// Appends a frame to `out`, and returns its lines.
    pub fn encode(&mut self, span: Span, out: &mut Vec<u8>) -> Range<u64> {
        let lines = span.first..span.first + record::count(span.bytes);
        self.text.clear();
        self.markup.clear();
        markup::split(span.bytes, &mut self.text, &mut self.markup);
        let parts = [
            rmp_serde::to_vec(&span.times.of(lines.clone())).expect("times are plain data"),
            lz4_flex::block::compress_prepend_size(&self.text),
            lz4_flex::block::compress_prepend_size(&self.markup),
        ];
        let start = out.len();
        out.extend(MAGIC.into_iter().chain([0; 4]).chain(lines.start.to_le_bytes()));
        out.extend(((lines.end - lines.start) as u32).to_le_bytes());
        parts.iter().for_each(|part| out.extend((part.len() as u32).to_le_bytes()));
        parts.iter().for_each(|part| out.extend_from_slice(part));
        let checksum = crc32fast::hash(&out[start + 8..]);
        out[start + 4..start + 8].copy_from_slice(&checksum.to_le_bytes());
        lines
    }
}

impl<'a> Frame<'a> {
    /// The intact frames in a segment, each with the offset of its end.
    pub fn all(segment: &'a [u8]) -> impl Iterator<Item = (Self, usize)> {
        let mut at = 0;
        std::iter::from_fn(move || {
            loop {
                if let Some((frame, length)) = Self::parse(segment.get(at..)?) {
                    at += length;
                    return Some((frame, at));
                }
                at += 1 + memchr::memmem::find(segment.get(at + 1..)?, &MAGIC)?;
            }
        })
    }

    fn parse(bytes: &'a [u8]) -> Option<(Self, usize)> {
        let (header, mut body) =
            bytes.split_first_chunk::<HEADER>().filter(|(it, _)| it.starts_with(&MAGIC))?;
        let [_, checksum, low, high, count, times, text, markup] =
            std::array::from_fn(|index| u32::from_le_bytes(header.as_chunks().0[index]));
        let first = u64::from(high) << 32 | u64::from(low);
        let mut part = |size: u32| body.split_off(..size as usize);
        let lines = first..first.checked_add(count.into())?;
        let frame = Self { lines, times: part(times)?, text: part(text)?, markup: part(markup)? };
        let length = bytes.len() - body.len();
        (crc32fast::hash(&bytes[8..length]) == checksum).then_some((frame, length))
    }

    pub fn times(&self) -> Times {
        rmp_serde::from_slice(self.times).unwrap_or_default()
    }

    /// The plain text. It is put in `buffer`, which only grows.
    pub fn text<'b>(&self, buffer: &'b mut Vec<u8>) -> Option<&'b [u8]> {
        unpack(self.text, buffer)
    }

    pub fn records(&self) -> Option<Vec<u8>> {
        markup::join(self.text(&mut Vec::new())?, unpack(self.markup, &mut Vec::new())?)
    }
}

fn unpack<'b>(packed: &[u8], buffer: &'b mut Vec<u8>) -> Option<&'b [u8]> {
    let (size, block) = lz4_flex::block::uncompressed_size(packed).ok().filter(|it| it.0 <= MAX_UNPACKED)?;
    buffer.resize(buffer.len().max(size), 0);
    let size = lz4_flex::block::decompress_into(block, &mut buffer[..size]).ok()?;
    Some(&buffer[..size])
}
