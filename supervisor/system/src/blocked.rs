//! What a process is waiting for, told from the system call that it is in.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;

use procfs::ProcError;
use procfs::process::Syscall;

use crate::process;

/// The most descriptors looked at in one `poll` or `select`.
const MAX_FDS: u64 = 1024;

/// Whether it is asleep waiting for its terminal. `None` if the kernel will not say, as for a setuid program.
pub fn on_terminal(pid: u32, terminal: &Path) -> Option<bool> {
    let is_terminal = |fd: u64| {
        fs::read_link(format!("/proc/{pid}/fd/{fd}"))
            .is_ok_and(|path| path == terminal || path == Path::new("/dev/tty"))
    };
    let Ok(threads) = process::open(pid).and_then(|process| process.tasks()) else { return Some(false) };
    for thread in threads.flatten() {
        let (number, first, second) = match thread.syscall() {
            Ok(Syscall::Blocked { syscall_number, argument_registers: [first, second, ..], .. }) => {
                (syscall_number as libc::c_long, first, second)
            }
            Err(ProcError::PermissionDenied(_) | ProcError::NotFound(_) | ProcError::Io(..))
                if thread.tid == thread.pid =>
            {
                return None;
            }
            // The thread is running, has ended, or sleeps outside a system call, which procfs cannot parse.
            _ => continue,
        };
        if awaited(pid, number, first, second).unwrap_or_default().into_iter().any(is_terminal) {
            return Some(true);
        }
    }
    Some(false)
}

/// Whether a stopped process was sending a signal when it stopped. `None` if the kernel will not say.
pub fn in_kill(pid: u32) -> Option<bool> {
    const KILLS: [libc::c_long; 3] = [libc::SYS_kill, libc::SYS_tkill, libc::SYS_tgkill];
    let threads = process::numbered(&format!("/proc/{pid}/task")).collect::<Vec<_>>();
    let calls = threads.iter().flat_map(|tid| fs::read_to_string(format!("/proc/{pid}/task/{tid}/syscall")));
    calls.map(|call| KILLS.iter().any(|kill| call.starts_with(&format!("{kill} ")))).max()
}

/// The descriptors that a sleeping system call waits to read, from its number and its first two arguments.
fn awaited(pid: u32, number: libc::c_long, first: u64, second: u64) -> Option<Vec<u64>> {
    match number {
        libc::SYS_read | libc::SYS_readv | libc::SYS_splice => Some(vec![first]),
        libc::SYS_pselect6 => selected(pid, first, second),
        libc::SYS_ppoll => polled(pid, first, second),
        libc::SYS_epoll_pwait | libc::SYS_epoll_pwait2 => registered(pid, first),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_select => selected(pid, first, second),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_poll => polled(pid, first, second),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_epoll_wait => registered(pid, first),
        _ => None,
    }
}

fn memory(pid: u32, address: u64, length: u64) -> Option<Vec<u8>> {
    let mut bytes = vec![0; length as usize];
    File::open(format!("/proc/{pid}/mem")).ok()?.read_exact_at(&mut bytes, address).ok()?;
    Some(bytes)
}

fn selected(pid: u32, count: u64, read_set: u64) -> Option<Vec<u64>> {
    let count = count.min(MAX_FDS);
    let bits = memory(pid, read_set, count.div_ceil(8))?;
    Some((0..count).filter(|&fd| bits[fd as usize / 8] & (1 << (fd % 8)) != 0).collect())
}

fn polled(pid: u32, array: u64, count: u64) -> Option<Vec<u64>> {
    let entries = memory(pid, array, count.min(MAX_FDS) * 8)?;
    let reading = |&[a, b, c, d, e, f, _, _]: &[u8; 8]| {
        (i16::from_ne_bytes([e, f]) & libc::POLLIN != 0).then(|| u32::from_ne_bytes([a, b, c, d]).into())
    };
    Some(entries.as_chunks().0.iter().filter_map(reading).collect())
}

/// procfs has no parser for the `fdinfo` of an epoll descriptor.
fn registered(pid: u32, epoll: u64) -> Option<Vec<u64>> {
    let info = fs::read_to_string(format!("/proc/{pid}/fdinfo/{epoll}")).ok()?;
    let reading = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        ["tfd:", fd, "events:", events, ..]
            if u32::from_str_radix(events, 16).ok()? & libc::EPOLLIN as u32 != 0 =>
        {
            fd.parse().ok()
        }
        _ => None,
    };
    Some(info.lines().take(MAX_FDS as usize).filter_map(reading).collect())
}
