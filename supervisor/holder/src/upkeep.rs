//! Keeping the status and the checkpoint no more than a second behind.

use std::rc::Rc;
use std::time::Duration;

use persist_protocol::holder::Live;
use persist_protocol::{EventKind, Hello, State, Timestamp};
use persist_system::memory;
use persist_system::process::Process;
use sd_notify::NotifyState;
use tokio::time::{Instant, sleep};

use crate::session::{Holder, Session};

const PERIOD: Duration = Duration::from_secs(1);

pub async fn run(holder: Rc<Holder>) {
    let mut faults = 0;
    loop {
        holder.wake.upkeep.notified().await;
        sleep(PERIOD).await;
        let mut session = holder.session();
        if std::mem::replace(&mut faults, session.terminal.faults()) < faults {
            tracing::error!("{}: the emulator failed, and its screen was blanked", session.record.name);
        }
        let before = session.record.status.clone();
        session.refresh();
        if std::mem::take(&mut session.unreported.active) {
            session.save();
            // One more look: a command that was just entered may not have started yet.
            holder.wake.upkeep.notify_one();
        } else {
            if session.record.status != before {
                session.report();
            }
            session.terminal.compact();
            memory::release();
        }
        session.publish_status();
    }
}

impl Session {
    /// Brings the status up to date with what the program is doing now.
    pub fn refresh(&mut self) {
        self.count_oom_kills(false);
        let idle = self.last_activity().elapsed().as_millis() as u64;
        let status = &mut self.record.status;
        if self.unreported.active {
            status.last_activity = Timestamp(Timestamp::now().0.saturating_sub(idle));
        }
        // Once it is being stopped, what was running is worth more than what is left.
        let Some(program) = self.program.as_ref().filter(|_| !self.winding_down) else { return };
        status.title = self.terminal.title().map(str::to_owned);
        let foreground = program.foreground_leader();
        // A shell inside the session's own has the directory that the user thinks of as current.
        let shell = foreground.clone().filter(Process::is_shell);
        if let Some(cwd) = shell.or_else(|| Process::find(program.pid)).and_then(|process| process.cwd()) {
            status.cwd = cwd.into();
        }
        status.foreground = foreground.map(|process| process.name).or(status.foreground.take());
    }

    pub fn count_oom_kills(&mut self, leader_killed: bool) {
        let kills = self.program.as_mut().map_or(0, |program| program.enclosure.new_oom_kills(leader_killed));
        if kills > 0 {
            tracing::warn!("{}: out of memory, {kills} killed", self.record.name);
            self.record.status.oom_kills += kills;
            self.last_oom_kill = Some(Instant::now());
            self.raise(EventKind::OutOfMemory);
        }
    }

    pub fn live(&mut self, usage: bool) -> Live {
        let program = self.program.as_ref();
        Live {
            clients: self.viewers.pids(),
            waiting: self.waiting.clone(),
            active_command: self.commands.active().cloned(),
            last_command: self.commands.last_finished().cloned(),
            busy: program.is_some_and(|program| program.enclosure.processes().len() > 1),
            history_lines: self.terminal.history_lines(),
            cursor: self.terminal.cursor_position(),
            alternate_screen: self.terminal.modes().alternate_screen,
            usage: program.filter(|_| usage).map(|program| program.enclosure.usage()),
            awaited: self.awaited.clone(),
            version: Hello::ours().version,
        }
    }

    /// Sets the line that `systemctl status` shows.
    pub fn publish_status(&self) {
        let status = &self.record.status;
        let clients = self.viewers.count();
        let doing = match (status.state, &status.reason) {
            (State::Running, _) => {
                format!("{} in {}", status.foreground.as_deref().unwrap_or("running"), status.cwd)
            }
            (state, reason) => format!("{state}: {}", reason.as_deref().unwrap_or_default()),
        };
        let plural = if clients == 1 { "" } else { "s" };
        let line =
            format!("{doing}, {clients} client{plural}, {}", status.scope.as_deref().unwrap_or("no scope"));
        // A newline would begin another assignment.
        _ = sd_notify::notify(&[NotifyState::Status(&line.replace(char::is_control, "?"))]);
    }
}
