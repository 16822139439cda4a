//! Finds the lines that match a pattern, in a session's log and on its screen.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::ops::{ControlFlow, Range};

use persist_history::{Reader, TextPosition, Times, record};
use persist_log::{Log, PlainText};
use persist_model::{CommandRecord, FaultKind, Result, Timestamp};
use persist_screen::Cursor;
use regex::bytes::{Regex, RegexBuilder};

use crate::Transcript;

#[derive(Debug, Clone)]
pub struct Pattern(Regex);

impl Pattern {
    /// A match lies within one line.
    pub fn new(regex: &str, ignore_case: bool) -> Result<Self> {
        let regex =
            RegexBuilder::new(regex).multi_line(true).crlf(true).case_insensitive(ignore_case).build();
        regex.map(Self).map_err(|error| FaultKind::Invalid.because(error.to_string()))
    }

    /// Where it matches in one line.
    pub fn matches<'a>(&'a self, line: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
        self.0.find_iter(line.as_bytes()).map(|found| found.range())
    }

    fn hits(&self, PlainText { lines, text, times }: PlainText) -> Vec<NumberedLine> {
        let text = without_trailing_blanks(text);
        let (mut hits, mut at, mut number) = (Vec::new(), 0, lines.start);
        // One search can pass over many lines. But if matches run on past their lines, each would read all the rest.
        let mut by_line = false;
        while at < text.len() {
            let found =
                if by_line { Some(at..usize::MAX) } else { self.0.find_at(&text, at).map(|it| it.range()) };
            let Some(found) = found.filter(|found| found.start < text.len()) else { break };
            let start = memchr::memrchr(b'\n', &text[at..found.start]).map_or(at, |end| at + end + 1);
            let end = memchr::memchr(b'\n', &text[start..]).map_or(text.len(), |end| start + end);
            number += record::count(&text[at..start]);
            let line = text[start..end].strip_suffix(b"\r").unwrap_or(&text[start..end]);
            by_line = found.end > start + line.len();
            // A record with no text and no CR stands for a repeat.
            if (!by_line || self.0.is_match(line)) && end > start && number < lines.end {
                let text = String::from_utf8_lossy(line).into_owned();
                hits.push(NumberedLine { number, time: times.at(number), text });
            }
            (at, number) = (end + 1, number + 1);
        }
        hits
    }
}

fn without_trailing_blanks(text: &[u8]) -> Cow<'_, [u8]> {
    let (mut trimmed, mut at) = (Vec::new(), 0);
    for blank in memchr::memmem::find_iter(text, b" \r") {
        let kept = text[at..blank].iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1);
        trimmed.extend_from_slice(&text[at..at + kept]);
        at = blank + 1;
    }
    if at == 0 { text.into() } else { [&trimmed, &text[at..]].concat().into() }
}

#[derive(Clone)]
pub struct NumberedLine {
    pub number: u64,
    pub time: Option<Timestamp>,
    pub text: String,
}

#[derive(Debug, Clone)]
pub struct Search {
    pub pattern: Pattern,
    /// How many lines to give before and after each match.
    pub context: u64,
    pub since: Option<Timestamp>,
    /// Leave out what a person has cleared on purpose.
    pub skip_cleared: bool,
}

/// A line that matches.
pub struct Found<'a> {
    pub line: NumberedLine,
    /// At the start of the line, if that is in the session's own text.
    pub cursor: Option<Cursor>,
    /// Or else the agent's conversation that it is in.
    pub conversation: Option<&'a str>,
    /// The command that printed it.
    pub command: Option<&'a CommandRecord>,
    /// The lines around it.
    pub before: Vec<NumberedLine>,
    pub after: Vec<NumberedLine>,
}

impl Search {
    /// Gives `sink` each match, oldest first. Returns whether some of the session's lines are gone.
    pub fn run(
        &self,
        Transcript { terminal, commands }: &mut Transcript,
        log: Option<&Log>,
        sink: &mut dyn FnMut(Found) -> ControlFlow<()>,
    ) -> ControlFlow<(), bool> {
        terminal.with_reader(|reader| {
            let outputs: Vec<_> =
                commands.iter().filter_map(|it| Some((output_of(it, &reader)?, it))).collect();
            let mut report = |NumberedLine { number, time, text }| {
                if time < self.since || !self.may_show(number, &reader) {
                    return ControlFlow::Continue(());
                }
                let last = outputs[..outputs.partition_point(|(lines, _)| lines.start <= number)].last();
                sink(Found {
                    line: NumberedLine { number, time, text },
                    cursor: Some(reader.cursor_at(number)),
                    conversation: None,
                    command: last.filter(|(lines, _)| lines.contains(&number)).map(|&(_, command)| command),
                    before: self.lines(number.saturating_sub(self.context)..number, &reader),
                    after: self.lines(number + 1..(number + 1).saturating_add(self.context), &reader),
                })
            };
            let in_memory = reader.history().recent().first();
            let is_recent = |times: &Times| times.latest() >= self.since;
            let new_look = || {
                // Threads that share a regex wait for each other's caches.
                let pattern = self.pattern.clone();
                move |text: PlainText| Some(pattern.hits(text)).filter(|hits| !hits.is_empty())
            };
            let in_files = match log {
                Some(log) => log.scan(in_memory, is_recent, new_look, |hits| {
                    hits.into_iter().try_for_each(&mut report)
                })?,
                None => 0,
            };
            reader.visit_logged(in_memory, |number, line, time| {
                if !self.pattern.0.is_match(line.text.as_bytes()) {
                    return ControlFlow::Continue(());
                }
                report(NumberedLine { number, time, text: line.text })
            })?;
            ControlFlow::Continue(in_files < in_memory - reader.history().forgotten().min(in_memory))
        })
    }

    /// The same for lines from elsewhere.
    pub fn run_on(
        &self,
        lines: impl Iterator<Item = NumberedLine>,
        sink: &mut dyn FnMut(Found) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let (mut lines, context) = (lines.fuse(), self.context as usize);
        let (mut before, mut ahead) = (VecDeque::new(), VecDeque::new());
        loop {
            ahead.extend(lines.by_ref().take(context + 1 - ahead.len()));
            let Some(line) = ahead.pop_front() else { return ControlFlow::Continue(()) };
            if line.time >= self.since && self.pattern.0.is_match(line.text.as_bytes()) {
                let (line, before, after) = (line.clone(), before.clone().into(), ahead.clone().into());
                sink(Found { line, cursor: None, conversation: None, command: None, before, after })?;
            }
            before.push_back(line);
            before.drain(..before.len().saturating_sub(context));
        }
    }

    fn may_show(&self, line: u64, reader: &Reader) -> bool {
        line >= reader.history().forgotten() && !(self.skip_cleared && reader.history().was_cleared(line))
    }

    fn lines(&self, numbers: Range<u64>, reader: &Reader) -> Vec<NumberedLine> {
        let mut lines = Vec::new();
        if !numbers.is_empty() {
            let _ = reader.visit_logged(numbers.start, |number, line, time| {
                if number >= numbers.end {
                    return ControlFlow::Break(());
                }
                lines.extend(self.may_show(number, reader).then_some(NumberedLine {
                    number,
                    time,
                    text: line.text,
                }));
                ControlFlow::Continue(())
            });
        }
        lines
    }
}

/// The lines that a command has printed, in whole or in part.
fn output_of(command: &CommandRecord, reader: &Reader) -> Option<Range<u64>> {
    let position = |cursor: &str| cursor.parse().ok().map(|cursor| reader.position_of(cursor));
    let end = command.to.as_deref().and_then(position);
    let end = end.map_or(u64::MAX, |TextPosition { line, offset }| line + u64::from(offset > 0));
    Some(position(&command.from)?.line..end)
}
