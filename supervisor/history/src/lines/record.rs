//! The stored form of a line: very nearly the bytes that paint it, so that a repaint is a copy.
//!
//! A record starts and ends with the default style. It holds text, SGR, DECSCA, links, prompt marks and:
//!
//! | | |
//! |---|---|
//! | `CSI n C` | n blank cells |
//! | `CSI n X CSI n C` | the same, in the current background |
//! | `NUL` | a tab, which passed over the blank cells just before it |
//! | `CSI K` | the current background to the end of the row |
//! | `OSC 7692` | first of all, if it has one: the row's script. The record then fits nowhere |
//! | `SOH n` | last of all, if it has blanks, tabs or backgrounds: it paints itself in n columns or more |
//!
//! It ends with CR LF. A very long line is cut into records, of which all but the last end with LF alone.

use std::sync::Arc;

use crate::params::{Csi, Params, push_number};
use crate::style::{Color, Style};

pub const NEEDS_WIDTH: u8 = 0x01;
/// A width that no screen has, for a record that must never be copied to a terminal.
pub const FITS_NOWHERE: usize = 10_000;
pub const TAB: u8 = 0x00;
/// Stands in the log for a line that was printed again after a clear. It has no text, and ends no line.
pub const REPEAT: &[u8] = &[NEEDS_WIDTH, b'\n'];

pub enum Piece<'a> {
    Text(&'a str, &'a Style),
    Blanks(usize, Color),
    Fill(Color),
    Tab,
    Mark(&'a str),
}

pub fn count(records: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', records).count() as u64
}

pub fn split(records: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    memchr::memchr_iter(b'\n', records).map(move |end| &records[std::mem::replace(&mut start, end + 1)..=end])
}

/// The first `count` records, and the rest.
pub fn split_at(records: &[u8], count: u64) -> (&[u8], &[u8]) {
    let last = count.checked_sub(1).map(|last| memchr::memchr_iter(b'\n', records).nth(last as usize));
    records.split_at(last.map_or(0, |end| end.map_or(records.len(), |end| end + 1)))
}

/// Whether the next record belongs to the same line.
pub fn is_continued(record: &[u8]) -> bool {
    !record.ends_with(b"\r\n")
}

/// Ends a line's last record.
#[inline]
pub fn push_end(out: &mut Vec<u8>, needs_width: Option<usize>) {
    if let Some(width) = needs_width {
        out.push(NEEDS_WIDTH);
        push_number(out, width);
    }
    out.extend_from_slice(b"\r\n");
}

/// Visits the pieces of one record.
pub fn decode(record: &[u8], mut visit: impl FnMut(Piece)) {
    let body = &record[..memchr::memchr3(NEEDS_WIDTH, b'\r', b'\n', record).unwrap_or(record.len())];
    let mut parts = str::from_utf8(body).unwrap_or_default().split('\x1b');
    let mut pen = Style::default();
    let mut blank = Color::Default;
    let mut text = parts.next().unwrap_or_default();
    loop {
        for (index, text) in text.split(char::from(TAB)).enumerate() {
            if index > 0 {
                visit(Piece::Tab);
            }
            if !text.is_empty() {
                visit(Piece::Text(text, &pen));
            }
        }
        let Some(part) = parts.next() else { return };
        if let Some((osc, rest)) = part.strip_prefix(']').and_then(|part| part.split_once('\x07')) {
            match osc.strip_prefix("8;") {
                Some(link) => pen.link = (link != ";").then(|| Arc::new(link.to_owned())),
                None => visit(Piece::Mark(osc)),
            }
            text = rest;
            continue;
        }
        let Some((Csi { params, action, .. }, rest)) = split_csi(part) else { return };
        match action {
            b'm' => pen.apply_sgr(params),
            b'q' => pen.protected = params.get(0) == 1,
            b'X' => blank = pen.background,
            b'C' => visit(Piece::Blanks(params.count(0), std::mem::take(&mut blank))),
            _ => visit(Piece::Fill(pen.background)),
        }
        text = rest;
    }
}

fn split_csi(part: &str) -> Option<(Csi<'_>, &str)> {
    let part = part.strip_prefix('[')?;
    let (csi, rest) = part.split_at_checked(part.bytes().position(|byte| byte >= b'@')? + 1)?;
    Some((Csi::parse(csi.as_bytes())?, rest))
}

/// The width that follows [`NEEDS_WIDTH`]. A record that is continued fits in none.
pub fn needed_width(after_marker: &[u8]) -> usize {
    match Params::length(after_marker) {
        0 => usize::MAX,
        digits => Params(&after_marker[..digits]).get(0),
    }
}
