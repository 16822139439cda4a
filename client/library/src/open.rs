//! Create, restore or join: what opening a session does, for every front end.

use persist_model::supervisor::{Change, Start};
use persist_model::{FaultKind, Launch, Record, Result, SessionName, Spec, State};

use crate::Client;

/// What the user asked for, beside the session's name.
#[derive(Debug, Clone, Copy, Default)]
pub struct OpenOptions {
    /// Fail if there is no such session.
    pub no_create: bool,
    /// Create and start nothing.
    pub read_only: bool,
    /// The user gave a command for the session to run.
    pub has_command: bool,
    /// The terminal will be moved to the session, and not show it inside another.
    pub switching: bool,
}

/// What [`Client::open`] did. Only after the first three is there a program to attach to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Opened {
    Created,
    Joined,
    /// It was the user's shell and had ended, so it was started again.
    Restored,
    /// It has ended. If the user agrees, a [`Rerun`] starts it again.
    MayRerun,
    /// It has ended, and is only to be shown.
    Ended,
}

/// A shell needs no consent to start again, and a job does. A job that finished by itself is only shown.
pub(crate) fn decide(record: &Record, options: OpenOptions) -> Opened {
    match record.status.state {
        state if state.is_live() => Opened::Joined,
        State::Unknown(_) => Opened::Ended,
        _ if options.read_only => Opened::Ended,
        _ if options.has_command => Opened::MayRerun,
        _ if record.spec.launch.plain_shell => Opened::Restored,
        State::Exited => Opened::Ended,
        _ => Opened::MayRerun,
    }
}

impl Client {
    /// Makes a session ready to be attached to, as far as that needs no consent. `new` gives the spec of a session
    /// that has to be made, and whether it starts at boot. `check` may refuse one that exists, before it is started.
    pub async fn open(
        &self,
        name: &SessionName,
        options: OpenOptions,
        start: Start,
        new: impl FnOnce() -> Result<(Spec, bool)>,
        check: impl FnOnce(&Record) -> Result<()>,
    ) -> Result<(Record, Opened)> {
        let record = match self.find(name).await {
            Err(fault) if fault.kind == FaultKind::NotFound && !options.no_create && !options.read_only => {
                let (spec, boot) = new()?;
                match self.create(name.clone(), spec, boot, start.clone()).await {
                    // Another terminal created the session first.
                    Err(fault) if fault.kind == FaultKind::Exists => self.find(name).await?,
                    created => return Ok((created?.record, Opened::Created)),
                }
            }
            found => found?,
        };
        check(&record)?;
        let opened = decide(&record, options);
        tracing::debug!("{name}: {} and {options:?}, so {opened:?}", record.status.state);
        match opened {
            Opened::Joined if options.switching => Ok((record, Opened::Joined)),
            Opened::Joined => self.refuse_loop(&record).await.map(|()| (record, Opened::Joined)),
            Opened::Restored => Ok((self.start(&record, start).await?.record, Opened::Restored)),
            ended => Ok((record, ended)),
        }
    }
}

/// Starting an ended job again: what would run, for the user to agree to, and then the start.
pub struct Rerun<'a> {
    record: &'a Record,
    replacement: Option<(Launch, Change)>,
}

impl<'a> Rerun<'a> {
    /// A `replacement` takes the place of the recorded launch for good, with the settings that came with it.
    pub fn new(record: &'a Record, replacement: Option<(Launch, Change)>) -> Self {
        Self { record, replacement }
    }

    fn new_command(&self) -> Option<&Launch> {
        let launch = self.replacement.as_ref().map(|(launch, _)| launch);
        launch.filter(|launch| launch.command != self.record.spec.launch.command)
    }

    pub fn question(&self) -> String {
        let Record { name, spec, status, .. } = self.record;
        let line = |launch: &Launch| {
            crate::command_line(&launch.command.iter().map(ToString::to_string).collect::<Vec<_>>())
        };
        let question = match self.new_command() {
            Some(new) => format!("Run `{}` in place of `{}`?", line(new), line(&spec.launch)),
            None => {
                let given = self.replacement.as_ref().and_then(|(_, change)| change.resume.clone());
                format!(
                    "Run `{}` again?",
                    given.or(spec.resume.clone()).unwrap_or_else(|| line(&spec.launch))
                )
            }
        };
        let verb = if status.state == State::Exited { "has" } else { "is" };
        format!("Session '{name}' {verb} {}. {question}", status.state)
    }

    pub async fn start(self, client: &Client, start: Start) -> Result<Record> {
        let has_new_command = self.new_command().is_some();
        let Some((launch, mut change)) = self.replacement else {
            return Ok(client.start(self.record, start).await?.record);
        };
        // A resume command would run instead of the new command, so it is set only after the start.
        let resume = if has_new_command { change.resume.replace(String::new()) } else { None };
        client.set(self.record, change).await?;
        let started = client.start(self.record, Start { launch: Some(Box::new(launch)), ..start }).await?;
        if resume.is_some() {
            client.set(self.record, Change { resume, ..Change::default() }).await?;
        }
        Ok(started.record)
    }
}

#[cfg(test)]
mod tests {
    use persist_config::Config;

    use super::Opened::{Ended, Joined, MayRerun, Restored};
    use super::*;

    #[test]
    fn only_a_shell_starts_again_without_consent() {
        let plain = OpenOptions::default();
        let options =
            [plain, OpenOptions { has_command: true, ..plain }, OpenOptions { read_only: true, ..plain }];
        for (plain_shell, state, expected) in [
            (true, State::Running, [Joined; 3]),
            (false, State::Restarting, [Joined; 3]),
            (true, State::Interrupted, [Restored, MayRerun, Ended]),
            (false, State::Interrupted, [MayRerun, MayRerun, Ended]),
            (false, State::Stopped, [MayRerun, MayRerun, Ended]),
            (false, State::Exited, [Ended, MayRerun, Ended]),
        ] {
            let spec = Spec::new(Launch { plain_shell, ..Launch::default() }, Config::default().history());
            let mut record = Record::new(SessionName::derive("s"), spec);
            record.status.state = state;
            assert_eq!(options.map(|options| decide(&record, options)), expected, "{plain_shell} {state}");
        }
    }
}
