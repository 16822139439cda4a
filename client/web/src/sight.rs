//! What the user was looking at when they replied. A reply that comes late must not reach another question.

use persist_client::info::SessionInfo;
use persist_client::{Client, Format};
use persist_model::holder::Select;
use persist_model::{AgentState, FaultKind, Record, Result};
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sight {
    /// The question's id, which the holder checks as it types. The rest is for when there is none.
    pub question: Option<String>,
    /// The words of an agent's question. They outlast its id, which the first arrow key in a menu uses up.
    asked: Option<String>,
    /// The end of the text on the screen.
    tail: String,
    /// The cursor was right after that text, as it is at a prompt.
    at_prompt: bool,
}

impl Sight {
    /// Fails if the session has moved on.
    pub async fn check(&self, client: &Client, record: &Record) -> Result<()> {
        let moved_on = |why| Err(FaultKind::Busy.because(why));
        let agent = SessionInfo::from(client.describe(record).await?).agent;
        let asks =
            agent.filter(|it| it.state == AgentState::Blocked).map(|it| it.message.unwrap_or_default());
        if self.asked.is_some() && self.asked != asks {
            return moved_on("that question is no longer being asked");
        }
        // The screen shows a question a little before the list does.
        let is_unannounced = asks.is_some() && self.asked.is_none() && self.question.is_none();
        if !self.at_prompt && !is_unannounced {
            return Ok(());
        }
        let now = letters(&client.read(record, Select::Screen, Format::default()).await?.text);
        let then = letters(&self.tail);
        match now.ends_with(&then) && now.is_empty() == then.is_empty() {
            true => Ok(()),
            false if asks.is_some() => moved_on("another question has come up"),
            false => moved_on("the screen has changed"),
        }
    }
}

/// What two terminals agree on, however they wrap lines or draw symbols.
fn letters(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric() || c.is_ascii_graphic()).collect()
}
