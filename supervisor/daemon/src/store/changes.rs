//! Changes to the store that are not on disk yet, and the layout of its keys.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use persist_model::layout::{Contents, Server};
use persist_model::{Block, Checkpoint, Event, Record, SessionId};
use persist_wire::frame;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

pub type Key = Vec<u8>;
pub type Entries = BTreeMap<Key, ByteBuf>;

// A key is one of these letters, then big-endian numbers. Values are MessagePack, or the terminal's own bytes.
// `p` is taken by the database's marker.
/// Then the session's id.
pub const RECORD: u8 = b'r';
/// Then the number of a page of events.
pub const EVENTS: u8 = b'e';
/// Then a tmux server's id.
pub const SERVER: u8 = b'l';
/// Then the number of a paste buffer's contents.
const BUFFER: u8 = b'b';
/// Then the id of a session whose tmux pane has exited. The value is that id too.
pub const SPENT: u8 = b'x';
/// Then the session's id, one of the three parts below, and an index.
const TEXT: u8 = b't';
const SCREEN: u64 = 0;
const BLOCK: u64 = 1;
const COMMAND: u64 = 2;
/// Then a session's id. It marks that what was forgotten of that session may still lie in the database's files.
/// With no id, it stands for every session.
const SCRUB: &[u8] = b"scrub";

fn key(kind: u8, numbers: &[u64]) -> Key {
    [kind].into_iter().chain(numbers.iter().flat_map(|number| number.to_be_bytes())).collect()
}

pub fn everything() -> Range<Key> {
    Vec::new()..vec![u8::MAX]
}

pub fn all_of(kind: u8) -> Range<Key> {
    vec![kind]..vec![kind + 1]
}

pub fn text_of(id: SessionId) -> Range<Key> {
    key(TEXT, &[id.0])..key(TEXT, &[id.0 + 1])
}

fn only(kind: u8, number: u64) -> Range<Key> {
    key(kind, &[number])..key(kind, &[number, 0])
}

pub fn buffer(contents: u64) -> Range<Key> {
    only(BUFFER, contents)
}

pub fn scrub_marks() -> Range<Key> {
    all_of(SCRUB[0])
}

/// Whether one of `marks` is about the session that `key` belongs to. What tmux keeps may be about any.
pub fn is_marked(key: &[u8], marks: &BTreeSet<Key>) -> bool {
    if matches!(key.first(), Some(&(SERVER | BUFFER))) {
        return !marks.is_empty();
    }
    let id = key.get(1..9).filter(|_| matches!(key[0], RECORD | TEXT));
    id.is_some_and(|id| marks.contains(SCRUB) || marks.contains(&[SCRUB, id].concat()))
}

pub fn blocks_of(id: SessionId) -> Range<Key> {
    key(TEXT, &[id.0, BLOCK])..key(TEXT, &[id.0, BLOCK + 1])
}

/// Puts together a session's checkpoints from its entries.
pub fn saved_from(entries: Entries) -> Option<Checkpoint> {
    let mut saved = None;
    for (key, value) in entries {
        let saved = saved.get_or_insert_with(|| Checkpoint { full: true, ..Checkpoint::default() });
        let numbers: Vec<u64> =
            key[1..].as_chunks().0.iter().map(|bytes| u64::from_be_bytes(*bytes)).collect();
        match numbers[..] {
            [_, SCREEN, _] => saved.screen = value.into_vec(),
            [_, BLOCK, index] => saved.blocks.push(Block { index, bytes: value.into_vec() }),
            [_, COMMAND, _] => match frame::from_bytes(&value) {
                Ok(command) => saved.commands.push(command),
                Err(_) => tracing::error!("a stored command is unreadable"),
            },
            _ => {}
        }
    }
    saved
}

/// Deletions, then insertions, to be applied all or none.
#[derive(Default, Serialize, Deserialize)]
pub struct Changes {
    pub deleted: Vec<Range<Key>>,
    pub put: Entries,
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.deleted.is_empty() && self.put.is_empty()
    }

    pub fn bytes(&self) -> u64 {
        self.put.values().map(|value| value.len() as u64).sum()
    }

    pub fn append(&mut self, later: Self) {
        later.deleted.into_iter().for_each(|range| self.delete(range));
        self.put.extend(later.put);
    }

    /// Makes `entries`, which were read from `range` on disk, what they will be.
    pub fn lay_over(&self, range: Range<Key>, entries: &mut Entries) {
        for deleted in &self.deleted {
            entries.extract_if(deleted.clone(), |_, _| true).for_each(drop);
        }
        entries.extend(self.put.range(range).map(|(key, value)| (key.clone(), value.clone())));
    }

    fn delete(&mut self, range: Range<Key>) {
        if !range.is_empty() {
            self.put.extract_if(range.clone(), |_, _| true).for_each(drop);
            if !self.deleted.contains(&range) {
                self.deleted.push(range);
            }
        }
    }

    fn insert(&mut self, key: Key, value: Vec<u8>) {
        self.put.insert(key, value.into());
    }

    pub fn record(&mut self, record: &Record) {
        self.insert(key(RECORD, &[record.id.0]), frame::to_bytes(&record.for_disk()));
    }

    pub fn checkpoint(&mut self, id: SessionId, saved: Checkpoint) {
        let at = |part, index| key(TEXT, &[id.0, part, index]);
        if saved.full {
            self.delete(text_of(id));
        }
        if !saved.screen.is_empty() {
            self.delete(at(BLOCK, 0)..at(BLOCK, saved.first_block));
            self.insert(at(SCREEN, 0), saved.screen);
        }
        // Only a new command pushes out an old one, and a checkpoint with no news must not cause a commit.
        if !saved.commands.is_empty() {
            self.delete(at(COMMAND, 1)..at(COMMAND, saved.first_command));
        }
        saved.blocks.into_iter().for_each(|block| self.insert(at(BLOCK, block.index), block.bytes));
        saved
            .commands
            .iter()
            .for_each(|command| self.insert(at(COMMAND, command.number), frame::to_bytes(command)));
    }

    pub fn forget(&mut self, id: SessionId) {
        self.delete(key(RECORD, &[id.0])..key(RECORD, &[id.0 + 1]));
        self.delete(text_of(id));
        self.scrub(id);
    }

    /// Has what was deleted or replaced of a session erased soon, since the files keep it until then.
    pub fn scrub(&mut self, id: SessionId) {
        self.insert([SCRUB, &id.0.to_be_bytes()].concat(), Vec::new());
    }

    pub fn scrub_marks(&self) -> impl Iterator<Item = &Key> {
        self.put.range(scrub_marks()).map(|(mark, _)| mark)
    }

    pub fn unmark(&mut self, mark: &[u8]) {
        self.delete(mark.to_vec()..[mark, &[0]].concat());
    }

    /// Replaces a tmux server that was as `before`. `contents` has the bytes of the buffers that are new.
    pub fn server(&mut self, before: Option<&Server>, server: &Server, contents: Contents) {
        let is_kept =
            |contents| !server.is_finished() && server.buffers.iter().any(|kept| kept.contents == contents);
        if let Some(before) = before {
            if before.id != server.id || server.is_finished() {
                self.delete(only(SERVER, before.id));
            }
            before
                .buffers
                .iter()
                .filter(|old| !is_kept(old.contents))
                .for_each(|old| self.delete(buffer(old.contents)));
            let lost = before.persist_sessions().find(|id| server.persist_sessions().all(|kept| kept != *id));
            let lost_names = server.is_finished()
                || server.pending.len() < before.pending.len()
                || server.sessions.len() < before.sessions.len();
            lost.or(lost_names.then_some(SessionId(before.id))).into_iter().for_each(|id| self.scrub(id));
        }
        if !server.is_finished() {
            self.insert(key(SERVER, &[server.id]), frame::to_bytes(server));
        }
        let new = contents.into_iter().filter(|(contents, _)| is_kept(*contents));
        self.put.extend(new.map(|(contents, bytes)| (key(BUFFER, &[contents]), bytes)));
    }

    pub fn spent_pane(&mut self, id: SessionId, is_spent: bool) {
        match is_spent {
            true => self.insert(key(SPENT, &[id.0]), frame::to_bytes(&id)),
            false => self.delete(only(SPENT, id.0)),
        }
    }

    pub fn event_page(&mut self, page: u64, events: &[Event]) {
        self.insert(key(EVENTS, &[page]), frame::to_bytes(&events));
    }

    pub fn drop_event_pages_before(&mut self, page: u64) {
        self.delete(key(EVENTS, &[0])..key(EVENTS, &[page]));
    }
}
