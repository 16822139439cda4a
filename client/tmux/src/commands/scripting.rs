//! The commands that run other commands, or wait for them.

use std::io::Read;
use std::time::Duration;

use persist_model::Result;
use persist_model::layout::{Channel, Server};

use super::buffers;
use crate::call::{Call, Context};
use crate::errors::{file_error, refusal};
use crate::job::{Job, Pipe, Task};
use crate::syntax::{self, Command};
use crate::target::Kind;
use crate::{format, language};

pub async fn if_shell(call: &mut Call<'_>, command: &Command) -> Result<()> {
    let place = call.nearest_target(command);
    let condition = call.expand(&command.words[0], place).await;
    let (on_success, on_failure) = (command.words[1..2].to_vec(), command.words[2..].to_vec());
    if command.has('F') {
        let on_success = if format::is_true(&condition) { on_success } else { on_failure };
        return call.run_task(Task { on_success, ..Task::default() }).await;
    }
    run(call, command, Task { shell: Some(condition), place, on_success, on_failure, ..Task::default() })
        .await
}

pub async fn run_shell(call: &mut Call<'_>, command: &Command) -> Result<()> {
    let place = call.nearest_target(command);
    let delay = command.value('d').unwrap_or("0");
    let delay = delay
        .parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or_else(|| refusal(format!("invalid delay time: {delay}")))?;
    let mut task = Task { delay, place, is_shown: true, shows_errors: command.has('E'), ..Task::default() };
    task.directory = Some(call.directory(command, 'c', place).await);
    if let Some(template) = command.word(0) {
        let line = call.expand(template, place).await;
        if command.has('C') { task.on_success.push(line) } else { task.shell = Some(line) }
    }
    run(call, command, task).await
}

async fn run(call: &mut Call<'_>, command: &Command, task: Task) -> Result<()> {
    match command.has('b') {
        true => call.spawn(Job::Task(task), call.context.clone()).map(drop),
        false => call.run_task(task).await,
    }
}

pub async fn pipe_pane(call: &mut Call<'_>, command: &Command) -> Result<()> {
    let place = call.target(command, Kind::Pane)?;
    if call.is_dead(place) {
        return Err(refusal("target pane has exited"));
    }
    // The process that has the pipe sees that it is no longer wanted.
    let had_one = call.server.pane_mut(place).pipe.take().is_some();
    let Some(template) = command.word(0).filter(|word| !(word.is_empty() || had_one && command.has('o')))
    else {
        return Ok(());
    };
    let shell = call.expand(&format::with_time(template), place).await;
    let pipe = Pipe {
        place,
        shell,
        gets_output: command.has('O') || !command.has('I'),
        gives_input: command.has('I'),
    };
    let (process, mut ready) = call.spawn(Job::Pipe(pipe), call.context.clone())?;
    call.server.pane_mut(place).pipe = Some(process);
    call.release().await?;
    _ = ready.read(&mut [0]);
    Ok(())
}

pub async fn wait_for(call: &mut Call<'_>, command: &Command) -> Result<()> {
    let (name, own) = (&command.words[0], call.process);
    let channel = call.server.channels.entry(name.clone()).or_default();
    if command.has('S') {
        channel.signalled = std::mem::take(&mut channel.waiters).is_empty();
    } else if command.has('U') {
        if !channel.locked {
            return Err(refusal(format!("channel {name} not locked")));
        }
        channel.locked = channel.lockers.drain(..channel.lockers.len().min(1)).count() > 0;
    } else if command.has('L') {
        if std::mem::replace(&mut channel.locked, true) {
            channel.lockers.push(own);
        }
    } else if !std::mem::take(&mut channel.signalled) {
        channel.waiters.push(own);
    }
    let is_free = |server: &Server| {
        server
            .channels
            .get(name)
            .is_none_or(|Channel { waiters, lockers, .. }| !waiters.contains(&own) && !lockers.contains(&own))
    };
    if is_free(&call.server) { Ok(()) } else { call.wait_until(is_free).await }
}

pub async fn source_file(call: &mut Call<'_>, command: &Command) -> Result<()> {
    let place = call.nearest_target(command);
    for word in &command.words {
        let pattern = if command.has('F') { call.expand(word, place).await } else { word.clone() };
        let found =
            glob::glob(&pattern).into_iter().flatten().flatten().map(|path| path.display().to_string());
        let paths: Vec<String> = if pattern == "-" { vec![pattern.clone()] } else { found.collect() };
        if paths.is_empty() && !command.has('q') {
            call.complain(&format!("No such file or directory: {pattern}"));
        }
        for path in paths {
            let text = buffers::read_file(call, &path).await?;
            if let Err(fault) = run_script(call, &path, &text, Some(command)).await {
                // tmux prints a file's mistakes on standard output.
                call.print(&fault.message);
                call.status = 1;
            }
        }
    }
    Ok(())
}

/// For a new server's configuration, before any other call can have its turn.
pub async fn run_file(call: &mut Call<'_>, path: &str) -> Result<()> {
    let text = std::fs::read(path).map_err(|error| file_error(path, &error))?;
    run_script(call, path, &text, None).await
}

/// `command` has the flags of `source-file`.
async fn run_script(call: &mut Call<'_>, path: &str, text: &[u8], command: Option<&Command>) -> Result<()> {
    let path = std::path::absolute(path)
        .ok()
        .filter(|_| path != "-")
        .map_or(path.to_owned(), |path| path.display().to_string());
    let has = |flag| command.is_some_and(|command| command.has(flag));
    call.acquire().await?;
    let script = language::parse(&String::from_utf8_lossy(text), call)
        .map_err(|(line, fault)| refusal(format!("{path}:{line}: {fault}")))?;
    for (line, commands) in script.lines.iter().filter(|_| has('v')) {
        call.print(&format!("{path}:{line}: {}", syntax::join(commands, " ; ")));
    }
    if has('n') {
        return Ok(());
    }
    call.server.environment.extend(script.assignments);
    let mut context = Context { current: call.acted_on.or(call.context.current), ..call.context.clone() };
    context.variables.insert("current_file".into(), path);
    call.run_nested(script.lines.into_iter().map(|(_, commands)| commands).collect(), context).await
}
