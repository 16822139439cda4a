//! Turns the state back into bytes for a terminal.

mod diff;
mod painter;
mod release;
mod viewport;

use std::ops::ControlFlow;

use persist_history::params::push_csi;
use persist_history::style::Style;
use persist_history::{Layout, LineBuffer, record};

pub use painter::script_of;
use painter::{Painter, Reader};
pub use release::RESET;
pub use viewport::Viewport;

use crate::charset::{Charset, Charsets};
use crate::emulator::Emulator;
use crate::modes::{AUTOWRAP, ORIGIN, Switches, write_private};
use crate::screen::{SavedCursor, Screen};
use crate::window::Window;

/// How much to paint. The default is everything.
#[derive(Clone, Copy, Default)]
pub struct Repaint {
    /// The terminal shows an old state of the session, so it is emptied first, scrollback and all.
    pub wipe: bool,
    /// The terminal has the scrollback up to this line of it.
    pub painted_until: Option<u64>,
    /// The most lines to paint above the screen.
    pub max_lines: Option<u64>,
}

/// What the terminal that is painted on has set already. The default is a new terminal.
#[derive(Default)]
struct Baseline {
    switches: Switches,
    window: Window,
    has_saved_cursor: bool,
    has_alternate_saved_cursor: bool,
}

/// A line of persist's own, to be printed from the first column with the default pen.
pub fn notice(text: &str) -> String {
    format!("\x1b[7m persist: {text} \x1b[0m\r\n")
}

impl Emulator {
    /// Paints the session, below whatever the terminal shows.
    pub fn repaint(&self, Repaint { wipe, painted_until, max_lines }: Repaint, out: &mut Vec<u8>) {
        if wipe {
            self.wipe_terminal(out);
        }
        let limit = max_lines.map(|most| self.top_of_scrollback().saturating_sub(most));
        let from = painted_until.filter(|_| !wipe).max(limit.map(|line| line.max(self.scrollback().first())));
        let cols = self.screen.cols;
        out.reserve(self.scrollback().bytes() + cols * self.screen.rows * 2);
        // The screen lines up because all of its rows are painted.
        start_on_a_new_row(cols, out);
        if from.is_some() || self.history.has_unshown_lines() || self.ledger.has_losses() {
            // The marks that set these may be gone.
            self.window.write_properties(out);
        }
        let baseline = self.set_modes_early(Baseline::default(), out);
        let mut painter = Painter::new(&self.screen, out);
        let mut layout = Layout::new(cols);
        mark_skipped(from.map_or(0, |from| self.scrollback().first().saturating_sub(from)), &mut painter);
        let _ = self.scrollback().visit(from.unwrap_or(0), |_, records| {
            paint_records(records, &mut layout, &mut painter);
            ControlFlow::Continue(())
        });
        if from > Some(self.scrollback().end()) {
            painter.skip_rows(self.joiner.rows());
        }
        self.paint_live(layout, painter, &baseline);
    }

    /// Paints all but the history on a new emulator.
    pub fn paint_checkpoint(&self, out: &mut Vec<u8>) {
        let painter = Painter::new(&self.screen, out).read_by(Reader::Checkpoint);
        self.paint_live(Layout::new(self.screen.cols), painter, &Baseline::default());
    }

    /// Paints the last `count` lines above the screen but for the last `except`, a piece at a time.
    pub fn paint_older_lines(
        &self,
        count: u64,
        except: u64,
        like: &Screen,
        sink: &mut dyn FnMut(&[u8]) -> ControlFlow<()>,
    ) {
        let (mut out, mut layout) = (Vec::new(), Layout::new(like.cols));
        start_on_a_new_row(like.cols, &mut out);
        let mut painter = Painter::new(like, &mut out);
        let walk = self.history.visit_shown(count, except, &mut |span| {
            paint_records(span.bytes, &mut layout, &mut painter);
            sink(&std::mem::take(painter.out))
        });
        painter.end_line();
        if walk.is_continue() {
            _ = sink(&out);
        }
    }

    fn scrollback(&self) -> &LineBuffer {
        self.history.scrollback()
    }

    /// The scrollback's number for the line that the first row of the primary screen belongs to.
    pub fn top_of_scrollback(&self) -> u64 {
        self.scrollback().end() + (self.top_line() - self.history.end())
    }

    /// Sets the modes that do not disturb painting. One of them decides how wide a cluster is.
    fn set_modes_early(&self, baseline: Baseline, out: &mut Vec<u8>) -> Baseline {
        let switches = self.switches.printing_like(&baseline.switches);
        switches.write(&baseline.switches, out);
        Baseline { switches, ..baseline }
    }

    fn paint_live(&self, layout: Layout, mut painter: Painter, baseline: &Baseline) {
        self.joiner.replay(layout, &mut |row| painter.row(&row));
        self.paint_screens(painter, baseline);
    }

    /// What it can, it sets before the text. The cursor can then stay where the last text has left it.
    fn paint_screens(&self, mut painter: Painter, baseline: &Baseline) {
        let (primary, wraps) = (self.primary(), self.switches.is_on(AUTOWRAP));
        self.window.write_change(&baseline.window, painter.out);
        primary.keyboard.write(painter.out);
        let must_save = |saved: &SavedCursor, is_stale| is_stale || *saved != SavedCursor::default();
        let mut is_saved = false;
        painter.screen_with_pause(primary, wraps || self.saved_primary.is_some(), |painter, line| {
            // Coming back to the cursor's line from above would take a count of its rows, which only the terminal has.
            is_saved = self.saved_primary.is_none()
                && primary.saved.y < line
                && must_save(&primary.saved, baseline.has_saved_cursor);
            if is_saved {
                save_cursor(&primary.saved, None, b"\x1b7", painter);
            }
        });
        if self.saved_primary.is_none()
            && must_save(&self.alternate_saved, baseline.has_alternate_saved_cursor)
        {
            write_private(47, true, painter.out);
            save_cursor(&self.alternate_saved, None, b"\x1b7", &mut painter);
            write_private(47, false, painter.out);
        }
        paint_settings(primary, &mut painter);
        if self.saved_primary.is_some() {
            enter_alternate_screen(primary, &mut painter);
            self.screen.keyboard.write(painter.out);
            painter.screen(&self.screen, wraps);
            paint_settings(&self.screen, &mut painter);
        }
        let is_stale = if self.saved_primary.is_some() {
            baseline.has_alternate_saved_cursor
        } else {
            baseline.has_saved_cursor
        };
        if !is_saved && must_save(&self.screen.saved, is_stale) {
            save_cursor(&self.screen.saved, Some(&self.screen), b"\x1b7", &mut painter);
        }
        self.paint_cursor(&mut painter, &baseline.switches);
    }

    /// Leaves the cursor, the pen and the modes as the next output expects them.
    fn paint_cursor(&self, painter: &mut Painter, switches: &Switches) {
        let screen = &self.screen;
        if self.switches.is_on(ORIGIN) {
            write_private(ORIGIN, true, painter.out);
            painter.address_from(self.origin());
        }
        let charsets = self.paint_restored_charset(painter);
        let (x, cell) = screen.cell_before_cursor();
        let follows_text =
            screen.follows_text && !self.switches.is_on(ORIGIN) && charsets.1 == Charsets::default();
        let is_set_up = self.switches == *switches && charsets.0 == charsets.1;
        let go_to_text = |painter: &mut Painter, x, must_print| {
            follows_text && painter.go_to_text(screen, (x, screen.y), must_print)
        };
        if self.just_printed && is_set_up && go_to_text(painter, screen.x, true) {
            return painter.set_pen(&self.pen);
        }
        let target = if self.just_printed { x } else { screen.x };
        if !go_to_text(painter, target, false) {
            if target == screen.cols {
                painter.make_wrap_pending(x, screen.y, &screen.grid.row(screen.y));
            } else {
                painter.go_to(target, screen.y);
            }
        }
        charsets.0.write(&charsets.1, painter.out);
        self.switches.write(switches, painter.out);
        painter.set_pen(&self.pen);
        // A combining character or REP may come next, and needs the character to be the last thing seen.
        if self.just_printed {
            if self.switches.insert {
                push_csi(painter.out, &[screen.x - x], b'P');
            }
            cell.content.write(painter.out);
        } else if painter.has_just_printed() {
            // Any sequence keeps the next character from combining. Insert mode is off already.
            push_csi(painter.out, &[4], b'l');
        }
    }

    /// If the active character set is not the shifted-in one, it came from restoring the cursor. No other
    /// sequence has that effect, so this restores the cursor too.
    /// Returns the sets that the terminal should have, and those that it has.
    fn paint_restored_charset(&self, painter: &mut Painter) -> (Charsets, Charsets) {
        let mut wanted = self.charsets;
        if wanted.active != wanted.slots[wanted.shift] && wanted.active == self.screen.saved.charset {
            wanted.write(&Charsets::default(), painter.out);
            painter.set_pen(&self.screen.saved.style);
            painter.out.extend_from_slice(b"\x1b8");
            painter.address_from(self.origin());
            return (wanted, wanted);
        }
        wanted.designate(wanted.shift, wanted.active);
        (wanted, Charsets::default())
    }
}

fn mark_skipped(count: u64, painter: &mut Painter) {
    if count > 0 {
        let lines = if count == 1 { "line" } else { "lines" };
        painter.lines(notice(&format!("{count} {lines} skipped")).as_bytes());
    }
}

/// A row of spaces wraps only if the cursor is not in the first column, so no text is overwritten and no empty
/// row is added.
fn start_on_a_new_row(cols: usize, out: &mut Vec<u8>) {
    out.extend(b" ".repeat(cols));
    out.extend_from_slice(b"\r\x1b[K\x1b[J");
}

/// Copies the records that are right as they are at this width, and lays out the others as rows.
fn paint_records(mut records: &[u8], layout: &mut Layout, painter: &mut Painter) {
    while !records.is_empty() {
        if !layout.is_open() && !painter.is_skipping() {
            let marker = memchr::memchr(record::NEEDS_WIDTH, records);
            let Some(marker) = marker else { return painter.lines(records) };
            let start = memchr::memrchr(b'\n', &records[..marker]).map_or(0, |end| end + 1);
            let has_tab = memchr::memchr(record::TAB, &records[start..marker]).is_some();
            if record::needed_width(&records[marker + 1..]) <= painter.cols && !has_tab {
                painter.lines(&records[..marker]);
                let end = memchr::memchr(b'\r', &records[marker..]).map_or(records.len(), |end| marker + end);
                records = &records[end..];
                continue;
            }
            painter.lines(&records[..start]);
            records = &records[start..];
        }
        let Some(record) = record::split(records).next() else { return };
        layout.push(record, &mut |row| painter.row(&row));
        records = &records[record.len()..];
    }
}

fn paint_settings(screen: &Screen, painter: &mut Painter) {
    if !screen.has_default_tabs() {
        painter.set_tabs(screen.tabs.iter().copied());
    }
    painter.set_region(screen);
}

fn enter_alternate_screen(primary: &Screen, painter: &mut Painter) {
    if (primary.x, primary.y) == (primary.saved.x, primary.saved.y) {
        save_cursor(&primary.saved, Some(primary), b"\x1b[?1049h", painter);
    } else {
        save_cursor(&primary.saved, Some(primary), b"\x1b7", painter);
        painter.go_to(primary.x, primary.y);
        write_private(1047, true, painter.out);
    }
    painter.start_over();
}

/// Makes `sequence`, which saves the cursor, save this one. `screen` is what the terminal shows, if anything.
fn save_cursor(saved: &SavedCursor, screen: Option<&Screen>, sequence: &[u8], painter: &mut Painter) {
    if !screen.is_some_and(|screen| saved.follows_text && painter.go_to_saved_text(screen)) {
        painter.go_to(saved.x, saved.y);
    }
    painter.set_pen(&saved.style);
    if !saved.charset.is_ascii() {
        saved.charset.designate(0, painter.out);
    }
    painter.out.extend_from_slice(sequence);
    if !saved.charset.is_ascii() {
        Charset::default().designate(0, painter.out);
    }
    painter.set_pen(&Style::default());
}
