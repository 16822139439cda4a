//! The real binaries, end to end, with the direct launcher. Each test has an instance of its own.

mod access;
mod agent_clis;
mod agent_setup;
mod agent_states;
mod attach;
mod broken_upgrades;
mod commands;
mod config;
mod deleted_sockets;
mod editor;
mod editor_links;
mod editor_settings;
mod environment;
mod events;
mod flow;
mod following;
mod forgetting;
mod gaps;
mod habits;
mod holder_crashes;
mod hooks;
mod hostile_output;
mod layers;
mod lifecycle;
mod line_editing;
mod line_settings;
mod listing;
mod log_limits;
mod logging;
mod login;
mod machine_id;
mod names;
mod notifications;
mod paging;
mod pairing;
mod phone;
mod project;
mod queries;
mod reading;
mod repaint;
mod restart_policy;
mod restore;
mod running;
mod searching;
mod secrets;
mod sending;
mod session_log;
mod shell_restore;
mod shells;
mod sizing;
mod stopping;
mod store;
mod store_cost;
mod store_damage;
mod store_faults;
mod store_recovery;
mod stored_format;
mod supervisor;
mod suspending;
mod switching;
mod tmux;
mod top;
mod upgrade;
mod versions;
mod waiting;
mod web;

use persist_testkit::{Instance, Persist, process};

/// In a session's script, waits until the test has called [`go`].
const AWAIT_GO: &str = "until [ -e ~/go ]; do sleep 0.02; done";

fn instance() -> Instance {
    Instance::new(env!("CARGO_BIN_EXE_persist"))
}

fn go(instance: &Instance) {
    instance.write("go", "");
}

/// The lines that `seq` prints.
fn seq(numbers: std::ops::RangeInclusive<u32>) -> String {
    numbers.map(|number| format!("{number}\n")).collect()
}

/// The pid that a session's script wrote to a file.
#[track_caller]
fn pid_in(instance: &Instance, file: &str) -> i32 {
    instance.wait_file(file).parse().unwrap()
}

/// Kills a session's holder and the supervisor, so that nobody has its pty any more.
fn lose_holder(instance: &Instance, name: &str) {
    let holder = instance.holder_pid(name);
    // Frozen first, or it would start another supervisor.
    process::signal(holder, process::Signal::STOP);
    process::kill(instance.supervisor_pid());
    process::kill(holder);
}
