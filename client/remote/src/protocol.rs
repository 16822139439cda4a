//! What a device and a gateway say to each other. Each command has a QUIC stream of its own.

use persist_model::OsText;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

/// The protocols, as the TLS handshake names them.
pub const COMMANDS: &[u8] = b"persist/commands/1";
pub const PAIRING: &[u8] = b"persist/pairing/1";

/// The code with which a connection is closed for a key or a ticket that is not known. Nothing else is said.
pub const REFUSED: u32 = 1;
/// A command's stream begins with this byte, and the gateway sends it back. Only then is the command sent, so one
/// that is tried on a second connection has not run on the first.
pub const KNOCK: u8 = b'?';

#[derive(Serialize, Deserialize)]
pub struct Join {
    pub secret: [u8; 16],
    /// The device's host name.
    pub name: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Up {
    /// The arguments of `persist`. It comes first.
    Run(Vec<OsText>),
    Input(ByteBuf),
    EndOfInput,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Down {
    Output(ByteBuf),
    Errors(ByteBuf),
    Exited(u8),
}
