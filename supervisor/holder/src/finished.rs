//! What a job comes back with.

use persist_model::Result;
use persist_session::{Input, Launched, Probe};

use crate::listener::Listener;
use crate::log_files::LogFiles;
use crate::process_scope::{OomKills, ProcessScope};
use crate::upgrade::Upgrade;

pub enum Finished {
    Input(Box<Input<'static>>),
    Launch(Box<Result<(Launched, ProcessScope)>>),
    Probe(Probe, OomKills),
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
