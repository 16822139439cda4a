//! Writing down how a run, or the session, has ended.

use std::time::Duration;

use persist_protocol::{CUT_SHORT, EventKind, Exit, State, Timestamp};

use crate::commands::Phase;
use crate::session::Session;
use crate::startup;

/// The kernel counts a kill at once, but its victim ends only when all of its memory has been freed.
const DYING: Duration = Duration::from_secs(10);

impl Session {
    pub fn note_exit(&mut self, exit: Exit) -> Exit {
        let killed = exit.signal == Some(libc::SIGKILL);
        self.count_oom_kills(killed);
        let oom = self.last_oom_kill.take().is_some_and(|seen| seen.elapsed() < DYING)
            && (killed || exit.code == Some(128 + libc::SIGKILL));
        self.refresh();
        self.finish_command(exit.status().ok_or(CUT_SHORT));
        self.commands.phase = Phase::Unhooked;
        self.program = None;
        self.flush_input();
        self.set_waiting(None);
        self.note_end(Some(exit), if oom { "killed: out of memory".to_owned() } else { exit.to_string() });
        exit
    }

    pub fn note_end(&mut self, exit: Option<Exit>, reason: String) {
        let status = &mut self.record.status;
        (status.pid, status.exit, status.reason, status.ended) =
            (None, exit, Some(reason), Some(Timestamp::now()));
    }

    pub fn raise_exit(&mut self) {
        let status = &self.record.status;
        let Exit { code: exit_code, signal } = status.exit.unwrap_or_default();
        // Why a launch failed may quote its command, which neither the log nor an event may.
        let reason = status.exit.and(status.reason.clone()).unwrap_or_else(|| startup::UNSTARTED.to_owned());
        tracing::info!("{}: exited: {reason}", self.record.name);
        self.raise(EventKind::Exited { exit_code, signal, reason });
    }

    pub fn conclude(&mut self, state: State) {
        (self.record.status.state, self.record.status.scope) = (state, None);
        if state == State::Exited {
            self.raise_exit();
        } else {
            tracing::info!("{}: {state}", self.record.name);
            self.raise(if state == State::Stopped { EventKind::Stopped } else { EventKind::Interrupted });
        }
        self.publish_status();
    }
}
