//! The tools that change nothing.

use persist_client::conversation::{self, ConversationInfo};
use persist_client::info::{ReadInfo, SessionInfo};
use persist_client::search::{Options, Pattern, Searched};
use persist_client::{Condition, DEFAULT_LINES};
use persist_model::holder::Select;
use persist_model::{FaultKind, Result};
use rmcp::handler::server::wrapper::Parameters;
use rmcp::{Json, tool, tool_router};

use crate::search::{Collector, MAX_CONTEXT, Matches, Search};
use crate::shapes::{self, CommandList, Happened, Listed, Until, Waited};
use crate::{Call, Server, answer};

const MAX_EVENTS: usize = 200;
const DEFAULT_COMMANDS: usize = 50;
const MAX_COMMANDS: usize = 1000;

#[tool_router(router = looking, vis = "pub(crate)")]
impl Server {
    /// List the terminal sessions: their states, what each is running, and what each agent is doing.
    #[tool(annotations(read_only_hint = true))]
    async fn list(&self, call: Call) -> Result<Json<Listed>, String> {
        answer(call, async {
            self.client.list(false).await.map(|now| Listed { sessions: now.sessions, cursor: now.cursor })
        })
        .await
    }

    /// Show one session, with its memory and CPU use and its shell's active and last commands.
    #[tool(annotations(read_only_hint = true))]
    async fn status(
        &self,
        Parameters(of): Parameters<shapes::Named>,
        call: Call,
    ) -> Result<Json<SessionInfo>, String> {
        answer(call, async { self.client.status(&self.find(&of.name).await?).await }).await
    }

    /// Read a session's output as plain text, even after it has ended. If `truncated`, read on from `cursor`.
    /// `gap` means that output between your cursor and this text is gone.
    #[tool(annotations(read_only_hint = true))]
    async fn read(
        &self,
        Parameters(read): Parameters<shapes::Read>,
        call: Call,
    ) -> Result<Json<ReadInfo>, String> {
        let work = async {
            let select = match (read.lines, read.screen, read.since, read.command) {
                (None, false, since, Some(id)) => Select::Command { id, since },
                (None, false, Some(cursor), None) => Select::Since { cursor },
                (None, true, None, None) => Select::Screen,
                (lines, false, None, None) => Select::Last { lines: lines.unwrap_or(DEFAULT_LINES) },
                _ => {
                    return Err(
                        FaultKind::Invalid.because("give only one of lines, screen, since and command")
                    );
                }
            };
            let format = shapes::format(read.ansi, read.max_bytes);
            Ok(self.client.read(&self.find(&read.name).await?, select, format).await?.into())
        };
        answer(call, work).await
    }

    /// Read what the Claude Code or Codex in a session and its user have said. A full-screen agent leaves none of that
    /// for `read`.
    #[tool(annotations(read_only_hint = true))]
    async fn conversation(
        &self,
        Parameters(ask): Parameters<shapes::Conversation>,
        call: Call,
    ) -> Result<Json<ConversationInfo>, String> {
        let work = async {
            let found = conversation::find(&self.find(&ask.name).await?, ask.id.as_deref()).await?;
            conversation::read(found, ask.max_bytes.unwrap_or(shapes::DEFAULT_MAX_BYTES))
        };
        answer(call, work).await
    }

    /// Search all that the sessions have printed, even long ago, in sessions that have ended, or before the screen was
    /// cleared. Give a match's `cursor` to `read` as `since` to read on from that line.
    #[tool(annotations(read_only_hint = true))]
    async fn search(&self, Parameters(ask): Parameters<Search>, call: Call) -> Result<Json<Matches>, String> {
        let work = async {
            let pattern = Pattern::new(&ask.pattern, ask.ignore_case)?;
            let sessions = match &ask.name {
                Some(name) => vec![self.find(name).await?],
                None => Vec::new(),
            };
            let (collector, within) =
                (Collector::new(&ask, pattern.clone()), ask.since_seconds.map(shapes::seconds));
            let options =
                Options { pattern, context: ask.context.min(MAX_CONTEXT), within: within.transpose()? };
            let Searched { sink, gaps } = self.client.search(sessions, options, collector).await?;
            Ok(sink.finish(gaps))
        };
        answer(call, work).await
    }

    /// List the commands that were run in the sessions' shells, by you or by the user, with directory, exit code and
    /// duration. Give an `id` to `read` as `command` to get that one's output.
    #[tool(annotations(read_only_hint = true))]
    async fn commands(
        &self,
        Parameters(ask): Parameters<shapes::Commands>,
        call: Call,
    ) -> Result<Json<CommandList>, String> {
        let work = async {
            let only = match &ask.name {
                Some(name) => Some(self.find(name).await?),
                None => None,
            };
            let last = ask.last.unwrap_or(DEFAULT_COMMANDS).min(MAX_COMMANDS);
            // One more, to tell whether there are older ones.
            Ok(CommandList::newest(self.client.list_commands(only, last + 1).await?, last))
        };
        answer(call, work).await
    }

    /// Wait for something to happen in a session, instead of reading it again and again. It is an error if the
    /// session ends first.
    #[tool(annotations(read_only_hint = true))]
    async fn wait(
        &self,
        Parameters(wait): Parameters<shapes::Wait>,
        call: Call,
    ) -> Result<Json<Waited>, String> {
        let work = async {
            let (condition, timeout) = (condition(&wait)?, shapes::timeout(wait.timeout)?);
            match self.client.wait(&self.find(&wait.name).await?, condition, wait.since, timeout).await {
                Err(fault) if fault.kind == FaultKind::Timeout => {
                    Ok(Waited { timed_out: true, happened: None })
                }
                happened => Ok(Waited { timed_out: false, happened: Some(happened?) }),
            }
        };
        answer(call, work).await
    }

    /// Get what has happened to sessions since a cursor: started, exited, command finished, waiting for input and
    /// so on. With a timeout, it is the way to wait on several sessions at once.
    #[tool(annotations(read_only_hint = true))]
    async fn events(
        &self,
        Parameters(ask): Parameters<shapes::Events>,
        call: Call,
    ) -> Result<Json<Happened>, String> {
        let work = async {
            let mut stream = self.client.events(ask.since, ask.name.map(|name| name.parse()).transpose()?);
            let mut events = stream.next(false).await?;
            if let Some(seconds) = ask.timeout.filter(|_| events.is_empty()) {
                events = tokio::time::timeout(shapes::seconds(seconds)?, stream.next(true))
                    .await
                    .unwrap_or(Ok(events))?;
            }
            let cursor = events.get(MAX_EVENTS - 1).map_or(stream.cursor(), |last| last.cursor);
            events.truncate(MAX_EVENTS);
            Ok(Happened { events, cursor })
        };
        answer(call, work).await
    }
}

fn condition(wait: &shapes::Wait) -> Result<Condition> {
    Ok(match (&wait.until, &wait.pattern) {
        (Until::Match, Some(pattern)) => Condition::matching(pattern)?,
        (Until::Match, None) | (_, Some(_)) => {
            return Err(FaultKind::Invalid.because("`pattern` and until: \"match\" go together"));
        }
        (Until::Exit, _) => Condition::Exit,
        (Until::Idle, _) => Condition::Idle(shapes::seconds(wait.idle_seconds.unwrap_or(2.0))?),
        (Until::Prompt, _) => Condition::Prompt,
        (Until::Input, _) => Condition::Input,
        (Until::State, _) if wait.states.is_empty() => {
            return Err(FaultKind::Invalid.because("give `states`"));
        }
        (Until::State, _) => {
            Condition::State(wait.states.iter().map(|state| state.parse()).collect::<Result<_>>()?)
        }
    })
}
