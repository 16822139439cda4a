//! `persist search`.

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::time::Duration;

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use clap::Args;
use persist_client::search::{Found, MatchInfo, NumberedLine, Options, Pattern, Searched, Sink};
use persist_client::{Client, quantity};
use persist_model::{Record, Result, SessionId, SessionName, Timestamp};

use crate::output::{BAD, GOOD, Output};
use crate::pager::Pager;

const NAME: Style = AnsiColor::Magenta.on_default();
const MATCH: Style = BAD.bold();
const NO_MATCH: u8 = 1;

#[derive(Args)]
#[command(after_help = "Each line is SESSION:TIME:TEXT. As with grep, the status is 1 if nothing matches.")]
pub struct Search {
    /// Matched against each line, without its colours
    #[arg(value_name = "REGEX")]
    pattern: String,
    /// Only these sessions [default: all, ended ones too]
    #[arg(value_name = "NAME")]
    sessions: Vec<SessionName>,
    /// Upper and lower case are alike
    #[arg(long, short)]
    ignore_case: bool,
    /// Also print N lines before and after each match
    #[arg(long, short = 'C', value_name = "N", default_value_t = 0, value_parser = clap::value_parser!(u64).range(..=10_000))]
    context: u64,
    /// Only what was printed this recently, such as 2h
    #[arg(long, value_name = "DURATION", value_parser = quantity::duration)]
    since: Option<Duration>,
}

impl Search {
    pub async fn run(self, client: &Client, output: Output) -> Result<u8> {
        let pattern = Pattern::new(&self.pattern, self.ignore_case)?;
        let mut sessions = Vec::new();
        for name in &self.sessions {
            let record = client.find(name).await?;
            if sessions.iter().all(|known: &Record| known.id != record.id) {
                sessions.push(record);
            }
        }
        let is_coloured = AutoStream::choice(&io::stdout()) != ColorChoice::Never;
        let printer = Printer {
            out: if output.json { Pager::direct() } else { Pager::new() },
            json: output.json,
            highlight: is_coloured.then(|| pattern.clone()),
            has_context: self.context > 0,
            last: None,
            after: Vec::new(),
            time: (None, "unknown".to_owned()),
        };
        let options = Options { pattern, context: self.context, within: self.since };
        let Searched { sink: mut printer, gaps } = client.search(sessions, options, printer).await?;
        printer.print_after(u64::MAX);
        printer.out.finish();
        gaps.iter().for_each(|gap| client.notify(gap));
        Ok(if printer.last.is_some() { 0 } else { NO_MATCH })
    }
}

struct Printer {
    out: Pager,
    json: bool,
    /// `None` for plain output.
    highlight: Option<Pattern>,
    has_context: bool,
    /// The session and the number of the last line printed.
    last: Option<(SessionId, SessionName, u64)>,
    /// The lines after the last match. The next match may be among them.
    after: Vec<NumberedLine>,
    /// The last time printed, and its text. Lines in a row mostly share it.
    time: (Option<Timestamp>, String),
}

impl Sink for Printer {
    fn take(&mut self, record: &Record, found: Found) -> ControlFlow<()> {
        let same_session = self.last.as_ref().is_some_and(|(id, ..)| *id == record.id);
        self.print_after(if same_session { found.line.number } else { u64::MAX });
        let printed = self.last.as_ref().map(|&(_, _, number)| number);
        if !same_session {
            self.last = Some((record.id, record.name.clone(), 0));
        }
        if self.json {
            let line =
                serde_json::to_string(&MatchInfo::new(record, found)).expect("results always serialize");
            _ = writeln!(self.out, "{line}");
            return ControlFlow::Continue(());
        }
        let Found { line, mut before, after, .. } = found;
        before.retain(|line| !same_session || Some(line.number) > printed);
        let first = before.first().unwrap_or(&line).number;
        if self.has_context && printed.is_some_and(|printed| !same_session || printed + 1 < first) {
            _ = writeln!(self.out, "--");
        }
        before.iter().for_each(|line| self.print(line, '-'));
        self.print(&line, ':');
        self.after = after;
        ControlFlow::Continue(())
    }
}

impl Printer {
    fn print_after(&mut self, end: u64) {
        let lines = std::mem::take(&mut self.after);
        lines.iter().filter(|line| line.number < end).for_each(|line| self.print(line, '-'));
    }

    /// The text needs no escaping: the emulator has taken every control character but tabs out of it.
    fn print(&mut self, NumberedLine { number, time, text }: &NumberedLine, separator: char) {
        let Some((_, name, last)) = &mut self.last else { return };
        *last = *number;
        if self.time.0 != *time {
            self.time = (*time, time.map_or_else(|| "unknown".to_owned(), |time| time.to_string()));
        }
        let time = &self.time.1;
        let Some(pattern) = &self.highlight else {
            // With a million matches, `write!` would take most of the time.
            let separator = &[separator as u8];
            let parts =
                [name.as_str().as_bytes(), separator, time.as_bytes(), separator, text.as_bytes(), b"\n"];
            _ = parts.iter().try_for_each(|part| self.out.write_all(part));
            return;
        };
        _ = write!(self.out, "{NAME}{name}{NAME:#}{separator}{GOOD}{time}{GOOD:#}{separator}");
        let mut at = 0;
        for found in pattern.matches(text).filter(|found| !found.is_empty()) {
            if let (Some(plain), Some(matched)) = (text.get(at..found.start), text.get(found.clone())) {
                _ = write!(self.out, "{plain}{MATCH}{matched}{MATCH:#}");
                at = found.end;
            }
        }
        _ = writeln!(self.out, "{}", &text[at..]);
    }
}
