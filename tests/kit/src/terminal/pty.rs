//! Starting a program on a pty of its own.

#![allow(unsafe_code)]

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use rustix::fs::{Mode, OFlags, open};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{Winsize, tcgetwinsize, tcsetwinsize};

/// Returns the pty's master, which does not block, and the leader of the pty's session.
pub fn spawn(mut command: Command, cols: u16, rows: u16) -> io::Result<(OwnedFd, Child)> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let master = openpt(flags)?;
    unlockpt(&master)?;
    rustix::io::ioctl_fionbio(&master, true)?;
    resize(&master, cols, rows)?;

    let slave = ioctl_tiocgptpeer(&master, flags)?;
    command.stdin(slave.try_clone()?).stdout(slave.try_clone()?).stderr(slave.try_clone()?);
    let take_control = move || {
        // As in a real terminal, though the tests may be a background job, which ignores these.
        // SAFETY: the default action runs none of our code.
        _ = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT]
            .map(|signal| unsafe { libc::signal(signal, libc::SIG_DFL) });
        rustix::process::setsid()?;
        Ok(rustix::process::ioctl_tiocsctty(&slave)?)
    };
    // SAFETY: the closure makes only system calls, and neither allocates nor locks.
    let child = unsafe { command.pre_exec(take_control) }.spawn()?;
    Ok((master, child))
}

pub fn resize(master: &OwnedFd, cols: u16, rows: u16) -> io::Result<()> {
    set_window(master, [cols, rows, 0, 0])
}

pub(super) fn set_window(
    master: &OwnedFd,
    [ws_col, ws_row, ws_xpixel, ws_ypixel]: [u16; 4],
) -> io::Result<()> {
    Ok(tcsetwinsize(master, Winsize { ws_col, ws_row, ws_xpixel, ws_ypixel })?)
}

/// The columns, rows, width and height of the terminal that a process reads from.
pub fn window_of(pid: i32) -> [u16; 4] {
    let terminal = open(format!("/proc/{pid}/fd/0"), OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty());
    let Winsize { ws_col, ws_row, ws_xpixel, ws_ypixel } = tcgetwinsize(terminal.unwrap()).unwrap();
    [ws_col, ws_row, ws_xpixel, ws_ypixel]
}
