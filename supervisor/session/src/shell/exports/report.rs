//! Reading the hooks' reports: fields that each end in NUL.
//!
//! A report is an empty field, its author, its variables, and `end`. zsh and fish write a field for each variable.
//! bash can list them without a fork only as `declare -px` does.

use serde::{Deserialize, Serialize};

use super::{Environment, text};

/// A larger report is dropped.
const MAX_REPORT: usize = 2 << 20;

/// Who made the changes since the report before.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Author {
    User,
    /// The start-up files, or the hooks themselves.
    Other,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Reader {
    #[serde(with = "serde_bytes")]
    field: Vec<u8>,
    report: Option<(Author, Environment)>,
    size: usize,
}

impl Reader {
    /// Returns the reports that these bytes complete.
    pub fn feed(&mut self, bytes: &[u8]) -> Vec<(Author, Environment)> {
        let mut reports = Vec::new();
        for piece in bytes.split_inclusive(|&byte| byte == 0) {
            self.field.extend(piece);
            self.size += piece.len();
            if self.size > MAX_REPORT {
                *self = Self::default();
            }
            if self.field.pop_if(|last| *last == 0).is_none() {
                continue;
            }
            match (&std::mem::take(&mut self.field)[..], &mut self.report) {
                (b"user", _) => (self.report, self.size) = (Some((Author::User, Environment::new())), 0),
                (b"other", _) => (self.report, self.size) = (Some((Author::Other, Environment::new())), 0),
                (b"end", report) => reports.extend(report.take()),
                (field, Some((_, variables))) if field.starts_with(DECLARE) => declarations(field, variables),
                (field, Some((_, variables))) => {
                    let split =
                        memchr::memchr(b'=', field).map(|at| (text(&field[..at]), text(&field[at + 1..])));
                    variables.extend(split);
                }
                (_, None) => {}
            }
        }
        reports
    }
}

const DECLARE: &[u8] = b"declare -";

/// Reads lines such as `declare -x NAME="value"`. Arrays and variables with no value are not in the environment.
fn declarations(mut rest: &[u8], variables: &mut Environment) {
    while !rest.is_empty() {
        let head = take_until(&mut rest, b"=\n");
        let name = head.rsplit(|&byte| byte == b' ').next().unwrap_or_default();
        if let Some(quoted) = rest.strip_prefix(b"=\"") {
            rest = quoted;
            variables.insert(text(name), text(&unquote(&mut rest, b'"', double_quoted_escape)));
        } else if let Some(quoted) = rest.strip_prefix(b"=$'") {
            rest = quoted;
            variables.insert(text(name), text(&unquote(&mut rest, b'\'', c_escape)));
        }
        take_until(&mut rest, b"\n");
        rest.split_off_first();
    }
}

fn take_until<'a>(rest: &mut &'a [u8], stops: &[u8]) -> &'a [u8] {
    let taken;
    (taken, *rest) = rest.split_at(rest.iter().position(|byte| stops.contains(byte)).unwrap_or(rest.len()));
    taken
}

fn unquote(rest: &mut &[u8], quote: u8, escape: fn(&mut &[u8]) -> Option<u8>) -> Vec<u8> {
    let mut value = Vec::new();
    while let Some(&byte) = rest.split_off_first().filter(|&&byte| byte != quote) {
        value.extend(if byte == b'\\' { escape(rest) } else { Some(byte) });
    }
    value
}

fn double_quoted_escape(rest: &mut &[u8]) -> Option<u8> {
    rest.split_off_first().copied()
}

fn c_escape(rest: &mut &[u8]) -> Option<u8> {
    if let Some(byte) =
        rest.get(..3).and_then(|digits| u8::from_str_radix(str::from_utf8(digits).ok()?, 8).ok())
    {
        *rest = &rest[3..];
        return Some(byte);
    }
    Some(match *rest.split_off_first()? {
        b'a' => 0x07,
        b'b' => 0x08,
        b't' => b'\t',
        b'n' => b'\n',
        b'v' => 0x0b,
        b'f' => 0x0c,
        b'r' => b'\r',
        b'E' => 0x1b,
        other => other,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_that_bash_prints_is_read() {
        let listed = r#"declare -x A="a \"b\" \$c
declare -x B=\\"
declare -x EMPTY
declare -ax LIST=([0]="a" [1]=$'b\n')
declare -rx C=$'\E\n\'\351\\'
"#;
        let reports = Reader::default().feed(format!("cut sho\0user\0{listed}\0PWD=/a=b\0end\0").as_bytes());
        let expected: [(&str, &[u8]); 3] =
            [("A", b"a \"b\" $c\ndeclare -x B=\\"), ("C", b"\x1b\n'\xe9\\"), ("PWD", b"/a=b")];
        assert_eq!(reports[0].1, expected.map(|(name, value)| (name.into(), text(value))).into());
    }
}
