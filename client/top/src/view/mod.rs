//! Drawing the view.

mod footer;
mod table;

use std::path::Path;
use std::time::Duration;

use persist_client::info::SessionInfo;
use persist_client::phrase::{self, Tone, printable};
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Borders};

use crate::app::{App, Dialog};
use crate::board::Board;
use crate::feeds::is_own;
use crate::hosts;

/// With fewer rows than this, the list has them all.
const LEAST_FOR_PREVIEW: u16 = 6;

pub fn draw(frame: &mut Frame<'_>, app: &mut App, home: &Path) {
    let [body, last_row] = Layout::vertical([Fill(1), Length(1)]).areas(frame.area());
    app.resize(body);
    if let Some(Dialog::Help) = app.dialog() {
        footer::draw_help(frame, app, body);
    } else if let Some(scrollback) = app.scrollback() {
        let rule =
            rule(vec![scrollback.target.name.clone().bold(), format!("  {}", scrollback.status()).into()]);
        scrollback.draw(rule.inner(body), frame.buffer_mut());
        frame.render_widget(rule, body);
    } else if app.board().position().is_none() {
        let has_any = app.board().all().next().is_some();
        frame.render_widget(
            if has_any { "No session matches." } else { "No sessions yet: n starts one." },
            body,
        );
    } else if let Some(tiles) = app.tiles() {
        draw_tiles(frame, app, tiles);
    } else {
        draw_list(frame, app, home, body);
    }
    footer::draw(frame, app, last_row);
}

/// How soon the view differs with no news, which is when a time such as "5s ago" does.
pub fn next_change(board: &Board) -> Option<Duration> {
    let counts_seconds = |age: String| age == "now" || age.ends_with("s ago");
    board
        .all()
        .any(|session| counts_seconds(phrase::ago(&session.last_activity)))
        .then_some(Duration::from_secs(1))
}

fn draw_list(frame: &mut Frame<'_>, app: &App, home: &Path, area: Rect) {
    let most = if area.height < LEAST_FOR_PREVIEW { area.height } else { area.height / 2 };
    let height = (app.board().rows().len() + 1).min(most.into()) as u16;
    let [list, preview] = Layout::vertical([Length(height), Fill(1)]).areas(area);
    table::draw(frame, app.board(), home, list);
    if let Some(session) = app.board().selected() {
        let place = format!("  {}", printable(&phrase::short_path(&session.cwd, home)));
        let heading = vec![session.name.clone().bold(), about(session).unwrap_or_default(), place.dim()];
        draw_screen(frame, app, session, rule(heading), preview);
    }
}

fn draw_tiles(frame: &mut Frame<'_>, app: &App, tiles: Vec<(&SessionInfo, Rect)>) {
    let selected = app.board().selected().map(|session| &session.id);
    for (session, tile) in tiles {
        let (block, pointer) = match Some(&session.id) == selected {
            true => (Block::bordered().border_type(BorderType::Thick), " > "),
            false => (Block::bordered().border_style(Style::new().dim()), " "),
        };
        let about = about(session).unwrap_or_else(|| format!("  {}", printable(&session.doing())).into());
        let name = format!("{pointer}{}  ", session.name).bold();
        let heading = Line::from(vec![name, state(session), about, " ".into()]).not_dim();
        draw_screen(frame, app, session, block.title(heading), tile);
    }
}

/// Shows the bottom of what is there, which is where a question is.
fn draw_screen(frame: &mut Frame<'_>, app: &App, session: &SessionInfo, block: Block<'_>, area: Rect) {
    let inner = block.inner(area);
    frame.render_widget(block, area);
    if is_own(session) {
        frame.render_widget("This view runs in this session.".dim(), inner);
    } else if let Some(host) = hosts::of(session) {
        frame.render_widget(format!("It runs on {host}. Enter attaches.").dim(), inner);
    } else if let Some(screen) = app.screen(session) {
        screen.draw(screen.height().saturating_sub(inner.height), inner, frame.buffer_mut());
    }
}

fn rule(heading: Vec<Span<'_>>) -> Block<'_> {
    let heading = Line::from_iter(["─ ".dim()].into_iter().chain(heading).chain([" ".into()])).not_dim();
    Block::new().borders(Borders::TOP).border_style(Style::new().dim()).title(heading)
}

/// What the session last said of itself, or else its label.
fn about(session: &SessionInfo) -> Option<Span<'static>> {
    let message = session.message();
    let about = [message, session.title.as_deref(), session.label.as_deref()]
        .into_iter()
        .flatten()
        .find(|it| !it.is_empty());
    about.map(|about| format!("  {}", printable(about)).into())
}

fn state(session: &SessionInfo) -> Span<'static> {
    let (state, tone) = phrase::state(session);
    match tone {
        Tone::Good => state.green(),
        Tone::Quiet => state.dim(),
        Tone::Notable => state.yellow(),
        Tone::Urgent => state.yellow().bold(),
        Tone::Bad => state.red(),
    }
}

#[cfg(test)]
mod tests {
    use ratatui::backend::TestBackend;
    use ratatui::crossterm::event::{Event, KeyCode};

    use super::*;
    use crate::action::{Outcome, Target};
    use crate::feeds::Update;

    #[test]
    fn every_view_can_be_drawn_at_any_size() {
        let text = "漢字 ❤\u{fe0f} 👩\u{200d}💻 \x1b[31mred\x1b[m\n".repeat(5);
        let session =
            |n: u8| SessionInfo { id: n.to_string(), title: Some(text.clone()), ..SessionInfo::default() };
        for (cols, rows) in [(0, 0), (1, 1), (2, 2), (3, 7), (9, 3), (41, 8), (300, 90)] {
            let mut terminal = ratatui::Terminal::new(TestBackend::new(cols, rows)).unwrap();
            let mut app = App::new((0..9).map(session).collect(), None);
            app.update(Update::Screen { id: "0".into(), text: text.clone() });
            for key in "?.x.n漢\x1b/z\x1bwjGgf字\nnNgGq".chars() {
                let code = match key {
                    '\x1b' => KeyCode::Esc,
                    '\n' => KeyCode::Enter,
                    key => KeyCode::Char(key),
                };
                app.handle(&Event::Key(code.into()));
                let target = Target { id: "0".into(), name: "zero".into() };
                app.update(Update::Done(Ok(Outcome::Scrollback(target, text.clone()))));
                terminal.draw(|frame| draw(frame, &mut app, Path::new("/"))).unwrap();
            }
        }
    }
}
