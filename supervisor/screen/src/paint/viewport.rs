//! Brings a terminal that has missed some output up to date, without touching its scrollback.

use std::ops::ControlFlow;

use persist_history::params::push_csi;
use persist_history::row::Row;
use persist_history::style::Style;
use persist_history::width::Doubt;
use persist_history::{Joiner, Layout, record};
use serde::{Deserialize, Serialize};

use super::painter::{Painter, Reader, move_vertically};
use super::{Baseline, diff, mark_skipped, paint_records, save_cursor};
use crate::charset::Charsets;
use crate::emulator::Emulator;
use crate::modes::{AUTOWRAP, ORIGIN, write_private};
use crate::parser::Parser;
use crate::screen::{SavedCursor, Screen, default_tabs};
use crate::{Limits, Size};

/// What a viewer's terminal showed when it stopped getting live output.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Viewport {
    size: Size,
    /// The bytes that paint its screens and modes on a new terminal.
    #[serde(with = "serde_bytes")]
    paint: Vec<u8>,
    /// The first line that was not yet in the history, and how many of its rows were above the screen.
    line: u64,
    rows_above: usize,
    top_is_wrapped: bool,
    relayouts: u64,
    in_sequence: bool,
    in_character: bool,
}

/// A model of the viewer's terminal, and the bytes that it has been sent since its viewport.
struct Viewer {
    model: Emulator,
    sent: Vec<u8>,
}

/// Where painting starts again: at the first line that the viewer does not have in its final form.
struct Restart {
    line: u64,
    /// The row of the viewer's screen at which that line is painted.
    row: usize,
    /// The line goes on from the viewer's scrollback.
    continues: bool,
}

impl Emulator {
    pub fn viewport(&self, parser: &Parser) -> Viewport {
        Viewport {
            size: self.size,
            paint: self.screens_painted(),
            line: self.scrollback().end(),
            rows_above: self.joiner.rows(),
            top_is_wrapped: self.primary().grid.is_wrapped(0),
            relayouts: self.relayouts,
            in_sequence: !parser.is_idle(),
            in_character: parser.is_in_character(),
        }
    }

    fn screens_painted(&self) -> Vec<u8> {
        let mut paint = Vec::new();
        self.paint_screens(
            Painter::new(&self.screen, &mut paint).read_by(Reader::Model),
            &Baseline::default(),
        );
        paint
    }

    pub fn catch_up(&self, shown: &Viewport, max_bytes: usize) -> Vec<u8> {
        self.update_in_place(shown).unwrap_or_else(|| self.paint_missed_lines(shown, max_bytes))
    }

    fn has_scrolled_since(&self, shown: &Viewport) -> bool {
        (self.scrollback().end(), self.joiner.rows()) != (shown.line, shown.rows_above)
    }

    fn has_layout_of(&self, shown: &Viewport) -> bool {
        (self.size, self.relayouts) == (shown.size, shown.relayouts)
    }

    /// Changes only the screen on show, if nothing has scrolled away. vt100 lacks links, marks and some
    /// styles, so its diff is tried on the model first, and used only if the result is exact.
    fn update_in_place(&self, shown: &Viewport) -> Option<Vec<u8>> {
        // Some terminals print a replacement for half a character, and no diff would remove that.
        if self.has_scrolled_since(shown) || !self.has_layout_of(shown) || shown.in_character {
            return None;
        }
        let wanted = self.screens_painted();
        let attempt = |by_column: bool, paint_cells: &dyn Fn(&Emulator, &mut Painter)| {
            let mut viewer = Viewer::new(shown);
            let has_switched = viewer.model.saved_primary.is_some() != self.saved_primary.is_some();
            if has_switched || by_column && has_doubtful_change(&viewer.model.screen, &self.screen) {
                return None;
            }
            viewer.send(|model, out| {
                let mut painter = Painter::on_row(&model.screen, model.screen.y, out);
                if (model.screen.x, model.screen.y) == (self.screen.x, self.screen.y) {
                    painter.begin_after_text(self.screen.x, self.screen.y);
                }
                paint_cells(model, &mut painter);
                self.update_settings(model, &mut painter);
            });
            let same_top = viewer.model.primary().grid.is_wrapped(0) == self.primary().grid.is_wrapped(0);
            (same_top && viewer.model.screens_painted() == wanted).then_some(viewer.sent)
        };
        attempt(true, &|model, painter| diff::paint(&model.screen, &self.screen, painter)).or_else(|| {
            self.saved_primary.as_ref()?;
            attempt(false, &|_, painter| {
                painter.start_over();
                painter.screen(&self.screen, self.switches.is_on(AUTOWRAP));
            })
        })
    }

    fn update_settings(&self, model: &Emulator, painter: &mut Painter) {
        let (old, new) = (&model.screen, &self.screen);
        if old.tabs != new.tabs {
            painter.set_tabs(new.tabs.iter().copied());
        }
        painter.set_region(new);
        if old.keyboard != new.keyboard {
            old.keyboard.write_undo(painter.out);
            new.keyboard.write(painter.out);
        }
        if (SavedCursor { follows_text: new.saved.follows_text, ..old.saved.clone() }) != new.saved {
            save_cursor(&new.saved, Some(new), b"\x1b7", painter);
        }
        self.window.write_change(&model.window, painter.out);
        let switches = self.switches.printing_like(&model.switches);
        switches.write(&model.switches, painter.out);
        self.paint_cursor(painter, &switches);
    }

    /// Erases from the first line that differs, and paints everything from there on.
    fn paint_missed_lines(&self, shown: &Viewport, max_bytes: usize) -> Vec<u8> {
        let mut viewer = Viewer::new(shown);
        let cursor_row = viewer.model.primary().y;
        viewer.leave_alternate_screen();
        viewer.send(undo_screen_settings);
        let Viewer { model, sent: mut out } = viewer;

        let primary = self.primary();
        let live = self.joiner.clone().join(primary.rows(0..primary.rows), primary.cols);
        let rows: Vec<_> = model.screen.rows(0..model.screen.rows).collect();
        let same_layout = self.has_layout_of(shown);
        let mut restart = self.find_restart(shown, &rows, cursor_row, &live);
        let y = model.screen.y;
        let from_budget = self.scrollback().start_of_newest(max_bytes);
        // How many rows the cursor's line has taken in the terminal is not known, so there is no going up to its start.
        let is_adrift = same_layout
            && !shown.in_character
            && restart.row <= y
            && rows[restart.row + 1..=y].iter().all(|row| row.wrapped)
            && rows[restart.row..=y].iter().any(|row| row.doubt() != Doubt::None)
            && rows[y + 1..].iter().all(|row| *row == Row::default())
            && model.screen.x == rows[y].cells.len();
        let is_continued = is_adrift
            && from_budget <= restart.line
            && self.has_only_grown(shown, &restart, &rows[restart.row..=y], &live);
        if is_adrift && from_budget > restart.line {
            out.extend_from_slice(b"\r\n");
        } else if is_continued {
            // The painter goes on from the cursor.
        } else if same_layout || restart.row > y {
            move_vertically(y, restart.row, &mut out);
        } else {
            // The viewer may or may not have reflowed its rows. Going up by the smaller count can repeat
            // some text, and never erases any that is not painted again.
            let between = Joiner::default().join(rows[restart.row..=y].iter().cloned(), model.screen.cols);
            let reflowed = Layout::rows(&between, primary.cols).len().saturating_sub(1);
            let above = shown.first_line_on_screen().saturating_sub(self.top_of_scrollback()) as usize;
            move_vertically(reflowed.min(y - restart.row) + above, 0, &mut out);
        }
        if !same_layout {
            (restart.line, restart.continues) = (restart.line.min(self.top_of_scrollback()), false);
        }

        let from = restart.line.max(from_budget);
        let skipped = from - restart.line;
        // Erasing from the first column would detach the row from the one above it.
        let keeps_wrap = restart.continues && skipped == 0;
        if !is_continued {
            out.extend_from_slice(if keeps_wrap { b"\r\x1b[X\x1b[C\x1b[J\r" } else { b"\r\x1b[K\x1b[J" });
        }
        let baseline = Baseline {
            switches: model.switches,
            has_saved_cursor: model.screen.saved != SavedCursor::default(),
            has_alternate_saved_cursor: model.alternate_saved != SavedCursor::default(),
            window: model.window,
        };
        let baseline = self.set_modes_early(baseline, &mut out);
        let mut painter = Painter::new(&self.screen, &mut out);
        if skipped > 0 {
            // The marks that set these may be among the skipped lines.
            self.window.write_properties(painter.out);
            mark_skipped(skipped, &mut painter);
        }
        if same_layout && from == shown.line {
            painter.skip_rows(shown.rows_above);
        } else {
            let kept = record::split(&live).take(from.saturating_sub(self.scrollback().end()) as usize);
            painter.skip_rows(kept.map(|record| Layout::rows(record, primary.cols).len()).sum());
        }
        if is_continued {
            painter.skip_rows(y - restart.row);
            painter.continue_row(rows[y].clone(), !self.has_scrolled_since(shown));
        }
        let mut layout = Layout::new(primary.cols);
        let _ = self.scrollback().visit(from, |_, records| {
            paint_records(records, &mut layout, &mut painter);
            ControlFlow::Continue(())
        });
        self.paint_live(layout, painter, &baseline);
        out
    }

    /// Compares the viewer's `rows` with today's lines, down to the line of its cursor. A line that has left
    /// the history stays as the viewer has it. `live` has the records after the history.
    fn find_restart(&self, shown: &Viewport, rows: &[Row], cursor_row: usize, live: &[u8]) -> Restart {
        let cols = shown.size.cols.into();
        // After a change of layout the whole screen is painted, so that it lines up whatever the viewer did.
        let last_line = if self.has_layout_of(shown) { u64::MAX } else { self.top_of_scrollback() };
        let mut restart = Restart { line: shown.line, row: 0, continues: false };
        let mut above = shown.rows_above;
        loop {
            let first = restart.row + usize::from(above == 0);
            let end = (first..rows.len()).find(|&y| !rows[y].wrapped).unwrap_or(rows.len());
            let old =
                Layout::rows(&Joiner::default().join(rows[restart.row..end].iter().cloned(), cols), cols);
            let mut has_changed = false;
            if let Some(record) = self.record(restart.line, live) {
                let new = Layout::rows(&record, cols);
                restart.continues = above > 0 && (new.len() > above || record::is_continued(&record));
                let contents = |row: Row| Row { wrapped: false, ..row.without_own_marks() };
                has_changed = !new.into_iter().skip(above).map(contents).eq(old.into_iter().map(contents));
            }
            if has_changed || end > cursor_row || restart.line >= last_line {
                return restart;
            }
            (restart, above) = (Restart { line: restart.line + 1, row: end, continues: false }, 0);
        }
    }

    /// Whether today's line begins with the viewer's `old` rows of it, and has no edits in it.
    fn has_only_grown(&self, shown: &Viewport, restart: &Restart, old: &[Row], live: &[u8]) -> bool {
        let (Some(record), Some((last, full))) = (self.record(restart.line, live), old.split_last()) else {
            return false;
        };
        let new = Layout::rows(&record, shown.size.cols.into());
        let new =
            new.get(if restart.line == shown.line { shown.rows_above } else { 0 }..).unwrap_or_default();
        new.get(full.len()).is_some_and(|row| row.cells.starts_with(&last.cells) && row.script().is_none())
            && full.iter().zip(new).all(|(old, new)| old.cells == new.cells)
    }

    fn record(&self, line: u64, live: &[u8]) -> Option<Vec<u8>> {
        match line.checked_sub(self.scrollback().end()) {
            Some(index) => record::split(live).nth(index as usize).map(<[u8]>::to_vec),
            None => self.scrollback().record(line),
        }
    }
}

/// Whether a line that differs has text whose columns are the terminal's choice.
fn has_doubtful_change(old: &Screen, new: &Screen) -> bool {
    let mut doubt = Doubt::None;
    old.rows(0..old.rows).zip(new.rows(0..new.rows)).any(|(old, new)| {
        doubt = old.doubt().max(new.doubt()).max(if new.wrapped { doubt } else { Doubt::None });
        doubt != Doubt::None && old.cells != new.cells
    })
}

impl Viewport {
    fn first_line_on_screen(&self) -> u64 {
        self.line + u64::from(self.rows_above > 0 && !self.top_is_wrapped)
    }
}

impl Viewer {
    /// Starts with the bytes that make the terminal print plainly.
    fn new(shown: &Viewport) -> Self {
        let mut model = Emulator::new(shown.size, Limits::ZERO, 0);
        model.play(&mut Parser::default(), &shown.paint);
        model.primary_mut().grid.set_wrapped(0, shown.top_is_wrapped);
        let mut viewer = Self { model, sent: if shown.in_sequence { vec![0x18] } else { Vec::new() } };
        viewer.send(print_plainly);
        viewer
    }

    fn send(&mut self, write: impl FnOnce(&Emulator, &mut Vec<u8>)) {
        let start = self.sent.len();
        write(&self.model, &mut self.sent);
        self.model.play(&mut Parser::default(), &self.sent[start..]);
    }

    fn leave_alternate_screen(&mut self) {
        if self.model.saved_primary.is_some() {
            self.send(|model, out| {
                model.screen.keyboard.write_undo(out);
                write_private(1049, false, out);
            });
            self.send(print_plainly);
        }
    }
}

/// Undoes what changes how text is printed. The input modes stay, since setting some of them again would make
/// the terminal send a report.
fn print_plainly(model: &Emulator, out: &mut Vec<u8>) {
    model.pen.clone().change_to(&Style::default(), out);
    if model.charsets != Charsets::default() {
        Charsets::default().write(&model.charsets, out);
        out.push(0x0f);
    }
    if model.switches.insert {
        push_csi(out, &[4], b'l');
    }
    for (mode, wanted) in [(AUTOWRAP, true), (ORIGIN, false)] {
        if model.switches.is_on(mode) != wanted {
            write_private(mode, wanted, out);
        }
    }
    if model.screen.has_region() {
        out.extend_from_slice(b"\x1b7\x1b[r\x1b8");
    }
}

fn undo_screen_settings(model: &Emulator, out: &mut Vec<u8>) {
    model.screen.keyboard.write_undo(out);
    if !model.screen.has_default_tabs() {
        super::painter::write_tabs(default_tabs(model.screen.cols), out);
    }
}
