//! A new binary that cannot run leaves the old supervisor in place.

use std::fs;
use std::path::Path;
use std::process::Command;

use persist_testkit::{Instance, Persist, Run, assert_contains, eventually};

const PERSISTD: &str = env!("CARGO_BIN_EXE_persistd");

/// Another process writes the file: our children share our open files until they exec, and a file that is open for
/// writing cannot run.
fn install(folder: &Path, persistd: &[u8]) {
    Command::new("install").arg("/dev/stdin").arg(folder.join("persistd")).run_with_input(persistd).ok();
}

#[test]
fn the_old_supervisor_goes_on_until_a_binary_that_runs_is_installed() {
    let (folder, good) = (tempfile::tempdir().unwrap(), fs::read(PERSISTD).unwrap());
    Command::new("cp").args([env!("CARGO_BIN_EXE_persist"), PERSISTD]).arg(folder.path()).run().ok();
    let persist = Instance::new(folder.path().join("persist"));
    let terminal = persist.shell("dev");
    let supervisor = persist.supervisor_pid();
    // While the supervisor re-executes, a client may start the one that takes its place.
    let runs_installed = || {
        let binary = fs::read_link(format!("/proc/{}/exe", persist.supervisor_pid()));
        binary.is_ok_and(|it| it == folder.path().join("persistd"))
    };
    let mut lacks_library = good.clone();
    let library = good.windows(10).position(|bytes| bytes == b"libc.so.6\0").unwrap();
    lacks_library[library + 3] = b'_';
    let script = b"#!/bin/sh\necho tried >>~/tries\nexit 1\n";

    for broken in [&good[..good.len() / 4], b"\x01garbage", b"", script, &lacks_library] {
        install(folder.path(), broken);
        for _ in 0..3 {
            assert_eq!(persist.status("dev")["state"], "running");
        }
        assert!(persist.supervisor_pid() == supervisor && !runs_installed());
    }

    assert_eq!(persist.wait_file("tries"), "tried");
    assert_contains!(persist.ok("logs"), "the old supervisor goes on", "lib_.so.6");
    install(folder.path(), &good);
    eventually("the new binary to run", || persist.names() == ["dev"] && runs_installed());
    assert_eq!(terminal.run("echo still here"), "still here");
}
