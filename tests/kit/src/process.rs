//! Processes of this machine, as `/proc` shows them.

use std::fs;

use rustix::process::Pid;
pub use rustix::process::Signal;

use crate::eventually;

/// Sends a signal. A process that has already gone is no error.
pub fn signal(pid: i32, signal: Signal) {
    let _ = rustix::process::kill_process(Pid::from_raw(pid).expect("a pid is positive"), signal);
}

/// One field of `/proc/PID/status`, such as `PPid`.
pub fn field(pid: i32, name: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    status.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim().to_owned()))
}

/// A zombie counts as dead: a container's init may never reap it. Its other threads must be gone
/// too, because they keep its files open.
pub fn is_alive(pid: i32) -> bool {
    field(pid, "State").is_some_and(|state| !state.starts_with(['Z', 'X']))
        || field(pid, "Threads").is_some_and(|threads| threads != "1")
}

#[track_caller]
pub fn wait_gone(pid: i32) {
    eventually(&format!("process {pid} to end"), || !is_alive(pid));
}

/// Sends SIGKILL and waits for it to act.
#[track_caller]
pub fn kill(pid: i32) {
    signal(pid, Signal::KILL);
    wait_gone(pid);
}

/// The most memory that the process has ever had resident, in bytes.
pub fn peak_memory(pid: i32) -> u64 {
    field(pid, "VmHWM").expect("the process lives").trim_end_matches(" kB").parse::<u64>().unwrap() * 1024
}

/// The live processes whose environment contains `text`.
pub(crate) fn with_environment(text: &[u8]) -> Vec<i32> {
    let pids =
        fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    pids.filter(|pid| {
        fs::read(format!("/proc/{pid}/environ")).is_ok_and(|env| memchr::memmem::find(&env, text).is_some())
    })
    .collect()
}

/// Waits until `client` has asked `server` all that it is going to, and only waits for the answer: each is asleep,
/// and the client has not woken up between two looks.
#[track_caller]
pub fn wait_for_answer(client: i32, server: i32) {
    let asleep = |pid| field(pid, "State").is_some_and(|state| state.starts_with('S'));
    let has_socket = || {
        let files = fs::read_dir(format!("/proc/{client}/fd")).into_iter().flatten().flatten();
        files
            .flat_map(|file| fs::read_link(file.path()))
            .any(|to| to.to_string_lossy().starts_with("socket:"))
    };
    let mut still = (None, 0);
    eventually("the request to arrive", || {
        let wakes = field(client, "voluntary_ctxt_switches").filter(|_| asleep(client) && asleep(server));
        still = (wakes.clone(), if wakes.is_some() && wakes == still.0 { still.1 + 1 } else { 0 });
        still.1 >= 8 && has_socket()
    });
}
