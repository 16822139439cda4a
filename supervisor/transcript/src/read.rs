//! Turns a client's request for text into a read of the terminal.

use std::ops::ControlFlow;

use persist_model::holder::{MAX_READ, Select, Text};
use persist_model::{CommandRecord, FaultKind, History, Result};
use persist_screen::{Cursor, Format, Limits, Select as Span, Spacing, Terminal};

use crate::scrollback_limits;

pub struct Query {
    /// `None` for a command whose output is not stored.
    span: Option<Span>,
    format: Format,
}

/// The command whose output is asked for, if any.
pub fn command_in(select: &Select) -> Option<&str> {
    if let Select::Command { id, .. } = select { Some(id) } else { None }
}

impl Query {
    /// `command` is the one that `select` names, if there is such a command.
    pub fn new(select: &Select, command: Option<&CommandRecord>, format: Format) -> Result<Self> {
        let span = match select {
            Select::Last { lines } => Span::Last(*lines),
            Select::Screen => Span::Screen,
            Select::Since { cursor: text } => Span::Since(cursor(text)?),
            Select::Rows { start, end, join } => Span::Rows { start: *start, end: *end, join: *join },
            Select::Command { id, since } => {
                let unknown = || {
                    FaultKind::Invalid.because(format!("no command {id:?}; `persist commands` lists them"))
                };
                let command = command.ok_or_else(unknown)?;
                if command.from.is_empty() {
                    return Ok(Self { span: None, format });
                }
                let from = cursor(since.as_ref().unwrap_or(&command.from))?;
                let to = command.to.as_deref().map(cursor).transpose()?;
                let span = to.map_or(Span::Since(from), |to| Span::Between(from, to));
                return Ok(Self { span: Some(span), format: format.with(Spacing::AsPrinted) });
            }
        };
        Ok(Self { span: Some(span), format })
    }

    /// Whether a holder lacks lines for this that the log's files may have.
    pub fn needs_log(&self, terminal: &mut Terminal, history: History) -> bool {
        history.on_disk && self.span.is_some_and(|span| terminal.needs_archive(span, history.lines))
    }

    /// Fills the scrollback of a restored terminal with what this needs of it.
    pub fn prepare(&self, terminal: &mut Terminal, history: History) {
        if let Some(Span::Rows { start, end, .. }) = self.span {
            let (limits, rows) = (scrollback_limits(history), start.min(end).min(0).unsigned_abs() as usize);
            terminal
                .history_mut()
                .fill_scrollback(Limits { lines: limits.lines.min(rows.saturating_add(1)), ..limits });
        }
    }

    pub fn read(&self, terminal: &mut Terminal, max_bytes: usize) -> Text {
        let found = match self.span {
            Some(span) => terminal.read(span, self.format, max_bytes.min(MAX_READ)),
            None => persist_screen::Text { cursor: terminal.end(), gap: true, ..Default::default() },
        };
        text(found, terminal.modes().alternate_screen)
    }

    /// Reads with no limit, a page at a time.
    pub fn stream(&self, terminal: &mut Terminal, sink: &mut dyn FnMut(Text) -> ControlFlow<()>) {
        let alternate_screen = terminal.modes().alternate_screen;
        match self.span {
            Some(span) => terminal.stream(span, self.format, &mut |page| sink(text(page, alternate_screen))),
            None => _ = sink(self.read(terminal, 0)),
        }
    }
}

fn text(found: persist_screen::Text, alternate_screen: bool) -> Text {
    let persist_screen::Text { text, cursor, truncated, gap } = found;
    Text { text, cursor: cursor.to_string(), truncated, gap, alternate_screen, generation: None }
}

fn cursor(text: &str) -> Result<Cursor> {
    let invalid = format!("{text:?} is not a cursor; give one from `read --json`, or 0 for the start");
    text.parse().map_err(|_| FaultKind::Invalid.because(invalid))
}
