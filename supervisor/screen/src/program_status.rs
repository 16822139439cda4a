//! The records of the program status protocol, OSC 7501, in which a program says what it is doing.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use persist_history::params::push_osc;
use persist_model::{AgentState, ProgramStatus};
use serde::{Deserialize, Serialize};

/// The answer that tells a program that its reports are understood.
pub const SUPPORTED: &[u8] = b"\x1b]7501;?\x1b\\";

const MAX_REPORT: usize = 4096;
const MAX_TITLE: usize = 192;
const MAX_DEPTH: usize = 8;
const MAX_RECORDS: usize = 64;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct StatusRecords {
    /// By their ids, which are paths. That of the program itself is empty.
    records: BTreeMap<String, ProgramStatus>,
    /// Counts the reports, also those that change nothing.
    #[serde(skip)]
    serial: u64,
}

impl StatusRecords {
    /// Takes the text of a report. One that breaks the protocol's rules is dropped whole.
    pub fn report(&mut self, text: &str) {
        match parse(text) {
            Some((id, Some(status))) => self.set(id, status),
            Some((id, None)) => self.clear(id),
            None => {}
        }
    }

    pub fn set(&mut self, id: &str, status: ProgramStatus) {
        if id.is_empty() || self.records.len() < MAX_RECORDS || self.records.contains_key(id) {
            self.records.insert(id.to_owned(), status);
            self.serial += 1;
        }
    }

    /// Removes a record and those below it.
    pub fn clear(&mut self, id: &str) {
        let is_below = |rest: &str| id.is_empty() || rest.is_empty() || rest.starts_with('/');
        self.retain(|other, _| !other.strip_prefix(id).is_some_and(is_below));
    }

    /// At a shell's prompt the program has gone, and only how its work ended is still true.
    pub fn end_command(&mut self) {
        self.retain(|_, status| status.state.is_outcome());
    }

    pub fn forget_text(&mut self) {
        self.records.values_mut().for_each(|status| (status.title, status.message) = (None, None));
    }

    fn retain(&mut self, keep: impl Fn(&str, &ProgramStatus) -> bool) {
        let count = self.records.len();
        self.records.retain(|id, status| keep(id, status));
        self.serial += u64::from(self.records.len() != count);
    }

    pub fn serial(&self) -> u64 {
        self.serial
    }

    /// The program's own record, unless another is blocked. Without one, the most pressing of the others.
    pub fn summary(&self) -> Option<ProgramStatus> {
        use AgentState::{Blocked, Done, Error, Idle, Working};
        let (own, first) = (self.records.get(""), |state| self.records.values().find(|it| it.state == state));
        let status =
            first(Blocked).or(own).or_else(|| [Working, Error, Done, Idle].into_iter().find_map(first))?;
        let app = own.and_then(|own| own.app.clone()).or_else(|| status.app.clone());
        Some(ProgramStatus { app, ..status.clone() })
    }

    /// Appends what takes a terminal from `old` to this.
    pub fn write_change(&self, old: &Self, out: &mut Vec<u8>) {
        if self.records == old.records {
            return;
        }
        old.write_undo(out);
        for (id, status) in &self.records {
            let encode = |text: &Option<String>| text.as_ref().map(|text| STANDARD.encode(text));
            let pairs = [
                ("id", Some(id.clone()).filter(|id| !id.is_empty())),
                ("app", status.app.clone()),
                ("kind", status.kind.clone()),
                ("progress", status.progress.map(|progress| progress.to_string())),
                ("title", encode(&status.title)),
                ("msg", encode(&status.message)),
            ];
            let rest: String =
                pairs.into_iter().filter_map(|(key, value)| Some(format!(":{key}={}", value?))).collect();
            push_osc(out, &["7501;state=", status.state.as_str(), &rest]);
        }
    }

    pub fn write_undo(&self, out: &mut Vec<u8>) {
        if !self.records.is_empty() {
            push_osc(out, &["7501;state=clear"]);
        }
    }
}

/// A record's id, and its status unless it is to be cleared.
fn parse(text: &str) -> Option<(&str, Option<ProgramStatus>)> {
    let value = |key: &str| text.rsplit(':').find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='));
    let decode = |key, limit: usize| {
        let Some(encoded) = value(key).filter(|encoded| !encoded.is_empty()) else { return Some(None) };
        let text = String::from_utf8(STANDARD_NO_PAD.decode(encoded.trim_end_matches('=')).ok()?).ok()?;
        (text.len() <= limit && !text.contains(char::is_control)).then_some(Some(text))
    };
    let name = |key| value(key).filter(|name| ProgramStatus::is_name(name)).map(str::to_owned);
    let is_path = |id: &str| id.split('/').count() <= MAX_DEPTH && id.split('/').all(ProgramStatus::is_name);
    if text.len() > MAX_REPORT || !value("id").is_none_or(is_path) {
        return None;
    }
    let (id, state) = (value("id").unwrap_or(""), value("state")?);
    if state == "clear" {
        return Some((id, None));
    }
    let state = state.parse().ok()?;
    let status = ProgramStatus {
        state,
        app: name("app"),
        kind: name("kind").filter(|_| state == AgentState::Blocked),
        progress: value("progress").and_then(|text| text.parse().ok()).filter(|&percent| percent <= 100),
        title: decode("title", MAX_TITLE)?,
        message: decode("msg", ProgramStatus::MAX_MESSAGE)?,
    };
    Some((id, Some(status)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(reports: &[&str]) -> StatusRecords {
        let mut records = StatusRecords::default();
        reports.iter().for_each(|report| records.report(report));
        records
    }

    fn state(reports: &[&str]) -> Option<&'static str> {
        after(reports).summary().map(|status| status.state.as_str())
    }

    #[test]
    fn a_blocked_child_comes_before_its_parent_and_a_clear_takes_a_subtree() {
        let tree = ["state=done:app=a", "state=working:id=x", "state=blocked:id=x/y", "state=error:id=xx"];
        assert_eq!(state(&tree[..2]), Some("done"));
        assert_eq!(state(&tree), Some("blocked"));
        assert_eq!(after(&tree).summary().unwrap().app.as_deref(), Some("a"));
        assert_eq!(state(&[tree[1], tree[2], tree[3], "state=clear:id=x"]), Some("error"));
        assert_eq!(state(&[tree[0], tree[2], "state=clear"]), None);
    }

    #[test]
    fn a_report_that_breaks_a_rule_changes_nothing() {
        let long = format!("state=done:msg={}", STANDARD.encode("x".repeat(2049)));
        let deep = format!("state=blocked:id=a{}", "/a".repeat(8));
        for bad in ["state=odd", "msg=aGk", "state=done:msg=!", "state=done:msg=Gw==", &long, &deep] {
            assert_eq!(state(&["state=idle", bad]), Some("idle"), "{bad}");
        }
        assert_eq!(state(&["state=idle", "new=1:state=done:msg=aGk"]), Some("done"));
    }

    #[test]
    fn the_records_are_bounded_and_the_programs_own_always_fits() {
        let mut records = StatusRecords::default();
        (0..1000).for_each(|id| records.report(&format!("state=working:id={id}")));
        records.report("state=done");
        assert_eq!(records.records.len(), MAX_RECORDS + 1);
        assert_eq!(records.summary().unwrap().state, AgentState::Done);
    }
}
