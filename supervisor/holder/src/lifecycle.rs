//! A holder from start to finish: claim the session, run its program as often as policy says, report the end.

use std::future::pending;
use std::rc::Rc;
use std::time::Duration;

use persist_protocol::holder::Parting;
use persist_protocol::supervisor::{Assignment, Cause};
use persist_protocol::{
    CUT_SHORT, Context, Exit, Launcher, Listener, Paths, Result, SessionName, Spec, State,
};
use sd_notify::NotifyState;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::task::spawn_local;
use tokio::time::{Instant, sleep, timeout};

use crate::commands::{Commands, Phase};
use crate::enclosure::{Enclosure, is_restart, is_shutdown};
use crate::links::StableLinks;
use crate::policy::Relaunch;
use crate::program::{self, Program};
use crate::session::{Holder, Session, Stop};
use crate::{pump, reporter, requests, startup, untouched, upkeep, watcher};

/// How long a program's first output waits for the client that is on its way.
const ATTACH_WAIT: Duration = Duration::from_secs(2);

/// What systemd is asked to allow beyond the stop timeout, for the last signals and the last report.
const AFTER_STOP: Duration = Duration::from_secs(10);

/// Holds the session that `instance` names until it ends. An error means that it never ran.
pub async fn hold(paths: Paths, instance: SessionName, launcher: Launcher) -> Result<()> {
    let mut terminate = signal(SignalKind::terminate()).context("cannot handle signals")?;
    // Under `direct`, the end of a login may send this to every process that it started.
    let _hang_up = signal(SignalKind::hangup()).context("cannot handle signals")?;
    let _kept = paths.runtime(launcher).keep();
    let inherited = Program::take_over(&paths);
    let (link, Assignment { record, saved, cause, start, .. }) = tokio::select! {
        claimed = reporter::claim(&paths, instance, launcher, inherited.is_some()) => claimed?,
        _ = terminate.recv() => return Ok(()),
    };
    let socket =
        record.place.as_ref().ok_or("it has no place").context("cannot hold the session")?.socket.clone();
    let listener = Listener::bind(socket.path()).await?;
    let (terminal, commands) = persist_transcript::restore(&record, saved).unwrap_or_else(|fault| {
        tracing::error!("{fault}");
        (persist_transcript::blank(&record), Vec::new())
    });
    let links =
        StableLinks::new(paths.runtime(launcher).session_files(record.id), &record.spec.launch, start.links);
    let holder =
        Holder::new(paths, launcher, Session::new(record, terminal, Commands::restore(commands), links));
    startup::fit_restored(&mut holder.session(), start.size);
    holder.session().fresh_login = start.launch.is_some();

    spawn_local(upkeep::run(holder.clone()));
    spawn_local(watcher::run(holder.clone()));
    let signalled = holder.clone();
    spawn_local(async move {
        terminate.recv().await;
        signalled.session().request_stop(Stop::Signalled);
    });

    let first = match (inherited, cause) {
        (Some(program), _) => Run::Live(startup::resume(&holder, program)),
        (None, Cause::Recovery) => Run::Ended(Exit::default()),
        (None, _) => Run::from(startup::launch(&holder, true).await),
    };
    spawn_local(untouched::run(holder.clone()));
    let (new_links, links) = mpsc::channel(1);
    spawn_local(reporter::run(holder.clone(), link, links));
    spawn_local(requests::accept(holder.clone(), listener, new_links));
    let outcome = supervise(&holder, first, cause, start.attaching).await;
    finish(&holder).await;
    _ = std::fs::remove_file(socket.path());
    outcome
}

enum Run {
    Live(Enclosure),
    Ended(Exit),
    Failed(persist_protocol::Fault),
}

impl From<Result<Enclosure>> for Run {
    fn from(launched: Result<Enclosure>) -> Self {
        launched.map_or_else(Self::Failed, Self::Live)
    }
}

async fn supervise(holder: &Rc<Holder>, mut run: Run, cause: Cause, mut attaching: bool) -> Result<()> {
    if let (Run::Failed(fault), Cause::Requested) = (&run, cause) {
        let mut session = holder.session();
        session.unreported.failure = Some(fault.clone());
        session.note_end(None, fault.message.clone());
        session.conclude(State::Exited);
        return Err(fault.kind.because(startup::UNSTARTED));
    }
    _ = sd_notify::notify(&[NotifyState::Ready]);
    let mut relaunch = Relaunch::new(cause == Cause::Boot);
    loop {
        let began = Instant::now();
        let (exit, enclosure) = match run {
            Run::Live(enclosure) => {
                (Some(carry(holder, &enclosure, std::mem::take(&mut attaching)).await), Some(enclosure))
            }
            Run::Ended(exit) => (Some(holder.session().note_exit(exit)), None),
            Run::Failed(fault) => {
                let mut session = holder.session();
                session.record.status.state = State::Restarting;
                session.announce(&fault.message);
                session.note_end(None, fault.message);
                (None, None)
            }
        };
        if conclude_if_stopping(holder).await {
            return Ok(());
        }
        let policy = holder.session().record.spec.restart;
        let Some(delay) = relaunch.after(policy, exit, began.elapsed()) else {
            let mut session = holder.session();
            let by_user = session.last_keystroke.is_some() && session.viewers.has_writer();
            let ordinary = exit.is_some_and(|exit| exit.signal.is_none());
            session.unreported.forget = session.record.spec.launch.plain_shell && by_user && ordinary;
            session.conclude(State::Exited);
            return Ok(());
        };
        back_off(holder, enclosure, delay).await;
        if conclude_if_stopping(holder).await {
            return Ok(());
        }
        holder.session().record.status.restarts += 1;
        run = startup::launch(holder, false).await.into();
    }
}

/// Carries the program's input and output until it exits, or is stopped.
async fn carry(holder: &Holder, enclosure: &Enclosure, attaching: bool) -> Exit {
    let Some((pid, pty, ours)) =
        holder.session().program.as_ref().map(|p| (p.pid, p.pty.clone(), p.is_ours()))
    else {
        return Exit::default();
    };
    if attaching {
        let arrived =
            holder.until(|session| (session.viewers.count() > 0 || session.stop.is_some()).then_some(()));
        _ = timeout(ATTACH_WAIT, arrived).await;
    }
    let output = async {
        pump::output(holder, &pty).await;
        if ours { pending().await } else { Exit::default() }
    };
    let end = async {
        let mut exit = std::pin::pin!(async {
            if ours { program::child_exit(pid).await } else { program::stranger_exit(pid).await }
        });
        let mut status = None;
        tokio::select! {
            // First, so that a shell that dies of a shutdown is not taken for one that the user left.
            biased;
            () = holder.wake.stop.notified() => {}
            exit = &mut exit => return exit,
        }
        let reap = async {
            status = Some(exit.await);
            pending().await
        };
        tokio::select! {
            () = reap => {}
            // A moment more, for the status of a process that went last.
            () = async { wind_down(holder, enclosure).await; sleep(Duration::from_millis(2)).await } => {}
        }
        status.unwrap_or_default()
    };
    // Its own task would be simpler, but the pty must close when this returns.
    let exit = tokio::select! {
        exit = output => exit,
        exit = end => exit,
        never = pump::input(holder, &pty) => never,
    };
    pump::drain(holder, &pty);
    if holder.session().stop.is_some() && !holder.session().winding_down {
        wind_down(holder, enclosure).await;
    }
    holder.session().note_exit(exit)
}

async fn wind_down(holder: &Holder, enclosure: &Enclosure) {
    let allowed = (holder.session().record.spec.stop_timeout + AFTER_STOP).as_micros().min(u32::MAX.into());
    _ = sd_notify::notify(&[NotifyState::Stopping, NotifyState::ExtendTimeoutUsec(allowed as u32)]);
    {
        let mut session = holder.session();
        session.refresh();
        session.winding_down = true;
        session.finish_command(Err(CUT_SHORT));
        session.commands.phase = Phase::Unhooked;
        // In case we are not given the time to finish.
        session.save();
    }
    end_processes(holder, enclosure).await;
}

async fn end_processes(holder: &Holder, enclosure: &Enclosure) {
    let timeout = |awaited| {
        let mut session = holder.session();
        session.awaited = awaited;
        session.record.spec.stop_timeout.min(if session.hurry { Spec::KILL_TIMEOUT } else { Duration::MAX })
    };
    let survivors = enclosure.end(timeout).await;
    let mut session = holder.session();
    (session.awaited, session.record.status.survivors) = (Vec::new(), survivors);
}

/// Ends what the last run left behind, and waits out `delay` or a stop.
async fn back_off(holder: &Holder, enclosure: Option<Enclosure>, delay: Duration) {
    let ticket = {
        let mut session = holder.session();
        session.record.status.state = State::Restarting;
        session.record.status.run_start = Some(session.terminal.end().to_string());
        session.raise_exit();
        session.publish_status();
        tracing::info!("{}: restarting in {delay:?}", session.record.name);
        session.save()
    };
    let pause = sleep(delay);
    await_receipt(holder, ticket).await;
    holder.session().exits += 1;
    holder.wake.changed.notify_waiters();
    if let Some(enclosure) = enclosure {
        end_processes(holder, &enclosure).await;
        program::reap_orphans();
    }
    tokio::select! {
        () = pause => {}
        () = holder.until(|session| session.stop.map(drop)) => {}
        () = holder.wake.stop.notified() => {}
    }
}

/// Settles the state of a session that ends because it was stopped, or because everything is.
async fn conclude_if_stopping(holder: &Holder) -> bool {
    // A SIGTERM that came with the program's death gets its turn first.
    tokio::task::yield_now().await;
    let stop = holder.session().stop;
    let shutdown = is_shutdown(&holder.paths, holder.launcher, stop == Some(Stop::Signalled)).await;
    let (state, reason) = match stop {
        Some(Stop::Signalled) | None if shutdown => (State::Interrupted, "shut down"),
        Some(_) => (State::Stopped, "by request"),
        None => return false,
    };
    let mut session = holder.session();
    // How a program takes a shutdown says nothing about it.
    let exit = session.record.status.exit.filter(|_| state == State::Stopped);
    session.note_end(exit, reason.to_owned());
    session.unreported.forget = session.record.is_untouched() && (shutdown || stop == Some(Stop::Abandoned));
    session.conclude(state);
    true
}

/// Returns whether the supervisor confirmed the report in time.
pub async fn await_receipt(holder: &Holder, ticket: u64) -> bool {
    let hurried = holder.session().stop == Some(Stop::Signalled);
    let settled = holder.until(|session| {
        let received = session.unreported.is_received(ticket);
        (received || session.unreported.unreachable).then_some(received)
    });
    timeout(Duration::from_secs(if hurried { 2 } else { 5 }), settled).await.unwrap_or(false)
}

/// Reports the end, and only then tells the clients, so that what they ask next is already true.
async fn finish(holder: &Holder) {
    let ticket = holder.session().save();
    if !await_receipt(holder, ticket).await {
        reporter::leave_in_inbox(holder);
    }
    let restarting = has_successor(holder).await;
    {
        let mut session = holder.session();
        let status = Box::new(session.record.status.clone());
        session.over = Some(if restarting { Parting::Restarting } else { Parting::Ended { status } });
        session.viewers.dismiss_all();
        session.wake.changed.notify_waiters();
    }
    _ = timeout(Duration::from_secs(1), holder.until(|session| (session.serving == 0).then_some(()))).await;
}

/// Whether this stop is half of a restart, so that clients should wait for the next holder.
async fn has_successor(holder: &Holder) -> bool {
    let (stop, state, unit) = {
        let Session { stop, record, .. } = &*holder.session();
        (*stop, record.status.state, record.instance().map(SessionName::unit))
    };
    match (stop, state, unit) {
        (Some(Stop::Requested { restarting }), ..) => restarting,
        (Some(Stop::Signalled), State::Stopped, Some(unit)) => is_restart(&holder.paths, &unit).await,
        _ => false,
    }
}
