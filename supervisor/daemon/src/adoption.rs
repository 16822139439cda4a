//! Which session an editor's tab gets. No I/O, and no clock.

use persist_model::supervisor::Tab;
use persist_model::{Record, Restart, SessionId, Spec, State, Timestamp};

pub struct Candidate {
    pub record: Record,
    /// A terminal has it, or is on its way to it.
    pub taken: bool,
}

#[derive(Debug, Default, PartialEq)]
pub struct Choice {
    /// `None` means a new shell.
    pub take: Option<SessionId>,
    /// Shells that nobody typed in, and that nobody will.
    pub discard: Vec<SessionId>,
}

/// Whether the session is worth asking about. A frozen holder keeps the tab waiting, so no other is asked.
pub fn is_candidate(tab: &Tab, fresh: &Spec, Record { spec, .. }: &Record) -> bool {
    let is_own = tab.identity.is_some() && spec.tab == tab.identity;
    spec.adoptable && (spec.workspace == fresh.workspace || is_own)
}

/// `fresh` is the shell that the tab would make for itself.
pub fn choose(tab: &Tab, fresh: &Spec, candidates: &[Candidate]) -> Choice {
    let is_own = |record: &Record| {
        tab.identity.is_some() && record.spec.tab == tab.identity && tag(record) != Some(Tab::RETURNED)
    };
    // An editor relaunches an untouched tab to give it a new environment, which only a new shell can have.
    let is_discardable =
        |record: &Record| record.is_untouched() && (is_own(record) || !record.status.state.is_live());
    let records = || candidates.iter().map(|candidate| &candidate.record);
    let discard = records().filter(|record| is_discardable(record)).map(|record| record.id).collect();
    let own = records().find(|record| is_own(record) && !is_discardable(record));
    let free = candidates.iter().filter(|candidate| !candidate.taken).map(|candidate| &candidate.record);
    let orphan = free
        .filter(|_| !tab.by_program && !tab.never_adopts)
        .filter(|record| suits(record, fresh) && is_orphan(record, tab.window_opened))
        .max_by_key(|record| left_at(record));
    Choice { take: own.or(orphan).map(|record| record.id), discard }
}

/// Whether the shell can stand in for the one that was asked for.
fn suits(record: &Record, fresh: &Spec) -> bool {
    let (spec, asked) = (&record.spec, &fresh.launch.cwd);
    // A split, or "Open in Integrated Terminal", is for one directory.
    let folders = [&fresh.workspace.as_str().into(), &spec.launch.cwd, &record.status.cwd];
    spec.adoptable
        && !matches!(tag(record), Some(Tab::CLOSED | Tab::PROGRAM))
        && !record.is_untouched()
        && spec.restart == Restart::No
        && spec.resume.is_none()
        && spec.workspace == fresh.workspace
        && spec.launch.program() == fresh.launch.program()
        && folders.into_iter().any(|folder| folder.path() == asked.path())
}

/// A tab that was closed a moment ago has yet to tag its shell, so one that left during this window is no orphan.
fn is_orphan(record: &Record, window_opened: Timestamp) -> bool {
    match record.status.state {
        State::Interrupted => true,
        State::Running => left_at(record) <= window_opened || tag(record) == Some(Tab::RETURNED),
        State::Restarting | State::Exited | State::Stopped | State::Unknown(_) => false,
    }
}

fn tag(record: &Record) -> Option<&str> {
    record.spec.tags.get(Tab::TAG).map(String::as_str)
}

fn left_at(Record { status, .. }: &Record) -> Timestamp {
    status.detached.or(status.ended).or(status.started).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use persist_model::{History, Launch};

    use super::*;

    const WINDOW: u64 = 1_000_000;

    fn fresh() -> Spec {
        let (command, cwd, env) = (vec!["/bin/bash".into()], "/app".into(), Default::default());
        let launch = Launch { command, plain_shell: true, cwd, env, ..Launch::default() };
        let history = History { lines: 0, bytes: 0, on_disk: true, log_size: 0 };
        Spec { auto_named: true, adoptable: true, ..Spec::new(launch, history) }
    }

    fn detached(at: u64) -> Candidate {
        let mut record = Record::new("app-1".parse().unwrap(), fresh());
        let status = &mut record.status;
        (status.state, status.used, status.detached) = (State::Running, true, Some(Timestamp(at)));
        Candidate { record, taken: false }
    }

    fn choice(candidates: &[Candidate]) -> Choice {
        let tab = Tab { identity: Some("ours".into()), window_opened: Timestamp(WINDOW), ..Tab::default() };
        choose(&tab, &fresh(), candidates)
    }

    #[test]
    fn a_shell_that_was_left_in_this_window_is_adopted_only_if_it_was_given_back() {
        let mut left = [detached(WINDOW + 1000)];
        assert_eq!(choice(&left).take, None);
        left[0].record.spec.tags.insert(Tab::TAG.into(), Tab::RETURNED.into());
        assert_eq!(choice(&left).take, Some(left[0].record.id));
    }

    #[test]
    fn a_shell_of_another_workspace_is_a_candidate_only_for_its_own_tab() {
        let mut record = detached(10).record;
        record.spec.workspace = "/other".into();
        assert!(!is_candidate(&Tab::default(), &fresh(), &record));
        record.spec.tab = Some("ours".into());
        assert!(is_candidate(&Tab { identity: Some("ours".into()), ..Tab::default() }, &fresh(), &record));
    }

    #[test]
    fn the_shell_that_was_left_last_comes_back_first() {
        let shells = [detached(10), detached(30), detached(20)];
        assert_eq!(choice(&shells).take, Some(shells[1].record.id));
    }

    #[test]
    fn a_tab_prefers_its_own_even_before_its_old_client_has_gone() {
        let mut shells = [detached(10), Candidate { taken: true, ..detached(5) }];
        shells[1].record.spec.tab = Some("ours".into());
        assert_eq!(choice(&shells).take, Some(shells[1].record.id));
    }

    #[test]
    fn only_a_free_shell_like_the_one_asked_for_is_adopted() {
        let changes: [fn(&mut Candidate); 10] = [
            |shell| _ = shell.record.spec.tags.insert(Tab::TAG.into(), Tab::CLOSED.into()),
            |shell| _ = shell.record.spec.tags.insert(Tab::TAG.into(), Tab::PROGRAM.into()),
            |shell| shell.taken = true,
            |shell| shell.record.spec.adoptable = false,
            |shell| shell.record.spec.restart = Restart::Always,
            |shell| shell.record.spec.resume = Some("agent --continue".into()),
            |shell| shell.record.spec.workspace = "/other".into(),
            |shell| shell.record.spec.launch.command = vec!["zsh".into()],
            |shell| shell.record.status.state = State::Stopped,
            |shell| shell.record.status.used = false,
        ];
        for (index, change) in changes.into_iter().enumerate() {
            let mut shell = detached(10);
            change(&mut shell);
            assert_eq!(choice(&[shell]), Choice::default(), "change {index}");
        }
    }
}
