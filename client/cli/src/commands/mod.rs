//! The subcommands.

mod adopt;
mod agent;
mod attach;
mod command_list;
pub mod completions;
mod config;
mod doctor;
mod events;
mod link;
mod list;
mod logs;
mod manage;
mod manual;
mod mcp;
mod project;
mod read;
mod relay;
mod remote;
mod run;
mod search;
mod send;
mod setup;
mod setup_agents;
mod setup_phone;
mod setup_vscode;
pub mod shell;
mod status;
pub mod tmux;
mod top;
mod wait;
mod web;

use std::future::ready;

use clap::Subcommand;
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use persist_client::Client;
use persist_model::Result;

use crate::options::Existing;
use crate::output::Output;

// Only the options of the command that was given are built.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Join a session, creating or restoring it if need be
    ///
    /// Your terminal keeps its own scrollback, selection and search. Ctrl-\ detaches, and the session goes on.
    #[command(visible_alias = "a")]
    Attach(attach::Attach),
    /// Move this terminal to another session
    ///
    /// Ctrl-Alt-\ opens the list to choose from, whatever is running.
    Switch(attach::Switch),
    /// Start a session without joining it
    New(manage::New),
    /// Be an editor's terminal tab: return to its session, adopt one, or make one
    ///
    /// This is the profile that `persist setup vscode` adds.
    Shell(shell::Shell),
    /// List the sessions
    #[command(visible_alias = "ls")]
    List(list::List),
    /// Show one session in detail
    Status(Existing),
    /// Watch all sessions live, with a preview of each; Enter attaches
    Top,
    /// Detach every terminal from a session
    Detach(manage::Detach),
    /// Give a session another name
    Rename(manage::Rename),
    /// Start sessions that have ended, with their history
    Start(manage::StartSeveral),
    /// End every process of a session, and keep its history
    ///
    /// Each gets SIGTERM, and the session's --stop-timeout to save its work. Idle shells go at once.
    Stop(manage::Several),
    /// Stop a session and start it again
    Restart(Existing),
    /// Stop a session within seconds and forget it, history included
    Kill(manage::Several),
    /// Start a session at every boot, with nobody logged in
    Enable(Existing),
    /// No longer start a session at boot
    Disable(Existing),
    /// Change a session's label, workspace, restart policy, history or limits
    Set(manage::Set),
    /// Forget a session's history
    Clear(manage::Clear),
    /// Forget the sessions that have ended, and idle editor shells
    ///
    /// Never touches a session that is busy, attached, or declared: for boot, with a restart policy or by a project.
    Prune(manage::Prune),
    /// Take over the sessions that are stored under another machine id, as after a rebuild of a container
    ///
    /// They move here with their history and boot declarations, and none is started. One whose name is taken gets a
    /// suffix. It refuses while that machine is in use.
    Adopt(adopt::Adopt),
    /// Start the sessions that the project's .persist.toml declares
    Up(project::Up),
    /// Stop the sessions that `up` started
    Down,
    /// Type text into a session
    Send(send::Send),
    /// Press keys in a session, such as C-c, Up or Enter
    Keys(send::Keys),
    /// Say yes or no to the question that an agent or a script is asking
    Answer(agent::Answer),
    /// Say, from inside a session, what a script is doing
    Report(agent::Report),
    /// Print a session's text
    Read(read::Read),
    /// Find lines in all that the sessions have printed
    Search(search::Search),
    /// Run a command in a session's shell, and return its output and exit status
    Run(run::Run),
    /// List what was run in a session's shell, or in all
    Commands(command_list::CommandList),
    /// Wait for something to happen in a session
    Wait(wait::Wait),
    /// Print what has happened to sessions, as JSON lines
    Events(events::Events),
    /// Serve the sessions to an AI agent, as an MCP server on standard input and output
    Mcp(mcp::Mcp),
    /// Take tmux's command line, so that programs written for tmux drive these sessions
    Tmux(tmux::Tmux),
    /// Serve the sessions to a browser, such as your phone's
    Web(web::Web),
    /// Reach this machine from others, or others from it, with no open port
    ///
    /// Two machines are paired once with a ticket. After that `--host NAME` works as it does through ssh. The
    /// connection is encrypted from end to end, and goes through a relay that you name where there is no direct way.
    #[command(subcommand)]
    Remote(remote::Remote),
    /// Run a relay, through which paired machines find each other
    Relay(relay::Relay),
    /// Install the user units and turn lingering on, as first use does
    Setup(setup::Setup),
    /// Say whether sessions will survive on this host, and how to mend it if not
    Doctor,
    /// Show the log of the supervisor and the holders
    Logs(logs::Logs),
    /// Show the settings in effect
    Config(config::Config),
    /// Print the script that completes commands and session names in a shell
    Completions(completions::Completions),
    #[command(hide = true)]
    Manual(manual::Manual),
    #[command(hide = true)]
    Notifier(setup_phone::Notifier),
    #[command(hide = true)]
    Link(link::Link),
}

impl Default for Command {
    fn default() -> Self {
        Self::List(list::List::default())
    }
}

impl Command {
    /// `cli` describes the whole command line, for the manual.
    pub fn run(self, client: &Client, output: Output, cli: fn() -> clap::Command) -> Work<'_> {
        match self {
            Self::Attach(command) => boxed(move || command.run(client)),
            Self::Switch(command) => boxed(move || command.run(client)),
            Self::Shell(command) => boxed(move || command.run(client)),
            Self::Run(command) => boxed(move || command.run(client, output)),
            Self::Search(command) => boxed(move || command.run(client, output)),
            Self::Wait(command) => boxed(move || command.run(client, output)),
            Self::Tmux(command) => boxed(move || command.run(output)),
            Self::Up(command) => boxed(move || command.run(client, output)),
            Self::Top => boxed(move || top::run(client)),
            Self::Doctor => boxed(move || doctor::run(client, output).map(Ok)),
            Self::Logs(command) => boxed(move || command.run(client, output)),
            Self::Config(command) => boxed(move || ready(command.run(client, output))),
            Self::Completions(command) => boxed(move || ready(command.run())),
            Self::Manual(command) => boxed(move || ready(command.run(cli()))),
            Self::New(command) => boxed(move || command.run(client, output)),
            Self::List(command) => boxed(move || command.run(client, output)),
            Self::Status(session) => boxed(move || status::run(session, client, output)),
            Self::Detach(command) => boxed(move || command.run(client, output)),
            Self::Rename(command) => boxed(move || command.run(client, output)),
            Self::Start(sessions) => boxed(move || sessions.run(client, output)),
            Self::Stop(sessions) => {
                boxed(move || sessions.each(client, output, async |record| client.stop(record).await))
            }
            Self::Restart(session) => boxed(move || manage::restart(session, client, output)),
            Self::Kill(sessions) => {
                boxed(move || sessions.each(client, output, async |record| client.kill(record).await))
            }
            Self::Enable(session) => boxed(move || manage::declare(session, true, client, output)),
            Self::Disable(session) => boxed(move || manage::declare(session, false, client, output)),
            Self::Set(command) => boxed(move || command.run(client, output)),
            Self::Clear(command) => boxed(move || command.run(client, output)),
            Self::Prune(command) => boxed(move || command.run(client, output)),
            Self::Adopt(command) => boxed(move || command.run(client, output)),
            Self::Down => boxed(move || project::down(client, output)),
            Self::Send(command) => boxed(move || command.run(client, output)),
            Self::Answer(command) => boxed(move || command.run(client, output)),
            Self::Report(command) => boxed(move || command.run(client)),
            Self::Link(command) => boxed(move || command.run(client)),
            Self::Remote(command) => boxed(move || command.run(client, output)),
            Self::Relay(command) => boxed(move || ready(command.run(client, output))),
            Self::Keys(command) => boxed(move || command.run(client, output)),
            Self::Read(command) => boxed(move || command.run(client, output)),
            Self::Commands(command) => boxed(move || command.run(client, output)),
            Self::Events(command) => boxed(move || command.run(client)),
            Self::Mcp(_) | Self::Web(_) | Self::Notifier(_) => boxed(|| ready(crate::servers::hand_over())),
            Self::Setup(command) => boxed(move || command.run(client, output)),
        }
    }
}

/// A command under way, which gives the exit status.
pub type Work<'a> = LocalBoxFuture<'a, Result<u8>>;

/// Makes a future in a frame of its own. In one frame for all commands, each would touch as much stack as the
/// largest needs, which costs a tenth of its time.
#[inline(never)]
pub fn boxed<'a, F, T>(start: impl FnOnce() -> F) -> Work<'a>
where
    F: Future<Output = Result<T>> + 'a,
    T: Status + 'a,
{
    Box::pin(start().map(|outcome| outcome.map(T::status)))
}

pub trait Status {
    fn status(self) -> u8;
}

impl Status for u8 {
    fn status(self) -> u8 {
        self
    }
}

impl Status for () {
    fn status(self) -> u8 {
        0
    }
}
