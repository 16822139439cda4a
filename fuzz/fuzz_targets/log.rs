//! Any bytes as a segment of a log, and any bytes as the records that are written to one.

#![no_main]

use std::ops::ControlFlow;

use libfuzzer_sys::fuzz_target;
use persist_history::{Archive, Span, Times};
use persist_log::{Log, Quota, Writer};

fuzz_target!(|bytes: &[u8]| {
    let root = tempfile::tempdir().expect("a scratch folder");
    let folder = root.path().join("log");
    let mut writer = Writer::open(&folder).expect("a new log");
    let read = || {
        let mut all = Vec::new();
        let _ = Log::open(&folder).expect("it is there").visit(0..u64::MAX, &mut |span| {
            all.extend_from_slice(span.bytes);
            ControlFlow::Continue(())
        });
        all
    };
    let records = [bytes, b"\r\n"].concat();
    let span = Span { first: 0, bytes: &records, times: &Times::default() };
    writer.append(span, Quota { size: 1 << 30, total: 1 << 30 }).expect("there is room");
    assert_eq!(read(), records);

    std::fs::write(folder.join("0000000000000000.lines"), bytes).expect("there is room");
    read();
});
