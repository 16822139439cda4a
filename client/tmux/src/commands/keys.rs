//! Keys: sending them, and the bindings and modes that only tmux's own screen would act on, which are just kept.

use futures_util::future::join_all;
use persist_model::holder::{Input, MAX_SEND};
use persist_model::layout::{Binding, Place};
use persist_model::{Key, Result};

use super::panes;
use crate::call::Call;
use crate::errors::{not_implemented, refusal, unless_gone};
use crate::language;
use crate::syntax::{self, Command};
use crate::target::Kind;

const TABLES: [&str; 4] = ["copy-mode", "copy-mode-vi", "prefix", "root"];
/// Resets the attributes and modes, and clears the screen.
const RESET: &[u8] = b"\x1b[!p\x1b[m\x1b[H\x1b[2J";

/// Each word is a key if tmux has a key of that name, and otherwise text.
pub async fn send(call: &mut Call<'_>, command: &Command) -> Result<()> {
    let target = call.target(command, Kind::Pane)?;
    if command.has('K') || command.has('M') {
        return Err(not_implemented(format!("send-keys -{}", if command.has('K') { 'K' } else { 'M' })));
    }
    let words = match command.name {
        "send-prefix" => {
            vec![call.settings(target).text(if command.has('2') { "prefix2" } else { "prefix" })]
        }
        _ => command.words.clone(),
    };
    let most = MAX_SEND / 256 / words.concat().len().max(1);
    let count = call.expand(command.value('N').unwrap_or("1"), target).await;
    let times = syntax::number(&count, 1..=most.max(1) as i64)
        .map_err(|why| refusal(format!("repeat count {why}")))?;
    let mode = &mut call.server.pane_mut(target).mode;
    if command.has('X') {
        mode.as_ref().ok_or_else(|| refusal("not in a mode"))?;
        let action = command.word(0).unwrap_or_default();
        if ["copy-", "append-", "pipe"].iter().any(|start| action.starts_with(start)) {
            return Err(not_implemented(format!("send-keys -X {action}")));
        }
        mode.take_if(|_| action == "cancel");
        return Ok(());
    }
    // Nobody can see a mode or leave it, so any key does. One that is meant for that goes no further.
    let is_to_leave =
        !words.is_empty() && mode.take().is_some() && ["q", "Escape", "C-c"].contains(&words[0].as_str());
    let words =
        words[is_to_leave.into()..].iter().filter(|word| command.name == "send-keys" || *word != "None");
    let once: Vec<Input> = words.filter_map(|word| input(command, word)).collect();
    let is_synchronized = |place| call.settings(place).is_on("synchronize-panes");
    let mut places = call.server.panes_of(target);
    places.retain(|&place| place == target || (is_synchronized(target) && is_synchronized(place)));
    if command.has('R') {
        panes::write_to_terminal(call, target, RESET).await?;
    }
    type_into(call, places, (0..times).flat_map(|_| once.clone()).collect()).await
}

pub async fn type_into(call: &mut Call<'_>, mut places: Vec<Place>, input: Vec<Input>) -> Result<()> {
    places.retain(|place| !call.server.panes[&place.pane].input_off && !input.is_empty());
    call.release().await?;
    let (call, input) = (&*call, &input);
    let sends = places.into_iter().map(|place| async move {
        call.client.send(&call.revive(call.record(place).clone()).await?, input.clone()).await
    });
    join_all(sends).await.into_iter().try_for_each(unless_gone)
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

pub fn enter_mode(call: &mut Call, command: &Command) -> Result<()> {
    let place = call.target(command, Kind::Pane)?;
    let mode = match command.name {
        "choose-buffer" if call.server.buffers.is_empty() => return Ok(()),
        "choose-client" if call.clients().is_empty() => return Ok(()),
        "choose-buffer" => "buffer-mode",
        "choose-client" => "client-mode",
        "choose-tree" | "find-window" => "tree-mode",
        "customize-mode" => "options-mode",
        name => name,
    };
    call.server.pane_mut(place).mode = Some(mode.to_owned()).filter(|_| !command.has('q'));
    Ok(())
}

fn table(command: &Command) -> &str {
    command.value('T').unwrap_or(if command.has('n') { "root" } else { "prefix" })
}

/// A key's name with its modifiers as tmux writes them.
fn key_name(word: &str) -> Result<String> {
    let (mut modifiers, mut base) = (std::collections::BTreeSet::new(), word);
    if let Some(rest) = word.strip_prefix('^').filter(|rest| !rest.is_empty()) {
        (modifiers, base) = (["C-"].into(), rest);
    }
    while let Some(modifier) = ["C-", "M-", "S-"].into_iter().find(|modifier| {
        base.len() > 2 && base.to_uppercase().starts_with(modifier) && base.is_char_boundary(2)
    }) {
        modifiers.insert(modifier);
        base = &base[2..];
    }
    let others = ["Mouse", "Wheel", "DoubleClick", "TripleClick", "SecondClick", "User", "KP", "Any"];
    if base.chars().count() != 1 && key(base).is_none() && !others.iter().any(|start| base.starts_with(start))
    {
        return Err(refusal(format!("unknown key: {word}")));
    }
    Ok(modifiers.into_iter().chain([base]).collect())
}

pub fn bind(call: &mut Call, command: &Command) -> Result<()> {
    let key = key_name(&command.words[0])?;
    let commands = match &command.words[1..] {
        [text] => call.parse(text)?,
        words => language::chain(words, call)?,
    };
    let bindings = call.server.bindings.entry(table(command).to_owned()).or_default();
    let (note, repeats) = (command.value('N').map(str::to_owned), command.has('r'));
    if command.words.len() > 1 {
        bindings.insert(key, Binding { command: syntax::join(&commands, " \\; "), note, repeats });
    } else {
        bindings.entry(key).and_modify(|binding| (binding.note, binding.repeats) = (note, repeats));
    }
    Ok(())
}

fn require_table(call: &Call, table: &str) -> Result<()> {
    let exists = TABLES.contains(&table) || call.server.bindings.contains_key(table);
    if exists { Ok(()) } else { Err(refusal(format!("table {table} doesn't exist"))) }
}

pub fn unbind(call: &mut Call, command: &Command) -> Result<()> {
    let key = require_table(call, table(command)).and_then(|()| match (command.word(0), command.has('a')) {
        (Some(_), true) => Err(refusal("key given with -a")),
        (None, false) => Err(refusal("missing key")),
        (word, _) => word.map(key_name).transpose(),
    });
    match key {
        Ok(Some(key)) => {
            _ = call.server.bindings.get_mut(table(command)).map(|bindings| bindings.remove(&key))
        }
        Ok(None) => _ = call.server.bindings.remove(table(command)),
        Err(_) if command.has('q') => {}
        Err(fault) => return Err(fault),
    }
    Ok(())
}

pub fn list(call: &mut Call, command: &Command) -> Result<()> {
    let only = command
        .word(0)
        .map(|word| key_name(word).map_err(|_| refusal(format!("invalid key: {word}"))))
        .transpose()?;
    command.value('T').map_or(Ok(()), |table| require_table(call, table))?;
    let tables = call
        .server
        .bindings
        .clone()
        .into_iter()
        .filter(|(table, _)| command.value('T').is_none_or(|wanted| wanted == table));
    let all = tables.flat_map(|(table, bindings)| {
        bindings.into_iter().map(move |(key, binding)| (table.clone(), key, binding))
    });
    let all: Vec<_> = all.filter(|(_, key, _)| only.as_ref().is_none_or(|only| only == key)).collect();
    if let Some(key) = only.filter(|_| all.is_empty()) {
        return Err(refusal(format!("unknown key: {key}")));
    }
    let table_width = all.iter().map(|(table, ..)| table.len()).max().unwrap_or(0);
    let key_width = all.iter().map(|(_, key, _)| syntax::quote(key).len()).max().unwrap_or(0);
    let repeat_width = if all.iter().any(|(.., binding)| binding.repeats) { 3 } else { 0 };
    for (table, key, Binding { command: bound, note, repeats }) in all {
        let (repeats, quoted) = (if repeats { "-r" } else { "" }, syntax::quote(&key));
        if !command.has('N') {
            call.print(&format!(
                "bind-key {repeats:repeat_width$}-T {table:table_width$} {quoted:key_width$} {bound}"
            ));
        } else if let Some(note) = note.or(command.has('a').then_some(bound)) {
            let prefix =
                if table == "prefix" { call.settings(None).text("prefix") + " " } else { String::new() };
            call.print(&format!("{}{key:key_width$} {note}", command.value('P').unwrap_or(&prefix)));
        }
    }
    Ok(())
}
