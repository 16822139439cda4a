//! Driving a session from outside: `send`, `keys`, `run` and `wait`.

use std::time::Duration;

use persist_protocol::holder::{IfBusy, Input, Response, Until};
use persist_protocol::{
    CommandRecord, EventKind, FaultKind, Key, KeyCode, KeyModes, Result, State, Timestamp, WaitReason,
};
use tokio::time::{sleep, sleep_until, timeout};

use crate::commands::Phase;
use crate::session::{Holder, Session};
use crate::shell;
use crate::watcher::QUIET;

/// How long input waits for a shell's first prompt before it is typed anyway.
const START_UP: Duration = Duration::from_secs(30);
/// How long input waits for a program that is not reading.
const UNREAD: Duration = Duration::from_secs(30);
/// The kernel drops the rest of a longer line, unless the program reads key by key.
const MAX_BUFFERED_LINE: usize = 4095;
/// Input takes a moment to reach the program, which until then still looks idle.
const DELIVERY: Duration = Duration::from_millis(5);

/// How many ids of input are remembered.
const KEPT_IDS: usize = 1000;

/// The pause after a key that would otherwise take the next one with it.
const BREAK: Duration = Duration::from_millis(100);
/// How much longer an interrupted shell may take to listen again.
const RECOVERY: Duration = Duration::from_secs(3);

/// A wait's verdict on the session as it is now.
enum Look<T> {
    Found(T),
    /// Nothing can change without the session saying so.
    Later,
    /// It depends on a process's state, which changes without a word.
    Again,
}

/// Waits for `look` to find something. `Again` is retried at growing intervals, for half a minute of silence.
async fn until<T>(holder: &Holder, mut look: impl FnMut(&mut Session) -> Result<Look<T>>) -> Result<T> {
    const FIRST: Duration = Duration::from_millis(1);
    let mut pause = FIRST;
    loop {
        let verdict = look(&mut holder.session());
        let ended = holder.session().ended();
        let changed = holder.wake.changed.notified();
        match (verdict, ended) {
            (Ok(Look::Found(found)), _) => return Ok(found),
            (_, Some(fault)) | (Err(fault), _) => return Err(fault),
            (Ok(Look::Again), _) if pause < Duration::from_secs(20) => {
                pause = if timeout(pause, changed).await.is_ok() { FIRST } else { pause * 2 };
            }
            _ => {
                changed.await;
                pause = FIRST;
            }
        }
    }
}

impl<T> From<Option<T>> for Look<T> {
    fn from(found: Option<T>) -> Self {
        found.map_or(Self::Later, Self::Found)
    }
}

impl Session {
    /// Whether the program has taken all input and is waiting for more.
    fn is_listening(&self) -> bool {
        self.last_input.elapsed() >= DELIVERY
            && !self.has_queued_input()
            && self.program.as_ref().is_some_and(|program| program.is_blocked())
    }

    fn prompt(&self) -> Result<Look<()>> {
        match self.commands.phase {
            Phase::Unhooked if self.program.is_some() && !self.winding_down => Err(FaultKind::Unsupported.because(format!(
                "'{}' is not an interactive bash, zsh or fish, so it has no prompt; use send, read and wait --match",
                self.record.name
            ))),
            Phase::Prompt if self.is_listening() => Ok(Look::Found(())),
            Phase::Prompt => Ok(Look::Again),
            _ => Ok(Look::Later),
        }
    }

    fn is_line_buffered(&self) -> bool {
        self.program.as_ref().is_some_and(|program| program.pty.is_line_buffered())
    }

    fn encode(&mut self, input: &Input) -> Result<Vec<u8>> {
        if self.program.is_none() {
            return Err(FaultKind::Busy.because(self.record.why_not_running()));
        }
        let modes = self.terminal.modes();
        let bytes = match input {
            Input::Text { text } if modes.bracketed_paste && !text.is_empty() => paste(text),
            Input::Text { text } => text.clone().into_bytes(),
            Input::Raw { bytes } => bytes.clone(),
            Input::Key { key } => {
                let (kitty_keyboard, modify_other_keys) = (modes.kitty_keyboard, modes.modify_other_keys);
                key.encode(KeyModes {
                    application_cursor: modes.application_cursor,
                    kitty_keyboard,
                    modify_other_keys,
                })
                .into()
            }
        };
        if bytes.split(|byte| b"\r\n".contains(byte)).any(|line| line.len() > MAX_BUFFERED_LINE)
            && self.is_line_buffered()
        {
            return Err(FaultKind::Invalid.because(
                "the program reads whole lines, and the kernel would cut one longer than 4095 bytes; send shorter lines",
            ));
        }
        Ok(bytes)
    }

    fn type_in(&mut self, input: &Input) -> Result<()> {
        let bytes = self.encode(input)?;
        self.input(&bytes, &bytes);
        Ok(())
    }
}

/// A bracketed paste of `text`, which cannot end early: an end mark in it is dropped, even one that dropping makes.
fn paste(text: &str) -> Vec<u8> {
    let mut bytes = b"\x1b[200~".to_vec();
    for byte in text.bytes() {
        bytes.push(byte);
        if let Some(end) =
            [&b"\x1b[201~"[..], "\u{9b}201~".as_bytes()].iter().find(|end| bytes.ends_with(end))
        {
            bytes.truncate(bytes.len() - end.len());
        }
    }
    bytes.extend(b"\x1b[201~");
    bytes
}

/// A program that is handling a signal drops what it has half read, and Escape with a key is Alt with that key.
fn is_break(key: Key) -> bool {
    key == Key::plain(KeyCode::Char('\x1b'))
        || key.control_byte().is_some_and(|byte| b"\x03\x1a\x1c".contains(&byte))
}

/// Returns the end of the text before the input.
pub async fn send(
    holder: &Holder,
    inputs: &[Input],
    enter_delay: Duration,
    id: Option<String>,
    event: EventKind,
) -> Result<String> {
    // Keys go at once, so that Ctrl-C can break a start-up that hangs or a program that does not read.
    let has_text = inputs.iter().any(|input| !matches!(input, Input::Key { .. }));
    let _turn = if has_text { Some(holder.sending.lock().await) } else { None };
    if has_text {
        // A start-up file may throw away input, and only the prompt turns bracketed paste on.
        let ready = |session: &mut Session| {
            let unready = session.commands.phase == Phase::Starting
                || (session.commands.phase == Phase::Prompt && !session.terminal.modes().bracketed_paste);
            Ok(if unready && !session.is_listening() { Look::Again } else { Look::Found(()) })
        };
        timeout(START_UP, until(holder, ready)).await.unwrap_or(Ok(()))?;
    }
    let room = until(holder, |session| Ok(session.has_input_room().then_some(()).into()));
    timeout(UNREAD, room)
        .await
        .map_err(|_| FaultKind::Busy.because("the program is not reading; nothing was sent"))??;
    let cursor = holder.session().terminal.end().to_string();
    if let Some(id) = id {
        let session = &mut *holder.session();
        if let Some((_, cursor)) = session.sent.iter().find(|(known, _)| *known == id) {
            return Ok(cursor.clone());
        }
        inputs.iter().try_for_each(|input| session.encode(input).map(drop))?;
        session.sent.drain(..session.sent.len().saturating_sub(KEPT_IDS - 1));
        session.sent.push_back((id, cursor.clone()));
    }
    let (mut after_text, mut after_break) = (false, false);
    for input in inputs {
        // Shells and line-reading programs cannot mistake Enter for part of a paste.
        let hasty =
            |session: &Session| session.commands.phase != Phase::Prompt && !session.is_line_buffered();
        if after_text && *input == (Input::Key { key: Key::ENTER }) && hasty(&holder.session()) {
            _ = timeout(
                UNREAD,
                until(holder, |session| Ok((!session.has_queued_input()).then_some(()).into())),
            )
            .await;
            sleep(enter_delay).await;
        }
        if after_break {
            sleep(BREAK).await;
            let recovered = |session: &mut Session| {
                let busy = session.commands.phase == Phase::Prompt && !session.is_listening();
                Ok(if busy { Look::Again } else { Look::Found(()) })
            };
            _ = timeout(RECOVERY, until(holder, recovered)).await;
        }
        holder.session().type_in(input)?;
        after_break = matches!(input, Input::Key { key } if is_break(*key));
        after_text = !matches!(input, Input::Key { .. });
    }
    holder.session().raise(event);
    Ok(cursor)
}

pub async fn run(
    holder: &Holder,
    id: Option<String>,
    line: &str,
    if_busy: IfBusy,
    event: EventKind,
) -> Result<CommandRecord> {
    let id = until(holder, |session| start(session, id.as_deref(), line, if_busy, &event)).await?;
    until(holder, |session| {
        // Of a command that ended the session, the caller hears only after the supervisor has.
        let goes_on = session.program.is_some() || session.record.status.state == State::Restarting;
        let is_known = goes_on || session.over.is_some();
        Ok(session.commands.find(&id).filter(|found| found.finished.is_some() && is_known).cloned().into())
    })
    .await
}

/// Types the line if the shell is free. Finds the id of the command, which may be one that was started before.
fn start(
    session: &mut Session,
    id: Option<&str>,
    line: &str,
    if_busy: IfBusy,
    event: &EventKind,
) -> Result<Look<String>> {
    match id {
        Some(id) if session.commands.find(id).is_some() => return Ok(Look::Found(id.to_owned())),
        Some(id) if id.starts_with('@') => {
            return Err(FaultKind::Invalid.because("ids that start with @ are persist's own; choose another"));
        }
        _ => {}
    }
    let busy = match session.prompt()? {
        Look::Again => return Ok(Look::Again),
        Look::Later if session.commands.phase == Phase::Starting => return Ok(Look::Later),
        Look::Later => Some("is running a command"),
        Look::Found(()) => session.is_half_typed().then_some("has a half-typed line"),
    };
    match (busy, if_busy) {
        (Some(_), IfBusy::Wait) => return Ok(Look::Later),
        (Some(why), IfBusy::Refuse) => {
            let name = &session.record.name;
            return Err(
                FaultKind::Busy.because(format!("the shell of '{name}' {why}; see `persist read {name}`"))
            );
        }
        (None, _) => {}
    }
    let pasting = session.terminal.modes().bracketed_paste;
    // fish drops a pasted tab, and would run another line than the one that was given.
    let program = session.record.spec.launch.program();
    let pastable = if program == "fish" { "\n" } else { "\n\t" };
    if line.contains(|c: char| c.is_control() && !(pasting && pastable.contains(c))) {
        return Err(FaultKind::Invalid
            .because("this shell would take the line's control characters for keys; remove them"));
    }
    session.type_in(&Input::Text { text: shell::verbatim(&program, line) })?;
    session.type_in(&Input::Key { key: Key::ENTER })?;
    let at = session.terminal.end().to_string();
    let id = session.commands.submit(id.map(str::to_owned), line, at, Timestamp::now());
    session.raise(event.clone());
    session.raise_command_events();
    // At once, so that the id is known even after a crash.
    session.save();
    Ok(Look::Found(id))
}

pub async fn wait(holder: &Holder, what: Until) -> Result<Response> {
    let exits = holder.session().exits;
    match what {
        Until::Exit => {
            until(holder, |session| {
                Ok((session.exits > exits || session.over.is_some()).then_some(()).into())
            })
            .await?
        }
        Until::Output { generation } => {
            until(holder, |session| Ok((session.generation != generation).then_some(()).into())).await?;
        }
        Until::Prompt => until(holder, |session| session.prompt()).await?,
        Until::Input => until(holder, |session| Ok(input_wanted(session))).await?,
        Until::Idle { quiet } => loop {
            let due = holder.session().last_activity() + quiet;
            tokio::select! {
                biased;
                fault = holder.until(|session| session.ended()) => return Err(fault),
                () = sleep_until(due) => if holder.session().last_activity() + quiet == due { break },
            }
        },
    }
    let session = &mut *holder.session();
    let (status, waiting) = (session.record.status.clone(), session.waiting.clone());
    Ok(Response::Happened { status, cursor: session.terminal.end().to_string(), waiting })
}

fn input_wanted(session: &mut Session) -> Look<()> {
    let quiet = session.last_activity().elapsed() >= QUIET;
    let wanted = session.is_waiting(WaitReason::Attention) || (quiet && session.look_for_waiting());
    if wanted { Look::Found(()) } else { Look::Again }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_end_its_paste() {
        assert_eq!(paste("a\x1b[20\x1b[201~1~b\u{9b}201~"), b"\x1b[200~ab\x1b[201~");
    }
}
