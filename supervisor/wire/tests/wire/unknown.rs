//! What this version makes of a newer one's variants and fields.

use std::fmt::Debug;

use persist_model::holder::{Control, DetachReason, Report};
use persist_model::supervisor::Cause;
use persist_model::{Event, EventKind, FaultKind, Message, Record, State, Status, holder, supervisor};
use persist_wire::frame::{self, Decoder, MAX_FRAME};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_value::Value;

use crate::samples;

fn sample(name: &str) -> Vec<u8> {
    samples::all().into_iter().find(|sample| sample.name == name).expect(name).bytes
}

/// A sample with its first string `old` replaced by one that no version has.
fn novel(name: &str, old: &str) -> Vec<u8> {
    let (mut bytes, old) = (sample(name), frame::to_bytes(&old));
    let at = bytes.windows(old.len()).position(|window| window == old).expect(name);
    bytes.splice(at..at + old.len(), frame::to_bytes(&"novel"));
    bytes
}

#[track_caller]
fn assert_unknown<T: Message + PartialEq + Debug>(name: &str, old: &str) {
    let mut decoder = Decoder::default();
    for body in [novel(name, old), sample(name)] {
        decoder.push(&[&(body.len() as u32).to_be_bytes()[..], &body].concat());
    }
    assert_eq!(decoder.next_or_unknown(MAX_FRAME), Ok(Some(T::UNKNOWN)));
    assert_ne!(decoder.next_or_unknown::<T>(MAX_FRAME).unwrap().unwrap(), T::UNKNOWN);
}

#[track_caller]
fn assert_kept<T: Serialize + DeserializeOwned>(name: &str, old: &str) -> T {
    let bytes = novel(name, old);
    let decoded: T = frame::from_bytes(&bytes).unwrap();
    assert_eq!(frame::from_bytes::<Value>(&frame::to_bytes(&decoded)), frame::from_bytes(&bytes));
    decoded
}

#[test]
fn a_message_with_an_unknown_part_is_unknown_and_the_stream_goes_on() {
    for (name, old) in [
        ("Read", "read"),
        ("Read", "screen"),
        ("Send", "key"),
        ("Send", "char"),
        ("Attach", "char"),
        ("Run", "refuse"),
        ("Wait", "exit"),
    ] {
        assert_unknown::<holder::Request>(&format!("holder::Request::{name}"), old);
    }
    for (name, old) in
        [("Find", "id"), ("OpenTab", "this"), ("Create", "always"), ("Set", "always"), ("Claim", "direct")]
    {
        assert_unknown::<supervisor::Request>(&format!("supervisor::Request::{name}"), old);
    }
    assert_unknown::<holder::Response>("holder::Response::Sent", "sent");
    assert_unknown::<supervisor::Response>("supervisor::Response::Loaded", "loaded");
    assert_unknown::<Control>("Control::Resize", "resize");
}

#[test]
fn unknown_variants_in_what_is_stored_are_written_back_unchanged() {
    for old in ["running", "systemd", "always"] {
        assert_kept::<Record>("Record", old);
    }
    for old in ["running", "stopped", "blocked"] {
        assert_kept::<Report>("Report", old);
    }
    assert_kept::<Event>("Event", "blocked");
    assert!(matches!(assert_kept::<Event>("Event", "waiting_for_input").what, EventKind::Unknown(_)));
}

#[test]
fn an_unknown_state_is_live_until_it_has_an_end() {
    let ended = assert_kept::<Record>("Record", "running").status;
    assert!(matches!(ended.state, State::Unknown(_)) && !ended.state.is_live());
    let going: Status = frame::from_bytes(&frame::to_bytes(&Status { ended: None, ..ended })).unwrap();
    assert!(going.state.is_live());
}

#[test]
fn an_unknown_reason_is_not_taken_for_a_particular_one() {
    assert_eq!(frame::from_bytes(&novel("Cause::Boot", "boot")), Ok(Cause::Unknown));
    assert_eq!(frame::from_bytes(&novel("DetachReason::Ended", "ended")), Ok(DetachReason::Unknown));
    assert_eq!(frame::from_bytes(&novel("FaultKind::Busy", "busy")), Ok(FaultKind::Failed));
}

#[test]
fn unknown_fields_are_skipped() {
    assert_eq!(frame::from_bytes(b"\x82\xa4kind\xa6detach\xa1x\x01"), Ok(Control::Detach));
}
