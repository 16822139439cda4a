//! [`Terminal`], which joins the parser, the fast paths and the emulator.

use std::mem;

use persist_history::History;
use persist_model::{Block, Checkpoint};

use crate::checkpoint::State;
use crate::emulator::Emulator;
use crate::flood::Flood;
use crate::parser::{Parser, Token};
use crate::screen::SavedCursor;
use crate::{Cursor, Effect, Limits, Modes, RestoreError, Select, Size, Text, Viewport, notice};

/// A session's terminal.
///
/// Output is put on the screen only when something looks at it. That is why most methods take
/// `&mut self`, and why calling them after every `feed` makes a flood slower.
pub struct Terminal {
    parser: Parser,
    emulator: Emulator,
    flood: Option<Flood>,
    fast_path: bool,
    /// Something has changed since the last checkpoint.
    unsaved: bool,
}

impl Terminal {
    /// `epoch` tells this terminal's cursors from those of others: use the time in milliseconds.
    pub fn new(size: Size, limits: Limits, epoch: u64) -> Self {
        Self {
            parser: Parser::default(),
            emulator: Emulator::new(size, limits, epoch),
            flood: None,
            fast_path: true,
            unsaved: true,
        }
    }

    /// Turns off the fast paths and the drafts, for tests that compare the results.
    pub fn without_fast_path(self) -> Self {
        Self { fast_path: false, ..self }
    }

    /// Takes output, split anywhere, and appends what it asks for to `effects`.
    pub fn feed(&mut self, bytes: &[u8], effects: &mut Vec<Effect>) {
        self.unsaved |= !bytes.is_empty();
        self.advance(bytes);
        effects.append(&mut mem::take(&mut self.emulator.effects).list);
    }

    /// Makes the terminal usable again after a panic in one of its methods. The screens are blanked, and
    /// a line marks the loss.
    pub fn recover(&mut self) {
        (self.parser, self.flood) = Default::default();
        self.emulator.recover();
        self.mark_gap("output may be missing here (the emulator failed)", false);
    }

    fn advance(&mut self, bytes: &[u8]) {
        self.parser.begin_input();
        let mut at = 0;
        while at < bytes.len() {
            if let Some(flood) = &mut self.flood {
                at += flood.take(&bytes[at..], &mut self.emulator);
                if at == bytes.len() {
                    return;
                }
                self.end_flood();
            }
            let Some((token, span)) = self.parser.next(bytes, &mut at) else { return };
            let begin_flood = match token {
                Token::Control(b'\n') => Flood::after_line_feed,
                Token::Ascii(_) if at == bytes.len() => Flood::after_text,
                _ => |_: &Emulator| None,
            };
            self.emulator.perform(token, span);
            if !self.fast_path {
                self.emulator.commit();
            } else if self.parser.is_idle() {
                self.flood = begin_flood(&self.emulator);
            }
        }
    }

    /// Brings the emulator up to date.
    fn settle(&mut self) -> &mut Emulator {
        self.end_flood();
        self.emulator.commit();
        &mut self.emulator
    }

    fn end_flood(&mut self) {
        if let Some(flood) = self.flood.take() {
            let rest = flood.settle(&mut self.emulator);
            self.emulator.play(&mut self.parser, &rest);
            self.parser.begin_input();
        }
    }

    /// Reflows the text to a new size.
    pub fn resize(&mut self, size: Size) {
        if size.clamped() != self.size() {
            self.settle().resize(size.clamped());
            self.unsaved = true;
        }
    }

    pub fn size(&self) -> Size {
        self.emulator.size
    }

    pub fn modes(&self) -> Modes {
        self.emulator.modes()
    }

    pub fn title(&self) -> Option<&str> {
        self.emulator.window.title.as_deref().filter(|title| !title.is_empty())
    }

    /// The column and row of the cursor, from 0.
    pub fn cursor_position(&mut self) -> (u16, u16) {
        let screen = &self.settle().screen;
        (screen.x.min(screen.cols - 1) as u16, screen.y as u16)
    }

    /// How many lines are above the screen, in whole or in part.
    pub fn history_lines(&mut self) -> usize {
        let Emulator { history, joiner, .. } = self.settle();
        (history.end() - history.first()) as usize + usize::from(!joiner.is_empty())
    }

    /// Paints the session on a newly attached terminal, whose own contents end up in its scrollback.
    /// Live output can follow directly, even in the middle of a sequence.
    pub fn repaint(&mut self) -> Vec<u8> {
        self.repaint_after(Vec::new())
    }

    /// Paints the session on a terminal that shows an old state of it, replacing its scrollback.
    pub fn redraw(&mut self) -> Vec<u8> {
        let mut out = Vec::new();
        self.emulator.wipe_terminal(&mut out);
        self.repaint_after(out)
    }

    fn repaint_after(&mut self, mut out: Vec<u8>) -> Vec<u8> {
        self.settle().repaint(&mut out);
        self.parser.write_unfinished(&mut out);
        out
    }

    /// What a terminal shows that has had every byte fed so far.
    pub fn viewport(&mut self) -> Viewport {
        self.settle();
        self.emulator.viewport(&self.parser)
    }

    /// Brings a terminal that has had nothing since `shown` to the present, so that live output can follow.
    ///
    /// Its scrollback is never erased. Of the lines that have scrolled away meanwhile it gets the newest, up
    /// to about `max_bytes`, after a line that says how many were skipped.
    pub fn catch_up(&mut self, shown: &Viewport, max_bytes: usize) -> Vec<u8> {
        let mut out = self.settle().catch_up(shown, max_bytes);
        self.parser.write_unfinished(&mut out);
        out
    }

    /// Undoes in an attached terminal all that the session has set, and moves to a fresh line below its text.
    pub fn release(&mut self) -> Vec<u8> {
        self.settle();
        let mut out = if self.parser.is_idle() { Vec::new() } else { vec![0x18] };
        self.emulator.release(&mut out);
        out
    }

    /// Prepares for a new process: the same as feeding `release`.
    pub fn begin_run(&mut self) {
        let release = self.release();
        self.feed(&release, &mut Vec::new());
        let emulator = self.settle();
        (emulator.screen.saved, emulator.alternate_saved) = (SavedCursor::default(), SavedCursor::default());
    }

    /// The place just after the last text printed.
    pub fn end(&mut self) -> Cursor {
        self.settle().end()
    }

    /// Reads at most `max_bytes` of text, with SGR sequences if `ansi` is set. To make progress, reading
    /// from a cursor gives one character even if that is more.
    pub fn read(&mut self, select: Select, ansi: bool, max_bytes: usize) -> Text {
        self.settle().read(select, ansi, max_bytes)
    }

    /// Forgets the titles, the history and the primary screen, except for the cursor's line, which moves to the top.
    pub fn clear(&mut self) {
        self.settle().forget_text();
        self.emulator.window.forget_titles();
        self.unsaved = true;
    }

    /// Forgets the history, and leaves the screen as it is.
    pub fn clear_scrollback(&mut self) {
        self.settle().forget_history();
        self.unsaved = true;
    }

    /// Compresses the history and frees buffers. `checkpoint` does so too; without that, call this when idle.
    pub fn compact(&mut self) {
        self.settle().history.compact();
    }

    /// What has changed since the last call, if anything. A `full` checkpoint has every block that is kept.
    pub fn checkpoint(&mut self, full: bool) -> Option<Checkpoint> {
        if !mem::take(&mut self.unsaved) && !full {
            return None;
        }
        self.compact();
        let emulator = &mut self.emulator;
        let mut paint = Vec::new();
        emulator.paint_without_history(&mut paint);
        self.parser.write_unfinished(&mut paint);
        let state = State {
            size: emulator.size,
            paint,
            window: emulator.window.clone(),
            tail: emulator.history.tail().clone(),
            frontier: emulator.frontier(),
            ledger: emulator.ledger.clone(),
            relayouts: emulator.relayouts,
        };
        let history = &mut emulator.history;
        Some(Checkpoint {
            full,
            screen: state.encode(),
            first_block: history.first_block(),
            blocks: history.save(full),
            ..Checkpoint::default()
        })
    }

    /// Rebuilds a terminal from the last state and the blocks kept. A missing or damaged block is a gap.
    ///
    /// It issues the same cursors as the original. If the original may have gone on after the checkpoint,
    /// begin a new epoch before anything else.
    pub fn restore(state: &[u8], blocks: Vec<Block>, limits: Limits) -> Result<Self, RestoreError> {
        let State { size, paint, window, tail, ledger, frontier, relayouts } = State::decode(state)?;
        let mut terminal = Self::new(size, limits, 0);
        terminal.emulator.history = History::restore(limits, tail, blocks);
        terminal.feed(&paint, &mut Vec::new());
        let emulator = terminal.settle();
        (emulator.window, emulator.ledger, emulator.relayouts) = (window, ledger, relayouts);
        emulator.assume_read_up_to(frontier);
        Ok(terminal)
    }

    /// Rebuilds a terminal from its blocks alone. The lines after them were in the state, so mark a gap next.
    pub fn salvage(size: Size, blocks: Vec<Block>, limits: Limits, epoch: u64) -> Self {
        let mut terminal = Self::new(size, limits, epoch);
        terminal.emulator.history = History::salvage(limits, blocks);
        terminal
    }

    /// Issues cursors under a new epoch, `epoch` or later. Old cursors stay good up to the present end of the
    /// text, and those beyond it read as a gap.
    pub fn begin_epoch(&mut self, epoch: u64) {
        let end = self.settle().frontier();
        self.emulator.ledger.begin_epoch(end, epoch);
        self.unsaved = true;
    }

    /// Begins the epoch that directly follows this one, on which all copies of a checkpoint agree.
    pub fn begin_next_epoch(&mut self) {
        self.begin_epoch(0);
    }

    /// Adds a line with `message` where output may be missing, and makes every read that spans it a gap.
    /// If the program `is_running`, a screen that it draws on is left as it is.
    pub fn mark_gap(&mut self, message: &str, is_running: bool) {
        let line = notice(message);
        self.settle().mark_gap(line.as_bytes(), is_running);
        // The rest of an unfinished sequence is among what was lost.
        self.parser = Parser::default();
        self.unsaved = true;
    }
}

#[test]
fn a_terminal_that_panicked_keeps_its_history_marks_the_loss_and_goes_on() {
    let mut terminal = Terminal::new(Size { cols: 80, rows: 2 }, Limits::default(), 1);
    terminal.feed(b"kept\r\ntwo\r\nthree\r\nfour", &mut Vec::new());
    // No output is known to cause a panic, so the cursor is put off the screen by hand.
    terminal.settle().screen.y = 1000;
    let panic =
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| terminal.feed(b"x", &mut Vec::new())));
    assert!(panic.is_err());

    terminal.recover();

    terminal.feed(b"after", &mut Vec::new());
    let Text { text, gap, .. } = terminal.read(Select::Last(100), false, usize::MAX);
    assert!(gap && text.starts_with("kept\n") && text.ends_with("(the emulator failed)\nafter"), "{text}");
}
