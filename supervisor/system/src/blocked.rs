//! Whether a process is asleep waiting for its terminal, told from the system call that it is in.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::process::numbered;

/// The most descriptors looked at in one `poll` or `select`.
const MAX_FDS: u64 = 1024;

/// `None` if the kernel will not say, as for a setuid program.
pub fn on_terminal(pid: u32, terminal: &Path) -> Option<bool> {
    let is_terminal = |fd: u64| {
        fs::read_link(format!("/proc/{pid}/fd/{fd}"))
            .is_ok_and(|path| path == terminal || path == Path::new("/dev/tty"))
    };
    for thread in numbered(format!("/proc/{pid}/task")) {
        let call = match fs::read_to_string(format!("/proc/{pid}/task/{thread}/syscall")) {
            Ok(call) => call,
            Err(_) if thread == pid => return None,
            Err(_) => continue,
        };
        if awaited(pid, &call).unwrap_or_default().into_iter().any(is_terminal) {
            return Some(true);
        }
    }
    Some(false)
}

/// The descriptors that a sleeping system call waits to read.
fn awaited(pid: u32, call: &str) -> Option<Vec<u64>> {
    let mut words = call.split(' ');
    let number: libc::c_long = words.next()?.parse().ok()?;
    let mut argument = || u64::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok();
    let (first, second) = (argument()?, argument()?);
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
