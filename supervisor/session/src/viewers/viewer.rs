//! One attached terminal.

use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use persist_model::holder::{Attach, DetachReason, size_mark};
use persist_model::{OsText, Size};
use persist_screen::Terminal;
use serde::{Deserialize, Serialize};

use super::keyboard::{Keyboard, Keys};
use super::nonce::NonceExchange;
use super::outbox::Outbox;
use super::queries::Queries;
use crate::time::{Instant, earliest};

/// How long the second part of an answer may take.
const SPLIT_ANSWER: Duration = Duration::from_millis(200);

#[derive(Serialize, Deserialize)]
pub struct Viewer {
    pid: u32,
    options: Attach,
    keyboard: Keyboard,
    held_until: Option<Instant>,
    outbox: Outbox,
    queries: Queries,
    /// Only an editor's tab has one.
    exchange: Option<NonceExchange>,
}

impl Viewer {
    /// `nonce` is the session's own.
    pub fn new(pid: u32, options: Attach, nonce: Option<&OsText>, now: Instant) -> Self {
        let nonces = nonce.zip(options.nonce.as_ref());
        let exchange =
            nonces.and_then(|(ours, theirs)| NonceExchange::new(ours.as_bytes(), theirs.as_bytes()));
        let (keyboard, outbox) =
            (Keyboard::new(options.detach_key, options.switching.and_then(|it| it.key)), Outbox::new(now));
        Self { pid, options, keyboard, held_until: None, outbox, queries: Queries::default(), exchange }
    }

    pub fn pid(&self) -> u32 {
        self.pid
    }

    pub fn options(&self) -> &Attach {
        &self.options
    }

    pub fn set_size(&mut self, size: Size) {
        self.options.size = Some(size);
    }

    pub fn can_answer(&self) -> bool {
        // A terminal that follows the session's size loses its queue at each resize, and any query in it.
        let Attach { read_only, mute, follow_size, .. } = self.options;
        !(read_only || mute || follow_size || self.queries.is_unresponsive()) && self.outbox.is_live()
    }

    /// Whether output can be written to it as it is, ahead of the queue.
    pub fn is_direct(&self) -> bool {
        self.exchange.is_none() && self.output().is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.outbox.is_full()
    }

    pub fn output(&self) -> &[u8] {
        self.outbox.next()
    }

    pub fn send(&mut self, bytes: &[u8], written: usize, now: Instant) {
        if self.outbox.is_live() {
            let exchanged = self.exchange.as_mut().map(|exchange| exchange.apply(bytes));
            self.outbox.push(exchanged.as_deref().unwrap_or(bytes), written, now);
        }
    }

    pub fn allow_cut(&mut self, terminal: &mut Terminal) {
        if self.outbox.is_live() {
            self.outbox.allow_cut(terminal);
        }
    }

    /// Notes a query in what was last sent.
    pub fn expect_answer(&mut self, ours: Vec<u8>, now: Instant) {
        self.queries.ask(ours, self.outbox.end(), now);
    }

    pub fn read(&mut self, bytes: &[u8], terminal: &mut Terminal, now: Instant) -> Keys {
        self.queries.note_input(now);
        let holds = self.queries.expects_answer() && !self.has_overdue_input(now);
        let keys = self.keyboard.read(bytes, holds, |answer| {
            if !(self.options.read_only || self.options.mute) {
                terminal.note_answer(answer);
            }
            self.queries.is_wanted(answer)
        });
        self.held_until =
            (holds && self.keyboard.is_holding()).then(|| self.held_until.unwrap_or(now + SPLIT_ANSWER));
        keys
    }

    /// Whether the rest of what looked like an answer has not come, so that [`Self::read`] will let it go.
    pub fn has_overdue_input(&self, now: Instant) -> bool {
        self.held_until.is_some_and(|until| until <= now)
    }

    pub fn abandon_queries(&mut self) {
        self.queries.abandon();
    }

    /// Replaces whatever is queued. Returns our answers to the queries that it still owed.
    #[must_use]
    pub fn repaint(&mut self, mut bytes: Vec<u8>, size: Size, now: Instant) -> Vec<u8> {
        if self.options.follow_size {
            bytes.splice(..0, size_mark(size));
        }
        let (bytes, answers) = (self.sign(bytes), self.queries.answer_from_emulator());
        self.queries.forget_after(self.outbox.repaint(bytes, now));
        answers
    }

    /// Exchanges the nonce in bytes that do not continue the stream so far.
    fn sign(&mut self, bytes: Vec<u8>) -> Vec<u8> {
        let Some(exchange) = &mut self.exchange else { return bytes };
        exchange.restart();
        exchange.apply(&bytes)
    }

    pub fn wrote(&mut self, count: usize) {
        self.outbox.wrote(count);
    }

    /// Skips ahead, catches up and answers queries, as the time requires. Returns those answers.
    #[must_use]
    pub fn advance(
        &mut self,
        sets_pace: bool,
        max_backlog: u64,
        terminal: &mut Terminal,
        now: Instant,
    ) -> Vec<u8> {
        let mut answers = Vec::new();
        if self.outbox.poll_should_skip(sets_pace, max_backlog, now) {
            tracing::debug!("the terminal of pid {} is too slow, and skips ahead", self.pid);
            answers = self.queries.answer_from_emulator();
            self.queries.forget_after(self.outbox.skip(terminal));
        } else if self.queries.deadline().is_some_and(|deadline| deadline <= now) {
            tracing::debug!("the terminal of pid {} is late with an answer", self.pid);
            answers = self.queries.answer_from_emulator();
        }
        if self.output().is_empty()
            && let Some(bytes) = self.outbox.take_catch_up(terminal)
        {
            let bytes = self.sign(bytes);
            self.outbox.repaint(bytes, now);
        }
        answers
    }

    pub fn deadline(&self) -> Option<Instant> {
        earliest([self.outbox.deadline(), self.queries.deadline(), self.held_until])
    }

    /// Returns the last bytes for the terminal, and our answers to the queries that it still owed.
    pub fn leave(mut self, why: &DetachReason, terminal: &mut Terminal) -> (Vec<u8>, Vec<u8>) {
        // At the end the last output is all that there will be, so none of it is skipped.
        if matches!(why, DetachReason::Detached | DetachReason::Switching { .. })
            && !self.options.tap
            && self.outbox.is_full()
        {
            self.outbox.skip(terminal);
        }
        let mut release = self.outbox.take_queue();
        release.extend(self.outbox.take_catch_up(terminal).map(|bytes| self.sign(bytes)).unwrap_or_default());
        let is_switching = matches!(why, DetachReason::Switching { .. });
        if !self.options.tap {
            release.extend(if is_switching { terminal.withdraw() } else { terminal.release() });
        }
        (release, self.queries.answer_from_emulator())
    }
}
