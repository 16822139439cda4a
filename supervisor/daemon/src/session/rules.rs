//! Decisions about a session's record. No I/O, and no clock.

use std::time::Duration;

use persist_model::holder::{Live, Report};
use persist_model::supervisor::{Prune, Summary};
use persist_model::{EventKind, HOLDER_KILLED, HOLDER_LOST, Record, State, Status, Timestamp};

/// Whether a holder's request to forget the session agrees with our own record, which has its last status.
pub fn may_forget(record: &Record, declared: bool) -> bool {
    let disposable = match record.status.state {
        State::Exited => record.spec.launch.plain_shell,
        State::Stopped | State::Interrupted => record.is_untouched(),
        State::Running | State::Restarting | State::Unknown(_) => false,
    };
    disposable && !declared
}

/// Whether a report from the inbox is from a holder that has since had a successor.
pub fn is_superseded(report: &Report, known: &Record) -> bool {
    known.status.runs > report.status.runs
        || report.events.last().is_some_and(|last| known.last_event > last.number)
}

/// Corrects the report of a holder that took our SIGTERM for a shutdown.
pub fn relabel_as_stopped(report: &mut Report) {
    if report.status.state == State::Interrupted {
        (report.status.state, report.status.reason) = (State::Stopped, Some("by request".to_owned()));
        report.forget = false;
        for event in report.events.iter_mut().filter(|event| event.what == EventKind::Interrupted) {
            event.what = EventKind::Stopped;
        }
    }
}

/// For a session whose holder went without a last report, and was last known to be `alive` then.
pub fn mark_interrupted(status: &mut Status, alive: Timestamp) {
    end(status, State::Interrupted, HOLDER_LOST, status.last_activity.max(alive));
}

/// For a session whose holder had to be killed.
pub fn mark_stopped(status: &mut Status, now: Timestamp) {
    end(status, State::Stopped, HOLDER_KILLED, now);
}

fn end(status: &mut Status, state: State, reason: &str, time: Timestamp) {
    (status.state, status.pid, status.scope, status.exit) = (state, None, None, None);
    (status.reason, status.ended) = (Some(reason.to_owned()), Some(time));
}

/// The part of [`is_prunable`] that the record alone decides.
pub fn may_be_prunable(record: &Record, rules: Prune, now: Timestamp) -> bool {
    let finished = match record.status.state {
        State::Exited | State::Stopped => true,
        State::Interrupted => rules.interrupted,
        State::Running => record.spec.auto_named,
        State::Restarting | State::Unknown(_) => false,
    };
    let last = record.status.ended.unwrap_or_default().max(record.status.last_activity);
    let is_old = Duration::from_millis(now.0.saturating_sub(last.0)) >= rules.older_than;
    finished && is_old && rules.only.is_none_or(|id| id == record.id) && !record.spec.is_declared()
}

pub fn is_prunable(Summary { record, live, boot, .. }: &Summary, rules: Prune, now: Timestamp) -> bool {
    let is_idle = |live: &Live| live.clients.is_empty() && !live.busy && live.active_command.is_none();
    let unused = !record.status.state.is_live() || live.as_ref().is_some_and(is_idle);
    may_be_prunable(record, rules, now) && unused && !boot
}

#[cfg(test)]
mod tests {
    use persist_model::holder::RaisedEvent;

    use super::*;
    use crate::testing::shell;

    fn tab(state: State) -> Record {
        let mut record = shell(state);
        record.spec.auto_named = true;
        record
    }

    #[test]
    fn only_a_shell_that_exited_or_an_unused_tab_may_be_forgotten() {
        let (mut job, mut used) = (shell(State::Exited), tab(State::Interrupted));
        (job.spec.launch.plain_shell, used.status.used) = (false, true);
        for record in [shell(State::Exited), tab(State::Stopped), tab(State::Interrupted)] {
            assert!(may_forget(&record, false) && !may_forget(&record, true));
        }
        for record in [job, used, shell(State::Stopped), shell(State::Interrupted), tab(State::Running)] {
            assert!(!may_forget(&record, false), "{:?}", record.status);
        }
    }

    fn ending(state: State, runs: u32, number: u64, what: EventKind) -> Report {
        let events = vec![RaisedEvent { number, time: Timestamp(0), what }];
        Report { status: Status { state, runs, ..Status::default() }, events, ..Report::default() }
    }

    #[test]
    fn a_report_in_the_inbox_does_not_undo_a_later_run() {
        let mut known = shell(State::Running);
        (known.status.runs, known.last_event) = (2, 7);
        let superseded =
            |runs, number| is_superseded(&ending(State::Stopped, runs, number, EventKind::Stopped), &known);
        assert_eq!(
            [(1, 8), (2, 6), (2, 7), (2, 8)].map(|(r, n)| superseded(r, n)),
            [true, true, false, false]
        );
    }

    #[test]
    fn a_stop_by_signal_is_a_stop_and_forgets_nothing() {
        let mut report = Report { forget: true, ..ending(State::Interrupted, 1, 1, EventKind::Interrupted) };
        relabel_as_stopped(&mut report);
        assert_eq!(
            (report.status.state, &report.events[0].what, report.forget),
            (State::Stopped, &EventKind::Stopped, false)
        );
    }

    #[test]
    fn a_running_tab_is_pruned_only_if_it_is_known_to_be_idle_and_old() {
        let record = tab(State::Running);
        let (rules, left) =
            (Prune { older_than: Duration::from_secs(1), ..Prune::default() }, record.created.0);
        let prunable = |live, boot, age| {
            let record = record.clone();
            let summary = Summary { record, live, boot, silent: false, unsaved: false, awaited: Vec::new() };
            is_prunable(&summary, rules, Timestamp(left + age))
        };
        assert!(prunable(Some(Live::default()), false, 1000));
        assert!(!prunable(Some(Live::default()), false, 999));
        assert!(!prunable(Some(Live::default()), true, 1000));
        assert!(!prunable(Some(Live { busy: true, ..Live::default() }), false, 1000));
        assert!(!prunable(Some(Live { clients: vec![1], ..Live::default() }), false, 1000));
        assert!(!prunable(None, false, 1000));
    }
}
