//! Finding the agent in a session's foreground, and launching one again.

use persist_agents::conversation::{self, Clues, Turn};
use persist_agents::{Profile, Relaunch, Sighting};
use persist_model::{Launch, Origin, Record};
use persist_session::Resumption;
use persist_system::process::Process;

/// For a script, or a `--resume` line, that starts the agent.
const CONVERSATION_VAR: &str = "PERSIST_CONVERSATION";

/// Of several agents it is the first to have started, since that runs the others.
pub fn sight(foreground: &[&Process], turn: Option<&Turn>) -> Option<Sighting> {
    let recognise = |&process: &&Process| {
        let words = process.command_line()?;
        Profile::of_command(&words).map(|(profile, split)| (process.clone(), profile, (words, split)))
    };
    let mut agents: Vec<_> = foreground.iter().filter_map(recognise).collect();
    agents.sort_by_key(|(process, ..)| (process.start_ticks, process.pid));
    let (process, profile, command) = agents.first()?;
    let (environment, now_in) = (process.environment(), process.cwd()?);
    let var = |name: &str| environment.get(std::ffi::OsStr::new(name)).cloned();
    let started_in = var("PWD").map(std::path::PathBuf::from).filter(|path| path.is_absolute());
    let home = profile.home(var)?;
    let own = agents.iter().filter(|(_, other, _)| other.name == profile.name);
    let processes: Vec<_> = own.map(|(process, ..)| (process.pid, process.start_ticks)).collect();
    let clues = Clues { processes: &processes, home: &home, cwd: &now_in, turn };
    Some(Sighting {
        conversation: profile.find_conversation.and_then(|find| find(&clues)),
        agent: profile.name.to_owned(),
        pid: process.pid,
        command: command.clone(),
        directories: (started_in.unwrap_or(now_in.clone()).into(), now_in.into()),
        home: home.into(),
    })
}

/// Changes `launch` to bring back the agent of the last run. A shell enters the line itself only `at_boot`.
pub fn resume(record: &Record, launch: &mut Launch, at_boot: impl FnOnce() -> bool) -> Option<Resumption> {
    launch.remove_var(CONVERSATION_VAR);
    let run = record.status.agent_run.as_ref()?;
    if let (Origin::Declared { .. }, Some(id)) = (&run.origin, &run.conversation) {
        launch.set_var(CONVERSATION_VAR, id);
    }
    if record.spec.resume.is_some() {
        return None;
    }
    let is_kept = run.current().and_then(|it| conversation::transcript_file(&it)).map(|file| file.is_some());
    let Relaunch { command, line, mut notice } = Relaunch::plan(run, &launch.command, &launch.cwd, is_kept)?;
    if let Some(command) = command {
        (launch.command, launch.cwd) = (command, run.worktree.clone().unwrap_or(launch.cwd.clone()));
    }
    let line = line.map(|line| (line, at_boot()));
    if let Some((_, false)) = line {
        notice.push_str("; Enter starts it again");
    }
    Some(Resumption { notice, line })
}
