//! tmux's formats: `#S`, `#{pane_id}`, `#{?condition,yes,no}` and the modifiers.

use std::path::Path;

use jiff::tz::TimeZone;
use persist_model::Result;

use crate::errors::not_implemented;
use crate::target;

const MAX_DEPTH: usize = 100;

const SHORT_NAMES: &[(char, &str)] = &[
    ('D', "pane_id"),
    ('F', "window_flags"),
    ('H', "host"),
    ('h', "host_short"),
    ('I', "window_index"),
    ('P', "pane_index"),
    ('S', "session_name"),
    ('T', "pane_title"),
    ('W', "window_name"),
];

type Variables<'a> = &'a dyn Fn(&str) -> Result<Option<String>>;

pub fn expand(template: &str, variables: Variables) -> Result<String> {
    Expander { variables, depth: 0 }.expand(template)
}

pub fn is_true(text: &str) -> bool {
    !matches!(text, "" | "0")
}

pub fn digit(truth: bool) -> String {
    u8::from(truth).to_string()
}

/// Fills in `%H` and the like. Anything else after a `%` stays, as in a pane's id.
pub fn with_time(template: &str) -> String {
    let now = jiff::Timestamp::now().to_zoned_datetime(TimeZone::system());
    let (mut text, mut rest) = (String::new(), template);
    while let Some((before, after)) = rest.split_once('%') {
        let letter = after.chars().next().filter(|&c| c.is_ascii_alphabetic() || c == '%');
        let filled = letter.and_then(|letter| jiff::fmt::strtime::format(format!("%{letter}"), &now).ok());
        text.extend([before, filled.as_deref().unwrap_or("%")]);
        rest = &after[usize::from(filled.is_some())..];
    }
    text + rest
}

#[derive(Clone, Copy)]
struct Expander<'a> {
    variables: Variables<'a>,
    depth: usize,
}

impl Expander<'_> {
    fn expand(self, template: &str) -> Result<String> {
        if self.depth == MAX_DEPTH {
            return Ok(String::new());
        }
        let inner = Self { depth: self.depth + 1, ..self };
        let (mut text, mut rest) = (String::new(), template);
        while let Some(at) = rest.find('#') {
            text += &rest[..at];
            let mut after = rest[at + 1..].chars();
            match after.next() {
                Some('{') => {
                    let Some((field, tail)) = split(&rest[at..], b'}') else { return Ok(text) };
                    text += &inner.field(&field[2..])?;
                    after = tail.chars();
                }
                Some('(') => return Err(not_implemented("#() in a format")),
                Some(escaped @ ('#' | ',' | '}')) => text.push(escaped),
                next => match SHORT_NAMES.iter().find(|(letter, _)| Some(*letter) == next) {
                    Some((_, name)) => text += &inner.value(name)?,
                    None => text.extend(['#'].into_iter().chain(next)),
                },
            }
            rest = after.as_str();
        }
        Ok(text + rest)
    }

    /// What is between `#{` and `}`.
    fn field(self, field: &str) -> Result<String> {
        if let Some(choice) = field.strip_prefix('?') {
            return self.choose(choice);
        }
        let Some((modifier, operand)) = split(field, b':') else { return self.value(field) };
        if let Some(test) = comparison(modifier) {
            let Some((left, right)) = split(operand, b',') else { return Ok(String::new()) };
            return Ok(digit(test(&self.expand(left)?, &self.expand(right)?)));
        }
        match modifier {
            "l" => Ok(operand.to_owned()),
            "E" => self.expand(&self.value(operand)?),
            _ => modify(modifier, &self.value(operand)?)
                .ok_or_else(|| not_implemented(format!("#{{{modifier}:}} in a format"))),
        }
    }

    fn value(self, name: &str) -> Result<String> {
        if name.contains("#{") { self.expand(name) } else { Ok((self.variables)(name)?.unwrap_or_default()) }
    }

    fn choose(self, choice: &str) -> Result<String> {
        let parts = split(choice, b',').and_then(|(condition, rest)| Some((condition, split(rest, b',')?)));
        let Some((condition, (yes, no))) = parts else { return Ok(String::new()) };
        self.expand(if is_true(&self.value(condition)?) { yes } else { no })
    }
}

fn comparison(operator: &str) -> Option<fn(&str, &str) -> bool> {
    Some(match operator {
        "==" => |a, b| a == b,
        "!=" => |a, b| a != b,
        "<" => |a, b| a < b,
        ">" => |a, b| a > b,
        "<=" => |a, b| a <= b,
        ">=" => |a, b| a >= b,
        "&&" => |a, b| is_true(a) && is_true(b),
        "||" => |a, b| is_true(a) || is_true(b),
        "m" => target::matches,
        _ => return None,
    })
}

fn modify(modifier: &str, value: &str) -> Option<String> {
    let path = Path::new(value);
    Some(match modifier {
        "b" => path.file_name().map_or(value.to_owned(), |name| name.display().to_string()),
        "d" => path.parent().unwrap_or(path).display().to_string(),
        "n" => value.len().to_string(),
        "q" => {
            let escape = |c: char| "|&;<>()$`\\\"'*?[# =%".contains(c).then_some('\\').into_iter().chain([c]);
            value.chars().flat_map(escape).collect()
        }
        "t" => {
            let time = value.parse().ok().and_then(|seconds| jiff::Timestamp::from_second(seconds).ok());
            let local = time.map(|time| time.to_zoned_datetime(TimeZone::system()));
            local.map(|time| time.strftime("%a %b %e %H:%M:%S %Y").to_string()).unwrap_or_default()
        }
        _ => {
            let width: isize = modifier.strip_prefix('=')?.parse().ok()?;
            let kept = width.unsigned_abs();
            let skipped = if width < 0 { value.chars().count().saturating_sub(kept) } else { 0 };
            value.chars().skip(skipped).take(kept).collect()
        }
    })
}

/// Splits at the first `separator` that is neither escaped nor inside a nested field.
fn split(text: &str, separator: u8) -> Option<(&str, &str)> {
    let (bytes, mut depth, mut at) = (text.as_bytes(), 0, 0);
    while at < bytes.len() {
        if let [b'#', next @ (b',' | b'#' | b'{' | b'}' | b':'), ..] = bytes[at..] {
            depth += i32::from(next == b'{');
            at += 2;
            continue;
        }
        depth -= i32::from(bytes[at] == b'}');
        if bytes[at] == separator && depth == 0 {
            return Some((&text[..at], &text[at + 1..]));
        }
        at += 1;
    }
    None
}
