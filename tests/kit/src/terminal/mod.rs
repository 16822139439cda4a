//! A person's terminal: a real pty, read by an emulator.

mod display;
pub mod pty;

use std::os::fd::OwnedFd;
use std::process::{Child, Command};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::termios::{LocalModes, tcgetattr};

use crate::run::shell_status;
use crate::wait::{eventually, eventually_some, tail};
use crate::{DETACH, PATIENCE, PROMPT};
use display::Display;

/// How often the reader looks up to see whether it should stall or stop.
const TICK: Duration = Duration::from_millis(10);

/// A program on a terminal that reads all the time, unless it is told to stall.
///
/// Dropping it kills the program.
pub struct Terminal {
    child: Child,
    master: Option<Arc<OwnedFd>>,
    shared: Arc<Shared>,
    reader: Option<JoinHandle<()>>,
}

struct Shared {
    display: Mutex<Display>,
    stalled: AtomicBool,
    /// How many bytes it reads in a tick, or 0 for no limit.
    ration: AtomicUsize,
    closing: AtomicBool,
}

impl Terminal {
    /// This terminal's answer to a request for its device attributes. No real one gives it.
    pub const IDENTITY: &str = "\x1b[?64;4242c";

    /// Starts `command` on a terminal of 80 by 24.
    pub fn spawn(command: Command) -> Self {
        Self::spawn_sized(command, 80, 24)
    }

    pub fn spawn_sized(command: Command, cols: u16, rows: u16) -> Self {
        let (master, child) = pty::spawn(command, cols, rows).unwrap();
        let master = Arc::new(master);
        let display = Mutex::new(Display::new(cols, rows));
        let shared =
            Arc::new(Shared { display, stalled: false.into(), ration: 0.into(), closing: false.into() });
        let reader = thread::spawn({
            let (shared, master) = (shared.clone(), master.clone());
            move || shared.keep_reading(&master)
        });
        Self { child, master: Some(master), shared, reader: Some(reader) }
    }

    pub fn pid(&self) -> i32 {
        self.child.id() as i32
    }

    /// Types, and returns when the pty has taken every byte.
    #[track_caller]
    pub fn send(&self, keys: impl AsRef<[u8]>) {
        let mut rest = keys.as_ref();
        while !rest.is_empty() {
            assert!(
                is_ready(self.master(), PollFlags::OUT, PATIENCE),
                "the terminal's input is not being read"
            );
            match rustix::io::write(self.master(), rest) {
                Ok(written) => rest = &rest[written..],
                Err(Errno::AGAIN | Errno::INTR) if !self.is_closed() => {}
                Err(error) => panic!("cannot type: {error}\n{}", tail(&self.text())),
            }
        }
    }

    /// Types a line and Enter.
    #[track_caller]
    pub fn enter(&self, line: &str) {
        self.send(format!("{line}\r"));
    }

    /// Types a line at bash's prompt, waits for the next prompt, and returns what came between.
    #[track_caller]
    pub fn run(&self, line: &str) -> String {
        let typed = format!("{PROMPT} {line}\n");
        let earlier = self.wait_prompt().matches(&typed).count();
        self.enter(line);
        let text =
            self.wait_text(line, |text| text.matches(&typed).count() > earlier && text.ends_with(PROMPT));
        text.rsplit(&typed).next().unwrap().trim_end_matches(PROMPT).trim().to_owned()
    }

    pub fn resize(&self, cols: u16, rows: u16) {
        self.set_window([cols, rows, 0, 0]);
    }

    /// Like [`Self::resize`], with the width and height in pixels too.
    pub fn set_window(&self, window @ [cols, rows, ..]: [u16; 4]) {
        self.shared.display().resize(cols, rows);
        pty::set_window(self.master(), window).unwrap();
    }

    /// Stops reading, like a terminal at the far end of a dead link.
    pub fn stall(&self) {
        self.shared.stalled.store(true, SeqCst);
    }

    /// Reads no faster than this many bytes a second, like a terminal at the far end of a thin link.
    pub fn throttle(&self, speed: usize) {
        self.shared.ration.store(speed * TICK.as_millis() as usize / 1000, SeqCst);
    }

    pub fn resume(&self) {
        self.shared.stalled.store(false, SeqCst);
    }

    /// Closes the terminal under the program, as closing its window does.
    pub fn hang_up(&mut self) {
        self.shared.closing.store(true, SeqCst);
        if let Some(reader) = self.reader.take() {
            let _ = reader.join();
        }
        self.master = None;
    }

    /// Every byte received so far.
    pub fn raw(&self) -> Vec<u8> {
        self.shared.display().raw.clone()
    }

    /// How many times `bytes` has been received.
    pub fn count_raw(&self, bytes: impl AsRef<[u8]>) -> usize {
        memchr::memmem::find_iter(&self.shared.display().raw, &bytes).count()
    }

    /// The scrollback and the screen, with soft wraps joined and without blanks at the ends of lines.
    pub fn text(&self) -> String {
        self.shared.display().text()
    }

    /// The emulator's state: cells, cursor and modes.
    pub fn screen(&self) -> vt100::Screen {
        self.shared.display().screen().clone()
    }

    /// Whether the line discipline echoes, edits lines and raises signals, as it does on a new terminal.
    pub fn is_cooked(&self) -> bool {
        let modes = tcgetattr(self.master()).unwrap().local_modes;
        modes.contains(LocalModes::ECHO | LocalModes::ICANON | LocalModes::ISIG)
    }

    /// Waits until [`Self::text`] satisfies `holds`, and returns it.
    #[track_caller]
    pub fn wait_text(&self, what: &str, holds: impl Fn(&str) -> bool) -> String {
        self.wait(what, || Some(self.text()).filter(|text| holds(text)))
    }

    /// Waits until [`Self::text`] contains `expected`, and returns it all.
    #[track_caller]
    pub fn wait_for(&self, expected: &str) -> String {
        self.wait_text(&format!("{expected:?}"), |text| text.contains(expected))
    }

    /// Waits until the last thing shown is bash's prompt, and returns the text.
    #[track_caller]
    pub fn wait_prompt(&self) -> String {
        self.wait_text("the prompt", |text| text.ends_with(PROMPT))
    }

    /// Waits until `bytes` has been received. Unlike the waits for text, this is cheap in a flood.
    #[track_caller]
    pub fn wait_raw(&self, bytes: impl AsRef<[u8]>) {
        let what = bytes.as_ref().escape_ascii().to_string();
        self.wait(&what, || (self.count_raw(&bytes) > 0).then_some(()));
    }

    /// Waits for the program and the last of its output, and returns its status as a shell reports it.
    #[track_caller]
    pub fn wait_exit(&mut self) -> i32 {
        let status = eventually_some("the program to end", || self.child.try_wait().unwrap());
        eventually("the terminal to be let go", || self.is_closed());
        shell_status(status)
    }

    /// Presses the detach key, and waits for the client to succeed.
    #[track_caller]
    pub fn detach(&mut self) {
        self.send(DETACH);
        assert_eq!(self.wait_exit(), 0, "{}", tail(&self.text()));
    }

    #[track_caller]
    fn wait<T>(&self, what: &str, probe: impl Fn() -> Option<T>) -> T {
        let found = eventually_some(what, || {
            let closed = self.is_closed();
            Some(probe()).filter(|found| closed || found.is_some())
        });
        let Some(found) = found else { panic!("the terminal closed before {what}") };
        found
    }

    fn is_closed(&self) -> bool {
        self.reader.as_ref().is_none_or(JoinHandle::is_finished)
    }

    fn master(&self) -> &OwnedFd {
        self.master.as_ref().expect("the terminal is open")
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        self.hang_up();
        let _ = self.child.wait();
        if thread::panicking() {
            let raw = self.raw();
            let text =
                if raw.len() < 1 << 20 { self.text() } else { String::from_utf8_lossy(&raw).into_owned() };
            eprintln!("--- the terminal of process {}\n{}", self.pid(), tail(&text));
        }
    }
}

impl Shared {
    fn display(&self) -> MutexGuard<'_, Display> {
        self.display.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns when no process has the terminal open any more, or when it is hung up.
    fn keep_reading(&self, master: &OwnedFd) {
        let mut buffer = vec![0; 1 << 16];
        while !self.closing.load(SeqCst) {
            if self.stalled.load(SeqCst) {
                thread::sleep(TICK);
            } else if is_ready(master, PollFlags::IN, TICK) {
                let ration = Some(self.ration.load(SeqCst)).filter(|&ration| ration > 0);
                if ration.is_some() {
                    thread::sleep(TICK);
                }
                match rustix::io::read(master, &mut buffer[..ration.unwrap_or(1 << 16)]) {
                    Err(Errno::AGAIN | Errno::INTR) => {}
                    Ok(0) | Err(_) => return,
                    Ok(read) => {
                        let answers = self.display().receive(&buffer[..read]);
                        if !answers.is_empty() {
                            let _ = rustix::io::write(master, &answers);
                        }
                    }
                }
            }
        }
    }
}

fn is_ready(fd: &OwnedFd, events: PollFlags, timeout: Duration) -> bool {
    poll(&mut [PollFd::new(fd, events)], Some(&timeout.try_into().unwrap())) != Ok(0)
}
