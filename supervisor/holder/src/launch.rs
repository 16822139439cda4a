//! Starting a run: what is launched, where, and in which environment.

use std::path::Path;
use std::sync::Arc;

use jiff::tz::TimeZone;
use persist_model::{Launch, Launcher, OsText, Record, Result};
use persist_session::Launched;
use persist_system::{Paths, SESSION_ID_VAR, SESSION_VAR, block_on};

use crate::exec_helper::PendingExec;
use crate::forwarded_sockets::{self, ForwardedSockets};
use crate::hooks;
use crate::process_scope::ProcessScope;

pub struct Order {
    pub paths: Arc<Paths>,
    pub launcher: Launcher,
    pub record: Box<Record>,
    pub fresh_login: bool,
    pub sockets: ForwardedSockets,
}

impl Order {
    /// Has `helper` become the session's program.
    pub fn launch(&self, helper: PendingExec) -> Result<(Launched, ProcessScope)> {
        let (launch, mark_token) = self.prepare();
        let pid = helper.pid();
        let scope = block_on(ProcessScope::create(&self.paths, self.launcher, &self.record, pid))?;
        helper.run(&launch)?;
        // Finding the zone takes time and memory, and a first run prints no time.
        let time_zone = if self.record.status.runs > 0 { TimeZone::system() } else { TimeZone::UTC };
        let (program, unit) = (launch.program(), scope.unit().map(str::to_owned));
        Ok((Launched { pid, scope: unit, cwd: launch.cwd, program, mark_token, time_zone }, scope))
    }

    /// What to launch this time, and its hooks' token if it is a shell that gets them.
    fn prepare(&self) -> (Launch, Option<String>) {
        let Record { id, name, spec, status, .. } = &*self.record;
        let mut launch = spec.launch.clone();
        if status.runs > 0 {
            if !self.fresh_login {
                forwarded_sockets::forget_login(&mut launch);
            }
            if let Some(resume) = &spec.resume {
                launch.command = ["/bin/sh", "-c", resume].map(OsText::from).into();
            } else if launch.plain_shell {
                let places = [status.cwd.path(), spec.launch.cwd.path(), &self.paths.home];
                launch.cwd = places.into_iter().find(|place| place.is_dir()).unwrap_or(Path::new("/")).into();
            }
        }
        launch.set_var("PWD", launch.cwd.clone());
        launch.set_var(SESSION_VAR, name.as_str());
        launch.set_var(SESSION_ID_VAR, id.to_string());
        // With no room for the links and hooks, a shell without them is better than none.
        if let Err(fault) = self.sockets.follow() {
            tracing::warn!("{name}: {fault}");
            return (launch, None);
        }
        self.sockets.redirect(&mut launch);
        let token = hooks::install(&mut launch, &self.paths.runtime(self.launcher).session_files(*id));
        (
            launch,
            token
                .inspect_err(|error| tracing::warn!("{name}: cannot write the shell's hooks: {error}"))
                .ok()
                .flatten(),
        )
    }
}
