//! What `-t` names: `session:window.pane`, any part of it, or an id.

use glob::Pattern;
use persist_model::layout::{Axis, Id, Place, Rect, Window};
use persist_model::{Fault, Result};

use crate::call::Call;
use crate::errors::refusal;
use crate::geometry;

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
    pub call: &'a Call<'a>,
    pub current: Place,
}

impl Finder<'_> {
    pub fn find(&self, target: &str, kind: Kind) -> Result<Place> {
        if matches!(target, "~" | "{marked}") {
            return self.call.marked().ok_or_else(|| refusal("no marked target"));
        }
        if matches!(target, "=" | "{mouse}") {
            return Err(refusal("no mouse target"));
        }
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
            Some(pane) => self.best(place, |found| {
                found.pane == pane
                    && match window {
                        Some(_) => (found.session, found.index) == (place.session, place.index),
                        None => anywhere || found.session == place.session,
                    }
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
    pub fn find_index(&self, target: &str) -> Result<(Place, Option<u32>)> {
        let Parts { session, window, pane, .. } = Parts::split(target, Kind::Window);
        if pane.is_some() {
            return Err(refusal("can't specify pane here"));
        }
        let (server, within) = (&self.call.server, self.session_or_current(session)?);
        let Some(word) = window else { return Ok((within, None)) };
        if let Some(index) = index(word).or_else(|| within.index.checked_add_signed(offset(word)?)) {
            let exists = server.sessions[&within.session].links.contains_key(&index);
            return Ok((if exists { server.in_window(within.session, index) } else { within }, Some(index)));
        }
        match self.window(within, word, session.is_none()) {
            Some(place) => Ok((place, Some(place.index))),
            None => Ok((self.find(target, Kind::Window)?, None)),
        }
    }

    /// As much of a target as there is, for the commands that go on without the rest.
    pub fn find_nearest(&self, target: &str) -> Option<Place> {
        let Parts { session, window, .. } = Parts::split(target, Kind::Pane);
        let window = window.map(|window| format!("{}:{window}", session.unwrap_or_default()));
        let session = session.map(|session| format!("{session}:"));
        let mut targets = [Some(target), window.as_deref(), session.as_deref()].into_iter().flatten();
        targets.find_map(|target| self.find(target, Kind::Pane).ok())
    }

    /// A window may have several links. Those near `within` are preferred, and then the active ones.
    fn best(&self, within: Place, wanted: impl Fn(&Place) -> bool) -> Option<Place> {
        let server = &self.call.server;
        let rank = |place: &Place| {
            (place.session != within.session, server.sessions[&place.session].active() != place.index)
        };
        server.places().into_iter().filter(wanted).min_by_key(rank)
    }

    fn session_or_current(&self, word: Option<&str>) -> Result<Place> {
        word.map_or(Ok(self.current), |word| self.session(word).ok_or_else(|| missing("session", word)))
    }

    fn session(&self, word: &str) -> Option<Place> {
        let server = &self.call.server;
        let found = match id(word, '$') {
            Some(id) => server.sessions.contains_key(&id).then_some(id),
            None => by_name(word, server.sessions.iter().map(|(&id, session)| (id, session.name.clone())))
                .or_else(|| Some(self.call.client_named(word)?.session)),
        };
        found.map(|session| server.in_session(session))
    }

    fn window(&self, within: Place, word: &str, anywhere: bool) -> Option<Place> {
        let server = &self.call.server;
        if let Some(window) = id(word, '@') {
            let place = self.best(within, |place| {
                place.window == window && (anywhere || place.session == within.session)
            })?;
            return Some(server.in_window(place.session, place.index));
        }
        let session = &server.sessions[&within.session];
        let order: Vec<u32> = session.links.keys().copied().collect();
        let named = |&index: &u32| (index, self.call.window_name(server.in_window(within.session, index)));
        let found = match word {
            "!" | "{last}" => session.recent().get(1).copied(),
            "^" | "{start}" => order.first().copied(),
            "$" | "{end}" => order.last().copied(),
            _ => step(&order, session.active(), word)
                .or_else(|| index(word).filter(|index| order.contains(index)))
                .or_else(|| by_name(word, order.iter().map(named))),
        };
        found.map(|index| server.in_window(within.session, index))
    }

    fn pane(&self, within: Place, word: &str) -> Option<Place> {
        let window = &self.call.server.windows[&within.window];
        let first = self.call.settings(within).count("pane-base-index");
        let found = match word.trim_start_matches('{').trim_end_matches('}') {
            "!" | "last" => window.selected.iter().rev().nth(1).copied(),
            "up-of" => neighbour(window, window.active(), Axis::Y, false),
            "down-of" => neighbour(window, window.active(), Axis::Y, true),
            "left-of" => neighbour(window, window.active(), Axis::X, false),
            "right-of" => neighbour(window, window.active(), Axis::X, true),
            name => step(&window.panes, window.active(), word)
                .or_else(|| window.panes.get(index(word)?.checked_sub(first)? as usize).copied())
                .or_else(|| at_edge(window, name)),
        };
        found.map(|pane| Place { pane, ..within })
    }
}

/// Of the panes on one side of `pane`, the one that was active last.
pub fn neighbour(window: &Window, pane: Id, axis: Axis, forwards: bool) -> Option<Id> {
    let mut found = geometry::neighbours(&window.layout, pane, axis, forwards);
    found.sort_by_key(|&pane| window.position(pane));
    window.selected.iter().rfind(|pane| found.contains(pane)).or(found.first()).copied()
}

/// The pane at `top`, `bottom-left` and the like.
fn at_edge(window: &Window, name: &str) -> Option<Id> {
    let (width, height) = (window.layout.width, window.layout.height);
    let (mut x, mut y) = (width / 2, height / 2);
    for side in name.split('-') {
        match side {
            "top" => y = 0,
            "bottom" => y = height - 1,
            "left" => x = 0,
            "right" => x = width - 1,
            _ => return None,
        }
    }
    let covers = |rect: &Rect| {
        (rect.left..=rect.left + rect.width).contains(&x) && (rect.top..=rect.top + rect.height).contains(&y)
    };
    window.layout.rects().into_iter().find(|(_, rect)| covers(rect)).map(|(pane, _)| pane)
}

/// `+`, `-2` and the like.
fn offset(word: &str) -> Option<i32> {
    match word {
        "+" | "{next}" => Some(1),
        "-" | "{previous}" => Some(-1),
        _ => word.parse().ok().filter(|_| word.starts_with(['+', '-'])),
    }
}

/// Goes round.
pub fn step(order: &[u32], from: u32, word: &str) -> Option<u32> {
    let at = order.iter().position(|&id| id == from)? as i64;
    Some(order[(at + i64::from(offset(word)?)).rem_euclid(order.len() as i64) as usize])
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
    // To glob, two stars in a row are about folders.
    let mut pattern = pattern.replace("[^", "[!");
    while pattern.contains("**") {
        pattern = pattern.replace("**", "*");
    }
    Pattern::new(&pattern).is_ok_and(|pattern| pattern.matches(text))
}
