//! A program that is launched directly has no shell above it to type `fg` at.

use persist_testkit::{Instance, Persist, Terminal, eventually, process};

use crate::instance;

/// A program that reads single keys, and runs `suspend` at the first one.
fn attach_to_tui(instance: &Instance, wrapper: &str, suspend: &str) -> Terminal {
    let script = format!(
        "#!/bin/bash\ntrap 'continued=1' CONT; stty raw -echo; echo ready; head -c1 >/dev/null; stty sane\n\
         {suspend}\necho resumed; exec cat"
    );
    instance.write_program("tui", &script);
    let terminal = instance.terminal(&format!("attach tui -- {wrapper}"));
    terminal.wait_for("ready");
    terminal
}

#[test]
fn a_program_that_suspends_itself_goes_on() {
    let waits = "kill -TSTP 0; until [ $continued ]; do sleep 0.02; done";
    for (wrapper, suspend, key) in [
        ("./tui", "kill -STOP 0", "\x1a"),
        ("./tui", "kill -STOP $$", "z"),
        ("sh -c './tui; true'", "kill -STOP $$", "z"),
        ("./tui", waits, "\x1a"),
        ("sh -c './tui; true'", waits, "\x1b[122;5u"),
    ] {
        let instance = instance();
        let terminal = attach_to_tui(&instance, wrapper, suspend);

        terminal.send(key);

        terminal.wait_text(&format!("{wrapper} to get past `{suspend}`"), |text| text.contains("resumed"));
    }
}

#[test]
fn a_detached_job_that_stops_itself_goes_on() {
    let instance = instance();

    instance.start("job", "kill -STOP $$; echo resumed");

    instance.wait_output("job", "resumed");
}

#[test]
fn a_job_that_its_user_has_paused_stays_so_until_they_type() {
    let instance = instance();
    instance.ok("new job -- sh -c 'echo ready; read line; echo got $line'");
    instance.wait_output("job", "ready");
    let pid = instance.pid("job");
    let is_stopped = || process::field(pid, "State").unwrap().starts_with('T');

    process::signal(pid, process::Signal::STOP);

    eventually("the job to stop", is_stopped);
    // Each of these has the holder look at the job.
    assert!((0..5).all(|_| instance.status("job")["usage"].is_object() && is_stopped()));
    instance.ok("send job --enter this");
    instance.wait_output("job", "got this");
}
