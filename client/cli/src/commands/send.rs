//! `persist send` and `persist keys`.

use std::io::{self, Read};

use clap::Args;
use persist_client::Client;
use persist_model::holder::{Input, MAX_SEND};
use persist_model::{Context, Key, Result};
use serde_json::json;

use crate::options::Existing;
use crate::output::Output;

#[derive(Args)]
#[command(
    after_help = "With --json, prints the cursor from before the text, for `read --since` and `wait --since`."
)]
pub struct Send {
    #[command(flatten)]
    session: Existing,
    /// Literal text. It goes as a paste if the program has asked for that
    #[arg(required_unless_present_any = ["stdin", "enter"], allow_hyphen_values = true)]
    text: Option<String>,
    /// Press Enter afterwards
    #[arg(long)]
    enter: bool,
    /// Take the text from standard input, up to 16M
    #[arg(long, conflicts_with = "text")]
    stdin: bool,
}

impl Send {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let record = self.session.find(client).await?;
        let text = match self.stdin {
            true => io::read_to_string(io::stdin().take(MAX_SEND as u64 + 1))
                .context("cannot read standard input as text")?,
            false => self.text.unwrap_or_default(),
        };
        sent(output, client.send_text(&record, text, self.enter).await?)
    }
}

#[derive(Args)]
#[command(
    after_help = "Keys: a character, Enter, Tab, BTab, Escape, Backspace, Space, Up, Down, Left, Right, Home, End, \
                        PageUp, PageDown, Insert, Delete, F1 to F12; with C- (Ctrl), M- (Alt) or S- (Shift) in front."
)]
pub struct Keys {
    #[command(flatten)]
    session: Existing,
    /// The keys, in order
    #[arg(value_name = "KEY", required = true)]
    keys: Vec<Key>,
}

impl Keys {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let keys = self.keys.into_iter().map(|key| Input::Key { key }).collect();
        sent(output, client.send(&self.session.find(client).await?, keys).await?)
    }
}

pub fn sent(output: Output, cursor: String) -> Result<()> {
    output.show(&json!({ "cursor": cursor }), |_| String::new());
    Ok(())
}
