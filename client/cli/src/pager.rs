//! Standard output that goes to the user's pager once it is longer than the terminal.

use std::ffi::OsString;
use std::io::{self, BufWriter, Write};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};

use persist_client::Client;
use rustix::termios;
use signal_hook::consts::{SIGINT, SIGQUIT};
use unicode_width::UnicodeWidthChar;

use crate::runtime::block_on;
use crate::{console, output};

const VARIABLE: &str = "PERSIST_PAGER";
const DEFAULT: &str = "if command -v less >/dev/null; then less; else cat; fi";
/// Runs the pager in `$1`. The shell outlives Ctrl-C, so that its end is the pager's.
/// A pager that could not be started has read nothing, and `cat` takes its place.
const WRAPPER: &str = r#"trap : INT QUIT; eval "$1"; case $? in 126|127) exec cat; esac"#;
/// Escape sequences take no room on the screen, so rows alone would not bound what is held back.
const MAX_HELD: usize = 1 << 20;
const BUFFER: usize = 64 << 10;

static DISABLED: AtomicBool = AtomicBool::new(false);

/// For `--no-pager`.
pub fn disable() {
    DISABLED.store(true, Ordering::Relaxed);
}

/// Whether long output on this terminal is to be paged.
pub fn is_wanted() -> bool {
    chosen().is_some() && !is_inside_run()
}

/// The pager's command line, unless the user wants none.
fn chosen() -> Option<OsString> {
    let line = [VARIABLE, "PAGER"].into_iter().find_map(std::env::var_os).unwrap_or(DEFAULT.into());
    let is_none = matches!(line.as_encoded_bytes().trim_ascii(), b"" | b"cat");
    (!is_none && !DISABLED.load(Ordering::Relaxed)).then_some(line)
}

/// There nobody would quit a pager. A terminal that such a command opened has another session leader.
fn is_inside_run() -> bool {
    let Ok(leader) = termios::tcgetsid(io::stdout()) else { return false };
    let leader = leader.as_raw_nonzero().get().unsigned_abs();
    let ask = move || block_on(async { Ok(Client::new("cli", |_| {})?.is_inside_run(leader).await) });
    // On a thread of its own, since this one may be inside a runtime.
    matches!(thread::spawn(ask).join(), Ok(Ok(true)))
}

/// Buffered standard output. Writing never fails: when the reader has gone, the process ends quietly.
///
/// On a terminal nothing shows until the output is finished or has outgrown the screen, even after a `flush`.
pub struct Pager(BufWriter<Destination>);

impl Pager {
    pub fn new() -> Self {
        let wanted = chosen().filter(|_| termios::isatty(io::stdout()));
        let destination =
            wanted.map_or(Destination::Direct, |line| Destination::Undecided { line, held: Vec::new() });
        Self(BufWriter::with_capacity(BUFFER, destination))
    }

    /// For output that is never paged, such as JSON or what is followed.
    pub fn direct() -> Self {
        Self(BufWriter::with_capacity(BUFFER, Destination::Direct))
    }

    /// Writes what is left, and waits until the user quits the pager. Dropping does the same.
    pub fn finish(self) {}
}

impl Write for Pager {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

enum Destination {
    Direct,
    Undecided { line: OsString, held: Vec<u8> },
    Paged(Running),
}

impl Write for Destination {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Direct => output::raw(bytes),
            Self::Paged(pager) => pager.feed(bytes),
            Self::Undecided { line, held } => {
                held.extend_from_slice(bytes);
                if held.len() > MAX_HELD || fills_screen(held) {
                    let held = std::mem::take(held);
                    let pager = if is_inside_run() { None } else { Running::start(line).ok() };
                    *self = pager.map_or(Self::Direct, Self::Paged);
                    self.write_all(&held)?;
                }
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Destination {
    fn drop(&mut self) {
        match self {
            Self::Direct => {}
            Self::Undecided { held, .. } => output::raw(held),
            Self::Paged(pager) => {
                pager.is_fed.store(true, Ordering::SeqCst);
                pager.wait();
            }
        }
    }
}

/// Whether `text`, with its long lines wrapped, leaves no row for the next prompt.
fn fills_screen(text: &[u8]) -> bool {
    let size = console::size().unwrap_or_default();
    let (mut row, mut column) = (0, 0);
    let text = String::from_utf8_lossy(text);
    anstream::adapter::strip_str(&text).flat_map(str::chars).any(|c| {
        let width = if c == '\t' { 8 - column % 8 } else { c.width().unwrap_or(0) };
        if c == '\n' || column + width > size.cols.into() {
            (row, column) = (row + 1, 0);
        }
        column += width;
        row >= size.rows
    })
}

struct Running {
    input: Option<ChildStdin>,
    watcher: Option<JoinHandle<()>>,
    /// All the output has been written, so the pager's end need not end the process.
    is_fed: Arc<AtomicBool>,
}

impl Running {
    fn start(line: &OsString) -> io::Result<Self> {
        // While the pager has the terminal these keys are its own. Dying of them would leave it there.
        let has_gone = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGQUIT] {
            signal_hook::flag::register_conditional_default(signal, has_gone.clone())?;
        }
        let mut command = Command::new("/bin/sh");
        command.args(["-c", WRAPPER, "persist"]).arg(line).stdin(Stdio::piped());
        command.env("LESS", std::env::var_os("LESS").unwrap_or("FRX".into()));
        let mut child = command.spawn().inspect_err(|_| has_gone.store(true, Ordering::SeqCst))?;
        let (input, is_fed) = (child.stdin.take(), Arc::new(AtomicBool::new(false)));
        let watcher = thread::spawn({
            let is_fed = is_fed.clone();
            move || watch(child, &has_gone, &is_fed)
        });
        Ok(Self { input, watcher: Some(watcher), is_fed })
    }

    fn feed(&mut self, bytes: &[u8]) {
        if self.input.as_mut().is_some_and(|input| input.write_all(bytes).is_err()) {
            self.wait();
        }
    }

    fn wait(&mut self) {
        self.input = None;
        _ = self.watcher.take().map(JoinHandle::join);
    }
}

/// Ends the process as soon as the user quits, even in the middle of a search that has nothing to write.
fn watch(mut pager: Child, has_gone: &AtomicBool, is_fed: &AtomicBool) {
    _ = pager.wait();
    has_gone.store(true, Ordering::SeqCst);
    if !is_fed.load(Ordering::SeqCst) {
        std::process::exit(0);
    }
}
