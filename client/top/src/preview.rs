//! The selected session's screen, in its colours.

use std::num::NonZero;

use persist_client::info::SessionInfo;
use persist_client::{Client, Format};
use persist_model::SessionId;
use persist_model::holder::Select;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Color, Modifier, Style};
use ratatui::widgets::Widget;

pub struct Preview {
    screen: vt100::Parser,
    /// The rows that have anything on them, or above it.
    used: u16,
}

impl Preview {
    /// `None` if the session has just gone.
    pub async fn fetch(client: &Client, session: &SessionInfo) -> Option<Self> {
        let record = client.find(session.id.parse::<SessionId>().ok()?).await.ok()?;
        let select = Select::Rows { start: 0, end: i64::from(session.size.rows) - 1, join: false };
        let text = client.read(&record, select, Format { ansi: true, ..Format::default() }).await.ok()?.text;
        let text = text.trim_end();
        let used = text.lines().count() as u16;
        // Spare columns, since the two emulators may disagree on a character's width.
        let mut screen =
            vt100::Parser::new(NonZero::new(used + 1)?, NonZero::new(2 * session.size.cols + 2)?, 0);
        // The variation selector can make vt100 panic, and a preview does without.
        screen.process(text.replace('\n', "\r\n").replace('\u{fe0f}', "").as_bytes());
        Some(Self { screen, used })
    }
}

/// Shows the bottom of what is there, which is where a question is.
impl Widget for &Preview {
    fn render(self, area: Rect, buffer: &mut Buffer) {
        let first = self.used.saturating_sub(area.height);
        for place in area.positions() {
            let cell = self.screen.screen().cell(first + place.y - area.y, place.x - area.x);
            if let Some(cell) = cell.filter(|cell| !cell.is_wide_continuation()) {
                let text = if cell.has_contents() { cell.contents() } else { " " };
                buffer.set_stringn(place.x, place.y, text, usize::from(area.right() - place.x), style(cell));
            }
        }
    }
}

fn style(cell: &vt100::Cell) -> Style {
    let colour = |colour| match colour {
        vt100::Color::Default => Color::Reset,
        vt100::Color::Idx(index) => Color::Indexed(index),
        vt100::Color::Rgb(red, green, blue) => Color::Rgb(red, green, blue),
    };
    let mut modifiers = Modifier::empty();
    modifiers.set(Modifier::BOLD, cell.bold());
    modifiers.set(Modifier::DIM, cell.dim());
    modifiers.set(Modifier::ITALIC, cell.italic());
    modifiers.set(Modifier::UNDERLINED, cell.underline());
    modifiers.set(Modifier::REVERSED, cell.inverse());
    Style::new().fg(colour(cell.fgcolor())).bg(colour(cell.bgcolor())).add_modifier(modifiers)
}
