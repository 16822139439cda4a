//! Carries out each control as xterm.js does, down to its oddities, since that is the terminal to which
//! a repaint must look like the real thing.

mod csi;
mod edit;
mod erased;
mod gap;
mod images;
mod osc;
mod print;
mod query;
mod resize;
mod scripts;

use persist_history::Ledger;
use persist_history::style::Style;
use persist_history::{History, Joiner};

use crate::charset::{Charset, Charsets};
use crate::effect::{Effect, Effects};
use crate::modes::{self, Modes, Switches};
use crate::parser::{self, Parser, Span, Token};
use crate::profile::Profile;
use crate::screen::{SavedCursor, Screen};
use crate::window::Window;
use crate::{Limits, Size};

pub struct Emulator {
    pub size: Size,
    pub pixels: [u16; 2],
    /// The screen on show.
    pub screen: Screen,
    /// The primary screen, while the alternate one is on show.
    pub saved_primary: Option<Screen>,
    /// The alternate screen's saved cursor outlives that screen.
    pub alternate_saved: SavedCursor,
    pub pen: Style,
    pub charsets: Charsets,
    pub switches: Switches,
    /// The last token printed a character, which can be combined with or repeated.
    pub just_printed: bool,
    /// The last token put the cursor at a given row and column.
    just_addressed: bool,
    pub redraws: erased::Redraws,
    pub window: Window,
    pub profile: Profile,
    /// Holds the rows that have scrolled off until their line is known to be over.
    pub joiner: Joiner,
    pub history: History,
    pub ledger: Ledger,
    pub effects: Effects,
    /// Counts resizes, and losses of a line's start. After either, old row counts no longer hold.
    pub relayouts: u64,
}

impl Emulator {
    pub fn new(size: Size, limits: Limits, epoch: u64) -> Self {
        let size = size.clamped();
        Self {
            size,
            pixels: [0; 2],
            screen: Screen::new(size),
            saved_primary: None,
            alternate_saved: SavedCursor::default(),
            pen: Style::default(),
            charsets: Charsets::default(),
            switches: Switches::default(),
            just_printed: false,
            just_addressed: false,
            redraws: erased::Redraws::default(),
            window: Window::default(),
            profile: Profile::default(),
            joiner: Joiner::default(),
            history: History::new(limits),
            ledger: Ledger::new(epoch),
            effects: Effects::default(),
            relayouts: 0,
        }
    }

    pub fn primary(&self) -> &Screen {
        self.saved_primary.as_ref().unwrap_or(&self.screen)
    }

    pub fn primary_mut(&mut self) -> &mut Screen {
        self.saved_primary.as_mut().unwrap_or(&mut self.screen)
    }

    /// Brings vt100 up to date with both screens.
    pub fn commit(&mut self) {
        self.saved_primary.iter_mut().chain([&mut self.screen]).for_each(|screen| screen.grid.commit());
    }

    pub fn modes(&self) -> Modes {
        Modes {
            bracketed_paste: self.switches.is_on(modes::BRACKETED_PASTE),
            application_cursor: self.switches.is_on(modes::APPLICATION_CURSOR),
            application_keypad: self.switches.is_on(modes::APPLICATION_KEYPAD),
            alternate_screen: self.saved_primary.is_some(),
            kitty_keyboard: self.screen.keyboard.flags,
            modify_other_keys: self.switches.modify_other_keys,
        }
    }

    /// Performs all of `bytes`, with no fast path.
    pub fn play(&mut self, parser: &mut Parser, bytes: &[u8]) {
        let mut at = 0;
        while let Some((token, span)) = parser.next(bytes, &mut at) {
            self.perform(token, span);
        }
    }

    pub fn perform(&mut self, token: Token, span: Span) {
        let mut reply = None;
        let was_addressed = std::mem::take(&mut self.just_addressed);
        if matches!(token, Token::Ascii(_) | Token::Boxes(_) | Token::Char(_)) {
            self.before_change();
        }
        match token {
            Token::Ascii(text) => return self.print_ascii(text),
            Token::Boxes(text) => return self.print_narrow(text, parser::box_char),
            Token::Char(ch) => return self.print_char(ch),
            Token::Control(byte) => self.control(byte),
            Token::Escape(b"Z") => reply = Some(String::new()),
            Token::Escape(body) => self.escape(body),
            Token::Csi(csi) => reply = self.csi(csi, was_addressed),
            Token::Osc(_) | Token::Dcs(_) | Token::Apc(_) if images::is_image(&token) => {
                self.screen.has_images = true
            }
            Token::Overlong(start) => self.screen.has_images |= images::is_image(&parser::token(start)),
            Token::Osc(body) => reply = self.osc(body),
            Token::Dcs(body) => reply = self.answer_dcs(body),
            Token::Apc(body) => reply = self.answer_apc(body),
        }
        self.just_printed = false;
        if let Some(reply) = reply {
            self.effects.list.push(Effect::Query {
                span: span.start.unwrap_or(0)..span.end,
                began_earlier: span.start.is_none(),
                reply: reply.into_bytes(),
            });
        }
    }

    fn control(&mut self, byte: u8) {
        match byte {
            0x07 => self.effects.bell(),
            0x08 => self.backspace(),
            b'\t' => self.tab(),
            b'\n' | 0x0b | 0x0c => self.line_feed(),
            b'\r' => self.carriage_return(),
            0x0e => self.charsets.shift_in(1),
            0x0f => self.charsets.shift_in(0),
            0x84 | 0x85 | 0x88 => self.escape(&[byte - 0x40]),
            _ => {}
        }
    }

    fn carriage_return(&mut self) {
        (self.screen.x, self.screen.follows_text) = (0, false);
    }

    fn tab(&mut self) {
        let from = self.screen.x;
        self.screen.tab(1, true);
        // Only a tab that the cells keep is painted as one. Any other counts as a jump to its column.
        self.screen.follows_text &=
            self.saved_primary.is_none() && self.screen.grid.script(self.screen.y).is_none();
        if self.saved_primary.is_none() {
            self.screen.grid.add_tab(from..self.screen.x, self.screen.y);
        }
    }

    fn escape(&mut self, body: &[u8]) {
        match *body {
            [b'7'] => self.save_cursor(),
            [b'8'] => self.restore_cursor(),
            [b'D'] => self.index(),
            [b'E'] => {
                self.carriage_return();
                self.index();
            }
            [b'H'] => self.screen.set_tab(true),
            [b'M'] => self.reverse_index(),
            [key @ (b'=' | b'>')] => self.switches.set(modes::APPLICATION_KEYPAD, key == b'='),
            [b'c'] => self.reset(),
            [b'~'] => self.charsets.shift_in(1),
            [b'n' | b'}'] => self.charsets.shift_in(2),
            [b'o' | b'|'] => self.charsets.shift_in(3),
            [b'%', b'@' | b'G'] => {
                self.charsets.shift_in(0);
                self.charsets.designate(0, Charset::default());
            }
            [b'#', b'8'] => self.fill_with_test_pattern(),
            [slot @ (b'('..=b'+' | b'-' | b'.'), name] => {
                if let Some(charset) = Charset::named(name) {
                    self.charsets.designate(usize::from(slot & 3), charset);
                }
            }
            _ => {}
        }
    }

    fn save_cursor(&mut self) {
        let screen = &mut self.screen;
        let x = screen.x.min(screen.cols - 1);
        let follows_text = screen.follows_text && x > 0;
        screen.saved = SavedCursor {
            x,
            y: screen.y,
            style: self.pen.clone(),
            charset: self.charsets.active,
            follows_text,
        };
        screen.saved.style.link = None;
    }

    fn restore_cursor(&mut self) {
        let saved = self.screen.saved.clone();
        (self.screen.x, self.screen.y) = (saved.x, saved.y);
        self.pen.restore(&saved.style);
        self.charsets.active = saved.charset;
        self.confine_cursor();
        self.screen.follows_text = saved.follows_text;
        if saved.follows_text {
            self.screen.return_to_text();
        }
    }

    fn enter_alternate_screen(&mut self) {
        if self.saved_primary.is_none() {
            let mut alternate = Screen::new(self.size);
            (alternate.x, alternate.y) = (self.screen.x, self.screen.y);
            alternate.saved = std::mem::take(&mut self.alternate_saved);
            alternate.erase_rows(0..alternate.rows, self.pen.background, false);
            self.saved_primary = Some(std::mem::replace(&mut self.screen, alternate));
        }
    }

    fn leave_alternate_screen(&mut self) {
        if let Some(mut primary) = self.saved_primary.take() {
            (primary.x, primary.y) = (self.screen.x, self.screen.y);
            self.alternate_saved = std::mem::replace(&mut self.screen, primary).saved;
        }
    }

    fn soft_reset(&mut self) {
        self.switches.soft_reset();
        self.pen = Style::default();
        self.charsets = Charsets::default();
        self.screen.region = 0..self.screen.rows;
        self.screen.saved = SavedCursor::default();
    }

    fn reset(&mut self) {
        if let Some(primary) = self.saved_primary.take() {
            self.screen = primary;
        }
        self.log_screen();
        self.erase_scrollback();
        self.screen.reset();
        self.alternate_saved = SavedCursor::default();
        self.switches.reset();
        self.pen = Style::default();
        self.charsets = Charsets::default();
    }

    /// Blanks both screens, since a panic may have left them inconsistent.
    pub fn recover(&mut self) {
        self.screen = Screen::new(self.size);
        self.saved_primary = None;
        self.alternate_saved = SavedCursor::default();
        self.joiner = Joiner::default();
        self.just_printed = false;
        self.relayouts += 1;
        self.ledger.note_loss(self.history.end());
    }
}
