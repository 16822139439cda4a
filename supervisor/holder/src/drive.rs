//! Driving a session from outside: `send`, `keys`, `run` and `wait`.

use std::time::Duration;

use persist_protocol::holder::{IfBusy, Input, Response, Until};
use persist_protocol::{
    CommandRecord, EventKind, FaultKind, Key, KeyCode, KeyModes, Result, State, Timestamp, WaitReason,
};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::commands::Phase;
use crate::line_editor::{Outcome, Step, Typist};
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

/// How long `run --no-wait` waits for a shell's first prompt.
const HASTY_START_UP: Duration = Duration::from_secs(10);
/// How long a line editor that has gone back to waiting may still take to answer.
const ANSWER: Duration = Duration::from_millis(100);
/// How long a line editor may take over one step, while other input waits.
const TYPING: Duration = Duration::from_secs(20);
/// A person who typed more recently than this may be in the middle of a key sequence, which a question would break.
const PAUSE: Duration = Duration::from_secs(1);

const PASTE: &[u8] = b"\x1b[200~";
/// Begins a paste for the widget of our own in `hooks.zsh`.
const ZSH_PASTE: &[u8] = b"\x1b[6973~";

/// A line of `run` on its way into the shell's line editor.
pub struct Typing {
    typist: Typist,
    id: Option<String>,
    line: String,
    pub outcome: Option<Outcome>,
    /// Other input, which waits so that it cannot become part of the line.
    pub held: Vec<u8>,
}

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
            Phase::Starting | Phase::Running if self.program.as_ref().is_some_and(|program| shell::is_replaced(program.pid)) => {
                Err(FaultKind::Unsupported.because(format!(
                    "the shell of '{0}' was replaced by `exec`, so persist cannot see its prompt; name the shell that you want, as in `persist new NAME -- zsh`",
                    self.record.name
                )))
            }
            Phase::Starting => Ok(Look::Again),
            Phase::Prompt if self.is_listening() => Ok(Look::Found(())),
            Phase::Prompt => Ok(Look::Again),
            _ => Ok(Look::Later),
        }
    }

    /// Has the typist take its next step.
    pub fn type_line(&mut self, step: impl FnOnce(&mut Typist) -> Step) {
        let Some(mut typing) = self.typing.take_if(|typing| typing.outcome.is_none()) else { return };
        let (bytes, outcome) = if self.commands.phase == Phase::Prompt {
            step(&mut typing.typist)
        } else {
            typing.typist.give_up()
        };
        if outcome == Some(Outcome::Entered) {
            let at = self.terminal.end().to_string();
            typing.id = Some(self.commands.submit(typing.id.take(), &typing.line, at, Timestamp::now()));
            self.record.status.used = true;
            self.mid_line = !typing.held.is_empty();
        }
        self.write(&bytes);
        if outcome.is_some() {
            self.write(&std::mem::take(&mut typing.held));
        }
        self.typing = Some(Typing { outcome, ..typing });
        self.last_input = Instant::now();
        self.touch();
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
    let mut bytes = PASTE.to_vec();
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
    let id = start(holder, id, line, if_busy, event).await?;
    until(holder, |session| {
        // Of a command that ended the session, the caller hears only after the supervisor has.
        let goes_on = session.program.is_some() || session.record.status.state == State::Restarting;
        let is_known = goes_on || session.over.is_some();
        Ok(session.commands.find(&id).filter(|found| found.finished.is_some() && is_known).cloned().into())
    })
    .await
}

/// Types the line once the shell is free. Returns the id of the command, which may be one that was started before.
async fn start(
    holder: &Holder,
    id: Option<String>,
    line: &str,
    if_busy: IfBusy,
    event: EventKind,
) -> Result<String> {
    let known = |session: &Session| id.clone().filter(|id| session.commands.find(id).is_some());
    let refusal = |session: &Session, why: &str| {
        let name = &session.record.name;
        FaultKind::Busy.because(format!("the shell of '{name}' {why}; see `persist read {name}`"))
    };
    if known(&holder.session()).is_none() && id.as_ref().is_some_and(|id| id.starts_with('@')) {
        return Err(FaultKind::Invalid.because("ids that start with @ are persist's own; choose another"));
    }
    let (began, mut occupied_at) = (Instant::now(), None);
    loop {
        let free = |session: &mut Session| {
            if known(session).is_some() {
                return Ok(Look::Found(()));
            }
            let (verdict, hasty) = (session.prompt()?, if_busy == IfBusy::Refuse);
            let why = match (session.commands.phase, &verdict) {
                (Phase::Starting, _) if session.waiting.is_some() || began.elapsed() > HASTY_START_UP => {
                    "has shown no prompt yet"
                }
                (Phase::Prompt, _) if occupied_at == Some(session.edits) => "has a half-typed line",
                (Phase::Prompt, Look::Found(()))
                    if !session.program.as_ref().is_some_and(|p| p.shell_reads()) =>
                {
                    "is running a key binding"
                }
                (Phase::Prompt, _)
                    if !hasty
                        && occupied_at.is_some()
                        && session.last_keystroke.is_some_and(|key| key.elapsed() < PAUSE) =>
                {
                    return Ok(Look::Again);
                }
                (Phase::Starting | Phase::Prompt, _) => return Ok(verdict),
                (Phase::Continuation, _) => "has a half-typed line",
                _ => "is running a command",
            };
            if hasty { Err(refusal(session, why)) } else { Ok(Look::Later) }
        };
        until(holder, free).await?;
        let _turn = holder.sending.lock().await;
        if let Some(id) = known(&holder.session()) {
            return Ok(id);
        }
        if !matches!(holder.session().prompt()?, Look::Found(())) {
            continue;
        }
        let edits = holder.session().edits;
        let Typing { outcome, id, .. } = type_line(holder, id.clone(), line).await?;
        let session = &mut *holder.session();
        match (outcome, id) {
            (Some(Outcome::Entered), Some(id)) => {
                session.raise(event);
                session.raise_command_events();
                // At once, so that the id is known even after a crash.
                session.save();
                return Ok(id);
            }
            (Some(Outcome::Altered), _) => {
                return Err(refusal(session, "changed the line as it was typed, so it was not run"));
            }
            _ => occupied_at = Some(edits),
        }
    }
}

/// Takes the line through the shell's line editor, to whichever outcome.
async fn type_line(holder: &Holder, id: Option<String>, line: &str) -> Result<Typing> {
    /// A caller that goes away leaves nothing in the editor.
    struct Cancel<'a>(&'a Holder);
    impl Drop for Cancel<'_> {
        fn drop(&mut self) {
            let mut session = self.0.session();
            session.type_line(|typist| typist.give_up());
            session.typing = None;
        }
    }
    let _cancel = Cancel(holder);
    {
        let session = &mut *holder.session();
        let program = session.record.spec.launch.program();
        let has_editor = !session.is_line_buffered();
        let pasting = has_editor && (program == "zsh" || session.terminal.modes().bracketed_paste);
        // fish drops a pasted tab, and would run another line than the one that was given.
        let pastable = if program == "fish" { "\n" } else { "\n\t" };
        if line.contains(|c: char| c.is_control() && !(pasting && pastable.contains(c))) {
            return Err(FaultKind::Invalid
                .because("this shell would take the line's control characters for keys; remove them"));
        }
        let text = shell::verbatim(&program, line);
        let keys = match program.as_str() {
            "zsh" if pasting => [ZSH_PASTE, &paste(&text)[PASTE.len()..]].concat(),
            _ => session.encode(&Input::Text { text: text.clone() })?,
        };
        let (typist, mut step) = Typist::begin(text, keys.clone());
        // With line editing off there is nobody to ask, and the kernel holds just what was typed since Enter.
        if !has_editor {
            step = if session.mid_line {
                typist.give_up()
            } else {
                ([&keys[..], b"\r"].concat(), Some(Outcome::Entered))
            };
        }
        session.typing = Some(Typing { typist, id, line: line.to_owned(), outcome: None, held: Vec::new() });
        session.type_line(|_| step);
    }
    until(holder, |session| {
        if session.last_input.elapsed() > TYPING || session.commands.phase != Phase::Prompt {
            session.type_line(|typist| typist.give_up());
        } else if session.last_input.elapsed() > ANSWER && session.is_listening() {
            session.type_line(Typist::unanswered);
        }
        Ok(session.typing.take_if(|typing| typing.outcome.is_some()).map_or(Look::Again, Look::Found))
    })
    .await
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
