//! The sessions in their order, the filter and the selection.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use persist_client::info::SessionInfo;

/// Over less time than this, a CPU rate is mostly rounding.
const LEAST_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Board {
    sessions: Vec<SessionInfo>,
    meters: HashMap<String, Meter>,
    filter: String,
    /// An id, so that the selection stays on its session when the rows move.
    selected: Option<String>,
    /// Where the selection goes if that session is not listed.
    last_position: usize,
}

struct Meter {
    since: Instant,
    cpu_seconds: f64,
    percent: Option<f64>,
}

impl Board {
    pub fn update(&mut self, sessions: Vec<SessionInfo>, now: Instant) {
        self.last_position = self.position().unwrap_or(0);
        let measure = |session: &SessionInfo| {
            let cpu_seconds = session.usage?.cpu_seconds;
            let meter = match self.meters.remove(&session.id) {
                Some(meter) if now - meter.since < LEAST_INTERVAL => meter,
                earlier => {
                    let rate = |old: Meter| {
                        (cpu_seconds - old.cpu_seconds).max(0.0) / (now - old.since).as_secs_f64()
                    };
                    Meter { since: now, cpu_seconds, percent: earlier.map(|old| 100.0 * rate(old)) }
                }
            };
            Some((session.id.clone(), meter))
        };
        self.meters = sessions.iter().filter_map(measure).collect();
        self.sessions = sessions;
        self.sort();
        if self.selected.is_none() {
            self.step(0);
        }
    }

    /// Takes in what an action has changed, ahead of the next list.
    pub fn put(&mut self, session: SessionInfo) {
        let usage = self.find(&session.id).and_then(|old| old.usage).filter(|_| session.state.is_live());
        self.remove(&session.id);
        self.sessions.push(SessionInfo { usage, ..session });
        self.sort();
    }

    pub fn remove(&mut self, id: &str) {
        self.last_position = self.position().unwrap_or(0);
        self.sessions.retain(|session| session.id != id);
    }

    fn sort(&mut self) {
        self.sessions.sort_by(|a, b| (a.attention(), &a.name).cmp(&(b.attention(), &b.name)));
    }

    pub fn all(&self) -> impl Iterator<Item = &SessionInfo> {
        self.sessions.iter()
    }

    pub fn find(&self, id: &str) -> Option<&SessionInfo> {
        self.all().find(|session| session.id == id)
    }

    /// Those that pass the filter.
    pub fn rows(&self) -> Vec<&SessionInfo> {
        let wanted = self.filter.to_lowercase();
        let matches = |session: &&SessionInfo| {
            let texts = [
                Some(session.name.clone()),
                Some(session.doing()),
                session.title.clone(),
                session.label.clone(),
            ];
            texts.iter().flatten().any(|text| text.to_lowercase().contains(&wanted))
        };
        self.all().filter(matches).collect()
    }

    /// In percent of one CPU.
    pub fn cpu(&self, session: &SessionInfo) -> Option<f64> {
        self.meters.get(&session.id)?.percent
    }

    /// Selects the best match: the name that begins so, before a command or a title that has it.
    pub fn set_filter(&mut self, filter: &str) {
        if filter == self.filter {
            return;
        }
        self.step(0);
        (self.filter, self.last_position) = (filter.to_owned(), 0);
        let named = self.all().filter(|session| !filter.is_empty() && session.name.starts_with(filter));
        if let Some(best) = named.min_by_key(|session| session.name != filter) {
            self.selected = Some(best.id.clone());
        }
    }

    pub fn position(&self) -> Option<usize> {
        let rows = self.rows();
        let found = rows.iter().position(|session| Some(&session.id) == self.selected.as_ref());
        found.or(rows.len().checked_sub(1).map(|last| last.min(self.last_position)))
    }

    pub fn selected(&self) -> Option<&SessionInfo> {
        self.position().map(|position| self.rows()[position])
    }

    pub fn select(&mut self, id: String) {
        self.selected = Some(id);
    }

    pub fn step(&mut self, by: isize) {
        let rows = self.rows();
        let to = self.position().map(|position| position.saturating_add_signed(by).min(rows.len() - 1));
        self.selected = to.map(|to| rows[to].id.clone()).or(self.selected.clone());
    }
}

#[cfg(test)]
mod tests {
    use persist_client::info::UsageInfo;
    use persist_model::State;

    use super::*;

    fn session(name: &str, state: State, cpu_seconds: f64) -> SessionInfo {
        let usage = Some(UsageInfo { memory_bytes: 0, cpu_seconds, tasks: 1 });
        SessionInfo { name: name.into(), id: name.into(), state, usage, ..SessionInfo::default() }
    }

    #[test]
    fn the_selection_follows_its_session_and_cpu_is_a_rate() {
        let (mut board, now) = (Board::default(), Instant::now());
        board.update(vec![session("a", State::Running, 1.0), session("b", State::Running, 1.0)], now);
        board.step(1);
        board.update(
            vec![session("a", State::Exited, 1.0), session("b", State::Running, 2.0)],
            now + Duration::from_secs(2),
        );
        let selected = board.selected().unwrap();
        assert_eq!((board.position(), &*selected.name, board.cpu(selected)), (Some(0), "b", Some(50.0)));
    }
}
