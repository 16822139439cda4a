//! Printing: results to standard output, as text or JSON, and everything else to standard error.

use std::io::{self, Write};

use anstyle::{Ansi256Color, AnsiColor, Color, Style};
use persist_client::info::SessionInfo;
use persist_client::phrase::{self, Tone, printable};
use qrcode::render::unicode::Dense1x2;
use qrcode::{EcLevel, QrCode};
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

/// `text` without its styles, unless they are wanted on standard output.
pub fn styled(text: String) -> String {
    match anstream::AutoStream::choice(&io::stdout()) {
        anstream::ColorChoice::Never => anstream::adapter::strip_str(&text).to_string(),
        _ => text,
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

pub fn state(session: &SessionInfo) -> (String, Style) {
    let (text, tone) = phrase::state(session);
    let style = match tone {
        Tone::Good => GOOD,
        Tone::Quiet => DIM,
        Tone::Notable => NOTABLE,
        Tone::Urgent => NOTABLE.bold(),
        Tone::Bad => BAD,
    };
    (text, style)
}

pub fn qr_code(link: &str) -> String {
    /// The 256-colour black and white, which no theme changes. A camera needs dark on light.
    const INK: Style = Ansi256Color(16).on_default().bg_color(Some(Color::Ansi256(Ansi256Color(231))));
    let code = QrCode::with_error_correction_level(link, EcLevel::L);
    let code = code.map(|code| code.render::<Dense1x2>().build()).unwrap_or_default();
    code.lines().map(|line| format!("{INK}{line}{INK:#}\n")).collect()
}
