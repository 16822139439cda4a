//! What the view shows and what its keys do, with no terminal.

use std::time::Instant;

use persist_client::info::SessionInfo;
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

pub struct Row {
    pub session: SessionInfo,
    /// Percent of one CPU since the last update.
    pub cpu: Option<f64>,
}

#[derive(Debug, PartialEq)]
pub enum Choice {
    Attach(String),
    Leave,
}

pub struct Board {
    rows: Vec<Row>,
    updated: Option<Instant>,
    /// By name, so that it stays on its session when the rows move.
    selected: Option<String>,
    /// `Some` while the user is searching.
    pub search: Option<String>,
}

impl Board {
    pub fn new(selected: Option<String>) -> Self {
        Self { rows: Vec::new(), updated: None, selected, search: None }
    }

    /// Those that want attention come first, and those that have ended last.
    pub fn update(&mut self, sessions: Vec<SessionInfo>, now: Instant) {
        let elapsed = self.updated.replace(now).map(|then| (now - then).as_secs_f64());
        let cpu = |session: &SessionInfo| {
            let before = self.rows.iter().find(|row| row.session.id == session.id)?.session.usage?;
            Some(100.0 * (session.usage?.cpu_seconds - before.cpu_seconds).max(0.0) / elapsed?)
        };
        self.rows = sessions.into_iter().map(|session| Row { cpu: cpu(&session), session }).collect();
        self.rows.sort_by_key(|row| (row.session.waiting.is_none(), !row.session.state.is_live()));
        self.step(0);
    }

    pub fn rows(&self) -> Vec<&Row> {
        let wanted = self.search.as_deref().unwrap_or_default().to_lowercase();
        let matches = |row: &&Row| {
            format!("{} {}", row.session.name, row.session.doing()).to_lowercase().contains(&wanted)
        };
        self.rows.iter().filter(matches).collect()
    }

    pub fn position(&self) -> Option<usize> {
        self.rows().iter().position(|row| Some(&row.session.name) == self.selected.as_ref())
    }

    pub fn selected(&self) -> Option<&Row> {
        self.position().map(|position| self.rows()[position])
    }

    fn step(&mut self, by: isize) {
        let rows = self.rows();
        let to = self.position().unwrap_or(0).saturating_add_signed(by).min(rows.len().saturating_sub(1));
        self.selected = rows.get(to).map(|row| row.session.name.clone());
    }

    pub fn press(&mut self, key: KeyEvent) -> Option<Choice> {
        match (key.code, &mut self.search) {
            (KeyCode::Char('c'), _) if key.modifiers == KeyModifiers::CONTROL => return Some(Choice::Leave),
            (KeyCode::Enter, _) => return self.selected.clone().map(Choice::Attach),
            (KeyCode::Esc | KeyCode::Char('q'), None) => return Some(Choice::Leave),
            (KeyCode::Esc, Some(_)) => self.search = None,
            (KeyCode::Char('/'), None) => self.search = Some(String::new()),
            (KeyCode::Char(c), Some(search)) => search.push(c),
            (KeyCode::Backspace, Some(search)) => _ = search.pop(),
            (KeyCode::Up | KeyCode::Char('k'), _) => self.step(-1),
            (KeyCode::Down | KeyCode::Char('j'), _) => self.step(1),
            (KeyCode::PageUp, _) => self.step(-10),
            (KeyCode::PageDown, _) => self.step(10),
            (KeyCode::Home, _) => self.step(isize::MIN),
            (KeyCode::End, _) => self.step(isize::MAX),
            _ => {}
        }
        self.step(0);
        None
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use persist_client::info::UsageInfo;
    use persist_model::State;

    use super::*;

    fn session(name: &str, state: State, cpu_seconds: f64) -> SessionInfo {
        let usage = Some(UsageInfo { memory_bytes: 0, cpu_seconds, tasks: 1 });
        SessionInfo { name: name.into(), id: name.into(), state, usage, ..SessionInfo::default() }
    }

    #[test]
    fn the_selection_follows_its_session_and_cpu_is_a_rate() {
        let (mut board, now) = (Board::new(None), Instant::now());
        board.update(vec![session("a", State::Running, 1.0), session("b", State::Running, 1.0)], now);
        board.press(KeyCode::Down.into());
        board.update(
            vec![session("a", State::Exited, 1.0), session("b", State::Running, 2.0)],
            now + Duration::from_secs(2),
        );
        assert_eq!((board.position(), board.selected().unwrap().cpu), (Some(0), Some(50.0)));
        assert_eq!(board.press(KeyCode::Enter.into()), Some(Choice::Attach("b".into())));
    }

    #[test]
    fn while_searching_letters_are_not_commands() {
        let mut board = Board::new(None);
        board.update(
            vec![session("a", State::Running, 0.0), session("queue", State::Running, 0.0)],
            Instant::now(),
        );
        assert_eq!(['/', 'q'].map(|c| board.press(KeyCode::Char(c).into())), [None, None]);
        assert_eq!(board.press(KeyCode::Enter.into()), Some(Choice::Attach("queue".into())));
    }
}
