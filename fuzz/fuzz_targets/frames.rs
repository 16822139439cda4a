//! No bytes panic the frame decoder, and the way they are split does not change the messages.
#![no_main]

use libfuzzer_sys::fuzz_target;
use persist_model::{holder, supervisor};
use persist_wire::Hello;
use persist_wire::frame::{self, Decoder};
use serde::Serialize;
use serde::de::DeserializeOwned;

const LIMIT: usize = 4096;

/// Each message encoded again, up to the first error.
fn decode<'a, T: Serialize + DeserializeOwned>(chunks: impl Iterator<Item = &'a [u8]>) -> Vec<Vec<u8>> {
    let mut decoder = Decoder::default();
    let mut messages = Vec::new();
    for chunk in chunks {
        decoder.push(chunk);
        loop {
            match decoder.next::<T>(LIMIT) {
                Ok(Some(message)) => messages.push(frame::to_bytes(&message)),
                Ok(None) => break,
                Err(_) => return messages,
            }
        }
    }
    messages
}

fn check<T: Serialize + DeserializeOwned>(bytes: &[u8], chunk: usize) {
    assert_eq!(decode::<T>(bytes.chunks(chunk)), decode::<T>([bytes].into_iter()));
}

fuzz_target!(|input: &[u8]| {
    let [chunk, bytes @ ..] = input else { return };
    // With a true length in front, the bytes get past the framing and into the message.
    let framed = [&(bytes.len() as u32).to_be_bytes(), bytes].concat();
    for bytes in [bytes, &framed] {
        let chunk = usize::from(*chunk) + 1;
        check::<Hello>(bytes, chunk);
        check::<holder::Report>(bytes, chunk);
        check::<holder::Request>(bytes, chunk);
        check::<holder::Response>(bytes, chunk);
        check::<supervisor::Request>(bytes, chunk);
        check::<supervisor::Response>(bytes, chunk);
    }
});
