//! Takes records apart into their plain text and their markup, so that a search reads only the text.
//!
//! The markup is a list of entries: how many bytes of text come before it, how many bytes of text stand for it (the
//! blanks and tabs that it makes), its length, and its bytes. The numbers are LEB128.

use persist_history::params::Params;
use persist_history::record::{NEEDS_WIDTH, TAB};

const ESC: u8 = 0x1b;

/// Appends to `text` and `markup`.
pub fn split(mut records: &[u8], text: &mut Vec<u8>, markup: &mut Vec<u8>) {
    while let Some(start) = memchr::memchr3(ESC, NEEDS_WIDTH, TAB, records) {
        text.extend_from_slice(&records[..start]);
        let (before, mut end, mut blanks) = (text.len(), start, 0);
        loop {
            let rest = &records[end..];
            end += match *rest {
                [TAB, ..] => {
                    text.push(b'\t');
                    blanks = 0;
                    1
                }
                [NEEDS_WIDTH, ref digits @ ..] => 1 + Params::length(digits),
                [ESC, b']', ..] => memchr::memchr(0x07, rest).map_or(rest.len(), |bell| bell + 1),
                [ESC, b'[', ref body @ ..] => {
                    let length = body.iter().position(|&byte| byte >= b'@').unwrap_or(body.len());
                    if body.get(length) == Some(&b'C') {
                        blanks += Params(&body[..length]).count(0);
                    }
                    rest.len().min(length + 3)
                }
                [ESC, ..] => 1,
                _ => break,
            };
        }
        text.resize(text.len() + blanks, b' ');
        [start, text.len() - before, end - start].into_iter().for_each(|number| push_number(number, markup));
        markup.extend_from_slice(&records[start..end]);
        records = &records[end..];
    }
    text.extend_from_slice(records);
}

/// The records that `split` was given. `None` if the two do not belong together.
pub fn join(mut text: &[u8], mut markup: &[u8]) -> Option<Vec<u8>> {
    let mut records = Vec::with_capacity(text.len() + markup.len());
    while !markup.is_empty() {
        records.extend_from_slice(text.split_off(..take_number(&mut markup)?)?);
        text.split_off(..take_number(&mut markup)?)?;
        let length = take_number(&mut markup)?;
        records.extend_from_slice(markup.split_off(..length)?);
    }
    records.extend_from_slice(text);
    Some(records)
}

fn push_number(mut number: usize, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

fn take_number(bytes: &mut &[u8]) -> Option<usize> {
    let length = bytes.iter().take(4).position(|&byte| byte < 0x80)? + 1;
    Some(bytes.split_off(..length)?.iter().rfold(0, |number, &byte| number << 7 | usize::from(byte & 0x7f)))
}
