//! The states of a session as the supervisor sees it, and the transitions between them. No I/O, and no clock.

use std::time::{Duration, Instant};

use persist_model::supervisor::Cause;
use persist_model::{Launcher, State, Status};

/// How long the successor of a holder that crashed may take to claim the session.
const RECOVERY_TIMEOUT: Duration = Duration::from_secs(15);
/// How often systemd is asked whether it still means to start that successor.
const RECOVERY_POLL: Duration = Duration::from_millis(250);
/// Under `direct`, the supervisor replaces at most this many holders of a session within `CRASH_WINDOW`.
const MAX_CRASHES: usize = 5;
const CRASH_WINDOW: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Phase {
    /// There is no holder.
    #[default]
    Vacant,
    /// A holder has been asked for, and has not claimed the session yet.
    Launching,
    /// There is a holder, and its first report has not come.
    Starting,
    /// The holder reports over its link.
    Linked,
    /// The holder lives, but has no link.
    Unlinked,
    /// The holder crashed, and its successor has not claimed the session yet.
    Recovering { deadline: Instant, by: Launcher },
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Input {
    /// A command starts the session.
    Launch,
    /// A holder's claim was accepted.
    Claimed,
    /// A holder that was already running has turned up. `live` is what the record says.
    Found {
        live: bool,
    },
    Reported {
        live: bool,
    },
    LinkBroken,
    /// The holder has exited, and the record says that the session runs.
    Crashed(Rescue),
    /// The time from [`Lifecycle::wake_at`] has come.
    Timer {
        successor_expected: bool,
    },
    /// No holder is expected any more: it failed to start, or exited before it ran anything, or was killed.
    GaveUp,
}

/// What keeps a session's program alive after its holder has crashed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Rescue {
    /// systemd is restarting the holder's unit.
    Systemd,
    /// The supervisor has a copy of the pty.
    Pty,
    Nothing,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Action {
    StartSuccessor,
    MarkHolderLost,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Admission {
    Accept,
    Wait,
    Refuse,
}

/// What is known of a holder that claims the session.
#[derive(Debug, Clone, Copy)]
pub struct Claimant {
    pub launcher: Launcher,
    /// Whether systemd started it because the one before had failed. `None` if systemd did not say.
    pub auto_restarted: Option<bool>,
    /// The session is declared to start at boot.
    pub declared: bool,
}

#[derive(Debug, Default)]
pub struct Lifecycle {
    phase: Phase,
    /// When the supervisor last replaced holders.
    crashes: Vec<Instant>,
}

impl Lifecycle {
    pub fn phase(&self) -> Phase {
        self.phase
    }

    /// An input that makes no sense in the current phase changes nothing.
    pub fn step(&mut self, now: Instant, input: Input) -> Option<Action> {
        use Phase::{Launching, Linked, Recovering, Starting, Unlinked, Vacant};
        let recovering = |by| Recovering { deadline: now + RECOVERY_TIMEOUT, by };
        let action;
        (self.phase, action) = match (self.phase, input) {
            (Vacant, Input::Launch) => (Launching, None),
            (Vacant | Launching | Recovering { .. }, Input::Claimed) => (Starting, None),
            (Vacant | Recovering { .. }, Input::Found { live }) => {
                (if live { Unlinked } else { Starting }, None)
            }
            (Starting | Linked | Unlinked, Input::Reported { live }) => {
                (if live { Linked } else { Vacant }, None)
            }
            (Linked, Input::LinkBroken) => (Unlinked, None),
            // A supervisor that starts after the crash is still in `Vacant`.
            (Vacant | Starting | Linked | Unlinked, Input::Crashed(rescue)) => match rescue {
                Rescue::Systemd => (recovering(Launcher::Systemd), None),
                Rescue::Pty if self.may_replace_holder(now) => {
                    (recovering(Launcher::Direct), Some(Action::StartSuccessor))
                }
                Rescue::Pty | Rescue::Nothing => (Vacant, Some(Action::MarkHolderLost)),
            },
            (Recovering { deadline, .. }, Input::Timer { successor_expected })
                if !successor_expected || now >= deadline =>
            {
                (Vacant, Some(Action::MarkHolderLost))
            }
            (_, Input::GaveUp) => (Vacant, None),
            (phase, _) => (phase, None),
        };
        action
    }

    fn may_replace_holder(&mut self, now: Instant) -> bool {
        self.crashes.retain(|&crash| now - crash < CRASH_WINDOW);
        self.crashes.push(now);
        self.crashes.len() <= MAX_CRASHES
    }

    pub fn wake_at(&self, now: Instant) -> Option<Instant> {
        match self.phase {
            Phase::Recovering { deadline, by: Launcher::Systemd } => Some(deadline.min(now + RECOVERY_POLL)),
            Phase::Recovering { deadline, by: Launcher::Direct } => Some(deadline),
            _ => None,
        }
    }

    /// Whether the record is about to change because a holder is on its way.
    pub fn is_starting(&self) -> bool {
        matches!(self.phase, Phase::Launching | Phase::Starting)
    }

    pub fn accepts_found_holder(&self) -> bool {
        matches!(self.phase, Phase::Vacant | Phase::Recovering { .. })
    }

    /// What to do with a claim. `idle` says that no command or sweep is under way or waiting.
    pub fn admit(&self, idle: bool, holder_has_exited: bool) -> Admission {
        match self.phase {
            Phase::Launching | Phase::Recovering { .. } => Admission::Accept,
            Phase::Vacant if idle => Admission::Accept,
            // After `systemctl restart`, the sweep for the stop must not take the new run.
            Phase::Vacant => Admission::Wait,
            // The last reports of the holder that exited come first.
            _ if holder_has_exited => Admission::Wait,
            Phase::Starting | Phase::Linked | Phase::Unlinked => Admission::Refuse,
        }
    }

    /// Why an admitted holder was started. `None` if that is not known, so that it must not run the command.
    pub fn cause(&self, claimant: Claimant, status: &Status) -> Option<Cause> {
        let Claimant { launcher, auto_restarted, declared } = claimant;
        let at_boot = declared && status.state == State::Interrupted;
        match (self.phase, launcher) {
            (Phase::Launching, _) => Some(Cause::Requested),
            (Phase::Recovering { by: Launcher::Direct, .. }, Launcher::Direct) => Some(Cause::Recovery),
            // An earlier supervisor started it, perhaps to take over a pty that was lost with that supervisor.
            (_, Launcher::Direct) => (status.runs == 0).then_some(Cause::Requested),
            _ if auto_restarted.unwrap_or(status.state.is_live()) && !at_boot => Some(Cause::Recovery),
            _ => Some(if declared { Cause::Boot } else { Cause::Requested }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RUNNING: Input = Input::Reported { live: true };

    fn after(now: Instant, inputs: &[Input]) -> Lifecycle {
        let mut lifecycle = Lifecycle::default();
        inputs.iter().for_each(|&input| _ = lifecycle.step(now, input));
        lifecycle
    }

    fn linked(now: Instant) -> Lifecycle {
        after(now, &[Input::Launch, Input::Claimed, RUNNING])
    }

    #[test]
    fn a_start_lasts_until_the_first_report_even_if_the_link_breaks() {
        let (now, mut lifecycle) = (Instant::now(), Lifecycle::default());
        for input in [Input::Launch, Input::Claimed, Input::LinkBroken] {
            lifecycle.step(now, input);
            assert!(lifecycle.is_starting(), "{input:?}");
        }
        for (input, phase) in [
            (RUNNING, Phase::Linked),
            (Input::LinkBroken, Phase::Unlinked),
            (Input::Reported { live: false }, Phase::Vacant),
        ] {
            assert_eq!((lifecycle.step(now, input), lifecycle.phase()), (None, phase));
        }
    }

    #[test]
    fn a_session_with_a_living_holder_never_gets_a_second() {
        let now = Instant::now();
        let histories: [&[Input]; 5] = [
            &[Input::Claimed],
            &[Input::Claimed, RUNNING],
            &[Input::Claimed, RUNNING, Input::LinkBroken],
            &[Input::Found { live: true }],
            &[Input::Found { live: false }],
        ];
        for history in histories {
            let mut lifecycle = after(now, history);
            let phase = lifecycle.phase();
            assert_eq!(lifecycle.admit(true, false), Admission::Refuse);
            assert_eq!(lifecycle.admit(true, true), Admission::Wait);
            assert!(!lifecycle.accepts_found_holder());
            lifecycle.step(now, Input::Launch);
            assert_eq!(lifecycle.phase(), phase);
        }
    }

    #[test]
    fn only_a_claim_that_nobody_asked_for_waits_for_a_stop_to_finish() {
        let now = Instant::now();
        assert_eq!(after(now, &[]).admit(false, false), Admission::Wait);
        assert_eq!(after(now, &[]).admit(true, false), Admission::Accept);
        assert_eq!(after(now, &[Input::Launch]).admit(false, false), Admission::Accept);
        assert_eq!(after(now, &[Input::Crashed(Rescue::Systemd)]).admit(false, false), Admission::Accept);
    }

    #[test]
    fn a_crash_is_a_loss_unless_a_successor_comes_in_time() {
        let now = Instant::now();
        let lost = Some(Action::MarkHolderLost);
        assert_eq!(linked(now).step(now, Input::Crashed(Rescue::Nothing)), lost);
        for rescue in [Rescue::Systemd, Rescue::Pty] {
            let crashed = || after(now, &[Input::Claimed, RUNNING, Input::Crashed(rescue)]);
            assert_eq!(crashed().step(now, Input::Timer { successor_expected: false }), lost);
            let (mut lifecycle, mut time, mut action) = (crashed(), now, None);
            while let Some(next) = lifecycle.wake_at(time) {
                (time, action) = (next, lifecycle.step(next, Input::Timer { successor_expected: true }));
            }
            assert_eq!((time - now, action), (RECOVERY_TIMEOUT, lost));
        }
    }

    #[test]
    fn only_crashes_in_quick_succession_make_the_supervisor_give_up() {
        let replaced = |interval: Duration| {
            let start = Instant::now();
            let mut lifecycle = linked(start);
            let survives = |&crash: &u32| {
                let now = start + interval * crash;
                let action = lifecycle.step(now, Input::Crashed(Rescue::Pty));
                [Input::Claimed, RUNNING].into_iter().for_each(|input| _ = lifecycle.step(now, input));
                action == Some(Action::StartSuccessor)
            };
            (0..100).take_while(survives).count()
        };
        assert_eq!(replaced(Duration::from_secs(1)), MAX_CRASHES);
        assert_eq!(replaced(CRASH_WINDOW / MAX_CRASHES as u32), 100);
    }

    #[test]
    fn a_command_runs_again_only_if_somebody_asked_for_it() {
        use Launcher::{Direct, Systemd};
        use State::{Exited, Interrupted, Running, Stopped};
        let (crashed, kept) = ([Input::Crashed(Rescue::Systemd)], [Input::Crashed(Rescue::Pty)]);
        let cases: [(&[Input], _, _, _, _, _); 11] = [
            (&[Input::Launch], Systemd, None, true, Stopped, Some(Cause::Requested)),
            (&[Input::Launch], Direct, None, false, Stopped, Some(Cause::Requested)),
            (&kept, Direct, None, false, Running, Some(Cause::Recovery)),
            (&[], Direct, None, false, Interrupted, None),
            (&crashed, Systemd, Some(true), true, Running, Some(Cause::Recovery)),
            (&crashed, Systemd, None, false, Running, Some(Cause::Recovery)),
            (&crashed, Systemd, Some(false), false, Running, Some(Cause::Requested)),
            (&[], Systemd, Some(true), false, Interrupted, Some(Cause::Recovery)),
            (&[], Systemd, Some(true), false, Exited, Some(Cause::Recovery)),
            (&[], Systemd, Some(true), true, Interrupted, Some(Cause::Boot)),
            (&[], Systemd, Some(false), false, Stopped, Some(Cause::Requested)),
        ];
        for (index, (history, launcher, auto_restarted, declared, state, cause)) in
            cases.into_iter().enumerate()
        {
            let status = Status { state, runs: 1, ..Status::default() };
            let claimant = Claimant { launcher, auto_restarted, declared };
            assert_eq!(after(Instant::now(), history).cause(claimant, &status), cause, "case {index}");
        }
    }
}
