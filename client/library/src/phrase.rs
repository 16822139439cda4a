//! How sessions are put into words, so that every listing says the same.

use std::path::Path;
use std::time::SystemTime;

use persist_model::{AgentState, State};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::info::SessionInfo;

/// How much something should stand out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Good,
    Quiet,
    Notable,
    Urgent,
    Bad,
}

/// Text from a session or a user, with whatever a terminal would act on spelled out.
pub fn printable(text: &str) -> String {
    let reorders =
        |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}');
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || reorders(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}

/// `path` with `~` for the home directory.
pub fn short_path(path: &str, home: &Path) -> String {
    match Path::new(path).strip_prefix(home) {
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
    match elapsed.unwrap_or_default().as_secs() {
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
pub fn state(session: &SessionInfo) -> (String, Tone) {
    let (detail, tone) = match (session.state, session.exit_code) {
        (State::Running, _) if let Some(agent) = &session.agent => {
            let tone = match (agent.state, agent.seen) {
                (AgentState::Error, _) => Tone::Bad,
                (AgentState::Blocked, _) | (AgentState::Done, false) => Tone::Urgent,
                _ => Tone::Good,
            };
            (Some(agent.state.to_string()), tone)
        }
        (State::Running, _) if session.asks_for_attention() => (Some("waiting".to_owned()), Tone::Urgent),
        (State::Running, _) => (None, Tone::Good),
        (State::Restarting, _) => (Some(format!("#{}", session.restarts + 1)), Tone::Notable),
        (State::Exited, Some(code)) => {
            (Some(code.to_string()), if code == 0 { Tone::Quiet } else { Tone::Bad })
        }
        (State::Exited, None) => (Some("unknown".to_owned()), Tone::Bad),
        (State::Stopped, _) => (None, Tone::Quiet),
        (State::Interrupted | State::Unknown(_), _) => (None, Tone::Notable),
    };
    let details: Vec<String> =
        detail.into_iter().chain(session.unsaved.then(|| "unsaved".to_owned())).collect();
    let text = if details.is_empty() {
        session.state.to_string()
    } else {
        format!("{} ({})", session.state, details.join(", "))
    };
    (text, if session.unsaved { Tone::Bad } else { tone })
}

/// Shortens `text` to `width` columns. A path keeps its end, and anything else its start.
pub fn cut(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    let mut used = 1;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used <= width
    };
    if text.starts_with(['/', '~']) && !text.contains(' ') {
        let end: Vec<char> = text.chars().rev().take_while(fits).collect();
        ['…'].into_iter().chain(end.into_iter().rev()).collect()
    } else {
        text.chars().take_while(fits).chain(['…']).collect()
    }
}
