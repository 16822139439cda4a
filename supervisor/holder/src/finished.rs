//! What a job comes back with.

use persist_model::Result;
use persist_session::{Input, Launched};

use crate::listener::Listener;
use crate::log_files::LogFiles;
use crate::probe::Findings;
use crate::process_scope::ProcessScope;
use crate::suspension::StoppedBy;
use crate::upgrade::Upgrade;
use crate::usage_meter::Reading;

pub enum Finished {
    Input(Box<Input<'static>>),
    Launch(Box<Result<(Launched, ProcessScope)>>),
    Probe(Findings),
    Usage(Reading),
    Stop(Option<StoppedBy>),
    Listener(Option<Listener>),
    Upgrade(Upgrade),
    Log(Box<LogFiles>, Box<Input<'static>>),
    Notices,
}

impl From<Input<'static>> for Finished {
    fn from(input: Input<'static>) -> Self {
        Self::Input(Box::new(input))
    }
}
