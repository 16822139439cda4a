//! The daemon, in its three parts. Units and `persist` start it; people have no need to.

use std::process::ExitCode;

use persist_model::{Launcher, Result, SessionName};
use persist_system::{Paths, block_on, memory};
use rustix::fs::Mode;

const USAGE: &str = "\
persistd is started by systemd and by `persist`; see `persist --help`.

Usage: persistd serve [--direct]        the supervisor
       persistd hold [--direct] NAME    the holder of one session
       persistd --version";

/// The units take this status to mean that a restart would not help.
const REFUSED: u8 = 78;

#[global_allocator]
static ALLOCATOR: memory::LazyZeroAlloc = memory::LazyZeroAlloc;

fn main() -> ExitCode {
    let arguments: Vec<String> =
        std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let launcher = if arguments.contains(&"--direct") { Launcher::Direct } else { Launcher::Systemd };
    match arguments[..] {
        ["launch"] => persist_holder::exec_helper::main(),
        ["exec-shell", ..] => persist_holder::exec_shell::main(),
        ["rehearse"] => run(launcher, |paths, _| persist_holder::rehearse(paths)),
        ["serve"] | ["serve", "--direct"] => {
            persist_system::daemon::override_environment(&persist_daemon::ENVIRONMENT);
            run(launcher, |paths, umask| block_on(persist_daemon::serve(paths, launcher, umask)))
        }
        ["mend", machine] => {
            let mend = |paths: Paths| block_on(persist_daemon::mend(paths.of_machine(machine)));
            run(Launcher::Direct, |paths, _| mend(paths).inspect_err(|fault| eprint!("{fault}")))
        }
        ["hold", "--direct", name] | ["hold", name] => {
            run(launcher, |paths, _| persist_holder::hold(paths, SessionName::from_instance(name)?, launcher))
        }
        ["--version" | "-V"] => {
            println!("persistd {}", env!("CARGO_PKG_VERSION"));
            ExitCode::SUCCESS
        }
        ["--help" | "-h"] => {
            println!("{USAGE}");
            ExitCode::SUCCESS
        }
        _ => {
            eprintln!("{USAGE}");
            ExitCode::from(2)
        }
    }
}

/// Inlined, it would put the supervisor's large frame on the stack of every holder.
#[inline(never)]
fn run(launcher: Launcher, daemon: impl FnOnce(Paths, u32) -> Result<()>) -> ExitCode {
    // Run through /proc/self/exe, we would be called "exe".
    _ = rustix::thread::set_name(c"persistd");
    memory::configure();
    if launcher == Launcher::Systemd {
        persist_system::process::drop_oom_penalty();
    }
    let umask = rustix::process::umask(Mode::from_raw_mode(0o077)).as_raw_mode();
    let paths = match Paths::discover() {
        Ok(paths) => paths,
        Err(fault) => {
            eprintln!("persistd: {fault}");
            return ExitCode::from(REFUSED);
        }
    };
    persist_system::log::init(&paths, launcher);
    let outcome = daemon(paths, umask).inspect_err(|fault| tracing::error!("{fault}"));
    persist_system::log::flush();
    outcome.map_or(ExitCode::from(REFUSED), |()| ExitCode::SUCCESS)
}
