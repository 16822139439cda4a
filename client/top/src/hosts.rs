//! The sessions of other machines. On the board each has its host and a colon before its name and its id.

use std::time::Duration;

use persist_client::Backoff;
use persist_client::info::SessionInfo;
use persist_client::phrase::printable;
use persist_client::remote::Route;
use persist_model::Result;
use tokio::sync::mpsc::UnboundedSender;

use crate::feeds::Update;

const RETRIES: Backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(60));

/// The host, if it is another, and the name or id there. Neither of those has a colon.
pub fn split(name_or_id: &str) -> (Option<&str>, &str) {
    name_or_id.rsplit_once(':').map_or((None, name_or_id), |(host, rest)| (Some(host), rest))
}

pub fn of(session: &SessionInfo) -> Option<&str> {
    split(&session.id).0
}

pub async fn follow(route: Route, updates: UnboundedSender<Update>) {
    let (host, mut retries, mut is_told) = (route.host.as_str(), RETRIES, false);
    let show = |mut sessions: Vec<SessionInfo>| {
        for SessionInfo { name, id, .. } in &mut sessions {
            [name, id]
                .into_iter()
                .for_each(|text| *text = format!("{host}:{}", printable(text).replace(':', "")));
        }
        _ = updates.send(Update::Sessions { host: Some(host.to_owned()), sessions });
    };
    loop {
        let Err(fault): Result<std::convert::Infallible> = async {
            let mut feed = route.follow_sessions().await?;
            loop {
                show(feed.next().await?);
                (retries, is_told) = (RETRIES, false);
            }
        }
        .await;
        // What it last said may no longer be true.
        show(Vec::new());
        if !std::mem::replace(&mut is_told, true) {
            _ = updates.send(Update::Notice(format!("{host} is not shown: {fault}")));
        }
        retries.wait().await;
    }
}
