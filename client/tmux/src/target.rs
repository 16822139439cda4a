//! What `-t` names: `session:window.pane`, any part of it, or an id.

use glob::Pattern;
use persist_model::{Fault, Result};

use crate::errors::refusal;
use crate::server::{Id, PanePath, Server};

/// What a command wants, which decides how a bare word is read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Session,
    Window,
    Pane,
}

#[derive(Default)]
struct Parts<'a> {
    session: Option<&'a str>,
    window: Option<&'a str>,
    pane: Option<&'a str>,
    /// No `:` or `.` says which part the word is, so it may turn out to name something larger.
    loose: bool,
}

impl<'a> Parts<'a> {
    fn split(target: &'a str, kind: Kind) -> Self {
        let given = |part: &'a str| Some(part).filter(|part| !part.is_empty());
        let (session, rest) = target.split_once(':').map_or((None, target), |(s, rest)| (Some(s), rest));
        if let Some((window, pane)) = rest.split_once('.') {
            let loose = session.is_none();
            return Self {
                session: session.and_then(given),
                window: given(window),
                pane: given(pane),
                loose: loose && !window.is_empty(),
            };
        }
        if let Some(session) = session {
            return Self { session: given(session), window: given(rest), ..Self::default() };
        }
        let kind = match target.chars().next() {
            Some('$') => Kind::Session,
            Some('@') => Kind::Window,
            Some('%') => Kind::Pane,
            _ => kind,
        };
        let part = |wanted| given(target).filter(|_| kind == wanted);
        Self { session: part(Kind::Session), window: part(Kind::Window), pane: part(Kind::Pane), loose: true }
    }
}

/// Finds targets, starting from the pane that a command has when it is given none.
pub struct Finder<'a> {
    pub server: &'a Server,
    pub current: PanePath,
}

impl Finder<'_> {
    pub fn find(&self, target: &str, kind: Kind) -> Result<PanePath> {
        let Parts { session, window, pane, loose } = Parts::split(target, kind);
        let mut place = self.session_or_current(session)?;
        let anywhere = session.is_none();
        if let Some(word) = window {
            let found = self.window(place, word, anywhere);
            let found = found.or_else(|| self.session(word).filter(|_| loose));
            place = found.ok_or_else(|| missing("window", word))?;
        }
        let Some(word) = pane else { return Ok(place) };
        let found = match id(word, '%') {
            Some(pane) => self.server.place_of(pane).filter(|found| match window {
                Some(_) => found.window == place.window,
                None => anywhere || found.session == place.session,
            }),
            None => self.pane(place, word),
        };
        let larger = || self.window(place, word, true).or_else(|| self.session(word));
        let may_be_larger = loose && window.is_none() && !word.starts_with('=');
        found
            .or_else(|| larger().filter(|_| may_be_larger))
            .ok_or_else(|| refusal(format!("can't find pane: {word}")))
    }

    /// For a new window: a place in its session, and the index that the target asks for, which need not be in use.
    pub fn find_index(&self, target: &str) -> Result<(PanePath, Option<u32>)> {
        let Parts { session, window, pane, .. } = Parts::split(target, Kind::Window);
        if pane.is_some() {
            return Err(refusal("can't specify pane here"));
        }
        let within = self.session_or_current(session)?;
        let Some(word) = window else { return Ok((within, None)) };
        if let Some(index) = index(word) {
            let window = self.server.sessions[&within.session].windows.get(&index);
            return Ok((window.map_or(within, |&id| self.server.in_window(within.session, id)), Some(index)));
        }
        match self.window(within, word, session.is_none()) {
            Some(place) => Ok((place, Some(self.server.window_index(place)))),
            None => Ok((self.find(target, Kind::Window)?, None)),
        }
    }

    /// As much of a target as there is, for the commands that go on without the rest.
    pub fn find_nearest(&self, target: &str) -> Option<PanePath> {
        let Parts { session, window, .. } = Parts::split(target, Kind::Pane);
        let window = window.map(|window| format!("{}:{window}", session.unwrap_or_default()));
        let session = session.map(|session| format!("{session}:"));
        let mut targets = [Some(target), window.as_deref(), session.as_deref()].into_iter().flatten();
        targets.find_map(|target| self.find(target, Kind::Pane).ok())
    }

    fn session_or_current(&self, word: Option<&str>) -> Result<PanePath> {
        word.map_or(Ok(self.current), |word| self.session(word).ok_or_else(|| missing("session", word)))
    }

    fn session(&self, word: &str) -> Option<PanePath> {
        let sessions = &self.server.sessions;
        let found = match id(word, '$') {
            Some(id) => sessions.contains_key(&id).then_some(id),
            None => by_name(word, sessions.iter().map(|(&id, session)| (id, session.name.clone()))),
        };
        found.map(|session| self.server.in_session(session))
    }

    fn window(&self, within: PanePath, word: &str, anywhere: bool) -> Option<PanePath> {
        let server = self.server;
        if let Some(window) = id(word, '@') {
            let place = server.places().into_iter().find(|place| place.window == window)?;
            return (anywhere || place.session == within.session)
                .then(|| server.in_window(place.session, window));
        }
        let session = &server.sessions[&within.session];
        let order: Vec<Id> = session.windows.values().copied().collect();
        let named = |&id: &Id| (id, server.window_name(server.in_window(within.session, id)));
        let found = match word {
            "!" | "{last}" => session.focus.previous(),
            "^" | "{start}" => order.first().copied(),
            "$" | "{end}" => order.last().copied(),
            _ => step(&order, session.focus.active(), word)
                .or_else(|| session.windows.get(&index(word)?).copied())
                .or_else(|| by_name(word, order.iter().map(named))),
        };
        found.map(|window| server.in_window(within.session, window))
    }

    fn pane(&self, within: PanePath, word: &str) -> Option<PanePath> {
        let window = &self.server.windows[&within.window];
        let first = self.server.count("pane-base-index", Some(within));
        let found = match word {
            "!" | "{last}" => window.focus.previous(),
            _ => step(&window.panes, window.focus.active(), word)
                .or_else(|| window.panes.get(index(word)?.checked_sub(first)? as usize).copied()),
        };
        found.map(|pane| PanePath { pane, ..within })
    }
}

fn missing(what: &str, word: &str) -> Fault {
    refusal(format!("can't find {what}: {}", word.strip_prefix('=').unwrap_or(word)))
}

pub fn id(word: &str, sigil: char) -> Option<Id> {
    word.strip_prefix(sigil)?.parse().ok()
}

fn index(word: &str) -> Option<u32> {
    let digits = word.strip_prefix('=').unwrap_or(word);
    digits.parse().ok().filter(|&index| !digits.starts_with('+') && i32::try_from(index).is_ok())
}

/// `+`, `-2` and the like, which go round.
fn step(order: &[Id], from: Id, word: &str) -> Option<Id> {
    let offset: i32 = match word {
        "+" | "{next}" => 1,
        "-" | "{previous}" => -1,
        _ if word.starts_with(['+', '-']) => word.parse().ok()?,
        _ => return None,
    };
    let at = order.iter().position(|&id| id == from)? as i64;
    Some(order[(at + i64::from(offset)).rem_euclid(order.len() as i64) as usize])
}

/// The only one with this name, else with this prefix, else of this pattern. After `=` only the name will do.
fn by_name(word: &str, candidates: impl Iterator<Item = (Id, String)>) -> Option<Id> {
    let candidates: Vec<_> = candidates.collect();
    let (word, tries) = word.strip_prefix('=').map_or((word, 3), |exact| (exact, 1));
    let tests: [&dyn Fn(&str) -> bool; 3] =
        [&|name| name == word, &|name| name.starts_with(word), &|name| matches(word, name)];
    let mut rounds = tests[..tries].iter().map(|test| -> Vec<Id> {
        candidates.iter().filter(|(_, name)| test(name)).map(|(id, _)| *id).collect()
    });
    rounds.find(|found| !found.is_empty()).filter(|found| found.len() == 1).map(|found| found[0])
}

pub fn matches(pattern: &str, text: &str) -> bool {
    Pattern::new(pattern).is_ok_and(|pattern| pattern.matches(text))
}
