//! `persist top`.

use persist_client::Client;
use persist_model::Result;

use super::attach;
use crate::picker::pick;
use crate::tour::{Tour, Wish};

/// Comes back after each detach.
pub async fn run(client: &Client) -> Result<u8> {
    let (mut tour, mut last) = (Tour::default(), None);
    while let Some(name) = pick(client, last.as_ref()).await? {
        if let status @ 129.. =
            attach::open(client, &mut tour, &name, Wish { no_create: true, ..Wish::default() }).await?
        {
            return Ok(status);
        }
        last = Some(name);
    }
    Ok(0)
}
