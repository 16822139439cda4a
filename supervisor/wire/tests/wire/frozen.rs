//! The bytes of every sample. Each file has a line for each: its name, a space, and its bytes, escaped.

use std::fs;

use persist_wire::frame;
use serde_value::Value;

use crate::samples;

const CURRENT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/wire/current.txt");
/// What each release wrote for the samples. These files never change.
const RELEASED: [&str; 1] = [include_str!("released-0.1.0.txt")];

fn escape(bytes: &[u8]) -> String {
    let escape = |&byte: &u8| match byte {
        b'!'..=b'~' if byte != b'%' => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    bytes.iter().map(escape).collect()
}

fn unescape(text: &str) -> Vec<u8> {
    let mut parts = text.split('%');
    let first = parts.next().unwrap().bytes();
    let rest = parts
        .flat_map(|part| [u8::from_str_radix(&part[..2], 16).unwrap()].into_iter().chain(part[2..].bytes()));
    first.chain(rest).collect()
}

/// Whether `new` says all that `old` does. It may have more fields.
fn keeps(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Map(new), Value::Map(old)) => {
            old.iter().all(|(key, old)| new.get(key).is_some_and(|new| keeps(new, old)))
        }
        (Value::Seq(new), Value::Seq(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| keeps(new, old))
        }
        _ => new == old,
    }
}

#[test]
fn every_sample_keeps_its_bytes() {
    let mut lines = Vec::new();
    for sample in samples::all() {
        assert_eq!((sample.recode)(&sample.bytes).as_ref(), Ok(&sample.bytes), "{}", sample.name);
        lines.push(format!("{} {}", sample.name, escape(&sample.bytes)));
    }
    if std::env::var_os("PERSIST_FREEZE").is_some() {
        fs::write(CURRENT, lines.join("\n") + "\n").unwrap();
    }
    let frozen = fs::read_to_string(CURRENT).unwrap();
    for (line, frozen) in lines.iter().zip(frozen.lines()) {
        assert_eq!(line, frozen, "if the change only adds, run this test with PERSIST_FREEZE=1");
    }
    assert_eq!(lines.len(), frozen.lines().count());
}

#[test]
fn what_a_release_wrote_is_read_whole_and_is_still_written() {
    let (samples, value) = (samples::all(), |bytes: &[u8]| frame::from_bytes::<Value>(bytes).unwrap());
    for (name, bytes) in
        RELEASED.iter().flat_map(|file| file.lines()).map(|line| line.split_once(' ').unwrap())
    {
        let (sample, bytes) =
            (samples.iter().find(|sample| sample.name == name).expect(name), unescape(bytes));
        assert!(keeps(&value(&(sample.recode)(&bytes).expect(name)), &value(&bytes)), "reading {name}");
        assert!(keeps(&value(&sample.bytes), &value(&bytes)), "writing {name}");
    }
}

#[test]
fn every_enum_of_the_model_has_samples() {
    let samples = samples::all();
    let mut paths = vec![std::path::PathBuf::from(concat!(env!("CARGO_MANIFEST_DIR"), "/../model/src"))];
    while let Some(path) = paths.pop() {
        if path.is_dir() {
            paths.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
            continue;
        }
        let source = fs::read_to_string(path).unwrap();
        for name in source.lines().filter_map(|line| line.strip_prefix("pub enum ")?.strip_suffix(" {")) {
            assert!(samples.iter().any(|sample| sample.name.rsplit("::").nth(1) == Some(name)), "{name}");
        }
    }
}
