//! tmux's formats: `#{variable}`, with modifiers, conditions and loops. No I/O.

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use regex::{Regex, RegexBuilder};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::target;

const MAX_DEPTH: usize = 100;
/// Bounds what padding and repeating can make, and the work of a format that names itself.
const MAX_WIDTH: usize = 10_000;
const MAX_STEPS: usize = 1_000_000;

const SHORT_NAMES: &[(char, &str)] = &[
    ('D', "pane_id"),
    ('F', "window_flags"),
    ('H', "host"),
    ('I', "window_index"),
    ('P', "pane_index"),
    ('S', "session_name"),
    ('T', "pane_title"),
    ('W', "window_name"),
    ('h', "host_short"),
];

/// What a format is about.
pub trait Subject: Sized {
    fn variable(&self, name: &str) -> Option<String>;

    /// What a loop goes over, in the order of their indexes, each with whether it is the current one. `kind` is the
    /// modifier: `S`, `W`, `P` or `L`.
    fn each(&self, kind: char) -> Vec<(Self, bool)>;

    fn into_last_of_loop(self) -> Self;

    /// The text of the pane's screen.
    fn screen(&self) -> String;
}

pub fn expand(template: &str, subject: &impl Subject) -> String {
    Expansion { depth: 0, steps: 0 }.expand(template, subject)
}

pub fn is_true(text: &str) -> bool {
    !matches!(text, "" | "0")
}

pub fn digit(value: bool) -> String {
    u8::from(value).to_string()
}

/// Fills in the time, as `strftime` does.
pub fn with_time(template: &str) -> String {
    if template.contains('%') {
        strftime(template, &Timestamp::now().to_zoned_datetime(TimeZone::system()))
    } else {
        template.to_owned()
    }
}

/// As in glibc, what is no conversion stays as it is, such as a pane's id.
fn strftime(template: &str, time: &ZonedDateTime) -> String {
    let format = |conversion: &str| jiff::fmt::strtime::format(conversion, time).ok();
    let (mut out, mut rest) = (String::new(), template);
    while let Some(at) = rest.find('%') {
        out.push_str(&rest[..at]);
        let flags = rest[at + 1..].chars().take_while(|c| "-_0^".contains(*c)).count().min(1);
        let conversion = rest
            .get(at..at + flags + 2)
            .filter(|text| text.ends_with(|c: char| c == '%' || c.is_ascii_alphabetic()));
        let done = conversion.and_then(|conversion| Some((conversion.len(), format(conversion)?)));
        let (length, text) = done.unwrap_or((1, "%".to_owned()));
        out.push_str(&text);
        rest = &rest[at + length..];
    }
    out + rest
}

/// Where the first of `ends` is that is neither escaped nor inside a `#{}`.
fn find_outside(text: &str, ends: &str) -> Option<usize> {
    let (bytes, mut depth, mut at) = (text.as_bytes(), 0, 0);
    while let Some(&byte) = bytes.get(at) {
        match (byte, bytes.get(at + 1)) {
            (b'#', Some(next @ (b',' | b'#' | b'{' | b'}' | b':'))) => {
                (depth, at) = (depth + i32::from(*next == b'{'), at + 1)
            }
            _ if depth == 0 && ends.as_bytes().contains(&byte) => return Some(at),
            (b'}', _) => depth -= 1,
            _ => {}
        }
        at += 1;
    }
    None
}

fn split_first(text: &str) -> Option<(&str, &str)> {
    find_outside(text, ",").map(|at| (&text[..at], &text[at + 1..]))
}

fn split_all(mut text: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    while let Some((first, rest)) = split_first(text) {
        parts.push(first);
        text = rest;
    }
    parts.push(text);
    parts
}

struct Modifier<'a> {
    name: &'a str,
    arguments: Vec<String>,
}

impl Modifier<'_> {
    fn argument(&self, index: usize) -> &str {
        self.arguments.get(index).map_or("", String::as_str)
    }
}

/// The modifiers before the colon, if that is what they are, and the rest. Their arguments are not expanded.
fn modifiers(key: &str) -> Option<(Vec<Modifier<'_>>, &str)> {
    let (mut found, mut rest) = (Vec::new(), key);
    loop {
        let is_end = |text: &str| text.starts_with([';', ':']);
        let pair = rest
            .get(..2)
            .filter(|pair| ["||", "&&", "!!", "!=", "==", "<=", ">="].contains(pair) && is_end(&rest[2..]));
        let name = pair.or(rest.get(..1))?;
        rest = &rest[name.len()..];
        let mut arguments = Vec::new();
        if is_end(rest) {
            pair.or_else(|| "labcdnwETSWPL!<>mCNst=peqR".contains(name).then_some(name))?;
        } else if !"mCLNPSst=pReqW".contains(name) {
            return None;
        } else if let Some(separator) = rest.chars().next().filter(|&c| c.is_ascii_punctuation() && c != '-')
        {
            while let Some(after) = rest.strip_prefix(separator) {
                let end = find_outside(after, &format!("{separator};:"))?;
                arguments.extend((end > 0 || !is_end(after)).then(|| after[..end].to_owned()));
                rest = &after[end..];
            }
        } else {
            let end = find_outside(rest, ";:")?;
            arguments.push(rest[..end].to_owned());
            rest = &rest[end..];
        }
        found.push(Modifier { name, arguments });
        match rest.strip_prefix(':') {
            Some(body) => return Some((found, body)),
            None => rest = rest.strip_prefix(';')?,
        }
    }
}

struct Expansion {
    depth: usize,
    steps: usize,
}

impl Expansion {
    /// As in tmux, a malformed part ends the text.
    fn expand(&mut self, template: &str, subject: &impl Subject) -> String {
        let (mut out, mut rest) = (String::new(), template);
        self.steps += 1 + template.len() / 16;
        if self.depth >= MAX_DEPTH || self.steps > MAX_STEPS {
            return out;
        }
        self.depth += 1;
        while let Some((before, after)) = rest.split_once('#') {
            out.push_str(before);
            rest = self.take(after, subject, &mut out).unwrap_or_default();
        }
        self.depth -= 1;
        out + rest
    }

    /// Expands what follows a `#`, and returns the text after that.
    fn take<'a>(&mut self, text: &'a str, subject: &impl Subject, out: &mut String) -> Option<&'a str> {
        let mut characters = text.chars();
        let (first, rest) = (characters.next(), characters.as_str());
        match first {
            Some('{') => {
                let end = find_outside(rest, "}")?;
                out.push_str(&self.replace(&rest[..end], subject)?);
                return Some(&rest[end + 1..]);
            }
            // tmux runs such a command in the background, and has nothing to show the first time.
            Some('(') => {
                let mut depth = 1;
                let closes = |c: char| {
                    depth += i32::from(c == '(') - i32::from(c == ')');
                    depth == 0
                };
                return Some(&rest[rest.find(closes)? + 1..]);
            }
            // A style keeps its hashes, since it would be read again when it is drawn.
            Some('#') if text.trim_start_matches('#').starts_with('[') => out.push_str("##"),
            Some(c @ ('#' | ',' | '}')) => out.push(c),
            Some(c) => match SHORT_NAMES.iter().find(|(short, _)| *short == c) {
                Some((_, name)) => out.extend(subject.variable(name)),
                None => out.extend(['#', c]),
            },
            None => out.push('#'),
        }
        Some(rest)
    }

    fn replace(&mut self, key: &str, subject: &impl Subject) -> Option<String> {
        let (mut modifiers, body) = modifiers(key).unwrap_or((Vec::new(), key));
        for argument in modifiers.iter_mut().flat_map(|modifier| &mut modifier.arguments) {
            *argument = self.expand(argument, subject);
        }
        let mut value = self.value(&modifiers, body, subject)?;
        let named = |name| modifiers.iter().filter(move |modifier| modifier.name == name);
        if named("E").next().is_some() {
            value = self.expand(&value, subject);
        } else if named("T").next().is_some() {
            value = self.expand(&with_time(&value), subject);
        }
        for modifier in named("s").filter(|modifier| modifier.arguments.len() >= 2) {
            value = substitute(modifier, &value);
            self.steps += value.len();
            if self.steps > MAX_STEPS {
                return None;
            }
        }
        if let Some(modifier) = named("=").next_back() {
            value = truncate(&value, modifier.argument(0).parse().unwrap_or(0), modifier.argument(1));
        }
        if let Some(width) =
            named("p").next_back().and_then(|modifier| modifier.argument(0).parse::<i16>().ok())
        {
            let padding =
                " ".repeat(usize::from(width.unsigned_abs()).min(MAX_WIDTH).saturating_sub(value.width()));
            value = if width > 0 { value + &padding } else { padding + &value };
        }
        if named("n").next().is_some() {
            value = value.len().to_string();
        }
        if named("w").next().is_some() {
            value = value.width().to_string();
        }
        self.steps += value.len() / 16;
        Some(value)
    }

    fn value(&mut self, modifiers: &[Modifier], body: &str, subject: &impl Subject) -> Option<String> {
        const OPERATORS: &str = "l a c S W P L N C R ! !! || && == != < > <= >= m e";
        let operator =
            OPERATORS.split(' ').find_map(|name| modifiers.iter().rfind(|modifier| modifier.name == name));
        let Some(operator) = operator else {
            return Some(match body.strip_prefix('?') {
                Some(cases) => self.choose(cases, modifiers, subject),
                None if body.contains("#{") => self.expand(body, subject),
                None => look_up(body, modifiers, subject).unwrap_or_default(),
            });
        };
        let flags = operator.argument(0);
        let mut expand = |text: &str| self.expand(text, subject);
        Some(match operator.name {
            "l" => unescape(body),
            "a" => expand(body)
                .parse()
                .ok()
                .filter(|code: &u8| (32..127).contains(code))
                .map(char::from)
                .into_iter()
                .collect(),
            "c" => crate::style::rgb(&expand(body)).map(|rgb| format!("{rgb:06x}")).unwrap_or_default(),
            "S" | "W" | "P" | "L" => self.repeat_for_each(operator, body, subject),
            "N" => {
                let (kind, variable) =
                    if flags.contains('s') { ('S', "session_name") } else { ('W', "window_name") };
                let name = Some(expand(body));
                digit(subject.each(kind).iter().any(|(other, _)| other.variable(variable) == name))
            }
            "C" => {
                let pattern = if flags.contains('r') { expand(body) } else { format!("*{}*", expand(body)) };
                subject
                    .screen()
                    .lines()
                    .position(|line| matches(flags, &pattern, line))
                    .map_or(0, |at| at + 1)
                    .to_string()
            }
            "!" => digit(!is_true(&expand(body))),
            "!!" => digit(is_true(&expand(body))),
            "||" => digit(split_all(body).into_iter().any(|part| is_true(&expand(part)))),
            "&&" => digit(split_all(body).into_iter().all(|part| is_true(&expand(part)))),
            "e" => {
                let sides = split_first(body).map(|(left, right)| (expand(left), expand(right)));
                sides.and_then(|(left, right)| calculate(operator, &left, &right)).unwrap_or_default()
            }
            name => {
                let (left, right) = split_first(body).map(|(left, right)| (expand(left), expand(right)))?;
                match name {
                    "R" => left.repeat(right.parse().unwrap_or(0).min(100 * MAX_WIDTH / left.len().max(100))),
                    "m" => digit(matches(flags, &left, &right)),
                    _ => digit(compare(name, &left, &right)?),
                }
            }
        })
    }

    /// The value after the first condition that holds, or else the one that has no condition.
    fn choose(&mut self, cases: &str, modifiers: &[Modifier], subject: &impl Subject) -> String {
        for case in split_all(cases).chunks(2) {
            let [condition, value] = case else { return self.expand(case[0], subject) };
            let found = look_up(condition, modifiers, subject);
            let found =
                found.or_else(|| Some(self.expand(condition, subject)).filter(|text| text != condition));
            if found.is_some_and(|text| is_true(&text)) {
                return self.expand(value, subject);
            }
        }
        String::new()
    }

    fn repeat_for_each(&mut self, modifier: &Modifier, body: &str, subject: &impl Subject) -> String {
        let (flags, kind) = (modifier.argument(0), modifier.name.chars().next().unwrap_or_default());
        let noun = match kind {
            'S' => "session",
            'W' => "window",
            'L' => "client",
            _ => "pane",
        };
        let mut items = subject.each(kind);
        if flags.contains('n') {
            items.sort_by_key(|(item, _)| item.variable(&format!("{noun}_name")));
        } else if flags.contains('t') {
            items.sort_by_key(|(item, _)| std::cmp::Reverse(item.variable(&format!("{noun}_activity"))));
        }
        if flags.contains('r') {
            items.reverse();
        }
        let last = items.pop().map(|(item, is_current)| (item.into_last_of_loop(), is_current));
        let (usual, current) = split_first(body).filter(|_| kind != 'L').unwrap_or((body, body));
        let expand = |(item, is_current)| self.expand(if is_current { current } else { usual }, &item);
        items.into_iter().chain(last).map(expand).collect()
    }
}

fn look_up(name: &str, modifiers: &[Modifier], subject: &impl Subject) -> Option<String> {
    let mut value = subject.variable(name)?;
    for modifier in modifiers {
        let (flags, path) = (modifier.argument(0), std::path::Path::new(&value));
        value = match modifier.name {
            "t" => {
                return show_time(
                    value.parse().ok().filter(|&seconds| seconds > 0)?,
                    flags,
                    modifier.argument(1),
                );
            }
            "b" => path.file_name().map_or(value.clone(), |name| name.to_string_lossy().into_owned()),
            "d" => match path.parent().map(|parent| parent.to_string_lossy()) {
                Some(parent) if !parent.is_empty() => parent.into_owned(),
                _ => if path.has_root() { "/" } else { "." }.to_owned(),
            },
            "q" if flags.contains(['e', 'h']) => value.replace('#', "##"),
            "q" => value
                .chars()
                .flat_map(|c| "|&;<>()$`\\\"'*?[# =%".contains(c).then_some('\\').into_iter().chain([c]))
                .collect(),
            _ => continue,
        };
    }
    Some(value)
}

fn show_time(seconds: i64, flags: &str, template: &str) -> Option<String> {
    let (time, now) =
        (Timestamp::from_second(seconds).ok()?.to_zoned_datetime(TimeZone::system()), Timestamp::now());
    let days = (now.as_second() - seconds) / (24 * 3600);
    let template = match days {
        _ if flags.contains('f') && !template.is_empty() => &unescape(template),
        _ if !flags.contains('p') => "%a %b %e %H:%M:%S %Y",
        ..=0 => "%H:%M",
        1..28 => "%a%d",
        28..365 => "%d%b",
        _ => "%b%y",
    };
    Some(strftime(template, &time))
}

/// Takes the `#` from each escaped character that is not inside a `#{}`.
fn unescape(mut text: &str) -> String {
    let mut out = String::new();
    while let Some((before, after)) = text.split_once('#') {
        out.push_str(before);
        let kept = match after.strip_prefix('{') {
            Some(inner) => find_outside(inner, "}").map_or(after.len(), |end| end + 2),
            None => usize::from(after.starts_with([',', '#', '}', ':'])),
        };
        out.extend((kept != 1).then_some('#'));
        out.push_str(&after[..kept]);
        text = &after[kept..];
    }
    out + text
}

fn regex(pattern: &str, flags: &str) -> Option<Regex> {
    RegexBuilder::new(pattern).case_insensitive(flags.contains('i')).build().ok()
}

fn matches(flags: &str, pattern: &str, text: &str) -> bool {
    match (flags.contains('r'), flags.contains('i')) {
        (true, _) => regex(pattern, flags).is_some_and(|regex| regex.is_match(text)),
        (false, true) => target::matches(&pattern.to_lowercase(), &text.to_lowercase()),
        (false, false) => target::matches(pattern, text),
    }
}

/// In the replacement, `\1` is what the first group matched.
fn substitute(modifier: &Modifier, text: &str) -> String {
    let Some(regex) = regex(modifier.argument(0), modifier.argument(2)) else { return text.to_owned() };
    let replace = |groups: &regex::Captures| {
        let (mut out, mut characters) = (String::new(), modifier.argument(1).chars());
        while let Some(c) = characters.next() {
            let escaped = if c == '\\' { characters.next() } else { None };
            match escaped.and_then(|c| groups.get(c.to_digit(10)? as usize)) {
                Some(group) => out.push_str(group.as_str()),
                None => out.push(escaped.unwrap_or(c)),
            }
        }
        out
    };
    regex.replace_all(text, replace).into_owned()
}

/// Keeps the first columns, or with a negative `limit` the last. `marker` shows where text is missing.
fn truncate(text: &str, limit: i32, marker: &str) -> String {
    let mut room = i64::from(limit.unsigned_abs());
    let fits = |c: &char| {
        room -= c.width().unwrap_or(0) as i64;
        room >= 0
    };
    match limit {
        _ if limit == 0 || text.width() <= limit.unsigned_abs() as usize => text.to_owned(),
        1.. => text.chars().take_while(fits).chain(marker.chars()).collect(),
        _ => marker
            .chars()
            .chain(text.chars().rev().take_while(fits).collect::<Vec<_>>().into_iter().rev())
            .collect(),
    }
}

fn compare<T: PartialOrd>(operator: &str, left: T, right: T) -> Option<bool> {
    Some(match operator {
        "==" => left == right,
        "!=" => left != right,
        "<" => left < right,
        ">" => left > right,
        "<=" => left <= right,
        ">=" => left >= right,
        _ => return None,
    })
}

/// The arguments are the operator, `f` for fractions, and how many decimals to show.
fn calculate(modifier: &Modifier, left: &str, right: &str) -> Option<String> {
    let has_fractions = modifier.argument(1).contains('f');
    let round = |number: f64| if has_fractions { number } else { number.trunc() + 0.0 };
    let number =
        |text: &str| if text.is_empty() { Some(0.0) } else { text.trim_start().parse().ok().map(round) };
    let (left, right) = (number(left)?, number(right)?);
    let result = match modifier.argument(0) {
        "+" => left + right,
        "-" => left - right,
        "*" => left * right,
        "/" => left / right,
        "%" | "m" => left % right,
        operator => u8::from(compare(operator, left, right)?).into(),
    };
    let decimals = modifier.argument(2).parse::<u8>().map_or(if has_fractions { 2 } else { 0 }, usize::from);
    Some(format!("{:.decimals$}", round(result)))
}
