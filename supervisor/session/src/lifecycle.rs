//! From the first launch to the holder's exit. docs/architecture.md draws this table.

use std::time::Duration;

use persist_model::supervisor::Cause;
use persist_model::{Exit, Restart, State};
use serde::{Deserialize, Serialize};

use crate::HostState;
use crate::restart_policy::Relaunch;
use crate::time::Instant;

/// How long a program's first output waits for the client that is on its way.
const ATTACH_WAIT: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Stage {
    Launching {
        first: bool,
    },
    /// The program runs, but its output is left in the pty for the terminal that started it.
    AwaitingViewer {
        until: Instant,
    },
    Running,
    /// A stop has begun with a last look at what is running, and where.
    Inspecting {
        exit: Option<Exit>,
    },
    Stopping {
        exit: Option<Exit>,
    },
    /// The host is asked whether it is going down. `stop` is what was known when it was asked.
    Deciding {
        otherwise: Next,
        stop: Option<StopReason>,
    },
    /// Before a relaunch at `until`, the run's end is reported, and what it left behind is ended.
    ReportingExit {
        until: Instant,
    },
    CleaningUp {
        until: Instant,
    },
    BackOff {
        until: Instant,
    },
    /// Clients hear of the end only after the supervisor, so that what they ask next is already true.
    ReportingEnd {
        restarting: bool,
    },
    LeavingReport {
        restarting: bool,
    },
    Done,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Next {
    /// A launch that failed has no `exit`.
    ApplyPolicy {
        exit: Option<Exit>,
    },
    Relaunch,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum StopReason {
    Requested {
        restarting: bool,
    },
    Signalled,
    /// Its editor tab closed before anybody typed in it.
    Unused,
}

#[derive(Debug, Clone, Copy)]
pub enum Event {
    Launched,
    LaunchFailed,
    ViewerArrived,
    Stop(StopReason),
    Exited(Exit),
    Inspected,
    ProcessesEnded,
    Host(HostState),
    Reported { confirmed: bool },
    ReportLeft,
    Timer,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Action {
    Launch {
        first: bool,
    },
    /// Answered by [`Event::Inspected`].
    Inspect,
    /// Cut the active command short, and save in case there is no time to finish.
    BeginStop,
    EndProcesses,
    EndRun(Exit),
    /// Print why the launch failed, since nobody is waiting to hear it.
    AnnounceFailure,
    AskHost,
    /// This and the next two are answered by [`Event::Reported`].
    ReportExit {
        delay: Duration,
    },
    ReportFailure,
    ReportEnd {
        state: State,
        forget: bool,
    },
    LeaveReport,
    /// With `restarting`, clients should wait for the next holder.
    Finish {
        restarting: bool,
    },
}

/// What the decisions need to know of the rest of the session.
#[derive(Debug, Clone, Copy)]
pub struct Facts {
    pub policy: Restart,
    /// It is the user's plain shell, a person has typed in this run, and a terminal that can type is attached.
    pub attended_shell: bool,
    /// It is an editor's shell that nobody has typed in.
    pub unused: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Lifecycle {
    stage: Stage,
    stop: Option<StopReason>,
    cause: Cause,
    relaunch: Relaunch,
    run_began: Instant,
    /// A client is about to attach to the first run.
    expects_viewer: bool,
    reported_exits: u64,
    failed_to_start: bool,
}

impl Lifecycle {
    /// `recovered` says that a crashed holder has left the program running.
    pub fn begin(cause: Cause, recovered: bool, expects_viewer: bool, now: Instant) -> (Self, Vec<Action>) {
        let lost = Exit::default();
        let (stage, actions) = match cause {
            _ if recovered => (Stage::Running, vec![]),
            Cause::Recovery | Cause::Unknown => (
                Stage::Deciding { otherwise: Next::ApplyPolicy { exit: Some(lost) }, stop: None },
                vec![Action::EndRun(lost), Action::AskHost],
            ),
            _ => (Stage::Launching { first: true }, vec![Action::Launch { first: true }]),
        };
        let relaunch = Relaunch::new(cause == Cause::Boot);
        (
            Self {
                stage,
                stop: None,
                cause,
                relaunch,
                run_began: now,
                expects_viewer,
                reported_exits: 0,
                failed_to_start: false,
            },
            actions,
        )
    }

    pub fn step(&mut self, event: Event, facts: Facts, now: Instant) -> Vec<Action> {
        if let Event::Stop(reason) = event {
            self.stop.get_or_insert(reason);
        }
        let Some((stage, actions)) = self.transition(event, facts, now) else { return Vec::new() };
        tracing::debug!("{:?} + {event:?} = {stage:?}", self.stage);
        self.stage = stage;
        actions
    }

    fn transition(&mut self, event: Event, facts: Facts, now: Instant) -> Option<(Stage, Vec<Action>)> {
        use Stage::*;
        let stop = self.stop;
        let inspect = || (Inspecting { exit: None }, vec![Action::Inspect]);
        let decide = |otherwise, first: Option<Action>| {
            (Deciding { otherwise, stop }, first.into_iter().chain([Action::AskHost]).collect())
        };
        let end_run = |exit| decide(Next::ApplyPolicy { exit: Some(exit) }, Some(Action::EndRun(exit)));
        if matches!(event, Event::Launched | Event::LaunchFailed) {
            self.run_began = now;
        }
        Some(match (self.stage, event) {
            (Launching { .. }, Event::Launched) if stop.is_some() => inspect(),
            (Launching { first: true }, Event::Launched) if self.expects_viewer => {
                (AwaitingViewer { until: now + ATTACH_WAIT }, vec![])
            }
            (Launching { .. }, Event::Launched) => (Running, vec![]),
            (Launching { first: true }, Event::LaunchFailed) if self.cause == Cause::Requested => {
                self.failed_to_start = true;
                (ReportingEnd { restarting: false }, vec![Action::ReportFailure])
            }
            (Launching { .. }, Event::LaunchFailed) => {
                decide(Next::ApplyPolicy { exit: None }, Some(Action::AnnounceFailure))
            }

            (AwaitingViewer { .. }, Event::ViewerArrived) => (Running, vec![]),
            (AwaitingViewer { until }, Event::Timer) if now >= until => (Running, vec![]),
            (AwaitingViewer { .. } | Running, Event::Stop(_)) => inspect(),
            (AwaitingViewer { .. } | Running, Event::Exited(exit)) => end_run(exit),

            (Inspecting { .. }, Event::Exited(exit)) => (Inspecting { exit: Some(exit) }, vec![]),
            (Inspecting { exit }, Event::Inspected) => {
                (Stopping { exit }, vec![Action::BeginStop, Action::EndProcesses])
            }
            (Stopping { .. }, Event::Exited(exit)) => (Stopping { exit: Some(exit) }, vec![]),
            (Stopping { exit }, Event::ProcessesEnded) => end_run(exit.unwrap_or_default()),

            // The answer may be older than the shutdown that has since signalled us.
            (Deciding { otherwise, stop: known }, Event::Host(_)) if known != stop => decide(otherwise, None),
            (Deciding { otherwise, .. }, Event::Host(host)) => match self.stopped_as(host) {
                Some(state) => {
                    let forget =
                        facts.unused && (state == State::Interrupted || stop == Some(StopReason::Unused));
                    let restarting = stop == Some(StopReason::Requested { restarting: true })
                        || (stop == Some(StopReason::Signalled)
                            && state == State::Stopped
                            && host.restarting);
                    (ReportingEnd { restarting }, vec![Action::ReportEnd { state, forget }])
                }
                None => self.go_on(otherwise, facts, now),
            },

            (ReportingExit { until }, Event::Reported { .. }) => {
                self.reported_exits += 1;
                (CleaningUp { until }, vec![Action::EndProcesses])
            }
            (CleaningUp { .. }, Event::ProcessesEnded) if stop.is_some() => decide(Next::Relaunch, None),
            (CleaningUp { until }, Event::ProcessesEnded) => (BackOff { until }, vec![]),
            (BackOff { .. }, Event::Stop(_)) => decide(Next::Relaunch, None),
            (BackOff { until }, Event::Timer) if now >= until => decide(Next::Relaunch, None),

            (ReportingEnd { restarting }, Event::Reported { confirmed: false }) => {
                (LeavingReport { restarting }, vec![Action::LeaveReport])
            }
            (ReportingEnd { restarting }, Event::Reported { confirmed: true })
            | (LeavingReport { restarting }, Event::ReportLeft) => {
                (Done, vec![Action::Finish { restarting }])
            }
            _ => return None,
        })
    }

    /// The state of a session that ends because it was stopped, or because everything is.
    fn stopped_as(&self, host: HostState) -> Option<State> {
        // With no manager to ask, only a shutdown sends SIGTERM.
        let shutdown = host.shutting_down.unwrap_or(self.is_signalled());
        match self.stop {
            Some(StopReason::Signalled) | None if shutdown => Some(State::Interrupted),
            Some(_) => Some(State::Stopped),
            None => None,
        }
    }

    fn go_on(&mut self, next: Next, facts: Facts, now: Instant) -> (Stage, Vec<Action>) {
        let Next::ApplyPolicy { exit } = next else {
            return (Stage::Launching { first: false }, vec![Action::Launch { first: false }]);
        };
        if let Some(delay) = self.relaunch.after(facts.policy, exit, now.since(self.run_began)) {
            return (Stage::ReportingExit { until: now + delay }, vec![Action::ReportExit { delay }]);
        }
        // A person who leaves a shell is done with it. One that a signal ended, or that we lost, is kept.
        let forget = facts.attended_shell && exit.is_some_and(|exit| exit.code.is_some());
        (Stage::ReportingEnd { restarting: false }, vec![Action::ReportEnd { state: State::Exited, forget }])
    }

    pub fn deadline(&self) -> Option<Instant> {
        match self.stage {
            Stage::AwaitingViewer { until } | Stage::BackOff { until } => Some(until),
            _ => None,
        }
    }

    pub fn is_first_launch(&self) -> bool {
        self.stage == Stage::Launching { first: true }
    }

    /// Whether the first launch failed while somebody was waiting to hear of it.
    pub fn has_failed_to_start(&self) -> bool {
        self.failed_to_start
    }

    pub fn awaits_viewer(&self) -> bool {
        matches!(self.stage, Stage::AwaitingViewer { .. })
    }

    pub fn is_ending_processes(&self) -> bool {
        matches!(self.stage, Stage::Stopping { .. } | Stage::CleaningUp { .. })
    }

    /// Whether it waits for no work of the holder's, and is not on its way out.
    pub fn is_steady(&self) -> bool {
        matches!(self.stage, Stage::Running | Stage::BackOff { .. })
    }

    pub fn is_done(&self) -> bool {
        self.stage == Stage::Done
    }

    pub fn is_stop_requested(&self) -> bool {
        self.stop.is_some()
    }

    pub fn is_signalled(&self) -> bool {
        self.stop == Some(StopReason::Signalled)
    }

    /// Counts the runs whose end has been reported, and that are followed by another.
    pub fn reported_exits(&self) -> u64 {
        self.reported_exits
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: Instant = Instant(Duration::ZERO);
    const LEFT: Exit = Exit { code: Some(1), signal: None };
    const KILLED: Exit = Exit { code: None, signal: Some(9) };
    const UP: Event = Event::Host(HostState { shutting_down: Some(false), restarting: false });
    const DOWN: Event = Event::Host(HostState { shutting_down: Some(true), restarting: false });

    /// How a running session ends after `events`, and whether it is forgotten.
    fn end(attended_shell: bool, unused: bool, events: &[Event]) -> (State, bool) {
        let facts = Facts { policy: Restart::No, attended_shell, unused };
        let mut lifecycle = Lifecycle::begin(Cause::Recovery, true, false, START).0;
        let actions: Vec<_> = events.iter().flat_map(|&event| lifecycle.step(event, facts, START)).collect();
        let Some(&Action::ReportEnd { state, forget }) = actions.last() else { panic!("{actions:?}") };
        (state, forget)
    }

    #[test]
    fn only_a_shell_that_a_person_left_is_forgotten() {
        assert_eq!(end(true, false, &[Event::Exited(LEFT), UP]), (State::Exited, true));
        assert_eq!(end(false, false, &[Event::Exited(LEFT), UP]), (State::Exited, false));
        assert_eq!(end(true, false, &[Event::Exited(KILLED), UP]), (State::Exited, false));
        assert_eq!(end(true, false, &[Event::Exited(Exit::default()), UP]), (State::Exited, false));
        assert_eq!(end(true, false, &[Event::Exited(LEFT), DOWN]), (State::Interrupted, false));
    }

    #[test]
    fn a_shutdown_that_follows_the_shells_exit_at_once_is_not_taken_for_leaving() {
        let events = [Event::Exited(LEFT), Event::Stop(StopReason::Signalled), UP, DOWN];
        assert_eq!(end(true, false, &events), (State::Interrupted, false));
    }

    #[test]
    fn an_unused_tab_is_forgotten_unless_somebody_stopped_it() {
        let stop = |reason, host| {
            end(false, true, &[Event::Stop(reason), Event::Inspected, Event::ProcessesEnded, host])
        };
        assert_eq!(stop(StopReason::Unused, UP), (State::Stopped, true));
        assert_eq!(stop(StopReason::Signalled, DOWN), (State::Interrupted, true));
        assert_eq!(stop(StopReason::Requested { restarting: false }, UP), (State::Stopped, false));
    }
}
