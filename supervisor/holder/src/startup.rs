//! How a holder comes by its session: from the supervisor, or from the binary that it has just replaced.

use std::os::fd::{FromRawFd, OwnedFd};

use persist_model::{Context, Launcher, Result, SessionName};
use persist_system::{Paths, block_on};

use crate::channel::Channel;
use crate::event_loop::Holder;
use crate::fd::Fd;
use crate::program::Program;
use crate::pty::Pty;
use crate::{signals, supervisor, upgrade};

/// Holds the session that `instance` names until it ends. An error means that it never ran.
pub fn hold(paths: Paths, instance: SessionName, launcher: Launcher) -> Result<()> {
    match upgrade::take_over(|snapshot| Holder::resume(paths.clone(), snapshot)) {
        Some(holder) => holder?.run(),
        None => claim(paths, instance, launcher)?.run(),
    }
}

/// `persistd rehearse`: shows an older holder that this binary could take its session over.
pub fn rehearse(paths: Paths) -> Result<()> {
    upgrade::answer_rehearsal(|snapshot| Holder::resume(paths, snapshot).map(drop))
}

fn claim(paths: Paths, instance: SessionName, launcher: Launcher) -> Result<Holder> {
    signals::block_all_but_terminate()?;
    let parked = parked_program();
    let (link, assignment, kept) = block_on(async {
        let (mut link, assignment) = supervisor::claim(&paths, instance, launcher, parked.is_some()).await?;
        let kept = link.take_fds().filter(|_| assignment.pty).map(|[master]| Fd::new(master));
        Ok((link.into_parts()?, assignment, kept))
    })?;
    let kept = kept.zip(assignment.record.status.pid).map(|(master, pid)| (master, pid, None));
    let recovered = parked.or(kept).map(|(master, pid, scope)| {
        Pty::from_master(master)
            .map(|pty| (Program::recovered(pid, pty), scope))
            .context("cannot use the session's pty")
    });
    Holder::new(paths, launcher, Channel::new(Fd::new(link.0), link.1), assignment, recovered.transpose()?)
}

/// The pty, pid and scope of a program that a crashed holder left in systemd's descriptor store.
fn parked_program() -> Option<(Fd, u32, Option<String>)> {
    sd_notify::listen_fds_with_names().ok()?.find_map(|(number, name)| {
        let (pid, scope) = name.strip_prefix("pty/")?.split_once('/')?;
        #[allow(unsafe_code)]
        // SAFETY: systemd passed this descriptor to us, and this is the one place that takes it.
        let master = unsafe { OwnedFd::from_raw_fd(number) };
        Some((Fd::new(master), pid.parse().ok()?, Some(scope.to_owned())))
    })
}
