//! Printing: results to standard output, as text or JSON, and everything else to standard error.

use std::io::{self, Write};
use std::time::{Duration, SystemTime};

use anstyle::{AnsiColor, Style};
use persist_client::info::SessionInfo;
use persist_protocol::State;
use serde::Serialize;

pub const TIMED_OUT: u8 = 124;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const NOTABLE: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

#[derive(Debug, Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    /// Prints `value` as one line of JSON, or else what `text` makes of it, with styles only where they are wanted.
    pub fn show<T: Serialize>(self, value: &T, text: impl FnOnce(&T) -> String) {
        if self.json { json(value) } else { finish(anstream::stdout().write_all(text(value).as_bytes())) }
    }
}

pub fn json(value: &impl Serialize) {
    raw(format!("{}\n", serde_json::to_string(value).expect("results always serialize")).as_bytes());
}

/// Prints bytes as they are.
pub fn raw(bytes: &[u8]) {
    let mut stdout = io::stdout().lock();
    finish(stdout.write_all(bytes).and_then(|()| stdout.flush()));
}

/// A reader that has seen enough, such as `head`, is no error.
fn finish(written: io::Result<()>) {
    match written {
        Ok(()) => {}
        Err(closed) if closed.kind() == io::ErrorKind::BrokenPipe => std::process::exit(0),
        Err(other) => {
            error(&format!("cannot write the output: {other}"));
            std::process::exit(1);
        }
    }
}

pub fn notice(message: &str) {
    say(DIM, message);
}

pub fn error(message: &str) {
    say(BAD.bold(), message);
}

fn say(style: Style, message: &str) {
    _ = anstream::stderr()
        .write_all(format!("{style}persist:{style:#} {}\n", printable_lines(message)).as_bytes());
}

pub fn printable_lines(text: &str) -> String {
    text.lines().map(printable).collect::<Vec<_>>().join("\n")
}

/// Text from a session or a user, with whatever a terminal would act on spelled out.
pub fn printable(text: &str) -> String {
    let reorders =
        |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}');
    text.chars()
        .map(|c| if c.is_control() || reorders(c) { c.escape_default().to_string() } else { c.into() })
        .collect()
}

/// `path` with `~` for the home directory.
pub fn short_path(path: &str, home: &std::path::Path) -> String {
    match std::path::Path::new(path).strip_prefix(home) {
        Ok(below) if home.parent().is_some() => {
            format!("~/{}", below.display()).trim_end_matches('/').to_owned()
        }
        _ => path.to_owned(),
    }
}

/// How long ago an RFC 3339 time was, in its largest unit.
pub fn ago(time: &str) -> String {
    let elapsed =
        humantime::parse_rfc3339(time).ok().and_then(|time| SystemTime::now().duration_since(time).ok());
    match elapsed.unwrap_or(Duration::ZERO).as_secs() {
        0..2 => "now".to_owned(),
        seconds @ ..60 => format!("{seconds}s ago"),
        seconds @ ..3600 => format!("{}m ago", seconds / 60),
        seconds @ ..172_800 => format!("{}h ago", seconds / 3600),
        seconds => format!("{}d ago", seconds / 86_400),
    }
}

pub fn size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).display().iec_short().to_string()
}

/// A session's state, with what most needs saying about it.
pub fn state(session: &SessionInfo) -> (String, Style) {
    let (detail, style) = match (session.state, session.exit_code) {
        (State::Running, _) if session.waiting.is_some() => (Some("waiting".to_owned()), NOTABLE.bold()),
        (State::Running, _) => (None, GOOD),
        (State::Restarting, _) => (Some(format!("#{}", session.restarts + 1)), NOTABLE),
        (State::Exited, Some(code)) => (Some(code.to_string()), if code == 0 { DIM } else { BAD }),
        (State::Exited, None) => (Some("unknown".to_owned()), BAD),
        (State::Stopped, _) => (None, DIM),
        (State::Interrupted, _) => (None, NOTABLE),
    };
    let details: Vec<String> =
        detail.into_iter().chain(session.unsaved.then(|| "unsaved".to_owned())).collect();
    let text = if details.is_empty() {
        session.state.to_string()
    } else {
        format!("{} ({})", session.state, details.join(", "))
    };
    (text, if session.unsaved { BAD } else { style })
}
