//! A log written and read with no session around it.

use std::fs;
use std::ops::{ControlFlow, Range};
use std::path::Path;

use fastrand::Rng;
use persist_history::{Archive, Span, Times};
use persist_log::{Log, Quota, Writer};
use persist_model::Timestamp;

const QUOTA: Quota = Quota { size: 1 << 20, total: 1 << 30 };

fn record(line: u64) -> String {
    format!("\x1b[31m{line}\x1b[m\x1b[3C\0{}\x1b]133;A\x07\x019\r\n", "x".repeat(line as usize % 50))
}

fn write(folder: &Path, lines: Range<u64>) {
    let mut times = Times::default();
    lines.clone().for_each(|line| times.note(line, Timestamp(line * 7)));
    let records: String = lines.clone().map(record).collect();
    let span = Span { first: lines.start, bytes: records.as_bytes(), times: &times };
    Writer::open(folder).unwrap().append(span, QUOTA).unwrap();
}

/// The numbers of the lines that can be read, each checked against what was written.
fn read(folder: &Path, lines: Range<u64>) -> Vec<u64> {
    let mut found = Vec::new();
    let _ = Log::open(folder).unwrap().visit(lines, &mut |span| {
        for (line, bytes) in span.records() {
            assert_eq!((bytes, span.times.at(line)), (record(line).as_bytes(), Some(Timestamp(line * 7))));
            found.push(line);
        }
        ControlFlow::Continue(())
    });
    found
}

#[test]
fn any_range_reads_back_as_it_was_written_though_writes_overlap() {
    let (folder, mut rng, mut end) = (tempfile::tempdir().unwrap(), Rng::with_seed(1), 0_u64);
    let folder = folder.path().join("logs/one");
    for _ in 0..30 {
        let start = end.saturating_sub(rng.u64(..50));
        end += rng.u64(1..1500);
        write(&folder, start..end);
        let from = rng.u64(..end);
        let to = rng.u64(from..=end);
        assert!(read(&folder, from..to).into_iter().eq(from..to));
        assert_eq!(Log::open(&folder).unwrap().end(), end);
    }
}

#[test]
fn a_write_that_was_cut_short_anywhere_can_be_repeated() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..40 {
        let folder = tempfile::tempdir().unwrap();
        let folder = folder.path().join("logs/one");
        write(&folder, 0..5000);
        let last = fs::read_dir(&folder).unwrap().map(|file| file.unwrap().path()).max().unwrap();
        let bytes = fs::read(&last).unwrap();
        fs::write(&last, &bytes[..rng.usize(..bytes.len())]).unwrap();

        write(&folder, 0..6000);

        assert!(read(&folder, 0..u64::MAX).into_iter().eq(0..6000));
    }
}
