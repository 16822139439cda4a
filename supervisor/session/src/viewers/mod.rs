//! The attached terminals: who gets which bytes, who answers queries, whose size counts, and who sets the pace.

mod keyboard;
mod nonce;
mod outbox;
mod queries;
mod viewer;

use std::collections::BTreeMap;

pub use keyboard::{Action, Keys};
use persist_model::holder::{Attach, DetachReason, OfferedSockets};
use persist_model::{Size, Variables};
use persist_screen::{Effect, Terminal};
use serde::{Deserialize, Serialize};
pub use viewer::Viewer;

use crate::ClientId;
use crate::time::{Instant, earliest};

/// Cancels the escape sequence that a terminal is in the middle of.
const CANCEL: u8 = 0x18;
/// The output that may wait for all terminals together.
const MAX_BACKLOG: u64 = 16 << 20;

#[derive(Default, Serialize, Deserialize)]
pub struct Viewers {
    /// In the order in which they connected.
    all: BTreeMap<ClientId, Viewer>,
    /// Those that can type. The last is the one that last attached, typed or resized.
    writers: Vec<ClientId>,
    /// The one terminal that the program waits for, as it would on a bare pty.
    typed_at: Option<ClientId>,
    /// Our own answers to queries, for the program.
    answers: Vec<u8>,
}

impl Viewers {
    pub fn add(&mut self, client: ClientId, viewer: Viewer) {
        self.all.insert(client, viewer);
        self.mark_used(client);
    }

    /// Returns the last bytes for its terminal.
    pub fn remove(
        &mut self,
        client: ClientId,
        why: &DetachReason,
        terminal: &mut Terminal,
    ) -> Option<Vec<u8>> {
        self.writers.retain(|&writer| writer != client);
        self.typed_at.take_if(|typed_at| *typed_at == client);
        let (release, answers) = self.all.remove(&client)?.leave(why, terminal);
        self.answers.extend(answers);
        Some(release)
    }

    /// Taps do not count, since nobody is looking through one.
    pub fn count(&self) -> usize {
        self.pids().len()
    }

    pub fn ids(&self) -> Vec<ClientId> {
        self.all.keys().copied().collect()
    }

    pub fn pids(&self) -> Vec<u32> {
        self.all.values().filter(|viewer| !viewer.options().tap).map(Viewer::pid).collect()
    }

    pub fn options(&self, client: ClientId) -> Option<&Attach> {
        self.all.get(&client).map(Viewer::options)
    }

    pub fn has_writer(&self) -> bool {
        !self.writers.is_empty()
    }

    /// The terminal that typed what is running, if that is certain.
    pub fn typist(&self) -> Option<ClientId> {
        self.typed_at.or(if let [only] = self.writers[..] { Some(only) } else { None })
    }

    /// The sockets that the writers offer, newest first.
    pub fn sockets(&self) -> Vec<OfferedSockets> {
        let options = self.all.values().rev().map(Viewer::options);
        options.filter(|options| !options.read_only).map(|options| options.links.clone()).collect()
    }

    /// The variables of the writer who last attached, typed or resized. It may use another writer's ssh agent.
    pub fn variables(&self) -> Option<Variables> {
        let mut offers =
            self.writers.iter().rev().filter_map(|writer| self.options(*writer)?.variables.as_ref());
        let (mut variables, agent) = (offers.next()?.clone(), "SSH_AUTH_SOCK".into());
        if let Some(socket) = offers.find_map(|other| other.0.get(&agent)) {
            variables.0.entry(agent).or_insert_with(|| socket.clone());
        }
        Some(variables)
    }

    /// The size of the writer who last attached, typed or resized.
    pub fn size(&self) -> Option<Size> {
        self.options(self.sizing()?)?.size
    }

    pub fn sizing(&self) -> Option<ClientId> {
        self.writers
            .iter()
            .rev()
            .copied()
            .find(|writer| self.options(*writer).is_some_and(|it| it.size.is_some()))
    }

    fn mark_used(&mut self, client: ClientId) {
        if self.options(client).is_some_and(|options| !options.read_only) {
            self.writers.retain(|&writer| writer != client);
            self.writers.push(client);
        }
    }

    /// `None` when the typing comes from a script.
    pub fn set_typed_at(&mut self, client: Option<ClientId>) {
        self.typed_at = client.filter(|client| self.writers.contains(client));
    }

    pub fn resize(&mut self, client: ClientId, size: Size) {
        self.all.get_mut(&client).into_iter().for_each(|viewer| viewer.set_size(size));
        self.mark_used(client);
    }

    /// Sorts what a terminal has sent. Of one that is read-only, only persist's own keys count.
    pub fn read(&mut self, client: ClientId, bytes: &[u8], terminal: &mut Terminal, now: Instant) -> Keys {
        let keys =
            self.all.get_mut(&client).map(|viewer| viewer.read(bytes, terminal, now)).unwrap_or_default();
        if !self.writers.contains(&client) {
            return Keys { action: keys.action, ..Keys::default() };
        }
        if !keys.typed.is_empty() {
            self.mark_used(client);
            self.typed_at = Some(client);
        }
        keys
    }

    pub fn with_overdue_input(&self, now: Instant) -> Vec<ClientId> {
        self.all
            .iter()
            .filter(|(_, viewer)| viewer.has_overdue_input(now))
            .map(|(client, _)| *client)
            .collect()
    }

    /// Keeps the answers to one run's queries from the next run.
    pub fn abandon_queries(&mut self) {
        self.all.values_mut().for_each(Viewer::abandon_queries);
    }

    /// The one terminal that is sent the program's queries.
    fn responder(&self) -> Option<ClientId> {
        self.writers.iter().rev().copied().find(|writer| self.all.get(writer).is_some_and(Viewer::can_answer))
    }

    /// The terminal whose bytes do not depend on what the emulator finds in them, if nothing is queued for it.
    pub fn direct(&self) -> Option<ClientId> {
        self.responder().filter(|responder| self.all[responder].is_direct())
    }

    /// Passes on output that `terminal` has just been fed, and in which it found `effects`.
    pub fn send(
        &mut self,
        bytes: &[u8],
        written: Option<(ClientId, usize)>,
        effects: &[Effect],
        terminal: &mut Terminal,
        now: Instant,
    ) {
        let responder = written.map(|(client, _)| client).or_else(|| self.responder());
        let has_others = self.all.len() > usize::from(responder.is_some());
        let stripped = has_others.then(|| without_queries(bytes, effects)).flatten();
        for (&client, viewer) in &mut self.all {
            if Some(client) == responder {
                viewer.send(bytes, written.map_or(0, |(_, count)| count), now);
            } else {
                viewer.send(stripped.as_deref().unwrap_or(bytes), 0, now);
            }
            if Some(client) != self.typed_at {
                viewer.allow_cut(terminal);
            }
        }
        for effect in effects {
            if let Effect::Answer(ours) = effect {
                self.answers.extend(*ours);
            }
            let Effect::Query { reply, .. } = effect else { continue };
            match responder.and_then(|responder| self.all.get_mut(&responder)) {
                Some(viewer) => viewer.expect_answer(reply.clone(), now),
                None => self.answers.extend(reply),
            }
        }
    }

    /// Paints the session anew on the terminals that are `chosen`.
    pub fn repaint(
        &mut self,
        chosen: impl Fn(ClientId, &Attach) -> bool,
        mut bytes: impl FnMut() -> Vec<u8>,
        size: Size,
        now: Instant,
    ) {
        let chosen = |client, options: &Attach| !options.tap && chosen(client, options);
        for (_, viewer) in self.all.iter_mut().filter(|(client, viewer)| chosen(**client, viewer.options())) {
            self.answers.extend(viewer.repaint(bytes(), size, now));
        }
    }

    pub fn output(&self, client: ClientId) -> &[u8] {
        self.all.get(&client).map_or(&[], Viewer::output)
    }

    pub fn wrote(&mut self, client: ClientId, count: usize) {
        self.all.get_mut(&client).into_iter().for_each(|viewer| viewer.wrote(count));
    }

    /// Whether the program must wait.
    pub fn is_blocking(&self) -> bool {
        self.typed_at.and_then(|client| self.all.get(&client)).is_some_and(Viewer::is_full)
    }

    /// Acts on the deadlines that have come, and returns our answers to the program's queries.
    pub fn advance(&mut self, terminal: &mut Terminal, now: Instant) -> Vec<u8> {
        let max_backlog = MAX_BACKLOG / self.all.len().max(2) as u64;
        let mut answers = Vec::new();
        for (&client, viewer) in &mut self.all {
            answers.extend(viewer.advance(Some(client) == self.typed_at, max_backlog, terminal, now));
        }
        answers.append(&mut self.answers);
        answers
    }

    pub fn deadline(&self) -> Option<Instant> {
        earliest(self.all.values().map(Viewer::deadline))
    }
}

/// `None` if there are no queries.
fn without_queries(bytes: &[u8], effects: &[Effect]) -> Option<Vec<u8>> {
    let mut kept: Option<Vec<u8>> = None;
    let mut from = 0;
    for effect in effects {
        if let Effect::Query { span, began_earlier, .. } = effect {
            let kept = kept.get_or_insert_default();
            kept.extend(&bytes[from..span.start.max(from)]);
            kept.extend(began_earlier.then_some(CANCEL));
            from = span.end;
        }
    }
    kept.as_mut()?.extend(&bytes[from..]);
    kept
}
