//! No output can crash, hang or bloat a holder.

use persist_testkit::{Persist, process};

use crate::{AWAIT_GO, go, instance};

/// How much a holder may grow: by its 16 MiB of history, a checkpoint of all that, the checkpoint's frame,
/// and a margin. Each endless output here is longer.
const MEMORY_CAP: u64 = 64 << 20;

/// Prints `script`'s output in a detached session, which must then work as before.
#[track_caller]
fn survives(script: &str) {
    let persist = instance();
    let mut noise = vec![0; 1 << 20];
    fastrand::Rng::with_seed(1).fill(&mut noise);
    persist.write("noise", noise);
    let recover = r"printf '\30\e\\\ec'; echo survived";
    persist.start("job", &format!("stty -echo; {AWAIT_GO}; {script}; {recover}; sleep 600"));
    let holder = persist.holder_pid("job");
    let before = process::peak_memory(holder);

    go(&persist);

    persist.wait_output("job", "survived");
    persist.terminal("attach job").wait_raw("survived");
    let growth = process::peak_memory(holder) - before;
    assert!(growth < MEMORY_CAP, "the holder grew by {growth} bytes");
}

#[test]
fn random_bytes() {
    survives("cat noise noise noise noise");
}

#[test]
fn a_line_that_never_ends() {
    survives("base64 -w0 noise >line; for _ in {1..70}; do cat line; done");
}

#[test]
fn strings_that_are_never_terminated() {
    survives(r"for start in ']2;' P _; do printf '\e%s' $start; head -c 70M /dev/zero | tr '\0' x; done");
}

#[test]
fn huge_counts() {
    survives(r"for _ in {1..50}; do printf 'x\e[2147483647%s' b @ L M P S T X I Z A B C D; done");
}

#[test]
fn endless_combining_marks_and_parameters() {
    survives(
        r"printf e; yes $'\u0301' | tr -d '\n' | head -c 2M; printf '\e['; yes '1;' | tr -d '\n' | head -c 2M",
    );
}

#[test]
fn queries_whose_answers_are_never_read() {
    survives(r"stty raw; yes $'\e[c\e[6n' | head -c 4M");
}
