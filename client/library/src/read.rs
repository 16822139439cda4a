//! Reading a session's text, from its holder or, once it has ended, from the store.

use persist_model::holder::{self, MAX_READ, Select, Text, Until};
use persist_model::supervisor::{Request, Response};
use persist_model::{CommandRecord, FaultKind, Record, Result};
use persist_screen::Terminal;

use crate::Client;
use crate::client::Reached;

pub const DEFAULT_LINES: usize = 200;
pub const DEFAULT_MAX_BYTES: usize = 1 << 20;

#[derive(Debug, Clone, Copy)]
pub struct Format {
    /// Keep colours and attributes.
    pub ansi: bool,
    pub max_bytes: usize,
}

impl Default for Format {
    fn default() -> Self {
        Self { ansi: false, max_bytes: DEFAULT_MAX_BYTES }
    }
}

impl Client {
    pub async fn read(
        &self,
        record: &Record,
        select: Select,
        Format { ansi, max_bytes }: Format,
    ) -> Result<Text> {
        if !(4..=MAX_READ).contains(&max_bytes) {
            return Err(FaultKind::Invalid.because("the limit on a read must be between 4 bytes and 64M"));
        }
        match self
            .ask_holder(record, &holder::Request::Read { select: select.clone(), ansi, max_bytes })
            .await?
        {
            Reached::Live(holder::Response::Text(text)) => Ok(text),
            Reached::Live(other) => Err(other.unexpected()),
            Reached::Ended(record) => {
                let (mut terminal, commands) = self.load(&record).await?;
                let command = |id: &str| commands.into_iter().rfind(|command| command.id == id);
                persist_transcript::read(&mut terminal, command, &select, ansi, max_bytes)
            }
        }
    }

    /// Waits until there may be more to read after `text`. Returns false if there never will be.
    pub async fn await_output(&self, record: &Record, text: &Text) -> Result<bool> {
        if text.truncated {
            return Ok(true);
        }
        let Some(generation) = text.generation else { return Ok(false) };
        // However the wait ends, one more read gets the last of the output.
        match self.ask_holder(record, &holder::Request::Wait { until: Until::Output { generation } }).await {
            Err(fault) if fault.kind != FaultKind::Ended => Err(fault),
            _ => Ok(true),
        }
    }

    /// The stored terminal and commands of a session.
    pub(crate) async fn load(&self, record: &Record) -> Result<(Terminal, Vec<CommandRecord>)> {
        match self.ask(&Request::Load { session: record.id.into() }).await? {
            Response::Loaded { saved } => Ok(persist_transcript::view(record, saved)),
            other => Err(other.unexpected()),
        }
    }
}
