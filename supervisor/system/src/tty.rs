//! A terminal's settings as plain numbers: to make a pty like it, and to put back what a killed client changed.

use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use persist_model::{Size, TerminalSettings};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{
    self, ControlModes, InputModes, LocalModes, OptionalActions, OutputModes, SpecialCodeIndex as Code,
    Termios, Winsize,
};

/// The name that every process has for its own terminal.
pub const OWN_DEVICE: &str = "/dev/tty";

/// The order of [`TerminalSettings::characters`], which is stored.
const CHARACTERS: [Code; 14] = [
    Code::VINTR,
    Code::VQUIT,
    Code::VERASE,
    Code::VKILL,
    Code::VEOF,
    Code::VSTART,
    Code::VSTOP,
    Code::VSUSP,
    Code::VEOL,
    Code::VREPRINT,
    Code::VDISCARD,
    Code::VWERASE,
    Code::VLNEXT,
    Code::VEOL2,
];

/// The input, output, control and local flags. `None` for what is no terminal.
pub fn modes(terminal: impl AsFd) -> Option<[u32; 4]> {
    termios::tcgetattr(terminal).ok().as_ref().map(modes_of)
}

fn modes_of(now: &Termios) -> [u32; 4] {
    [now.input_modes.bits(), now.output_modes.bits(), now.control_modes.bits(), now.local_modes.bits()]
}

pub fn set_modes(terminal: impl AsFd, modes: [u32; 4]) -> io::Result<()> {
    let mut settings = termios::tcgetattr(&terminal)?;
    put_modes(&mut settings, modes);
    Ok(termios::tcsetattr(terminal, OptionalActions::Now, &settings)?)
}

fn put_modes(settings: &mut Termios, [input, output, control, local]: [u32; 4]) {
    settings.input_modes = InputModes::from_bits_retain(input);
    settings.output_modes = OutputModes::from_bits_retain(output);
    settings.control_modes = ControlModes::from_bits_retain(control);
    settings.local_modes = LocalModes::from_bits_retain(local);
}

/// `None` for what is no terminal.
pub fn settings(terminal: impl AsFd) -> Option<TerminalSettings> {
    let (now, window) = (termios::tcgetattr(&terminal).ok()?, termios::tcgetwinsize(&terminal).ok()?);
    Some(TerminalSettings {
        modes: modes_of(&now),
        characters: CHARACTERS.map(|code| now.special_codes[code]).into(),
        speeds: [now.input_speed(), now.output_speed()],
        size: Size { cols: window.ws_col, rows: window.ws_row },
        pixels: [window.ws_xpixel, window.ws_ypixel],
    })
}

/// Whether these are a terminal's settings at rest, and not those of a line editor or a full-screen program.
pub fn is_cooked(settings: &TerminalSettings) -> bool {
    LocalModes::from_bits_retain(settings.modes[3]).contains(LocalModes::ICANON)
}

/// Gives `pty` the settings in which `to` differs from `from`, and keeps those that its programs have changed.
/// Returns false if a program has the pty in raw mode, and so will put the old settings back when it is done.
pub fn follow(pty: impl AsFd, from: &TerminalSettings, to: &TerminalSettings) -> io::Result<bool> {
    let mut now = termios::tcgetattr(&pty)?;
    let is_at_rest = now.local_modes.contains(LocalModes::ICANON);
    let speeds = [now.input_speed(), now.output_speed()];
    // Of a raw terminal's flags, only this one describes the terminal and not the program.
    let mut followed = [InputModes::IUTF8.bits(), 0, 0, 0];
    if is_at_rest && is_cooked(from) && is_cooked(to) {
        // The control flags are about a serial line. The others left out are passing states.
        followed = [!0, !0, 0, !(LocalModes::FLUSHO | LocalModes::PENDIN | LocalModes::EXTPROC).bits()];
    }
    let old = modes_of(&now);
    let modes = std::array::from_fn(|at| {
        let changed = (from.modes[at] ^ to.modes[at]) & followed[at];
        old[at] & !changed | to.modes[at] & changed
    });
    put_modes(&mut now, modes);
    let mut has_changed = modes != old;
    for (code, (&from, &to)) in CHARACTERS.into_iter().zip(from.characters.iter().zip(&to.characters)) {
        // Line editors turn characters off, so in raw mode one that is off says nothing.
        if from != to && now.special_codes[code] == from && (from != 0 || is_at_rest) {
            (now.special_codes[code], has_changed) = (to, true);
        }
    }
    if speeds == from.speeds && speeds != to.speeds && to.speeds[1] != 0 {
        now.set_output_speed(to.speeds[1])?;
        if to.speeds[0] != to.speeds[1] {
            now.set_input_speed(to.speeds[0])?;
        }
        has_changed = true;
    }
    if has_changed {
        termios::tcsetattr(pty, OptionalActions::Now, &now)?;
    }
    Ok(is_at_rest)
}

/// The device of this process's terminal.
pub fn own_path() -> Option<PathBuf> {
    let (input, output, errors) = (io::stdin(), io::stdout(), io::stderr());
    path_of([input.as_fd(), output.as_fd(), errors.as_fd()].into_iter().find(IsTerminal::is_terminal)?).ok()
}

pub fn path_of(terminal: impl AsFd) -> io::Result<PathBuf> {
    std::fs::read_link(format!("/proc/self/fd/{}", terminal.as_fd().as_raw_fd()))
}

/// The columns, rows, width and height.
pub fn window(terminal: impl AsFd) -> Option<[u16; 4]> {
    termios::tcgetwinsize(terminal).ok().map(|it| [it.ws_col, it.ws_row, it.ws_xpixel, it.ws_ypixel])
}

pub fn set_window(pty: impl AsFd, [ws_col, ws_row, ws_xpixel, ws_ypixel]: [u16; 4]) -> io::Result<()> {
    Ok(termios::tcsetwinsize(pty, Winsize { ws_col, ws_row, ws_xpixel, ws_ypixel })?)
}

/// A new pty's master and slave.
pub fn open_like(like: Option<&TerminalSettings>) -> io::Result<(OwnedFd, OwnedFd)> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let master = pty::openpt(flags)?;
    pty::unlockpt(&master)?;
    let slave = pty::ioctl_tiocgptpeer(&master, flags)?;
    if let Some((fresh, like)) = settings(&slave).zip(like) {
        follow(&slave, &fresh, like)?;
        set_window(&master, [like.size.cols, like.size.rows, like.pixels[0], like.pixels[1]])?;
    }
    Ok((master, slave))
}

/// Has `command` lead a session whose terminal is `slave`.
#[allow(unsafe_code)]
pub fn make_controlling(command: &mut Command, slave: OwnedFd) -> io::Result<()> {
    command.stdin(slave.try_clone()?).stdout(slave.try_clone()?).stderr(slave.try_clone()?);
    let take = move || {
        // Whoever started us in the background may have left these ignored.
        // SAFETY: the default action runs none of our code.
        _ = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT]
            .map(|signal| unsafe { libc::signal(signal, libc::SIG_DFL) });
        Ok(rustix::process::setsid().and_then(|_| rustix::process::ioctl_tiocsctty(&slave))?)
    };
    // SAFETY: the closure makes only system calls.
    unsafe { command.pre_exec(take) };
    Ok(())
}

/// This process's terminal. Where a line editor has it, the characters that the editor turned off are left out.
pub fn own_settings() -> Option<TerminalSettings> {
    let mut own =
        settings(io::stdin()).or_else(|| settings(io::stdout())).or_else(|| settings(io::stderr()))?;
    if !is_cooked(&own) {
        let usable = own.characters.iter().take_while(|&&character| character != 0).count();
        own.characters.truncate(usable);
    }
    Some(own)
}
