//! What can be sent to a session's task.

use persist_model::supervisor::{Change, Prune, Response, Start, Summary, Tab};
use persist_model::{Fault, Launcher, Result, SessionName};
use persist_wire::Connection;
use tokio::sync::{mpsc, oneshot};

use crate::holder::HolderProcess;
use crate::registry::removed;
use crate::trace::OrDebug;

/// A change to a session. Each waits for those before it.
pub enum Command {
    /// The first command of a session from before this supervisor, with its holder if it has one.
    Resume(Option<HolderProcess>),
    /// The first command of a new session. If it fails, the session is removed.
    Create {
        boot: bool,
        start: Start,
    },
    Start(Start),
    Restart(Start),
    Stop,
    /// Also hurries the commands before it.
    Kill,
    Rename(SessionName),
    Set(Change),
    Clear,
    Prune(Prune),
    AssignTab(Tab),
}

impl Command {
    /// For the log, which must not have the command's values.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Resume(_) => "resume",
            Self::Create { .. } => "create",
            Self::Start(_) => "start",
            Self::Restart(_) => "restart",
            Self::Stop => "stop",
            Self::Kill => "kill",
            Self::Rename(_) => "rename",
            Self::Set(_) => "set",
            Self::Clear => "clear",
            Self::Prune(_) => "prune",
            Self::AssignTab(_) => "assign tab",
        }
    }
}

/// The summary is there if the command removed the session, or in a dry run would have.
pub type Outcome = Result<Option<Summary>>;

/// A new holder that asks what to hold.
pub struct Claim {
    pub connection: Connection,
    pub instance: SessionName,
    pub launcher: Launcher,
}

impl Claim {
    pub async fn refuse(mut self, fault: Fault) {
        tracing::debug!("{}: a claim is refused: {fault}", self.instance);
        self.connection.send(&Response::Fault { fault }).await.or_debug("refusing a claim");
    }
}

pub enum Message {
    Command(Box<Command>, oneshot::Sender<Outcome>),
    Claim(Claim),
    /// A running holder of the session has turned up.
    Found(HolderProcess),
}

/// It needs no bound, since each message stands for one open connection. A message to a removed session is dropped.
#[derive(Clone)]
pub struct Mailbox(mpsc::UnboundedSender<Message>);

impl Mailbox {
    pub(super) fn new() -> (Self, mpsc::UnboundedReceiver<Message>) {
        let (sender, receiver) = mpsc::unbounded_channel();
        (Self(sender), receiver)
    }

    /// The command is queued at once, and runs to its end even if the result is not awaited.
    pub fn run(&self, command: Command) -> impl Future<Output = Outcome> + use<> {
        let (reply, outcome) = oneshot::channel();
        self.send(Message::Command(Box::new(command), reply));
        async { outcome.await.map_err(|_| removed())? }
    }

    pub fn claim(&self, claim: Claim) {
        self.send(Message::Claim(claim));
    }

    pub fn found(&self, holder: HolderProcess) {
        self.send(Message::Found(holder));
    }

    fn send(&self, message: Message) {
        self.0.send(message).or_debug("writing to a removed session");
    }
}
