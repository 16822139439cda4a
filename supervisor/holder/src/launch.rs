//! Starting a run: what is launched, where, and in which environment.

use std::io;
use std::path::Path;
use std::sync::Arc;

use jiff::tz::TimeZone;
use persist_model::holder::{EDITOR_VAR, NONCE_VAR, SHELL_AFTER_VAR};
use persist_model::{Launch, Launcher, OsText, Record, Result, Variables, follows_terminal};
use persist_session::{Launched, SavedExports};
use persist_system::{Paths, SESSION_ID_VAR, SESSION_VAR, UnitFiles, block_on};

use crate::exec_helper::PendingExec;
use crate::forwarded_sockets::{self, ForwardedSockets};
use crate::hooks::{self, Dialect};
use crate::process_scope::ProcessScope;
use crate::restore_script::Restoration;
use crate::{agents, log_files, terminal_file};

pub struct Order {
    pub paths: Arc<Paths>,
    pub launcher: Launcher,
    pub record: Box<Record>,
    pub fresh_login: bool,
    /// Those of the terminal that the run is for, if there is one.
    pub variables: Option<Variables>,
    /// What the last run's shell had exported, if this holder saw it.
    pub exports: Option<SavedExports>,
    pub history: Vec<String>,
    pub sockets: ForwardedSockets,
}

impl Order {
    /// Has `helper` become the session's program.
    pub fn launch(&self, helper: PendingExec) -> Result<(Launched, ProcessScope)> {
        let mut launch = self.choose_command();
        let at_boot = || UnitFiles::usual(&self.paths).is_declared(&self.record.name);
        let resumption = agents::resume(&self.record, &mut launch, at_boot);
        let (launch, mark_token) = self.prepare(launch);
        let pid = helper.pid();
        let scope = block_on(ProcessScope::create(&self.paths, self.launcher, &self.record, pid))?;
        helper.run(&launch)?;
        // Finding the zone takes time and memory, and a first run prints no time.
        let time_zone = if self.record.status.runs > 0 { TimeZone::system() } else { TimeZone::UTC };
        let (program, unit) = (launch.program(), scope.unit().map(str::to_owned));
        Ok((
            Launched { pid, scope: unit, cwd: launch.cwd, program, mark_token, time_zone, resumption },
            scope,
        ))
    }

    /// What to launch this time, and where.
    fn choose_command(&self) -> Launch {
        let Record { spec, status, .. } = &*self.record;
        let mut launch = spec.launch.clone();
        if status.runs > 0 {
            if !self.fresh_login && self.variables.is_none() {
                forwarded_sockets::forget_login(&mut launch);
            }
            if let Some(resume) = &spec.resume {
                launch.command = ["/bin/sh", "-c", resume].map(OsText::from).into();
            } else if launch.plain_shell {
                let places = [status.cwd.path(), spec.launch.cwd.path(), &self.paths.home];
                launch.cwd = places.into_iter().find(|place| place.is_dir()).unwrap_or(Path::new("/")).into();
            }
        }
        launch
    }

    /// Completes the environment. Returns the hooks' token too, if it is a shell that gets them.
    fn prepare(&self, mut launch: Launch) -> (Launch, Option<String>) {
        let Record { id, name, .. } = &*self.record;
        launch.set_var("PWD", launch.cwd.clone());
        launch.set_var(SESSION_VAR, name.as_str());
        launch.set_var(SESSION_ID_VAR, id.to_string());
        // With no room for the links and hooks, a shell without them is better than none.
        if let Err(fault) = self.sockets.follow() {
            tracing::warn!("{name}: {fault}");
            return (launch, None);
        }
        self.sockets.redirect(&mut launch.env);
        self.take_on_terminal(&mut launch);
        let mut hooked = launch.clone();
        let Some(dialect) = hooks::divert(&mut hooked, self.sockets.folder()) else { return (launch, None) };
        match self.write_hooks(&mut hooked, dialect) {
            Ok(token) => (hooked, Some(token)),
            Err(error) => {
                tracing::warn!("{name}: cannot write the shell's hooks: {error}");
                (launch, None)
            }
        }
    }

    /// Replaces what describes the terminal that made the session with what describes the one that it is run for.
    fn take_on_terminal(&self, launch: &mut Launch) {
        let editor = launch.var(EDITOR_VAR).cloned();
        // An older persist had the editor's script read this way, which would now be twice.
        if editor
            .as_ref()
            .zip(launch.var(SHELL_AFTER_VAR))
            .is_some_and(|(root, it)| it.path().starts_with(root.path()))
        {
            launch.remove_var(SHELL_AFTER_VAR);
        }
        let Some(Variables(mut variables)) = self.variables.clone() else { return };
        self.sockets.redirect(&mut variables);
        let Launch { env, given, .. } = launch;
        env.retain(|name, _| !follows_terminal(name) || given.contains(name));
        env.extend(variables.into_iter().filter(|(name, _)| !given.contains(name)));
        if let (Some(editor), None, Some(path)) = (editor, launch.var(EDITOR_VAR), launch.var("PATH")) {
            let others =
                std::env::split_paths(&**path).filter(|it| *it != terminal_file::editor_commands(&editor));
            launch.set_var("PATH", std::env::join_paths(others).unwrap_or_else(|_| path.0.clone()));
        }
    }

    /// Writes all that the hooks read as the shell starts, and returns their token.
    fn write_hooks(&self, launch: &mut Launch, dialect: Dialect) -> io::Result<String> {
        let (folder, status) = (self.sockets.folder(), &self.record.status);
        let token = hooks::write(folder)?;
        let nonce = launch.remove_var(NONCE_VAR).unwrap_or_else(|| token.clone().into());
        terminal_file::write(folder, &Variables::followed((*launch.env).clone()), launch, &nonce)?;
        terminal_file::mark_given(folder)?;
        if status.runs > 0 && !self.fresh_login {
            let directory = if status.cwd.path().is_dir() { status.cwd.path() } else { launch.cwd.path() };
            let exports =
                self.exports.clone().unwrap_or_else(|| log_files::exports(&self.paths, &self.record));
            Restoration { directory, exports, history: &self.history }.write(folder, dialect)?;
        }
        Ok(token)
    }
}
