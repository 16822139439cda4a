//! A ticket: where a gateway is, and a secret that it takes once.

use std::fmt;
use std::str::FromStr;

use data_encoding::BASE32_NOPAD;
use persist_model::{Fault, FaultKind};
use sha2::{Digest, Sha256};

use super::Address;

const PREFIX: &str = "persist1";
/// Enough of a digest to tell a ticket that was cut or mistyped from one whose host is away.
const CHECK: usize = 3;

/// It has no `Debug`, so that it cannot get into a log.
#[derive(Clone, PartialEq)]
pub struct Ticket {
    pub address: Address,
    pub secret: [u8; 16],
}

impl fmt::Display for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = hex::decode(&self.address.key).map_err(|_| fmt::Error)?;
        let mut bytes = [&key, &self.secret[..], self.address.relay.as_bytes()].concat();
        bytes.extend(&Sha256::digest(&bytes)[..CHECK]);
        write!(f, "{PREFIX}{}", BASE32_NOPAD.encode(&bytes).to_lowercase())
    }
}

impl FromStr for Ticket {
    type Err = Fault;

    /// A chat or a mail may have wrapped it, or changed its case.
    fn from_str(text: &str) -> Result<Self, Fault> {
        let parse = || {
            let text: String = text.trim_start_matches('\u{feff}').split_whitespace().collect();
            let bytes = BASE32_NOPAD
                .decode(text.to_lowercase().strip_prefix(PREFIX)?.to_uppercase().as_bytes())
                .ok()?;
            let (body, check) = bytes.split_last_chunk::<CHECK>()?;
            let (key, rest) =
                body.split_first_chunk::<32>().filter(|_| Sha256::digest(body).starts_with(check))?;
            let (&secret, relay) = rest.split_first_chunk()?;
            let address = Address { key: hex::encode(key), relay: str::from_utf8(relay).ok()?.to_owned() };
            Some(Self { address, secret })
        };
        parse().ok_or_else(|| {
            FaultKind::Invalid
                .because("that is not a whole ticket; copy it again from `persist remote invite`")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ticket_survives_wrapping_and_no_cut_or_changed_letter() {
        let address = Address { key: "ab".repeat(32), relay: "https://relay.example/".to_owned() };
        let ticket = Ticket { address, secret: [7; 16] };
        let text = ticket.to_string();
        let wrapped = format!(" {}\r\n{}\n", &text[..40], text[40..].to_uppercase());
        assert!(wrapped.parse() == Ok(ticket));
        for at in 0..text.len() {
            let other = if &text[at..=at] == "a" { "b" } else { "a" };
            assert!(text[..at].parse::<Ticket>().is_err());
            assert!([&text[..at], other, &text[at + 1..]].concat().parse::<Ticket>().is_err());
        }
    }
}
