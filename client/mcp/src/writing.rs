//! The tools that `--read-only` removes.

use persist_client::RunOptions;
use persist_client::info::{RunInfo, SessionInfo};
use persist_model::holder::Input;
use persist_model::supervisor::Start;
use persist_model::{OsText, Result};
use rmcp::handler::server::wrapper::Parameters;
use rmcp::{Json, tool, tool_router};

use crate::shapes::{self, Command, Sent};
use crate::{Call, Server, answer};

#[tool_router(router = writing, vis = "pub(crate)")]
impl Server {
    /// Start a terminal session: a shell, or a command such as a server. It goes on after you are gone, until it
    /// ends or is killed.
    #[tool(annotations(read_only_hint = false, destructive_hint = true, open_world_hint = true))]
    async fn create(
        &self,
        Parameters(new): Parameters<shapes::Create>,
        call: Call,
    ) -> Result<Json<SessionInfo>, String> {
        let work = async {
            let command = match new.command {
                None => Vec::new(),
                Some(Command::Line(line)) => ["/bin/sh", "-c", &line].map(OsText::from).into(),
                Some(Command::Words(words)) => words.iter().map(OsText::from).collect(),
            };
            let cwd = new.cwd.map_or_else(|| self.scope.folder.clone(), |cwd| self.scope.folder.join(cwd));
            let mut spec = self.client.spec(command, Some(&cwd.canonicalize().unwrap_or(cwd)))?;
            new.env.iter().for_each(|(name, value)| spec.launch.give(name, value));
            // Wherever it runs, its maker must be able to see it.
            spec.workspace = self.scope.workspace().unwrap_or(spec.workspace);
            spec.restart = new.restart.as_deref().unwrap_or("no").parse()?;
            spec.size = new.size.as_deref().unwrap_or("120x40").parse()?;
            spec.label = new.label;
            Ok(self.client.create(new.name.parse()?, spec, false, Start::default()).await?.into())
        };
        answer(call, work).await
    }

    /// Run a command line in a shell session, where the user can see it, and return just its output and exit code.
    /// The shell keeps its directory and variables. A busy shell is waited for, never typed over.
    #[tool(annotations(read_only_hint = false, destructive_hint = true, open_world_hint = true))]
    async fn run(
        &self,
        Parameters(run): Parameters<shapes::Run>,
        call: Call,
    ) -> Result<Json<RunInfo>, String> {
        let work = async {
            let (timeout, format) = (shapes::timeout(run.timeout)?, shapes::format(false, run.max_bytes));
            let options = RunOptions { id: run.id, timeout, refuse_if_busy: false, format };
            self.client.run(&self.find(&run.name).await?, &run.command, options).await
        };
        answer(call, work).await
    }

    /// Type literal text into a session, such as a prompt for an agent.
    #[tool(annotations(read_only_hint = false, destructive_hint = true, open_world_hint = true))]
    async fn send(
        &self,
        Parameters(send): Parameters<shapes::Send>,
        call: Call,
    ) -> Result<Json<Sent>, String> {
        let work =
            async { self.client.send_text(&self.find(&send.name).await?, send.text, send.enter).await };
        answer(call, async { Ok(Sent { cursor: work.await? }) }).await
    }

    /// Say yes or no to the question that a session's `agent` is blocked on: an agent's permission dialog, or a y/n
    /// prompt. Nothing is typed unless that question is showing.
    #[tool(annotations(read_only_hint = false, destructive_hint = true, open_world_hint = true))]
    async fn answer(
        &self,
        Parameters(say): Parameters<shapes::Answer>,
        call: Call,
    ) -> Result<Json<Sent>, String> {
        let work = async { self.client.answer(&self.find(&say.name).await?, say.yes, say.question).await };
        answer(call, async { Ok(Sent { cursor: work.await? }) }).await
    }

    /// Press named keys in a session, such as C-c to interrupt or Down and Enter in a menu.
    #[tool(annotations(read_only_hint = false, destructive_hint = true, open_world_hint = true))]
    async fn keys(
        &self,
        Parameters(press): Parameters<shapes::Keys>,
        call: Call,
    ) -> Result<Json<Sent>, String> {
        let work = async {
            let keys =
                press.keys.iter().map(|key| Ok(Input::Key { key: key.parse()? })).collect::<Result<_>>()?;
            Ok(Sent { cursor: self.client.send(&self.find(&press.name).await?, keys).await? })
        };
        answer(call, work).await
    }

    /// End every process of a session and forget it, history included.
    #[tool(annotations(read_only_hint = false, destructive_hint = true))]
    async fn kill(
        &self,
        Parameters(of): Parameters<shapes::Named>,
        call: Call,
    ) -> Result<Json<SessionInfo>, String> {
        answer(call, async { self.client.kill(&self.find_at_once(&of.name).await?).await }).await
    }
}
