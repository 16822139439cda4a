//! `persist status`.

use anstyle::Style;
use persist_client::info::{CommandInfo, SessionInfo};
use persist_client::{Client, command_line};
use persist_model::Result;

use crate::options::Existing;
use crate::output::{self, BOLD, DIM, Output};
use crate::table::Table;
use persist_client::phrase::{ago, size};

pub async fn run(session: Existing, client: &Client, output: Output) -> Result<()> {
    let session = client.status(&session.find(client).await?).await?;
    output.show(&session, |session| {
        let mut table = Table::default();
        table.row([("name", DIM), (&session.name, BOLD)]);
        let (state, style) = output::state(session);
        table.row([("state", DIM), (&state, style)]);
        for (name, value) in facts(session) {
            value.inspect(|value| table.row([(name, DIM), (value, Style::new())]));
        }
        table.render()
    });
    Ok(())
}

/// Those with no value are left out.
fn facts(session: &SessionInfo) -> Vec<(&'static str, Option<String>)> {
    let SessionInfo { limits, restart, restarts, .. } = session;
    let of = |limit: Option<String>| limit.map(|limit| format!(" (limit {limit})")).unwrap_or_default();
    let used = |value: Option<String>, limit: Option<String>| match value {
        Some(value) => Some(value + &of(limit)),
        None => limit.map(|limit| format!("limit {limit}")),
    };
    let waiting = session.waiting.as_ref().map(|waiting| {
        let why = waiting.message.as_deref().unwrap_or(if waiting.reason == "blocked" {
            "for input"
        } else {
            "for attention"
        });
        format!("{why} ({})", ago(&waiting.since))
    });
    let lines = session.history_lines.map(|lines| format!("{lines} lines"));
    let history = used(lines, Some(format!("{} lines", session.history_limit)));
    let log =
        session.log_size.map_or("not kept on disk".to_owned(), |limit| format!("limit {}", size(limit)));
    let (usage, agent) = (session.usage, session.agent.as_ref());
    vec![
        ("reason", session.reason.clone()),
        (
            "agent",
            agent.map(|it| format!("{}, {} ({}, by {})", it.name, it.state, ago(&it.since), it.source)),
        ),
        ("message", agent.and_then(|agent| agent.message.clone())),
        ("question", agent.and_then(|agent| agent.question.clone())),
        ("conversation", agent.and_then(|agent| agent.conversation.clone())),
        ("waiting", waiting.filter(|_| agent.is_none())),
        ("label", session.label.clone()),
        ("command", Some(command_line(&session.command))),
        ("resume", session.resume.clone()),
        ("stop timeout", Some(format!("{}s", session.stop_timeout))),
        ("pid", session.pid.map(|pid| pid.to_string())),
        ("foreground", session.foreground.clone()),
        ("running", session.active_command.as_ref().map(command)),
        ("last command", session.last_command.as_ref().map(command)),
        ("title", session.title.clone().filter(|title| !title.is_empty())),
        ("directory", Some(session.cwd.clone())),
        ("workspace", Some(session.workspace.clone()).filter(|workspace| !workspace.is_empty())),
        ("clients", Some(session.clients.to_string())),
        ("size", Some(format!("{}x{}", session.size.cols, session.size.rows))),
        ("history", history),
        ("log", Some(log)),
        ("started", session.started.as_deref().map(ago)),
        ("ended", session.ended.as_deref().map(ago)),
        ("activity", Some(ago(&session.last_activity))),
        ("restart", (restart != "no" || *restarts > 0).then(|| format!("{restart} ({restarts} restarts)"))),
        ("boot", session.boot.then(|| "starts at boot".to_owned())),
        ("private", session.private.then(|| "hidden from MCP and the web page".to_owned())),
        ("memory", used(usage.map(|usage| size(usage.memory_bytes)), limits.memory_max.map(size))),
        ("out of memory", (session.oom_kills > 0).then(|| format!("{} killed", session.oom_kills))),
        (
            "cpu",
            used(
                usage.map(|usage| format!("{:.1}s", usage.cpu_seconds)),
                limits.cpu_quota.map(|quota| format!("{quota}%")),
            ),
        ),
        (
            "tasks",
            used(usage.map(|usage| usage.tasks.to_string()), limits.tasks_max.map(|tasks| tasks.to_string())),
        ),
        ("launcher", session.launcher.clone()),
        ("unit", session.unit.clone()),
        ("scope", session.scope.clone()),
    ]
}

fn command(command: &CommandInfo) -> String {
    let CommandInfo { id, line, exit_code, started, .. } = command;
    let outcome = exit_code.map(|code| format!(", exit code {code}")).unwrap_or_default();
    format!("{} (id {id}, {}{outcome})", line.as_deref().unwrap_or("not recorded"), ago(started))
}
