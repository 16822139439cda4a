//! `send-keys`: each word is a key if tmux has a key of that name, and otherwise text.

use persist_model::holder::{Input, MAX_SEND};
use persist_model::{Key, Result};

use crate::call::{Call, DeferredAction};
use crate::errors::refusal;
use crate::syntax::{self, Command};
use crate::target::Kind;

pub fn send(call: &mut Call, command: &Command) -> Result<DeferredAction> {
    let (server, target) = (&call.server, call.target(command, Kind::Pane)?);
    if command.has('X') {
        return Err(refusal("not in a mode"));
    }
    let once: Vec<Input> = command.words.iter().filter_map(|word| input(command, word)).collect();
    let most = MAX_SEND / 256 / command.words.concat().len().max(1);
    let times = command.value('N').map_or(Ok(1), |count| syntax::number(count, 1..=most.max(1) as i64));
    let times = times.map_err(|why| refusal(format!("repeat count {why}")))?;
    let is_synchronized = |place| server.is_on("synchronize-panes", Some(place));
    let places = server.places_where(|&place| {
        place == target
            || (place.window == target.window && is_synchronized(target) && is_synchronized(place))
    });
    let records = places.into_iter().map(|place| server.record(place).clone()).collect();
    Ok(DeferredAction::Send(records, (0..times).flat_map(|_| once.clone()).collect()))
}

fn input(command: &Command, word: &str) -> Option<Input> {
    let raw = |bytes: &[u8]| Input::Raw { bytes: bytes.to_vec() };
    if command.has('H') {
        return u8::from_str_radix(word.trim_start_matches("0x"), 16).ok().map(|byte| raw(&[byte]));
    }
    let coded = word.strip_prefix("0x").and_then(|hex| char::from_u32(u32::from_str_radix(hex, 16).ok()?));
    if let Some(character) = coded.filter(|_| !command.has('l')) {
        return Some(raw(character.to_string().as_bytes()));
    }
    match key(word).filter(|_| !command.has('l')) {
        Some(key) => Some(Input::Key { key }),
        None => (!word.is_empty()).then(|| raw(word.as_bytes())),
    }
}

/// persist knows more names for keys than tmux does, such as `Esc` and `ctrl+c`. Here those are text.
fn key(word: &str) -> Option<Key> {
    let lower = word.to_lowercase();
    let mut base = lower.strip_prefix('^').unwrap_or(&lower);
    while let Some(rest) = ["c-", "m-", "s-"].iter().find_map(|modifier| base.strip_prefix(modifier)) {
        base = rest;
    }
    let is_text = word.chars().count() == 1
        || matches!(base, "return" | "esc" | "backspace")
        || (base.len() > 1 && base.contains(['-', '+']));
    // tmux sends these as the keys that they stand for, even to a program that could tell the difference.
    let name = match lower.as_str() {
        _ if is_text => return None,
        "c-m" | "^m" | "kpenter" => "Enter",
        "c-i" | "^i" => "Tab",
        "c-[" | "^[" => "Escape",
        _ => word,
    };
    name.parse().ok()
}
