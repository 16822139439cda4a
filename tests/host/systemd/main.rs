//! persist under real systemd, logind and sshd. Each test boots a container of its own.

mod agent;
mod agent_clis;
mod boot;
mod degraded;
mod doctor;
mod failures;
mod gateway;
mod login;
mod logout;
mod reboot;
mod remote;
mod setup;
mod stopping;
mod units;
mod web;

/// In a session's script, waits until the file `go` is in the home folder.
const AWAIT_GO: &str = "until [ -e ~/go ]; do sleep 0.05; done";

/// Leaves a double-forked process, called `daemon`, that ignores polite signals.
const DAEMONIZE: &str = r#"(trap "" HUP TERM; ln -sf /bin/sleep daemon; setsid ./daemon 600 &)"#;
