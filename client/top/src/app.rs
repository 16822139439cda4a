//! The state of the view and what its keys do, with no terminal.

use std::collections::HashMap;
use std::time::Instant;

use persist_client::info::SessionInfo;
use persist_client::layout::WindowInfo;
use persist_model::{Result, SessionName};
use ratatui::crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use ratatui::layout::{Rect, Size};

use crate::action::{Action, Outcome, Target, Verb};
use crate::board::Board;
use crate::feeds::Update;
use crate::hosts;
use crate::prompt::{Prompt, Purpose};
use crate::scrollback::Scrollback;
use crate::viewport::Viewport;
use crate::wall::{Wall, pane_tile};

#[derive(Debug, PartialEq)]
pub enum Step {
    Stay,
    Do(Action),
    Attach(String),
    Leave,
}

/// What has the keyboard, in front of the list or the scrollback.
pub enum Dialog {
    Prompt(Prompt),
    Confirm(String, Action),
    Help,
}

/// It stays until the next key.
pub enum Message {
    Report(String),
    /// A warning, which the report of success does not replace.
    Notice(String),
    Error(String),
}

#[derive(Default)]
enum Mode {
    #[default]
    List,
    /// The selected pane's tmux window. Once there is none, it is the wall.
    Window,
    Wall,
}

#[derive(Default)]
pub struct App {
    board: Board,
    screens: HashMap<String, Viewport>,
    mode: Mode,
    windows: Vec<WindowInfo>,
    scrollback: Option<Scrollback>,
    /// The key that asked for the scrollback, to be applied when that has come.
    deferred: Option<KeyCode>,
    dialog: Option<Dialog>,
    message: Option<Message>,
    /// All of the terminal but its last row.
    body: Rect,
}

impl App {
    pub fn new(sessions: Vec<SessionInfo>, selected: Option<&SessionName>) -> Self {
        let mut app = Self::default();
        if let Some(session) = selected.and_then(|name| sessions.iter().find(|it| it.name == name.as_str())) {
            app.board.select(session.id.clone());
        }
        app.board.update(sessions, Instant::now());
        app
    }

    pub fn board(&self) -> &Board {
        &self.board
    }

    pub fn screen(&self, session: &SessionInfo) -> Option<&Viewport> {
        self.screens.get(&session.id)
    }

    pub fn wall(&self) -> Option<Wall> {
        let is_shown = !matches!(self.mode, Mode::List) && self.window().is_none();
        is_shown.then(|| Wall::new(self.body, self.board.rows().len()))
    }

    /// The tmux window that the selected session shares with other panes.
    fn selected_window(&self) -> Option<&WindowInfo> {
        let selected = self.board.selected()?;
        let has_it = |window: &&WindowInfo| window.panes.iter().any(|pane| pane.session_id == selected.id);
        self.windows.iter().filter(|window| window.panes.len() > 1).find(has_it)
    }

    fn window(&self) -> Option<&WindowInfo> {
        self.selected_window().filter(|_| matches!(self.mode, Mode::Window))
    }

    /// Whether `w` would show a tmux window.
    pub fn offers_window(&self) -> bool {
        matches!(self.mode, Mode::List) && self.selected_window().is_some()
    }

    /// The screens of the wall or of a window, each with its place. `None` for the list.
    pub fn tiles(&self) -> Option<Vec<(&SessionInfo, Rect)>> {
        if let Some(window) = self.window() {
            let tiles = window.panes.iter().filter_map(|pane| {
                Some((self.board.find(&pane.session_id)?, pane_tile(self.body, window, pane)))
            });
            return Some(tiles.collect());
        }
        let wall = self.wall()?;
        let page = wall.page(self.board.position()?);
        Some(self.board.rows()[page].iter().copied().zip(wall.tiles()).collect())
    }

    pub fn scrollback(&self) -> Option<&Scrollback> {
        self.scrollback.as_ref()
    }

    pub fn dialog(&self) -> Option<&Dialog> {
        self.dialog.as_ref()
    }

    pub fn message(&self) -> Option<&Message> {
        self.message.as_ref()
    }

    /// The sessions whose screens are drawn.
    pub fn on_show(&self) -> Vec<&SessionInfo> {
        match self.tiles() {
            Some(tiles) => tiles.into_iter().map(|(session, _)| session).collect(),
            None => self.board.selected().into_iter().collect(),
        }
    }

    pub fn resize(&mut self, body: Rect) {
        self.body = body;
        let size = self.scrollback_size();
        self.scrollback.iter_mut().for_each(|scrollback| scrollback.resize(size));
    }

    /// A row goes to its heading.
    fn scrollback_size(&self) -> Size {
        Size::new(self.body.width, self.body.height.saturating_sub(1))
    }

    pub fn update(&mut self, update: Update) {
        match update {
            Update::Sessions { host, mut sessions } => {
                sessions
                    .extend(self.board.all().filter(|other| hosts::of(other) != host.as_deref()).cloned());
                self.board.update(sessions, Instant::now());
                self.screens.retain(|id, _| self.board.find(id).is_some());
            }
            Update::Windows(windows) => self.windows = windows,
            Update::Screen { id, text } => _ = self.screens.insert(id, Viewport::new(&text, u16::MAX)),
            Update::Notice(notice) => self.message = Some(Message::Notice(notice)),
            Update::Done(Err(fault)) => self.message = Some(Message::Error(fault.message)),
            Update::Done(Ok(outcome)) => self.take_outcome(outcome),
        }
    }

    fn take_outcome(&mut self, outcome: Outcome) {
        let report = match outcome {
            Outcome::Created(session) => {
                let report = format!("started '{}'; Enter attaches", session.name);
                // A slow start must not move the selection from under a user who has gone on.
                if self.message.is_some() {
                    self.board.select(session.id.clone());
                }
                self.board.put(*session);
                report
            }
            Outcome::Changed(done, session) => {
                let report = format!("{done} '{}'", session.name);
                self.board.put(*session);
                report
            }
            Outcome::Killed(Target { id, name }) => {
                self.board.remove(&id);
                format!("killed '{name}'")
            }
            Outcome::Scrollback(target, text) => {
                if let Some(key) = self.deferred.take() {
                    self.scrollback = Some(Scrollback::new(target, text, self.scrollback_size()));
                    self.press_in_scrollback(key);
                }
                return;
            }
        };
        if !matches!(self.message, Some(Message::Notice(_))) {
            self.message = Some(Message::Report(report));
        }
    }

    pub fn handle(&mut self, event: &Event) -> Step {
        let key = match *event {
            Event::Key(KeyEvent { kind: KeyEventKind::Release, .. }) => return Step::Stay,
            Event::Key(key) => meaning(key),
            Event::Paste(_) => KeyCode::Null,
            _ => return Step::Stay,
        };
        (self.message, self.deferred) = (None, None);
        let step = match self.dialog.take() {
            Some(Dialog::Prompt(prompt)) => self.press_in_prompt(prompt, key, event),
            Some(Dialog::Confirm(_, action)) if matches!(key, KeyCode::Char('y' | 'Y')) => Step::Do(action),
            Some(Dialog::Confirm(..) | Dialog::Help) => Step::Stay,
            None if self.scrollback.is_some() => self.press_in_scrollback(key),
            None => self.press(key),
        };
        if let Step::Do(action) = &step {
            self.message = action.progress().map(Message::Report);
        }
        step
    }

    fn press(&mut self, key: KeyCode) -> Step {
        match key {
            KeyCode::Esc | KeyCode::Char('q') => return Step::Leave,
            KeyCode::Char('?') => self.dialog = Some(Dialog::Help),
            KeyCode::Char('/') => self.ask(Purpose::Filter),
            KeyCode::Char('n') => self.ask(Purpose::New),
            KeyCode::Char('w') if self.offers_window() => self.mode = Mode::Window,
            KeyCode::Char('w') => self.mode = if self.wall().is_some() { Mode::List } else { Mode::Wall },
            _ if self.move_selection(key) => {}
            _ => return self.press_on_selection(key),
        }
        Step::Stay
    }

    /// Returns whether the key is one that moves it.
    fn move_selection(&mut self, key: KeyCode) -> bool {
        let row = self.wall().map_or(1, |wall| wall.columns().cast_signed());
        let by = match key {
            KeyCode::Up | KeyCode::Char('k') => -row,
            KeyCode::Down | KeyCode::Char('j') => row,
            KeyCode::Left | KeyCode::BackTab | KeyCode::Char('h') => -1,
            KeyCode::Right | KeyCode::Tab | KeyCode::Char('l') => 1,
            KeyCode::Home | KeyCode::Char('g') => isize::MIN,
            KeyCode::End | KeyCode::Char('G') => isize::MAX,
            _ => return false,
        };
        let (shown, selected) = (self.on_show(), self.board.selected());
        match shown.iter().position(|&pane| Some(pane) == selected).filter(|_| self.window().is_some()) {
            Some(at) => {
                let id = shown[at.saturating_add_signed(by).min(shown.len() - 1)].id.clone();
                self.board.select(id);
            }
            None => self.board.step(by),
        }
        true
    }

    fn press_on_selection(&mut self, key: KeyCode) -> Step {
        let Some(session) = self.board.selected() else { return Step::Stay };
        let (name, is_live) = (session.name.clone(), session.state.is_live());
        let target = Target { id: session.id.clone(), name: name.clone() };
        let confirm = |question, verb| Some(Dialog::Confirm(question, Action::On(target.clone(), verb)));
        match key {
            KeyCode::Enter => return Step::Attach(name),
            _ if let Some(host) = hosts::of(session) => {
                self.message = Some(Message::Error(format!(
                    "Enter attaches; `persist --host {host} top` does the rest"
                )));
            }
            KeyCode::Char('i' | 's') if !is_live => {
                self.message = Some(Message::Error(format!("'{name}' is not running; R starts it")));
            }
            KeyCode::Char('i') => self.ask(Purpose::Send(target)),
            KeyCode::Char('r') => self.ask(Purpose::Rename(target)),
            KeyCode::Char('s') => self.dialog = confirm(format!("Stop '{name}'?"), Verb::Stop),
            KeyCode::Char('x') => {
                self.dialog = confirm(format!("Kill '{name}' and forget its history?"), Verb::Kill)
            }
            KeyCode::Char('R') if is_live => {
                self.dialog = confirm(format!("Restart '{name}'?"), Verb::Restart)
            }
            KeyCode::Char('R') => self.dialog = confirm(format!("Run '{name}' again?"), Verb::Restart),
            KeyCode::PageUp | KeyCode::Char('v' | 'f') => {
                self.deferred = Some(key);
                return Step::Do(Action::On(target, Verb::ReadScrollback));
            }
            _ => {}
        }
        Step::Stay
    }

    fn press_in_scrollback(&mut self, key: KeyCode) -> Step {
        let Some(scrollback) = &mut self.scrollback else { return Step::Stay };
        match key {
            KeyCode::Up | KeyCode::Char('k') => scrollback.scroll(-1),
            KeyCode::Down | KeyCode::Char('j') => scrollback.scroll(1),
            KeyCode::PageUp | KeyCode::Char('b') => scrollback.scroll(-scrollback.page()),
            KeyCode::PageDown | KeyCode::Char(' ') => scrollback.scroll(scrollback.page()),
            KeyCode::Home | KeyCode::Char('g') => scrollback.scroll(i32::MIN),
            KeyCode::End | KeyCode::Char('G') => scrollback.scroll(i32::MAX),
            KeyCode::Char('n') => scrollback.step_match(-1),
            KeyCode::Char('N') => scrollback.step_match(1),
            KeyCode::Char('/' | 'f') => self.ask(Purpose::Search),
            KeyCode::Char('?') => self.dialog = Some(Dialog::Help),
            KeyCode::Esc | KeyCode::Char('q') => self.scrollback = None,
            KeyCode::Enter => {
                return self
                    .board
                    .find(&scrollback.target.id)
                    .map_or(Step::Stay, |it| Step::Attach(it.name.clone()));
            }
            _ => {}
        }
        Step::Stay
    }

    fn ask(&mut self, purpose: Purpose) {
        self.dialog = Some(Dialog::Prompt(Prompt::new(purpose)));
    }

    fn press_in_prompt(&mut self, mut prompt: Prompt, key: KeyCode, event: &Event) -> Step {
        let is_filter = matches!(prompt.purpose, Purpose::Filter);
        match key {
            KeyCode::Esc => {
                self.board.set_filter("");
                return Step::Stay;
            }
            KeyCode::Enter => match self.submit(&prompt) {
                Ok(step) => return step,
                Err(fault) => self.message = Some(Message::Error(fault.message)),
            },
            KeyCode::Up | KeyCode::Down | KeyCode::Tab | KeyCode::BackTab if is_filter => {
                _ = self.move_selection(key)
            }
            _ => prompt.edit(event),
        }
        if is_filter {
            self.board.set_filter(prompt.input().value());
        }
        self.dialog = Some(Dialog::Prompt(prompt));
        Step::Stay
    }

    fn submit(&mut self, prompt: &Prompt) -> Result<Step> {
        let text = prompt.input().value();
        Ok(match &prompt.purpose {
            Purpose::Send(target) => Step::Do(Action::On(target.clone(), Verb::Send(text.to_owned()))),
            Purpose::Filter => {
                let step = self.press_on_selection(KeyCode::Enter);
                self.board.set_filter("");
                step
            }
            Purpose::Search => {
                self.scrollback.iter_mut().for_each(|scrollback| scrollback.search(text));
                Step::Stay
            }
            _ if text.trim().is_empty() => Step::Stay,
            Purpose::Rename(target) => {
                Step::Do(Action::On(target.clone(), Verb::Rename(text.trim().parse()?)))
            }
            Purpose::New => {
                let (name, line) = text.trim().split_once(' ').unwrap_or((text.trim(), ""));
                // People will write it as they do after `persist new`.
                let line = line.trim_start().trim_start_matches("-- ").to_owned();
                let size =
                    persist_model::Size { cols: self.body.width, rows: self.body.height + 1 }.clamped();
                Step::Do(Action::New { name: name.parse()?, line, size })
            }
        })
    }
}

/// A letter with Ctrl or Alt is not that letter's command.
fn meaning(key: KeyEvent) -> KeyCode {
    match (key.modifiers - KeyModifiers::SHIFT, key.code) {
        (KeyModifiers::CONTROL, KeyCode::Char('c')) => KeyCode::Esc,
        (KeyModifiers::CONTROL, KeyCode::Char('j')) => KeyCode::Enter,
        (KeyModifiers::CONTROL, KeyCode::Char('n')) => KeyCode::Down,
        (KeyModifiers::CONTROL, KeyCode::Char('p')) => KeyCode::Up,
        (KeyModifiers::NONE, code) => code,
        _ => KeyCode::Null,
    }
}

#[cfg(test)]
mod tests {
    use persist_model::State;

    use super::*;

    fn session(name: &str, id: &str) -> SessionInfo {
        SessionInfo { name: name.into(), id: id.into(), state: State::Running, ..SessionInfo::default() }
    }

    fn press(app: &mut App, key: impl Into<KeyEvent>) -> Step {
        app.handle(&Event::Key(key.into()))
    }

    #[test]
    fn while_filtering_letters_are_not_commands() {
        let mut app = App::new(vec![session("a", "1"), session("queue", "2")], None);
        assert_eq!(['/', 'q'].map(|c| press(&mut app, KeyCode::Char(c))), [Step::Stay, Step::Stay]);
        assert_eq!(press(&mut app, KeyCode::Enter), Step::Attach("queue".into()));
    }

    #[test]
    fn a_yes_is_for_the_session_that_was_asked_about() {
        let mut app = App::new(vec![session("a", "1")], None);
        press(&mut app, KeyCode::Char('x'));
        app.update(Update::Sessions { host: None, sessions: vec![session("a", "2")] });
        let asked = Target { id: "1".into(), name: "a".into() };
        assert_eq!(press(&mut app, KeyCode::Char('y')), Step::Do(Action::On(asked, Verb::Kill)));
    }
}
