//! The session's record, and how each thing that happens changes it.

use std::time::Duration;

use jiff::tz::TimeZone;
use persist_model::{
    Agent, AgentRun, EventKind, Exit, Record, SessionName, Size, Spec, State, Survivors, Timestamp,
};
use serde::{Deserialize, Serialize};

use crate::time::{Instant, Now};
use crate::{Launched, Probe};

pub const UNSTARTED: &str = "the command could not be started";

/// The kernel counts a kill at once, but its victim ends only when all of its memory has been freed.
const DYING: Duration = Duration::from_secs(10);
const SIGKILL: i32 = 9;
const MAX_CONVERSATIONS: usize = 100;

#[derive(Serialize, Deserialize)]
pub struct StatusKeeper {
    record: Record,
    last_oom_kill: Option<Instant>,
}

impl StatusKeeper {
    pub fn new(record: Record) -> Self {
        Self { record, last_oom_kill: None }
    }

    pub fn record(&self) -> &Record {
        &self.record
    }

    pub fn update(&mut self, name: SessionName, mut spec: Spec) {
        spec.launch.recover_secrets(&self.record.spec.launch);
        (self.record.name, self.record.spec) = (name, spec);
    }

    pub fn set_size(&mut self, size: Size) {
        self.record.status.size = size;
    }

    pub fn set_title(&mut self, title: Option<&str>) {
        self.record.status.title = title.map(str::to_owned);
    }

    pub fn forget_text(&mut self) {
        self.record.status.forget_text();
    }

    /// Returns whether there is another agent or conversation to bring back, which must be stored at once.
    pub fn set_agent(&mut self, agent: Option<&Agent>, run: Option<&AgentRun>) -> bool {
        let status = &mut self.record.status;
        status.agent = agent.cloned().map(Box::new);
        if status.agent_run.as_deref() == run {
            return false;
        }
        if let Some(current) = run.and_then(AgentRun::current) {
            status.conversations.retain(|known| *known != current);
            status.conversations.push(current);
            status.conversations.drain(..status.conversations.len().saturating_sub(MAX_CONVERSATIONS));
        }
        status.agent_run = run.cloned().map(Box::new);
        true
    }

    pub fn set_clients(&mut self, count: u32, now: Timestamp) {
        self.record.status.last_activity = now;
        self.record.status.detached = (count == 0).then_some(now);
    }

    pub fn set_survivors(&mut self, survivors: Survivors) {
        self.record.status.survivors = survivors;
    }

    /// The next run's output begins at `cursor`.
    pub fn set_run_start(&mut self, cursor: String) {
        self.record.status.run_start = Some(cursor);
    }

    /// Returns whether this is the first input that the session has ever had.
    pub fn note_activity(&mut self, typed: bool, now: Timestamp) -> bool {
        self.record.status.last_activity = now;
        typed && !std::mem::replace(&mut self.record.status.used, true)
    }

    /// Returns whether anything has changed.
    pub fn note_probe(&mut self, probe: &Probe, title: Option<&str>) -> bool {
        let before = self.record.status.clone();
        self.set_title(title);
        let status = &mut self.record.status;
        status.cwd = probe.cwd.as_ref().unwrap_or(&status.cwd).clone();
        status.foreground = probe.foreground.clone().or(status.foreground.take());
        *status != before
    }

    pub fn note_oom_kills(&mut self, kills: u64, now: Instant) {
        tracing::warn!("{}: out of memory, {kills} killed", self.record.name);
        self.record.status.oom_kills += kills;
        self.last_oom_kill = Some(now);
    }

    pub fn count_launch(&mut self, first: bool) {
        let restarts = &mut self.record.status.restarts;
        *restarts = if first { 0 } else { *restarts + 1 };
    }

    pub fn begin_run(&mut self, launched: Launched, first: bool, now: Timestamp) -> EventKind {
        let Launched { pid, scope, cwd, program, mark_token, .. } = launched;
        tracing::info!("{}: started {program} (pid {pid})", self.record.name);
        self.resume_run(pid, scope);
        let status = &mut self.record.status;
        if first {
            (status.exit, status.reason) = (None, None);
        }
        (status.runs, status.started, status.detached) = (status.runs + 1, Some(now), None);
        (status.cwd, status.foreground, status.mark_token) = (cwd, Some(program), mark_token);
        status.survivors = Survivors::default();
        if first {
            EventKind::Started { pid }
        } else {
            EventKind::Restarted { pid, restarts: status.restarts }
        }
    }

    pub fn resume_run(&mut self, pid: u32, scope: Option<String>) {
        let status = &mut self.record.status;
        status.mark_token.take_if(|_| status.pid != Some(pid));
        (status.state, status.pid, status.scope, status.ended) = (State::Running, Some(pid), scope, None);
    }

    pub fn end_run(&mut self, exit: Exit, now: Now) {
        let killed = exit.signal == Some(SIGKILL) || exit.code == Some(128 + SIGKILL);
        let oom = self.last_oom_kill.take().is_some_and(|seen| killed && now.instant.since(seen) < DYING);
        let reason = if oom { "killed: out of memory".to_owned() } else { exit.to_string() };
        self.note_end(Some(exit), reason, now.wall);
    }

    pub fn note_end(&mut self, exit: Option<Exit>, reason: String, now: Timestamp) {
        let status = &mut self.record.status;
        (status.pid, status.exit, status.reason, status.ended) = (None, exit, Some(reason), Some(now));
    }

    pub fn begin_back_off(&mut self) {
        self.record.status.state = State::Restarting;
    }

    pub fn exit_event(&self) -> EventKind {
        let status = &self.record.status;
        let Exit { code: exit_code, signal } = status.exit.unwrap_or_default();
        // Why a launch failed may quote its command, which neither the log nor an event may.
        let reason = status.exit.and(status.reason.clone()).unwrap_or_else(|| UNSTARTED.to_owned());
        tracing::info!("{}: exited: {reason}", self.record.name);
        EventKind::Exited { exit_code, signal, reason }
    }

    pub fn conclude(&mut self, state: State, now: Timestamp) -> EventKind {
        (self.record.status.state, self.record.status.scope) = (state, None);
        let (exit, reason, event) = match state {
            State::Stopped => (self.record.status.exit, "by request", EventKind::Stopped),
            // How a program takes a shutdown says nothing about it.
            State::Interrupted => (None, "shut down", EventKind::Interrupted),
            _ => return self.exit_event(),
        };
        tracing::info!("{}: {state}", self.record.name);
        self.note_end(exit, reason.to_owned(), now);
        event
    }

    /// The line between one run's output and the next. `command` is the one that the last run's end cut short.
    pub fn restart_banner(
        &self,
        first: bool,
        command: Option<&str>,
        zone: &TimeZone,
        now: Timestamp,
    ) -> String {
        let local = |time: Timestamp| {
            let time = jiff::Timestamp::from_millisecond(time.0 as i64).unwrap_or_default();
            time.to_zoned_datetime(zone.clone()).strftime("%Y-%m-%d %H:%M:%S").to_string()
        };
        let status = &self.record.status;
        let (reason, now) = (status.reason.as_deref().unwrap_or("ended"), local(now));
        let ended = local(status.ended.unwrap_or(status.last_activity));
        let running = command.or(status.foreground.as_deref()).map(|what| format!(" while running {what}"));
        match status.state {
            _ if !first => format!("{reason}; restart {} at {now}", status.restarts),
            State::Exited => format!("exited {ended} ({reason}); started again {now}"),
            state => format!("{state} {ended}{}; started again {now}", running.unwrap_or_default()),
        }
    }

    /// The line that `systemctl status` shows.
    pub fn status_line(&self, clients: usize) -> String {
        let status = &self.record.status;
        let doing = match status.state {
            State::Running => {
                let agent = status.agent.as_ref().map(|agent| format!("{} {}", agent.name, agent.state));
                let program = agent.as_deref().or(status.foreground.as_deref());
                format!("{} in {}", program.unwrap_or("running"), status.cwd)
            }
            state => format!("{state}: {}", status.reason.as_deref().unwrap_or_default()),
        };
        let (plural, scope) =
            (if clients == 1 { "" } else { "s" }, status.scope.as_deref().unwrap_or("no scope"));
        // A newline would begin another assignment in the notification.
        format!("{doing}, {clients} client{plural}, {scope}").replace(char::is_control, "?")
    }
}
