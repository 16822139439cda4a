//! Getting persist's hooks into bash, zsh and fish without touching the user's start-up files.
//!
//! The hooks, in `shell/`, print `OSC 6973` marks around each command, which terminals ignore. If the launch has
//! `PERSIST_SHELL_AFTER`, they source that file after the user's own.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use persist_model::{Launch, OsText};
use persist_system::process::{DAEMON, Process};

/// Names the hooks for the shell that is to read them.
const HOOKS_VAR: &str = "PERSIST_HOOKS";

/// All are written, since any shell may `exec` another.
const FILES: [(&str, Dialect, &str); 4] = [
    ("hooks.bash", Dialect::Sh, include_str!("../shell/hooks.bash")),
    (".zshenv", Dialect::Sh, include_str!("../shell/hooks.zsh")),
    ("functions.zsh", Dialect::Sh, include_str!("../shell/functions.zsh")),
    ("hooks.fish", Dialect::Fish, include_str!("../shell/hooks.fish")),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// bash and zsh.
    Sh,
    Fish,
}

impl Dialect {
    pub fn choose<T>(self, sh: T, fish: T) -> T {
        if self == Self::Sh { sh } else { fish }
    }

    /// One word that stands for exactly these bytes.
    pub fn quote(self, text: &OsStr) -> Vec<u8> {
        let escaped = text.as_bytes().iter().flat_map(|byte| match (self, byte) {
            (Self::Sh, b'\'') => &br#"'"'"'"#[..],
            (Self::Fish, b'\'') => br"\'",
            (Self::Fish, b'\\') => br"\\",
            _ => std::slice::from_ref(byte),
        });
        b"'".iter().chain(escaped).chain(b"'").copied().collect()
    }
}

/// Writes the hooks to `folder`, and returns the token that signs their marks. That goes into the files and not the
/// environment, which the shell's commands would inherit.
pub fn write(folder: &Path) -> io::Result<String> {
    let token = format!("{:016x}", fastrand::u64(..));
    let daemon = persist_system::daemon::installed().unwrap_or_default();
    for (name, dialect, template) in FILES {
        let fill = |piece: &str| match piece {
            "TOKEN" => token.clone().into_bytes(),
            "FOLDER" => dialect.quote(folder.as_os_str()),
            "DAEMON" => dialect.quote(daemon.as_os_str()),
            text => text.into(),
        };
        std::fs::write(folder.join(name), template.split("@@").flat_map(fill).collect::<Vec<_>>())?;
    }
    Ok(token)
}

/// Changes `launch` so that the shell reads the hooks from `folder`. Changes nothing, and returns `None`, if it is not an
/// interactive shell that we know.
pub fn divert(launch: &mut Launch, folder: &Path) -> Option<Dialect> {
    let words = launch.command.clone();
    let options: Vec<&str> = words.iter().skip(1).map(|word| word.to_str()).collect::<Option<_>>()?;
    match launch.program().as_str() {
        "bash" => bash(launch, &options, folder).then_some(Dialect::Sh),
        "zsh" => zsh(launch, &options, folder).then_some(Dialect::Sh),
        "fish" => fish(launch, &options, folder).then_some(Dialect::Fish),
        _ => None,
    }
}

/// Whether the shell that we hooked as process `pid` has become another program, through `exec`.
///
/// The hooks unset [`HOOKS_VAR`], so only the shell that we started was born with it. fish reads the user's files
/// first, but has the name in its arguments too.
pub fn is_replaced(pid: u32) -> bool {
    let lacks_name = |file: &str| {
        let bytes = std::fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
        !bytes.is_empty() && memchr::memmem::find(&bytes, HOOKS_VAR.as_bytes()).is_none()
    };
    let is_fish = || {
        let environment = std::fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        memchr::memmem::find(&environment, b"/hooks.fish\0").is_some()
    };
    let is_on_its_way = || Process::find(pid).is_some_and(|process| process.name == DAEMON);
    // The process may become or stop being `persistd exec-shell` while we look.
    !is_on_its_way() && (lacks_name("environ") || (is_fish() && lacks_name("cmdline"))) && !is_on_its_way()
}

/// Whether `option` is a cluster such as `-il`, of only the given letters.
fn cluster(option: &str, letters: &str) -> bool {
    option
        .strip_prefix('-')
        .is_some_and(|given| !given.is_empty() && given.chars().all(|c| letters.contains(c)))
}

/// Points `variable` at the hooks, which put the user's own value back.
fn point(launch: &mut Launch, variable: &str, to: &Path) {
    if let Some(saved) = launch.remove_var(variable) {
        launch.set_var("PERSIST_SAVED", saved);
    }
    launch.set_var(variable, to);
    launch.set_var(HOOKS_VAR, to);
}

fn bash(launch: &mut Launch, options: &[&str], folder: &Path) -> bool {
    let (mut login, mut rc) = (false, None);
    let mut rest = options.iter();
    while let Some(&option) = rest.next() {
        match option {
            "--rcfile" | "--init-file" => rc = rest.next(),
            "--norc" | "--noprofile" | "--noediting" => {}
            "--login" => login = true,
            _ if cluster(option, "il") => login |= option.contains('l'),
            _ => return false,
        }
    }
    point(launch, "ENV", &folder.join("hooks.bash"));
    if options.contains(if login { &"--noprofile" } else { &"--norc" }) {
        launch.set_var("PERSIST_NO_RC", "1");
    }
    if let Some(rc) = rc {
        launch.set_var("PERSIST_RC", rc);
    }
    launch.command.insert(1, "--posix".into());
    true
}

fn zsh(launch: &mut Launch, options: &[&str], folder: &Path) -> bool {
    let long = ["--login", "--interactive", "--no-rcs", "--no-globalrcs"];
    if !options.iter().all(|option| long.contains(option) || cluster(option, "ilfd")) {
        return false;
    }
    point(launch, "ZDOTDIR", folder);
    // Told to read no files, zsh would not read ours either. The hooks obey the option in its place.
    launch.command.truncate(1);
    for &option in options {
        let kept = if option == "--no-rcs" { "-".to_owned() } else { option.replace('f', "") };
        if kept != option {
            launch.set_var("PERSIST_NO_RC", "1");
        }
        launch.command.extend((kept != "-").then(|| OsText::from(kept)));
    }
    true
}

fn fish(launch: &mut Launch, options: &[&str], folder: &Path) -> bool {
    let mut rest = options.iter();
    while let Some(&option) = rest.next() {
        match option {
            "-C" | "--init-command" => _ = rest.next(),
            "--login" | "--interactive" | "--no-config" | "--private" => {}
            _ if cluster(option, "ilNP") => {}
            _ => return false,
        }
    }
    launch.set_var(HOOKS_VAR, folder.join("hooks.fish"));
    launch
        .command
        .extend(["--init-command", "source $PERSIST_HOOKS; set -e PERSIST_HOOKS"].map(OsText::from));
    true
}
