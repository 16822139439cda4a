//! `persist events`.

use clap::Args;
use persist_client::Client;
use persist_model::{Result, SessionName, Timestamp};
use serde_json::json;

use crate::output;

#[derive(Args)]
pub struct Events {
    /// Only those after this cursor [default: all that are kept]
    #[arg(long, value_name = "CURSOR")]
    since: Option<u64>,
    /// Begin with every session as it is now, and go on from there
    #[arg(long, conflicts_with = "since")]
    snapshot: bool,
    /// Go on printing as things happen
    #[arg(long, short)]
    follow: bool,
    /// Only this session's
    #[arg(long, value_name = "NAME")]
    session: Option<SessionName>,
}

impl Events {
    pub async fn run(mut self, client: &Client) -> Result<()> {
        if self.snapshot {
            let mut now = client.list(false).await?;
            now.sessions
                .retain(|session| self.session.as_ref().is_none_or(|name| name.as_str() == session.name));
            let time = Timestamp::now().to_string();
            output::json(
                &json!({ "cursor": now.cursor, "time": time, "session": null, "type": "snapshot", "sessions": now.sessions }),
            );
            self.since = Some(now.cursor);
        }
        let mut stream = client.events(self.since, self.session);
        loop {
            let events = stream.next(self.follow).await?;
            if events.is_empty() {
                return Ok(());
            }
            events.iter().for_each(output::json);
        }
    }
}
