//! Starting a session on the test host, with each launcher.

use persist_testkit::host::{Container, Host};

use crate::median;

/// Prints the microseconds from `new` until the prompt shows, for each launcher in turn.
const SCRIPT: &str = r#"
# As in a terminal, the profile counts as read.
export XDG_CURRENT_DESKTOP=test
mkdir -p /tmp/scratch && cp ~/.bashrc /tmp/scratch
for n in $(seq 0 15); do
    for launcher in "" "HOME=/tmp/scratch XDG_RUNTIME_DIR=/tmp/scratch"; do
        start=${EPOCHREALTIME/./}
        env $launcher persist new s$n && env $launcher persist wait s$n --match 'test>' >/dev/null
        [ $n = 0 ] || echo $((${EPOCHREALTIME/./} - start))
    done
done"#;

pub fn run() {
    let host = Container::boot();
    let times: Vec<f64> =
        host.user("dev").sh(SCRIPT).lines().map(|line| line.parse::<f64>().unwrap() / 1e3).collect();
    let [systemd, direct] = [0, 1].map(|first| median(times[first..].iter().step_by(2).copied()));
    println!("| | direct | systemd | ratio |\n|---|---|---|---|");
    println!(
        "| New session to prompt on the test host, ms | {direct:.0} | {systemd:.0} | {:.2} |",
        systemd / direct
    );
}
