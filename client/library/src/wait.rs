//! Waiting for something to happen in a session. The holder does the waiting: nothing here polls.

use std::time::Duration;

use persist_model::holder::{Request, Response, Select, Until};
use persist_model::{AgentState, FaultKind, Record, Result};
use regex::{Regex, RegexBuilder};

use crate::client::Reached;
use crate::info::{AgentInfo, WaitInfo};
use crate::{Client, Format};

/// How much earlier text a match may begin in.
const OVERLAP: usize = 16 << 10;

#[derive(Debug, Clone)]
pub enum Condition {
    Exit,
    Match(Regex),
    Idle(Duration),
    Prompt,
    Input,
    State(Vec<AgentState>),
}

impl Condition {
    /// `^` and `$` match at each line.
    pub fn matching(pattern: &str) -> Result<Self> {
        let regex = RegexBuilder::new(pattern).multi_line(true).build();
        regex.map(Self::Match).map_err(|error| FaultKind::Invalid.because(error.to_string()))
    }
}

pub(crate) async fn within<T>(limit: Option<Duration>, work: impl Future<Output = T>) -> Option<T> {
    // With a limit of zero, even a condition that already holds would time out.
    const LEAST: Duration = Duration::from_millis(50);
    match limit {
        Some(limit) => tokio::time::timeout(limit.max(LEAST), work).await.ok(),
        None => Some(work.await),
    }
}

impl Client {
    /// `since` is where a match may begin, by default the start of the current run.
    /// For the other conditions but `Exit`, output must first pass it.
    pub async fn wait(
        &self,
        record: &Record,
        condition: Condition,
        since: Option<String>,
        limit: Option<Duration>,
    ) -> Result<WaitInfo> {
        let wait = async {
            let until = match condition {
                Condition::Match(regex) => {
                    let since = since.as_deref().or(record.status.run_start.as_deref());
                    return self.wait_for_match(record, &regex, since.unwrap_or("0")).await;
                }
                Condition::Exit => return self.await_holder(record, Until::Exit).await,
                Condition::Idle(quiet) => Until::Idle { quiet },
                Condition::Prompt => Until::Prompt,
                Condition::Input => Until::Input,
                Condition::State(states) => Until::State { states },
            };
            if let Some(cursor) = since {
                self.await_text(record, cursor).await?;
            }
            self.await_holder(record, until).await
        };
        let late = || {
            FaultKind::Timeout.because(format!("timed out; `persist read {}` shows where it is", record.name))
        };
        within(limit, wait).await.ok_or_else(late)?
    }

    async fn await_holder(&self, record: &Record, until: Until) -> Result<WaitInfo> {
        let has_ended_so = |record: &Record| match (&until, AgentInfo::of(&record.status)) {
            (Until::State { states }, Some(agent)) => states.contains(&agent.state),
            _ => until == Until::Exit,
        };
        match self.ask_holder(record, &Request::Wait { until: until.clone() }).await? {
            Reached::Ended(record) if has_ended_so(&record) => {
                let end = self.read(&record, Select::Last { lines: 1 }, Format::default()).await?;
                Ok(WaitInfo::new(&record.status, end.cursor))
            }
            reached => match reached.live()? {
                Response::Happened { status, cursor, waiting } => {
                    Ok(WaitInfo { waiting: waiting.map(Into::into), ..WaitInfo::new(&status, cursor) })
                }
                other => Err(other.unexpected()),
            },
        }
    }

    async fn await_text(&self, record: &Record, cursor: String) -> Result<()> {
        loop {
            let page = self
                .read(
                    record,
                    Select::Since { cursor: cursor.clone() },
                    Format { max_bytes: 4, ..Format::default() },
                )
                .await?;
            if !page.text.is_empty()
                || page.gap
                || page.alternate_screen
                || !self.await_output(record, &page).await?
            {
                return Ok(());
            }
        }
    }

    async fn wait_for_match(&self, record: &Record, regex: &Regex, since: &str) -> Result<WaitInfo> {
        let (mut cursor, mut seen, mut gap) = (since.to_owned(), String::new(), false);
        let (matched, cursor) = loop {
            let select = Select::Since { cursor };
            let page = self.read(record, select.clone(), Format::default()).await?;
            let kept = if page.gap { 0 } else { seen.len().min(OVERLAP) };
            let cut = seen.len() - kept;
            // From the start of a line if there is one, so that `^` does not match in the middle of it.
            let cut = if cut == 0 { 0 } else { seen.ceil_char_boundary(cut) };
            seen.drain(..if cut == 0 { 0 } else { seen[cut..].find('\n').map_or(cut, |end| cut + end + 1) });
            let before = seen.len();
            seen.push_str(&page.text);
            if let Some((matched, end)) = find(regex, &seen) {
                let length = end.saturating_sub(before);
                let page = self.start_of_page(record, select, length, page.text.len()).await.unwrap_or(page);
                gap |= page.gap;
                break (matched, page.cursor);
            }
            gap |= page.gap;
            if page.alternate_screen && !page.truncated {
                let screen = self.read(record, Select::Screen, Format::default()).await?;
                if let Some((matched, _)) = find(regex, &screen.text) {
                    break (matched, page.cursor);
                }
            }
            if !self.await_output(record, &page).await? {
                let record = self.find(record.id).await?;
                return Err(FaultKind::Ended.because(format!("no match: {}", record.why_not_running())));
            }
            cursor = page.cursor;
        };
        let status =
            self.find(record.id).await.map_or_else(|_| record.status.clone(), |record| record.status);
        Ok(WaitInfo { matched: Some(matched), gap, ..WaitInfo::new(&status, cursor) })
    }

    /// The first `length` bytes of a page of `whole` bytes, so that the cursor and the gap stop at the match.
    async fn start_of_page(
        &self,
        record: &Record,
        page: Select,
        length: usize,
        whole: usize,
    ) -> Option<persist_model::holder::Text> {
        let format = (length < whole).then_some(Format { max_bytes: length.max(4), ..Format::default() })?;
        self.read(record, page, format).await.ok()
    }
}

/// The match and where it ends. Text has no trailing blanks, but the pattern for a prompt usually has one.
fn find(regex: &Regex, text: &str) -> Option<(String, usize)> {
    let found = |text: &str| regex.find(text).map(|found| (found.as_str().to_owned(), found.end()));
    found(text)
        .or_else(|| (!text.is_empty() && !text.ends_with('\n')).then(|| found(&format!("{text} "))).flatten())
}
