//! Cutting a stream into frames.

use persist_model::holder::Input;
use persist_wire::Hello;
use persist_wire::frame::{self, Decoder, MAX_FRAME};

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
