//! The list of sessions, with as many columns as there is room for.

use std::path::Path;

use persist_client::info::SessionInfo;
use persist_client::phrase::{self, printable};
use ratatui::Frame;
use ratatui::layout::Constraint::Length;
use ratatui::layout::Rect;
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Row, Table, TableState};

use crate::board::Board;

const GAP: usize = 2;
const POINTER: &str = "> ";
/// A column of free text is cut to this before another column is left out.
const NARROWEST: usize = 14;

struct Column {
    /// The column with the greatest is the first to be left out.
    rank: u8,
    /// The heading is the first.
    cells: Vec<Line<'static>>,
    natural: usize,
    width: usize,
}

impl Column {
    /// `None` if it has nothing to show.
    fn new(rank: u8, heading: &'static str, cells: Vec<Line<'static>>) -> Option<Self> {
        let natural = cells.iter().map(Line::width).max().filter(|&widest| widest > 0)?.max(heading.len());
        let heading = Line { alignment: cells[0].alignment, ..heading.into() };
        Some(Self { rank, cells: [heading].into_iter().chain(cells).collect(), natural, width: natural })
    }

    fn elastic(self) -> Self {
        Self { width: self.width.min(NARROWEST), ..self }
    }
}

pub fn draw(frame: &mut Frame<'_>, board: &Board, home: &Path, area: Rect) {
    let mut columns = columns(board, home);
    fit(&mut columns, usize::from(area.width).saturating_sub(POINTER.len()));
    let row = |index: usize| Row::new(columns.iter().map(|column| cut(&column.cells[index], column.width)));
    let widths = columns.iter().map(|column| Length(column.width as u16));
    let table = Table::new((1..=board.rows().len()).map(row), widths).column_spacing(GAP as u16);
    let table = if area.height > 1 { table.header(row(0).dim()) } else { table };
    let table = table.highlight_symbol(POINTER).row_highlight_style(Style::new().bold());
    frame.render_stateful_widget(table, area, &mut TableState::new().with_selected(board.position()));
}

fn columns(board: &Board, home: &Path) -> Vec<Column> {
    let rows = board.rows();
    let column = |rank, heading, cell: &dyn Fn(&SessionInfo) -> Line<'static>| {
        Column::new(rank, heading, rows.iter().map(|session| cell(session)).collect())
    };
    let text = |rank, heading, text: &dyn Fn(&SessionInfo) -> String| {
        column(rank, heading, &|session| printable(&text(session)).into()).map(Column::elastic)
    };
    // A figure that is not known yet keeps its column, so that the others do not move.
    let figure = |rank, heading, figure: &dyn Fn(&SessionInfo) -> Option<String>| {
        column(rank, heading, &|session| {
            Line::from(format!("{:>4}", figure(session).unwrap_or_default())).right_aligned()
        })
    };
    let columns = [
        text(0, "NAME", &|session| session.name.clone()),
        column(1, "STATE", &|session| super::state(session).into()),
        figure(4, "CPU", &|session| board.cpu(session).map(|cpu| format!("{cpu:.0}%"))),
        figure(5, "MEMORY", &|session| session.usage.map(|usage| phrase::size(usage.memory_bytes))),
        figure(8, "CLIENTS", &|session| Some(session.clients.to_string())),
        text(2, "COMMAND", &SessionInfo::doing),
        text(3, "TITLE", &|session| session.title.clone().unwrap_or_default()),
        text(7, "DIRECTORY", &|session| phrase::short_path(&session.cwd, home)),
        column(6, "ACTIVITY", &|session| phrase::ago(&session.last_activity).dim().into()),
    ];
    columns.into_iter().flatten().collect()
}

/// Leaves out columns until the rest fit, and gives any spare room to those that are cut, the narrowest first.
fn fit(columns: &mut Vec<Column>, room: usize) {
    let used = |columns: &[Column]| {
        columns.iter().map(|column| column.width + GAP).sum::<usize>().saturating_sub(GAP)
    };
    while columns.len() > 1 && used(columns) > room {
        let last = columns.iter().map(|column| column.rank).max();
        columns.retain(|column| Some(column.rank) != last);
    }
    for _ in used(columns)..room {
        let cut = columns.iter_mut().filter(|column| column.width < column.natural);
        cut.min_by_key(|column| column.width).into_iter().for_each(|column| column.width += 1);
    }
}

fn cut(line: &Line<'static>, width: usize) -> Line<'static> {
    if line.width() <= width {
        return line.clone();
    }
    phrase::cut(&line.iter().map(Span::to_string).collect::<String>(), width).into()
}
