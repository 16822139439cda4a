//! No bytes panic the reader of a shell's exports, and the way they are split does not change what is saved.
#![no_main]

use libfuzzer_sys::fuzz_target;
use persist_session::Exports;

fuzz_target!(|data: &[u8]| {
    let stream = [b"\0other\0PATH=/bin\0end\0\0user\0declare -", data, b"\0end\0"].concat();
    let saved = |size: usize| {
        let mut exports = Exports::default();
        stream.chunks(size).for_each(|piece| exports.feed(piece));
        exports.saved()
    };
    assert!(saved(stream.len()) == saved(3));
});
