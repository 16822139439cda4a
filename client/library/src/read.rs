//! Reading a session's text. Its holder has the newest; for the rest, the client reads the log's files itself.

use std::ops::ControlFlow;

use persist_log::Log;
use persist_model::holder::{self, MAX_READ, Select, Text, Until};
use persist_model::supervisor::{Request, Response};
use persist_model::{Checkpoint, Context, FaultKind, Record, Result, Timestamp};
use persist_transcript::{Query, Transcript, command_in};

use crate::Client;
use crate::client::Reached;

pub const DEFAULT_LINES: usize = 200;
pub const DEFAULT_MAX_BYTES: usize = 1 << 20;

#[derive(Debug, Clone, Copy)]
pub struct Format {
    /// Keep colours and attributes.
    pub ansi: bool,
    /// Begin each line with the time at which it was printed.
    pub timestamps: bool,
    pub max_bytes: usize,
}

impl Default for Format {
    fn default() -> Self {
        Self { ansi: false, timestamps: false, max_bytes: DEFAULT_MAX_BYTES }
    }
}

fn timestamp(time: Option<Timestamp>) -> String {
    time.map_or_else(|| "unknown ".to_owned(), |time| format!("{time} "))
}

/// A session's text as it was at one moment.
pub(crate) struct Copied {
    pub transcript: Transcript,
    /// `None` if the session has ended, and 0 if the copy is the store's.
    pub generation: Option<u64>,
}

impl Copied {
    fn query(&mut self, record: &Record, select: &Select, format: Format) -> Result<Query> {
        let Transcript { terminal, commands } = &mut self.transcript;
        let command = command_in(select).and_then(|id| commands.iter().rfind(|command| command.id == id));
        let prefix = format.timestamps.then_some(timestamp as _);
        let query = Query::new(
            select,
            command,
            persist_screen::Format { styled: format.ansi, prefix, ..Default::default() },
        )?;
        query.prepare(terminal, record.spec.history);
        Ok(query)
    }
}

enum Answer {
    Text(Text),
    Copied(Box<Copied>),
}

impl Client {
    /// Reads up to the format's limit.
    pub async fn read(&self, record: &Record, select: Select, format: Format) -> Result<Text> {
        if !(4..=MAX_READ).contains(&format.max_bytes) {
            return Err(FaultKind::Invalid.because("the limit on a read must be between 4 bytes and 64M"));
        }
        match self.ask_for_text(record, &select, format).await? {
            Answer::Text(text) => Ok(text),
            Answer::Copied(mut copy) => {
                let text = copy
                    .query(record, &select, format)?
                    .read(&mut copy.transcript.terminal, format.max_bytes);
                Ok(Text { generation: copy.generation, ..text })
            }
        }
    }

    /// Reads all that `select` stands for, whatever its size, and gives it to `sink` in pages.
    /// Returns the last page, to go on from.
    pub async fn stream(
        &self,
        record: &Record,
        select: Select,
        format: Format,
        mut sink: impl FnMut(&Text),
    ) -> Result<Text> {
        let mut copy = match self.ask_for_text(record, &select, format).await? {
            Answer::Text(text) if !text.truncated => {
                sink(&text);
                return Ok(text);
            }
            Answer::Text(_) => self.copy(record).await?,
            Answer::Copied(copy) => *copy,
        };
        let mut last = Text::default();
        copy.query(record, &select, format)?.stream(&mut copy.transcript.terminal, &mut |page| {
            sink(&page);
            last = page;
            ControlFlow::Continue(())
        });
        Ok(Text { generation: copy.generation, ..last })
    }

    async fn ask_for_text(&self, record: &Record, select: &Select, format: Format) -> Result<Answer> {
        let Format { ansi, timestamps, max_bytes } = format;
        let request = holder::Request::Read { select: select.clone(), ansi, max_bytes, reads_log: true };
        let copy = match timestamps {
            true => self.copy(record).await,
            false => match self.ask_holder(record, &request).await? {
                Reached::Live(holder::Response::Text(text)) => return Ok(Answer::Text(text)),
                reached => self.copy_from(record, reached).await,
            },
        };
        copy.map(|copy| Answer::Copied(Box::new(copy)))
    }

    pub(crate) async fn copy(&self, record: &Record) -> Result<Copied> {
        match self.ask_holder(record, &holder::Request::Copy).await {
            // A holder from before the log has all of its history in the store, a second late at most.
            Err(fault) if fault.kind == FaultKind::Unsupported => {
                let saved = self.stored_checkpoint(record).await?.ok_or(fault)?;
                Ok(Copied { transcript: Transcript::copied(record, saved, None)?, generation: Some(0) })
            }
            reached => self.copy_from(record, reached?).await,
        }
    }

    async fn copy_from(&self, record: &Record, reached: Reached<holder::Response>) -> Result<Copied> {
        match reached {
            Reached::Live(holder::Response::Copied { saved, generation }) => {
                // The files are listed after the copy was made, so they have all that it lacks.
                let transcript = Transcript::copied(record, *saved, self.open_log(record)?)?;
                Ok(Copied { transcript, generation: Some(generation) })
            }
            Reached::Live(other) => Err(other.unexpected()),
            Reached::Ended(record) => Ok(Copied { transcript: self.load(&record).await?, generation: None }),
        }
    }

    pub(crate) fn open_log(&self, record: &Record) -> Result<Option<Log>> {
        let folder = self.paths.session_log(record.id);
        let log = record.spec.history.on_disk.then(|| Log::open(&folder));
        log.transpose().context(format!("cannot read {}", folder.display()))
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

    /// The terminal and commands of a session that has ended.
    pub(crate) async fn load(&self, record: &Record) -> Result<Transcript> {
        Ok(Transcript::stored(record, self.stored_checkpoint(record).await?, self.open_log(record)?))
    }

    pub(crate) async fn stored_checkpoint(&self, record: &Record) -> Result<Option<Checkpoint>> {
        match self.ask(&Request::Load { session: record.id.into() }).await? {
            Response::Loaded { saved } => Ok(saved),
            other => Err(other.unexpected()),
        }
    }
}
