//! Waiting for a condition.

use std::thread::sleep;
use std::time::{Duration, Instant};

/// How long a wait may take. It only bounds a test that fails, so it suits the slowest machine.
pub const PATIENCE: Duration = Duration::from_secs(40);

/// Waits until `holds` is true.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    eventually_some(what, || holds().then_some(()));
}

/// Waits until `probe` has a value.
#[track_caller]
pub fn eventually_some<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    retry(what, || probe().ok_or_else(String::new))
}

/// Waits until `probe` succeeds. Its error says what it saw instead.
#[track_caller]
pub(crate) fn retry<T>(what: &str, probe: impl FnMut() -> Result<T, String>) -> T {
    retry_for(PATIENCE, what, probe)
}

#[track_caller]
pub(crate) fn retry_for<T>(
    patience: Duration,
    what: &str,
    mut probe: impl FnMut() -> Result<T, String>,
) -> T {
    let deadline = Instant::now() + patience;
    let mut pause = Duration::from_millis(2);
    loop {
        match probe() {
            Ok(value) => return value,
            Err(seen) => assert!(Instant::now() < deadline, "gave up waiting for {what}\n{seen}"),
        }
        sleep(pause);
        pause = (pause * 3 / 2).min(Duration::from_millis(100));
    }
}

/// The end of `text`, short enough for a failure message.
pub(crate) fn tail(text: &str) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(4000))..]
}
