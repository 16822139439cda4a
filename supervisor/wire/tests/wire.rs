//! The wire format, frozen. A holder from any earlier release must still be understood.

use persist_model::holder::{self, Control, Input, Select};
use persist_model::{Key, Size, supervisor};
use persist_wire::Hello;
use persist_wire::frame::{self, Decoder, MAX_FRAME};
use serde::Serialize;
use serde::de::DeserializeOwned;

#[track_caller]
fn frozen<T: Serialize + DeserializeOwned + PartialEq + std::fmt::Debug>(message: T, body: &[u8]) {
    let golden = [&(body.len() as u32).to_be_bytes()[..], body].concat();
    assert_eq!(
        frame::encode(&message).unwrap().escape_ascii().to_string(),
        golden.escape_ascii().to_string()
    );
    assert_eq!(frame::from_bytes::<T>(body).unwrap(), message);
}

#[test]
fn messages_keep_their_bytes() {
    frozen(
        Hello { min: 1, max: 1, version: "0.1.0".into() },
        b"\x83\xa3min\x01\xa3max\x01\xa7version\xa50.1.0",
    );
    frozen(
        supervisor::Request::Find { session: supervisor::Target::Name("dev".parse().unwrap()) },
        b"\x82\xa4kind\xa4find\xa7session\x81\xa4name\xa3dev",
    );
    frozen(
        holder::Request::Read { select: Select::Last { lines: 5 }, ansi: false, max_bytes: 100 },
        b"\x84\xa4kind\xa4read\xa6select\x82\xa4kind\xa4last\xa5lines\x05\xa4ansi\xc2\xa9max_bytes\x64",
    );
    frozen(
        holder::Request::Stop { restarting: true, hurry: false },
        b"\x82\xa4kind\xa4stop\xaarestarting\xc3",
    );
    frozen(
        Control::Resize { size: Size { cols: 80, rows: 24 } },
        b"\x82\xa4kind\xa6resize\xa4size\x82\xa4cols\x50\xa4rows\x18",
    );
    frozen(
        Input::Key { key: Key::ENTER },
        b"\x82\xa4kind\xa3key\xa3key\x84\xa4code\x81\xa4char\xa1\r\xa4ctrl\xc2\xa3alt\xc2\xa5shift\xc2",
    );
    frozen(
        holder::Response::Detached { why: holder::Parting::Detached, release: b"\x1bc".into() },
        b"\x83\xa4kind\xa8detached\xa3why\x81\xa4kind\xa8detached\xa7release\xc4\x02\x1bc",
    );
}

#[test]
fn unknown_kinds_and_fields_are_skipped() {
    assert_eq!(frame::from_bytes(b"\x82\xa4kind\xa5novel\xa1x\x01"), Ok(Control::Unknown));
    assert_eq!(frame::from_bytes(b"\x82\xa4kind\xa6detach\xa1x\x01"), Ok(Control::Detach));
}

#[test]
fn an_oversized_frame_is_refused_at_its_header() {
    let mut decoder = Decoder::default();
    decoder.push(&(MAX_FRAME as u32 + 1).to_be_bytes());
    assert!(decoder.next::<Hello>(MAX_FRAME).is_err());
}

#[test]
fn messages_do_not_depend_on_how_the_stream_is_cut() {
    let mut random = fastrand::Rng::with_seed(1);
    let sent: Vec<Input> = (0..200).map(|_| Input::Text { text: "é".repeat(random.usize(..300)) }).collect();
    let stream: Vec<u8> = sent.iter().flat_map(|message| frame::encode(message).unwrap()).collect();
    let (mut decoder, mut received, mut rest) = (Decoder::default(), Vec::<Input>::new(), &stream[..]);
    while !rest.is_empty() {
        decoder.push(rest.split_off(..random.usize(1..=rest.len().min(700))).unwrap());
        received.extend(std::iter::from_fn(|| decoder.next::<Input>(MAX_FRAME).unwrap()));
    }
    assert_eq!(received, sent);
}
