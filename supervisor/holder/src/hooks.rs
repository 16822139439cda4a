//! Getting persist's hooks into bash, zsh and fish without touching the user's start-up files.
//!
//! The hooks, in `shell/`, print `OSC 6973` marks around each command, which terminals ignore. If the launch has
//! `PERSIST_SHELL_AFTER`, they source that file last: that is how an editor's own integration gets in.

use std::io;
use std::path::{Path, PathBuf};

use persist_model::{Launch, OsText};

/// Names the hooks for the shell that is to read them.
const HOOKS_VAR: &str = "PERSIST_HOOKS";

/// Changes `launch` so that the shell reads the hooks from `folder`, and returns the token that signs their marks.
/// Changes nothing if it is not an interactive shell that we know.
pub fn install(launch: &mut Launch, folder: &Path) -> io::Result<Option<String>> {
    let options: Option<Vec<String>> =
        launch.command.iter().skip(1).map(|word| Some(word.to_str()?.to_owned())).collect();
    let Some(options) = options else { return Ok(None) };
    let options: Vec<&str> = options.iter().map(String::as_str).collect();
    let files = Files { folder, token: format!("{:016x}", fastrand::u64(..)) };
    let is_hooked = match launch.program().as_str() {
        "bash" => bash(launch, &options, &files)?,
        "zsh" => zsh(launch, &options, &files)?,
        "fish" => fish(launch, &options, &files)?,
        _ => false,
    };
    Ok(is_hooked.then_some(files.token))
}

struct Files<'a> {
    folder: &'a Path,
    /// It goes into the file and not the environment, which the shell's commands would inherit.
    token: String,
}

impl Files<'_> {
    fn write(&self, name: &str, hooks: &str) -> io::Result<PathBuf> {
        let path = self.folder.join(name);
        std::fs::write(&path, hooks.replace("@TOKEN@", &self.token)).map(|()| path)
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
    lacks_name("environ") || (is_fish() && lacks_name("cmdline"))
}

/// Whether `option` is a cluster such as `-il`, of only the given letters.
fn cluster(option: &str, letters: &str) -> bool {
    option
        .strip_prefix('-')
        .is_some_and(|given| !given.is_empty() && given.chars().all(|c| letters.contains(c)))
}

/// Points `variable` at the hooks, which put the user's own value back.
fn divert(launch: &mut Launch, variable: &str, to: &Path) {
    if let Some(saved) = launch.remove_var(variable) {
        launch.set_var("PERSIST_SAVED", saved);
    }
    launch.set_var(variable, to);
    launch.set_var(HOOKS_VAR, to);
}

fn bash(launch: &mut Launch, options: &[&str], files: &Files) -> io::Result<bool> {
    let (mut login, mut rc) = (false, None);
    let mut rest = options.iter();
    while let Some(&option) = rest.next() {
        match option {
            "--rcfile" | "--init-file" => rc = rest.next(),
            "--norc" | "--noprofile" | "--noediting" => {}
            "--login" => login = true,
            _ if cluster(option, "il") => login |= option.contains('l'),
            _ => return Ok(false),
        }
    }
    let hooks = files.write("hooks.bash", include_str!("../shell/hooks.bash"))?;
    divert(launch, "ENV", &hooks);
    if options.contains(if login { &"--noprofile" } else { &"--norc" }) {
        launch.set_var("PERSIST_NO_RC", "1");
    }
    if let Some(rc) = rc {
        launch.set_var("PERSIST_RC", rc);
    }
    launch.command.insert(1, "--posix".into());
    Ok(true)
}

fn zsh(launch: &mut Launch, options: &[&str], files: &Files) -> io::Result<bool> {
    let long = ["--login", "--interactive", "--no-rcs", "--no-globalrcs"];
    if !options.iter().all(|option| long.contains(option) || cluster(option, "ilfd")) {
        return Ok(false);
    }
    files.write(".zshenv", include_str!("../shell/hooks.zsh"))?;
    divert(launch, "ZDOTDIR", files.folder);
    // Told to read no files, zsh would not read ours either. The hooks obey the option in its place.
    launch.command.truncate(1);
    for &option in options {
        let kept = if option == "--no-rcs" { "-".to_owned() } else { option.replace('f', "") };
        if kept != option {
            launch.set_var("PERSIST_NO_RC", "1");
        }
        launch.command.extend((kept != "-").then(|| OsText::from(kept)));
    }
    Ok(true)
}

fn fish(launch: &mut Launch, options: &[&str], files: &Files) -> io::Result<bool> {
    let mut rest = options.iter();
    while let Some(&option) = rest.next() {
        match option {
            "-C" | "--init-command" => _ = rest.next(),
            "--login" | "--interactive" | "--no-config" | "--private" => {}
            _ if cluster(option, "ilNP") => {}
            _ => return Ok(false),
        }
    }
    let hooks = files.write("hooks.fish", include_str!("../shell/hooks.fish"))?;
    launch.set_var(HOOKS_VAR, hooks);
    launch
        .command
        .extend(["--init-command", "source $PERSIST_HOOKS; set -e PERSIST_HOOKS"].map(OsText::from));
    Ok(true)
}
