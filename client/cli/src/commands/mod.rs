//! The subcommands. Each returns the process's exit status.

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

use clap::Subcommand;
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
    pub async fn run(self, client: &Client, output: Output, cli: fn() -> clap::Command) -> Result<u8> {
        let done = match self {
            Self::Attach(command) => return command.run(client).await,
            Self::Switch(command) => return command.run(client).await,
            Self::Shell(command) => return command.run(client).await,
            Self::Run(command) => return command.run(client, output).await,
            Self::Search(command) => return command.run(client, output).await,
            Self::Wait(command) => return command.run(client, output).await,
            Self::Tmux(command) => return command.run(output).await,
            Self::Up(command) => return command.run(client, output).await,
            Self::Top => return top::run(client).await,
            Self::Doctor => return Ok(doctor::run(client, output).await),
            Self::Logs(command) => command.run(client, output).await,
            Self::Config(command) => command.run(client, output),
            Self::Completions(command) => command.run(),
            Self::Manual(command) => command.run(cli()),
            Self::New(command) => command.run(client, output).await,
            Self::List(command) => command.run(client, output).await,
            Self::Status(session) => status::run(session, client, output).await,
            Self::Detach(command) => command.run(client, output).await,
            Self::Rename(command) => command.run(client, output).await,
            Self::Start(sessions) => return sessions.run(client, output).await,
            Self::Stop(sessions) => {
                return sessions.each(client, output, async |record| client.stop(record).await).await;
            }
            Self::Restart(session) => manage::restart(session, client, output).await,
            Self::Kill(sessions) => {
                return sessions.each(client, output, async |record| client.kill(record).await).await;
            }
            Self::Enable(session) => manage::declare(session, true, client, output).await,
            Self::Disable(session) => manage::declare(session, false, client, output).await,
            Self::Set(command) => command.run(client, output).await,
            Self::Clear(command) => command.run(client, output).await,
            Self::Prune(command) => command.run(client, output).await,
            Self::Adopt(command) => command.run(client, output).await,
            Self::Down => project::down(client, output).await,
            Self::Send(command) => command.run(client, output).await,
            Self::Answer(command) => command.run(client, output).await,
            Self::Report(command) => command.run(client).await,
            Self::Link(command) => command.run(client).await,
            Self::Remote(command) => command.run(client, output).await,
            Self::Relay(command) => command.run(client, output),
            Self::Keys(command) => command.run(client, output).await,
            Self::Read(command) => command.run(client, output).await,
            Self::Commands(command) => command.run(client, output).await,
            Self::Events(command) => command.run(client).await,
            Self::Mcp(_) | Self::Web(_) | Self::Notifier(_) => crate::servers::hand_over(),
            Self::Setup(command) => command.run(client, output).await,
        };
        done.map(|()| 0)
    }
}
