//! [`Terminal`], which joins the parser, the fast paths and the emulator.

use std::mem;
use std::ops::{ControlFlow, Range};

use persist_history::{Archive, Format, History, LineBuffer, Reader, Saved};
use persist_model::holder::TerminalModes;
use persist_model::{Block, Checkpoint, Timestamp};

use crate::checkpoint::State;
use crate::emulator::Emulator;
use crate::flood::Flood;
use crate::parser::{Parser, Token};
use crate::screen::{SavedCursor, Screen};
use crate::{
    Cursor, Effect, Limits, Modes, Repaint, RestoreError, Select, Size, StatusRecords, Text, Viewport, notice,
};

/// Lines that are printed within this many milliseconds share a time.
const TIME_STEP: u64 = 10;

/// A session's terminal.
///
/// Output is put on the screen only when something looks at it. That is why most methods take
/// `&mut self`, and why calling them after every `feed` makes a flood slower.
pub struct Terminal {
    parser: Parser,
    emulator: Emulator,
    flood: Option<Flood>,
    fast_path: bool,
    /// The last time that a line was given.
    time: Timestamp,
    checkpoints: u64,
}

impl Terminal {
    /// `epoch` tells this terminal's cursors from those of others: use the time in milliseconds.
    pub fn new(size: Size, limits: Limits, epoch: u64) -> Self {
        Self {
            parser: Parser::default(),
            emulator: Emulator::new(size, limits, epoch),
            flood: None,
            fast_path: true,
            time: Timestamp::default(),
            checkpoints: 0,
        }
    }

    /// Turns off the fast paths and the drafts, for tests that compare the results.
    pub fn without_fast_path(self) -> Self {
        Self { fast_path: false, ..self }
    }

    /// Says when the output that is fed next was printed.
    pub fn set_time(&mut self, time: Timestamp) {
        self.emulator.redraws.now = time;
        if time.0.abs_diff(self.time.0) >= TIME_STEP && self.emulator.saved_primary.is_none() {
            let line = self.emulator.cursor_line() + self.flood.as_ref().map_or(0, Flood::lines);
            self.emulator.history.note_time(line, time);
            self.time = time;
        }
    }

    /// Takes output, split anywhere, and appends what it asks for to `effects`.
    pub fn feed(&mut self, bytes: &[u8], effects: &mut Vec<Effect>) {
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
        }
    }

    /// The width and height of the screen, or zeros if they are not known.
    pub fn set_pixels(&mut self, pixels: [u16; 2]) {
        self.emulator.pixels = pixels;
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

    /// What programs have said that they are doing.
    pub fn status(&mut self) -> &mut StatusRecords {
        &mut self.emulator.window.status
    }

    /// Whether the program has drawn images, which a repaint lacks.
    pub fn has_images(&self) -> bool {
        self.emulator.screen.has_images
    }

    /// Takes note of one answer from an attached terminal, to give it again when there is none.
    pub fn note_answer(&mut self, answer: &[u8]) {
        let Emulator { profile, window, .. } = &mut self.emulator;
        profile.note(answer, |color| window.has_set_color(color));
    }

    /// The column and row of the cursor, from 0.
    pub fn cursor_position(&mut self) -> (u16, u16) {
        let screen = &self.settle().screen;
        (screen.x.min(screen.cols - 1) as u16, screen.y as u16)
    }

    pub fn all_modes(&mut self) -> TerminalModes {
        let Emulator { screen, switches, saved_primary, .. } = self.settle();
        TerminalModes {
            primary_cursor: saved_primary.as_ref().map(|primary| (primary.x as u16, primary.y as u16)),
            private: switches.all_on().map(|mode| mode as u16).collect(),
            insert: switches.insert,
            cursor_shape: switches.cursor_shape as u16,
            modify_other_keys: switches.modify_other_keys,
            region: (screen.region.start as u16, screen.region.end as u16 - 1),
            tabs: (0..).zip(&screen.tabs).filter_map(|(column, is_set)| is_set.then_some(column)).collect(),
        }
    }

    /// How many lines are above the screen, in whole or in part.
    pub fn history_lines(&mut self) -> usize {
        let Emulator { history, joiner, .. } = self.settle();
        history.scrollback().count() as usize + usize::from(!joiner.is_empty())
    }

    /// Paints the session on a newly attached terminal, whose own contents end up in its scrollback.
    /// Live output can follow directly, even in the middle of a sequence.
    pub fn repaint(&mut self) -> Vec<u8> {
        self.paint(Repaint::default())
    }

    /// Paints the session on a terminal that shows an old state of it, replacing its scrollback.
    pub fn redraw(&mut self) -> Vec<u8> {
        self.paint(Repaint { wipe: true, ..Repaint::default() })
    }

    pub fn paint(&mut self, repaint: Repaint) -> Vec<u8> {
        let mut out = Vec::new();
        self.settle().repaint(repaint, &mut out);
        self.parser.write_unfinished(&mut out);
        out
    }

    /// The scrollback's number for the first line on the screen, for [`Repaint::painted_until`].
    pub fn top_of_scrollback(&mut self) -> u64 {
        self.settle().top_of_scrollback()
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
        self.take_leave(Emulator::release)
    }

    /// The same, but it erases the screen and moves to its top, so that a later repaint repeats nothing.
    pub fn withdraw(&mut self) -> Vec<u8> {
        self.take_leave(Emulator::withdraw)
    }

    fn take_leave(&mut self, write: fn(&Emulator, &mut Vec<u8>)) -> Vec<u8> {
        self.settle();
        let mut out = if self.parser.is_idle() { Vec::new() } else { vec![0x18] };
        write(&self.emulator, &mut out);
        out
    }

    /// Prepares for a new process: the same as feeding `release`.
    pub fn begin_run(&mut self) {
        let release = self.release();
        self.feed(&release, &mut Vec::new());
        let emulator = self.settle();
        (emulator.screen.saved, emulator.alternate_saved) = (SavedCursor::default(), SavedCursor::default());
        emulator.screen.has_images = false;
    }

    /// The place just after the last text printed.
    pub fn end(&mut self) -> Cursor {
        self.settle().end()
    }

    /// Reads at most `max_bytes` of text. To make progress, reading from a cursor gives one character even if
    /// that is more.
    pub fn read(&mut self, select: Select, format: Format, max_bytes: usize) -> Text {
        self.settle().read(select, format, max_bytes)
    }

    /// Reads with no limit, a page at a time.
    pub fn stream(&mut self, select: Select, format: Format, sink: &mut dyn FnMut(Text) -> ControlFlow<()>) {
        self.settle().stream(select, format, sink);
    }

    /// Whether a read would need lines that are only in the log's files. A terminal is taken to keep `max_lines`.
    pub fn needs_archive(&mut self, select: Select, max_lines: u64) -> bool {
        self.settle().needs_archive(select, max_lines)
    }

    pub fn with_reader<T>(&mut self, work: impl FnOnce(Reader) -> T) -> T {
        let live = self.settle().observe();
        work(self.emulator.reader(&live))
    }

    /// Paints the last `count` lines above the screen but for the last `except`, a piece at a time.
    pub fn paint_older_lines(
        &mut self,
        count: u64,
        except: u64,
        cols: u16,
        sink: &mut dyn FnMut(&[u8]) -> ControlFlow<()>,
    ) {
        let size = Size { cols, ..self.size() }.clamped();
        self.settle().paint_older_lines(count, except, &Screen::new(size), sink);
    }

    /// Forgets the titles, the history and the primary screen, except for the cursor's line, which moves to the top.
    pub fn clear(&mut self) {
        self.settle().forget_text();
        self.emulator.window.forget_titles();
        self.emulator.effects = Default::default();
    }

    /// Empties the scrollback at a user's request, and leaves the screen and the log as they are.
    pub fn clear_scrollback(&mut self) {
        self.settle().erase_scrollback();
        self.emulator.effects = Default::default();
        self.note_cleared(0..self.emulator.history.end());
    }

    /// The same, with all of the screen but the cursor's line. What was on it goes to the log.
    pub fn clear_screen(&mut self) {
        self.settle().keep_cursor_line();
        self.clear_scrollback();
    }

    /// Notes that a person has cleared these lines on purpose.
    pub fn note_cleared(&mut self, lines: Range<u64>) {
        self.emulator.history.note_cleared(lines);
    }

    /// The lines that have left the screen. In a flood a few more are on their way.
    pub fn history(&self) -> &History {
        &self.emulator.history
    }

    pub fn history_mut(&mut self) -> &mut History {
        &mut self.settle().history
    }

    /// For when the lines before `line` are safe in the log's files.
    pub fn drop_recent_before(&mut self, line: u64) {
        self.emulator.history.drop_recent_before(line);
    }

    /// The state, with the log's lines from `from` on, or with all that are in memory.
    pub fn checkpoint(&mut self, from: Option<u64>) -> Checkpoint {
        self.settle();
        self.checkpoints += 1;
        let emulator = &mut self.emulator;
        let (mut paint, frontier) = (Vec::new(), emulator.frontier());
        emulator.paint_checkpoint(&mut paint);
        self.parser.write_unfinished(&mut paint);
        let Saved { index, tail, blocks } = emulator.history.save(from, emulator.screen.rows);
        let state = State {
            size: emulator.size,
            paint,
            window: emulator.window.clone(),
            tail,
            index: Some(index),
            sequence: self.checkpoints,
            frontier,
            ledger: emulator.ledger.clone(),
            relayouts: emulator.relayouts,
            scripts: emulator.save_scripts(),
            profile: emulator.profile.clone(),
            has_images: emulator.screen.has_images,
        };
        Checkpoint { screen: state.encode(), first_block: u64::MAX, blocks, ..Checkpoint::default() }
    }

    /// Which of a session's states is the later: the greater. `None` if it is damaged.
    pub fn sequence_of(state: &[u8]) -> Option<u64> {
        State::decode(state).ok().map(|state| state.sequence)
    }

    /// Rebuilds a terminal from a checkpoint. A missing or damaged block is a gap. Its scrollback is empty until
    /// [`History::fill_scrollback`].
    ///
    /// It issues the same cursors as the original. If the original may have gone on after the checkpoint,
    /// begin a new epoch before anything else.
    pub fn restore(state: &[u8], blocks: Vec<Block>) -> Result<Self, RestoreError> {
        let State {
            size,
            paint,
            window,
            tail,
            index,
            sequence,
            ledger,
            frontier,
            relayouts,
            scripts,
            profile,
            has_images,
        } = State::decode(state)?;
        let mut terminal = Self { checkpoints: sequence, ..Self::new(size, Limits::ZERO, 0) };
        terminal.feed(&paint, &mut Vec::new());
        let emulator = terminal.settle();
        emulator.history = History::restore(LineBuffer::restore(Limits::NONE, tail, blocks), index);
        (emulator.window, emulator.ledger, emulator.relayouts) = (window, ledger, relayouts);
        (emulator.profile, emulator.screen.has_images) = (profile, has_images);
        emulator.restore_scripts(scripts);
        emulator.assume_read_up_to(frontier);
        Ok(terminal)
    }

    /// Rebuilds a terminal from its blocks alone. The lines after them were in the state, so mark a gap next.
    pub fn salvage(size: Size, blocks: Vec<Block>, epoch: u64) -> Self {
        let mut terminal = Self::new(size, Limits::ZERO, epoch);
        terminal.emulator.history = History::restore(LineBuffer::salvage(Limits::NONE, blocks), None);
        terminal
    }

    /// Reads older lines from `archive`. With `is_final`, nothing is being added to it, and any lines that it has
    /// beyond the checkpoint were printed later. Returns whether there are such lines.
    pub fn open_archive(&mut self, archive: Box<dyn Archive>, is_final: bool) -> bool {
        self.settle().history.set_archive(Some(archive));
        let is_ahead = is_final && self.emulator.history.lines_logged_later() > 0;
        if is_ahead {
            self.emulator.take_lines_logged_later();
        }
        is_ahead
    }

    /// Issues cursors under a new epoch, `epoch` or later. Old cursors stay good up to the present end of the
    /// text, and those beyond it read as a gap.
    pub fn begin_epoch(&mut self, epoch: u64) {
        let end = self.settle().frontier();
        self.emulator.ledger.begin_epoch(end, epoch);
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
    let Text { text, gap, .. } = terminal.read(Select::Last(100), Format::PLAIN, usize::MAX);
    assert!(gap && text.starts_with("kept\n") && text.ends_with("(the emulator failed)\nafter"), "{text}");
}
