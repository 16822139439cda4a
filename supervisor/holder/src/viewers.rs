//! The attached terminals: who gets which bytes, who answers queries, and whose size counts.

use std::os::fd::OwnedFd;
use std::rc::Rc;

use persist_protocol::Size;
use persist_protocol::holder::{Attach, Links, size_mark};
use persist_terminal::Effect;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::nonce::Exchange;
use crate::outbox::Outbox;
use crate::pty::write_some;

/// Cancels the escape sequence that a terminal is in the middle of.
const CANCEL: u8 = 0x18;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ViewerId(u64);

pub struct Viewer {
    id: ViewerId,
    pid: u32,
    pub terms: Attach,
    pub output: Rc<OwnedFd>,
    pub outbox: Outbox,
    /// Only for an editor's tab.
    pub exchange: Option<Exchange>,
    /// Its task should let go of the terminal.
    pub leaving: bool,
    pub wake: Rc<Notify>,
    /// When it last attached, typed or resized, on a clock that only counts.
    used: u64,
}

impl Viewer {
    fn send(&mut self, bytes: &[u8], now: Instant) {
        let exchanged = self.exchange.as_mut().map(|exchange| exchange.apply(bytes));
        let bytes = exchanged.as_deref().unwrap_or(bytes);
        let was_empty = self.outbox.is_empty();
        self.leaving |= self.outbox.send(bytes, now, |bytes| write_some(&*self.output, bytes)).is_err();
        if self.leaving || (was_empty && !self.outbox.is_empty()) {
            self.wake.notify_one();
        }
    }

    pub fn flush(&mut self, now: Instant) {
        self.leaving |= self.outbox.flush(now, |bytes| write_some(&*self.output, bytes)).is_err();
    }

    /// Replaces whatever was queued with a repaint.
    pub fn paint(&mut self, mut repaint: Vec<u8>, size: Size, now: Instant) {
        if self.terms.follow_size {
            repaint.splice(..0, size_mark(size));
        }
        if let Some(exchange) = &mut self.exchange {
            exchange.restart();
            repaint = exchange.apply(&repaint);
        }
        self.outbox = Outbox::new(repaint, now);
        self.flush(now);
        self.wake.notify_one();
    }
}

/// In the order in which they attached.
#[derive(Default)]
pub struct Viewers {
    all: Vec<Viewer>,
    clock: u64,
}

impl Viewers {
    pub fn add(&mut self, pid: u32, terms: Attach, output: OwnedFd) -> ViewerId {
        // A resize drops what is queued for a follower, so it must not be owed a query.
        let terms = Attach { mute: terms.mute || terms.follow_size, ..terms };
        self.clock += 1;
        let (id, outbox) = (ViewerId(self.clock), Outbox::new(Vec::new(), Instant::now()));
        let (output, wake) = (Rc::new(output), Rc::default());
        self.all.push(Viewer {
            id,
            pid,
            terms,
            output,
            outbox,
            exchange: None,
            leaving: false,
            wake,
            used: self.clock,
        });
        id
    }

    fn index(&self, id: ViewerId) -> usize {
        self.all.iter().position(|viewer| viewer.id == id).expect("only a viewer's own task removes it")
    }

    pub fn get(&mut self, id: ViewerId) -> &mut Viewer {
        let index = self.index(id);
        &mut self.all[index]
    }

    pub fn remove(&mut self, id: ViewerId) -> Viewer {
        self.all.remove(self.index(id))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Viewer> {
        self.all.iter_mut()
    }

    pub fn count(&self) -> u32 {
        self.all.len() as u32
    }

    pub fn pids(&self) -> Vec<u32> {
        self.all.iter().map(|viewer| viewer.pid).collect()
    }

    fn writers(&self) -> impl DoubleEndedIterator<Item = &Viewer> {
        self.all.iter().filter(|viewer| !viewer.terms.read_only)
    }

    pub fn has_writer(&self) -> bool {
        self.writers().next().is_some()
    }

    /// Newest first.
    pub fn links(&self) -> impl Iterator<Item = &Links> {
        self.writers().rev().map(|viewer| &viewer.terms.links)
    }

    pub fn mark_used(&mut self, id: ViewerId) {
        self.clock += 1;
        self.get(id).used = self.clock;
    }

    /// The size of the writer who last attached, typed or resized.
    pub fn size(&self) -> Option<Size> {
        self.writers()
            .filter(|viewer| viewer.terms.size.is_some())
            .max_by_key(|viewer| viewer.used)?
            .terms
            .size
    }

    /// Has the terminals that follow the session's size repainted.
    pub fn resized(&mut self) {
        for viewer in self.all.iter_mut().filter(|viewer| viewer.terms.follow_size) {
            viewer.outbox.skip();
            viewer.wake.notify_one();
        }
    }

    pub fn dismiss_all(&mut self) {
        for viewer in &mut self.all {
            viewer.leaving = true;
            viewer.wake.notify_one();
        }
    }

    /// Sends output untouched to the one terminal that answers queries, if there is one.
    pub fn send_to_responder(&mut self, bytes: &[u8], now: Instant) -> Option<ViewerId> {
        let able = |viewer: &&Viewer| !viewer.terms.mute && !viewer.leaving && !viewer.outbox.is_skipped();
        let id = self.writers().filter(able).max_by_key(|viewer| viewer.used)?.id;
        self.get(id).send(bytes, now);
        Some(id)
    }

    /// Sends output to every other terminal, without its queries.
    pub fn send_to_others(
        &mut self,
        responder: Option<ViewerId>,
        bytes: &[u8],
        effects: &[Effect],
        now: Instant,
    ) {
        let mut others = self.all.iter_mut().filter(|viewer| Some(viewer.id) != responder).peekable();
        if others.peek().is_some() {
            let cut = without_queries(bytes, effects);
            others.for_each(|viewer| viewer.send(cut.as_deref().unwrap_or(bytes), now));
        }
    }

    pub fn expect_answer(&mut self, id: ViewerId, back: usize, ours: Vec<u8>) {
        self.get(id).outbox.expect_answer(back, ours);
    }

    /// Skips the clients that have stalled, and collects our answers to the queries that they were never sent.
    /// Returns how long the program must wait for the rest, at most.
    pub fn shed(&mut self, now: Instant, answers: &mut Vec<u8>) -> Option<Instant> {
        let mut wait = None;
        for viewer in self.all.iter_mut().filter(|viewer| viewer.outbox.is_behind()) {
            // The kernel says "writable" only when much is free, so a very slow reader shows only to a real write.
            viewer.flush(now);
            match viewer.outbox.deadline().filter(|_| viewer.outbox.is_behind()) {
                Some(deadline) if deadline <= now => answers.extend(viewer.outbox.skip()),
                deadline => wait = deadline.into_iter().chain(wait).min(),
            }
        }
        wait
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
