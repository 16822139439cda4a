//! No text panics the parser of tickets, and any ticket is read back as it was written.
#![no_main]

use libfuzzer_sys::fuzz_target;
use persist_client::pairing::{Address, Ticket};

fuzz_target!(|input: ([u8; 32], [u8; 16], &str)| {
    let (key, secret, text) = input;
    _ = [text.to_owned(), format!("persist1{text}")].map(|text| text.parse::<Ticket>());
    let key = key.map(|byte| format!("{byte:02x}")).concat();
    let ticket = Ticket { address: Address { key, relay: text.to_owned() }, secret };
    assert!(ticket.to_string().parse() == Ok(ticket));
});
