//! The last row: the keys, a message, a question or a prompt. Also the page that explains the keys.

use persist_client::phrase::{cut, printable};
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Clear, Paragraph, Wrap};

use crate::app::{App, Dialog, Message};
use crate::prompt::Prompt;

/// A key, its word in the last row, and its line in the help. Those that matter most come first.
type Key = (&'static str, &'static str, &'static str);

const LIST_KEYS: &[Key] = &[
    ("Enter", "attach", "Attach"),
    ("n", "new", "Start a shell, or a command"),
    ("i", "send", "Send a line, with Enter"),
    ("v", "scroll", "Scroll back in its text; also PgUp"),
    ("w", "wall", "Show its tmux window, many screens, or the list again"),
    ("x", "kill", "End it and forget its history"),
    ("/", "filter", "Filter by name, command, title or label"),
    ("f", "search", "Search its text"),
    ("s", "stop", "End it and keep its history"),
    ("R", "restart", "Restart it, or run it again"),
    ("r", "rename", "Rename it"),
    ("↑↓", "select", "Select; also j k, and ← → on the wall"),
    ("q", "quit", "Leave; also Esc"),
];

const SCROLLBACK_KEYS: &[Key] = &[
    ("↑↓", "scroll", "Scroll by a row; also j k"),
    ("/", "search", "Search upwards; a capital makes case count"),
    ("n", "older", "Go to the match above"),
    ("N", "newer", "Go to the match below"),
    ("Enter", "attach", "Attach"),
    ("PgUp PgDn", "page", "Scroll by a page; also b and Space"),
    ("g G", "ends", "Go to the top or the bottom"),
    ("q", "back", "Go back to the live view; also Esc"),
];

fn keys(app: &App) -> &'static [Key] {
    if app.scrollback().is_some() { SCROLLBACK_KEYS } else { LIST_KEYS }
}

pub fn draw(frame: &mut Frame<'_>, app: &App, area: Rect) {
    match app.dialog() {
        Some(Dialog::Prompt(prompt)) => draw_prompt(frame, prompt, area),
        Some(Dialog::Confirm(question, _)) => {
            let answers = " [y/N]";
            let question = cut(question, usize::from(area.width).saturating_sub(answers.len()));
            return frame.render_widget((question + answers).yellow().bold(), area);
        }
        Some(Dialog::Help) => return frame.render_widget("Any key goes back.".dim(), area),
        None => frame.render_widget(hints(app, area.width.into()), area),
    }
    if let Some(message) = app.message() {
        draw_message(frame, message, if app.dialog().is_some() { area.y } else { area.bottom() });
    }
}

/// Takes as many rows above `bottom` as it needs.
fn draw_message(frame: &mut Frame<'_>, message: &Message, bottom: u16) {
    let text = match message {
        Message::Report(text) => printable(text).into(),
        Message::Notice(text) => printable(text).yellow(),
        Message::Error(text) => printable(text).red(),
    };
    let width = frame.area().width;
    // Breaking between words can take one row more.
    let rows = text.width().div_ceil(width.max(1).into());
    let height = (rows + usize::from(rows > 1)).min(bottom.into()) as u16;
    let area = Rect::new(0, bottom - height, width, height);
    frame.render_widget(Clear, area);
    frame.render_widget(Paragraph::new(text).wrap(Wrap { trim: true }), area);
}

/// As many keys as fit, and always those for help and for leaving.
fn hints(app: &App, room: usize) -> Line<'static> {
    let hint = |&(key, word, _): &Key| {
        let word = if key == "w" && app.offers_window() { "window" } else { word };
        [Span::from(key), format!(" {word}  ").dim()]
    };
    let [keys @ .., leave] = keys(app) else { return Line::default() };
    let mut last = Line::from_iter([&("?", "help", ""), leave].into_iter().flat_map(hint));
    let (shown, count) = (app.on_show().len(), app.board().rows().len());
    if app.wall().is_some() && app.scrollback().is_none() && shown < count {
        last.push_span(format!("{shown} of {count}  ").yellow());
    }
    let mut used = last.width() - 2;
    let fits = |spans: &[Span<'_>; 2]| {
        used += spans[0].width() + spans[1].width();
        used <= room
    };
    keys.iter().map(hint).take_while(fits).flatten().chain(last).collect()
}

fn draw_prompt(frame: &mut Frame<'_>, prompt: &Prompt, area: Rect) {
    let label = Span::from(cut(&prompt.label(), usize::from(area.width) * 2 / 3)).bold();
    let [left, field] = Layout::horizontal([Length(label.width() as u16), Fill(1)]).areas(area);
    let input = prompt.input();
    let scroll = input.visual_scroll(field.width.saturating_sub(1).into());
    frame.render_widget(label, left);
    frame.render_widget(Paragraph::new(input.value()).scroll((0, scroll as u16)), field);
    frame.set_cursor_position((field.x + input.visual_cursor().saturating_sub(scroll) as u16, field.y));
}

pub fn draw_help(frame: &mut Frame<'_>, app: &App, area: Rect) {
    let width = keys(app).iter().map(|(key, ..)| key.chars().count()).max().unwrap_or(0);
    let lines = keys(app)
        .iter()
        .map(|&(key, _, help)| Line::from(vec![format!("{key:width$}  ").bold(), help.into()]));
    if keys(app).len() <= area.height.into() {
        return frame.render_widget(Paragraph::new(lines.collect::<Vec<_>>()), area);
    }
    frame.render_widget(Paragraph::new(hints(app, usize::MAX)).wrap(Wrap { trim: true }), area);
}
