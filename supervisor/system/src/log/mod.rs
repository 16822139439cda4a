//! Logging: to a file, to the journal too under systemd, and to standard error in the client.
//!
//! No line may hold input, output, a command line or a variable's value, at any level.

mod queue;
mod sink;

use std::fmt::{self, Write};
use std::sync::{Arc, OnceLock, PoisonError, RwLock};
use std::time::Duration;

use persist_model::{FaultKind, Launcher, Result};
use persist_wire::Hello;
use tracing::field::Field;
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::prelude::*;

use self::queue::Queue;
use self::sink::{Line, Sink};
use crate::paths::Paths;

/// A level such as `debug`, or levels by crate such as `persist_holder=debug`.
pub const FILTER_VAR: &str = "PERSIST_LOG";
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

static QUEUE: OnceLock<Arc<Queue>> = OnceLock::new();
static FILTER: RwLock<Option<Targets>> = RwLock::new(None);

/// For persistd.
pub fn init(paths: &Paths, launcher: Launcher) {
    let journal = (launcher == Launcher::Systemd).then(Sink::journal).flatten();
    // Not every user may read the journal.
    install(journal.into_iter().chain([Sink::File(paths.log_file())]).collect());
    adopt(std::env::var(FILTER_VAR).ok().as_deref());
    std::panic::set_hook(Box::new(|panic| {
        // The message may quote a session's output, so only the place is logged.
        tracing::error!(
            "internal error at {}",
            panic.location().map(ToString::to_string).unwrap_or_default()
        );
        // A panic on the main thread may end the process.
        if std::thread::current().name() == Some("main") {
            flush();
        }
    }));
}

/// For the client, which logs only if [`FILTER_VAR`] is set, and then asks the daemons for the same level.
pub fn init_client() -> Result<()> {
    let Some(filter) = std::env::var(FILTER_VAR).ok().filter(|filter| !filter.is_empty()) else {
        return Ok(());
    };
    if parse(&filter).is_none() {
        return Err(FaultKind::Invalid.because(format!("{FILTER_VAR} is not a level, such as debug or info")));
    }
    install(vec![Sink::Stderr]);
    adopt_and_pass_on(Some(&filter));
    Ok(())
}

/// Logs at the level that a peer's hello asks for, if it asks for one.
pub fn adopt(filter: Option<&str>) {
    if let Some(targets) = filter.and_then(parse) {
        *FILTER.write().unwrap_or_else(PoisonError::into_inner) = Some(targets);
        tracing::callsite::rebuild_interest_cache();
    }
}

/// Like [`adopt`], and our own hellos ask for it from now on. A holder does not do this, since it would take a
/// supervisor back to a level that the user has since changed.
pub fn adopt_and_pass_on(filter: Option<&str>) {
    adopt(filter);
    if let Some(filter) = filter {
        Hello::ask_for_log(filter);
    }
}

/// Waits, for a second at most, until all that was logged has been written. Call it before an exit or an `exec`.
pub fn flush() {
    if let Some(queue) = QUEUE.get() {
        queue.flush(FLUSH_TIMEOUT);
    }
}

/// tracing would take a misspelt level for the name of a crate.
fn parse(filter: &str) -> Option<Targets> {
    let targets: Targets = filter.parse().ok().filter(|_| filter.len() <= Hello::MAX_BYTES / 4)?;
    let is_valid = targets.iter().all(|(target, _)| is_ours(target));
    is_valid.then_some(targets)
}

/// Libraries log whole messages at their debug level, keystrokes included, so only our own crates are raised.
fn is_ours(target: &str) -> bool {
    target.starts_with("persist")
}

fn install(sinks: Vec<Sink>) {
    let is_daemon = !matches!(sinks[..], [Sink::Stderr]);
    let queue =
        QUEUE.get_or_init(|| Queue::new(move |line| sinks.iter().for_each(|sink| sink.write(line)))).clone();
    tracing_subscriber::registry().with(ToQueue { queue, is_daemon }).init();
}

struct ToQueue {
    queue: Arc<Queue>,
    /// A daemon logs starts, ends and errors whatever the filter says.
    is_daemon: bool,
}

impl<S: Subscriber> Layer<S> for ToQueue {
    fn enabled(&self, metadata: &Metadata<'_>, _: Context<'_, S>) -> bool {
        let (target, level) = (metadata.target(), metadata.level());
        let filter = FILTER.read().unwrap_or_else(PoisonError::into_inner);
        (self.is_daemon && *level <= if is_ours(target) { Level::INFO } else { Level::ERROR })
            || (is_ours(target) && filter.as_ref().is_some_and(|filter| filter.would_enable(target, level)))
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let (mut text, level) = (String::new(), *event.metadata().level());
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            _ = match field.name() {
                "message" => write!(text, "{value:?}"),
                name => write!(text, " {name}={value:?}"),
            };
        });
        if level > Level::INFO {
            // All the daemons share one file, and a race is between particular ones.
            _ = write!(text, " [{} {}]", event.metadata().target(), std::process::id());
        }
        self.queue.push(Line::new(level, text));
    }
}
