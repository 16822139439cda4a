//! Beginning a run: what is launched, where, and how the history marks the seam.

use std::path::Path;

use jiff::tz::TimeZone;
use persist_protocol::{
    CUT_SHORT, EventKind, Launch, OsText, Record, Result, Size, State, Timestamp, private_dir,
};
use persist_system::{SESSION_ID_VAR, SESSION_VAR};

use crate::commands::Phase;
use crate::enclosure::Enclosure;
use crate::program::Program;
use crate::session::{Holder, Session};
use crate::{links, shell};

pub const UNSTARTED: &str = "the command could not be started";

/// Makes the record agree with a restored terminal, and then gives both the size that the starter wants.
pub fn fit_restored(session: &mut Session, wanted: Option<Size>) {
    let persist_terminal::Size { cols, rows } = session.terminal.size();
    session.record.status.size = Size { cols, rows };
    session.fit(wanted);
    session.unreported.full_due = true;
}

/// Launches the program. `first` is this holder's first launch, as opposed to one by restart policy.
pub async fn launch(holder: &Holder, first: bool) -> Result<Enclosure> {
    let (record, launch, hooked) = {
        let mut session = holder.session();
        if first {
            session.record.status.restarts = 0;
        }
        let (launch, hooked) = prepare(holder, &session);
        (session.record.clone(), launch, hooked)
    };
    let program = Program::start(&holder.paths, holder.launcher, &record, &launch).await?;
    let mut session = holder.session();
    if record.status.runs > 0 {
        let seam = seam(&session, first);
        session.finish_command(Err(CUT_SHORT));
        session.announce(&seam);
        session.record.status.run_start = Some(session.terminal.end().to_string());
    }
    session.commands.begin_run(hooked);
    (session.last_keystroke, session.record.status.detached) = (None, None);
    let (pid, restarts) = (program.pid, record.status.restarts);
    tracing::info!("{}: started {} (pid {pid})", record.name, launch.program());
    session.raise(if first { EventKind::Started { pid } } else { EventKind::Restarted { pid, restarts } });
    let status = &mut session.record.status;
    if first {
        (status.exit, status.reason) = (None, None);
    }
    status.survivors = Default::default();
    (status.runs, status.started, status.cwd) = (status.runs + 1, Some(Timestamp::now()), launch.cwd.clone());
    status.foreground = Some(launch.program());
    Ok(install(&mut session, program))
}

/// Carries on with a program that a crashed holder left running.
pub fn resume(holder: &Holder, program: Program) -> Enclosure {
    let mut session = holder.session();
    tracing::info!("{}: took over pid {} from a holder that crashed", session.record.name, program.pid);
    let (_, hooked) = prepare(holder, &session);
    if hooked && program.pty.foreground() == Some(program.pid) {
        session.finish_command(Err("it ended while the session's holder was down"));
        session.commands.phase = Phase::Prompt;
    } else if hooked {
        session.commands.phase = Phase::Running;
    }
    install(&mut session, program)
}

fn install(session: &mut Session, program: Program) -> Enclosure {
    let enclosure = program.enclosure.clone();
    // A client may have resized the session while the program was starting.
    program.pty.resize(session.record.status.size);
    let status = &mut session.record.status;
    (status.state, status.pid, status.ended) = (State::Running, Some(program.pid), None);
    status.scope = enclosure.scope.clone();
    session.program = Some(program);
    session.publish_status();
    session.touch();
    session.report();
    enclosure
}

/// What to launch this time, and whether it is a shell with our hooks.
fn prepare(holder: &Holder, session: &Session) -> (Launch, bool) {
    let Record { id, name, spec, status, .. } = &session.record;
    let mut launch = spec.launch.clone();
    if status.runs > 0 {
        if !session.fresh_login {
            links::forget_login(&mut launch);
        }
        if let Some(resume) = &spec.resume {
            launch.command = ["/bin/sh", "-c", resume].map(OsText::from).into();
        } else if launch.plain_shell {
            let places = [status.cwd.path(), spec.launch.cwd.path(), &holder.paths.home];
            launch.cwd = places.into_iter().find(|place| place.is_dir()).unwrap_or(Path::new("/")).into();
        }
    }
    launch.set_var("PWD", launch.cwd.clone());
    launch.set_var(SESSION_VAR, name.as_str());
    launch.set_var(SESSION_ID_VAR, id.to_string());
    // With no room for these files, a shell without them is better than none.
    let folder = holder.paths.runtime(holder.launcher).session_files(*id);
    if private_dir(&folder).is_err() {
        return (launch, false);
    }
    session.links.redirect(&mut launch);
    session.links.follow(session.viewers.links());
    let hooked = shell::hook(&mut launch, &folder).unwrap_or(false);
    (launch, hooked)
}

/// The line between one run's output and the next: when and how it ended, and what was running.
fn seam(session: &Session, first: bool) -> String {
    let status = &session.record.status;
    let reason = status.reason.as_deref().unwrap_or("ended");
    if !first {
        return format!("{reason}; restart {} at {}", status.restarts, local(Timestamp::now()));
    }
    let cut_short =
        session.commands.last_finished().filter(|last| last.failure.as_deref() == Some(CUT_SHORT));
    let this_run =
        session.commands.active().or(cut_short).filter(|last| Some(last.started) >= status.started);
    let line = this_run.and_then(|command| command.line.as_deref());
    let running = line.or(status.foreground.as_deref()).map(|what| format!(" while running {what}"));
    let (ended, running) = (local(status.ended.unwrap_or(status.last_activity)), running.unwrap_or_default());
    match status.state {
        State::Exited => format!("exited {ended} ({reason}); started again {}", local(Timestamp::now())),
        state => format!("{state} {ended}{running}; started again {}", local(Timestamp::now())),
    }
}

fn local(time: Timestamp) -> String {
    let time = jiff::Timestamp::from_millisecond(time.0 as i64).unwrap_or_default();
    time.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S").to_string()
}
