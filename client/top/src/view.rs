//! Drawing the board.

use std::path::Path;

use persist_client::phrase::{self, Tone, printable};
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Layout;
use ratatui::style::{Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{Block, Borders, Cell, Row, Table, TableState};

use crate::board::{self, Board};
use crate::preview::Preview;

pub fn draw(frame: &mut Frame<'_>, board: &Board, preview: Option<&Preview>, home: &Path) {
    let rows = board.rows();
    let height = (rows.len() as u16 + 2).min(frame.area().height / 2);
    let [list, screen, help] = Layout::vertical([Length(height), Fill(1), Length(1)]).areas(frame.area());

    let widest = |text: fn(&board::Row) -> String| {
        rows.iter().map(|row| text(row).len()).max().unwrap_or(0).clamp(5, 28) as u16
    };
    let (name, state) = (widest(|row| row.session.name.clone()), widest(|row| phrase::state(&row.session).0));
    let widths = [Length(name), Length(state), Length(5), Length(7), Length(7), Fill(3), Fill(2), Length(8)];
    let headings = ["NAME", "STATE", "  CPU", " MEMORY", "CLIENTS", "COMMAND", "DIRECTORY", "ACTIVITY"];
    let table = Table::new(rows.iter().map(|row| cells(row, home)), widths).header(Row::new(headings).dim());
    let table = table.column_spacing(2).highlight_symbol("> ").row_highlight_style(Style::new().bold());
    frame.render_stateful_widget(table, list, &mut TableState::new().with_selected(board.position()));

    let title = board.selected().map_or_else(|| "no sessions".to_owned(), title);
    let border =
        Block::new().borders(Borders::TOP).border_style(Style::new().dim()).title(format!("─ {title} "));
    preview.inspect(|preview| frame.render_widget(*preview, border.inner(screen)));
    frame.render_widget(border, screen);

    let keys = match &board.search {
        Some(search) => Line::from(format!("/{}", printable(search))),
        None => Line::from("↑↓ select   Enter attach   / search   q quit").dim(),
    };
    frame.render_widget(keys, help);
}

fn title(board::Row { session, .. }: &board::Row) -> String {
    let message = session.waiting.as_ref().and_then(|waiting| waiting.message.as_ref());
    let about =
        message.or(session.label.as_ref()).or(session.title.as_ref()).filter(|about| !about.is_empty());
    about.map_or_else(|| session.name.clone(), |about| format!("{}: {}", session.name, printable(about)))
}

fn cells(board::Row { session, cpu }: &board::Row, home: &Path) -> Row<'static> {
    let (state, tone) = phrase::state(session);
    let style = match tone {
        Tone::Good => Style::new().green(),
        Tone::Quiet => Style::new().dim(),
        Tone::Notable => Style::new().yellow(),
        Tone::Urgent => Style::new().yellow().bold(),
        Tone::Bad => Style::new().red(),
    };
    let figure = |text: Option<String>| Cell::from(Line::from(text.unwrap_or_default()).right_aligned());
    Row::new([
        Cell::from(session.name.clone()),
        Cell::from(state).style(style),
        figure(cpu.map(|cpu| format!("{cpu:.0}%"))),
        figure(session.usage.map(|usage| phrase::size(usage.memory_bytes))),
        figure(Some(session.clients.to_string())),
        Cell::from(printable(&session.doing())),
        Cell::from(printable(&phrase::short_path(&session.cwd, home))),
        Cell::from(phrase::ago(&session.last_activity)).dim(),
    ])
}
