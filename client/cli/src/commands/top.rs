//! `persist top`.

use persist_client::Client;
use persist_model::Result;

use super::attach::Attach;
use crate::picker::pick;

/// Comes back after each detach.
pub async fn run(client: &Client) -> Result<u8> {
    let mut last = None;
    while let Some(name) = pick(client, last.as_ref()).await? {
        if let status @ 129.. = Attach::to(name.clone()).run(client).await? {
            return Ok(status);
        }
        last = Some(name);
    }
    Ok(0)
}
