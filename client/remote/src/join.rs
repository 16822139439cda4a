//! Presenting the ticket that is on standard input.

use persist_client::link::frames::{Reader, Writer};
use persist_client::pairing::{Joined, PairedHost, Pairing, Ticket};
use persist_model::{Context, FaultKind, Result, SessionName};

use crate::network::{self, lost};
use crate::protocol::{Join, PAIRING};

pub async fn join(pairing: &Pairing, name: &SessionName) -> Result<Joined> {
    let Ticket { address, secret } =
        std::io::read_to_string(std::io::stdin()).context("the ticket")?.parse()?;
    // The key stays after a failure, so that one that a relay has been told to admit is used again.
    let key = network::own_key(pairing, &pairing.key_file_for(name))?;
    let (endpoint, connection) =
        network::connect(&address, &key, PAIRING).await.context("cannot reach the host")?;
    let ask = async {
        let (send, receive) = connection.open_bi().await.map_err(lost)?;
        let mut writer = Writer::new(send);
        writer
            .send(&Join { secret, name: rustix::system::uname().nodename().to_string_lossy().into() })
            .await?;
        Reader::new(receive).next::<Joined>().await
    };
    let joined = ask.await.map_err(|fault| match network::is_refused(&connection) {
        true => {
            FaultKind::Invalid.because("the host refuses that ticket: it works once, and for ten minutes")
        }
        false => fault,
    })?;
    pairing.add_host(name, &PairedHost { address, own_key: key.public().to_string() })?;
    endpoint.close().await;
    Ok(joined)
}
