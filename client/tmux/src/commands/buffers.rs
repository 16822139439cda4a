//! Paste buffers, which is how programs give a pane more text than a command line holds.

use std::fs::File;
use std::io::{self, Read, Write};

use persist_model::Result;
use persist_model::holder::{Input, MAX_SEND};
use persist_model::layout::Buffer;

use super::keys;
use crate::call::Call;
use crate::errors::{file_error, refusal};
use crate::syntax::Command;
use crate::target::Kind;

/// Reads a file, or for `-` standard input. That may take as long as the writer likes, so the lease is given up.
pub async fn read_file(call: &mut Call<'_>, path: &str) -> Result<Vec<u8>> {
    call.release().await?;
    let source: Box<dyn Read> = match path {
        "-" => Box::new(io::stdin()),
        path => Box::new(File::open(path).map_err(|error| file_error(path, &error))?),
    };
    let mut bytes = Vec::new();
    match source.take(MAX_SEND as u64 + 1).read_to_end(&mut bytes) {
        Ok(0..=MAX_SEND) => call.acquire().await.map(|()| bytes),
        Ok(_) => Err(refusal(format!("{path}: at most 16M can be read; load it in parts"))),
        Err(error) => Err(file_error(path, &error)),
    }
}

pub async fn load(call: &mut Call<'_>, command: &Command) -> Result<()> {
    let path = call.expand(&command.words[0], call.finder().ok().map(|finder| finder.current)).await;
    let bytes = read_file(call, &path).await?;
    store(call, command.value('b'), bytes)
}

pub async fn set(call: &mut Call<'_>, command: &Command) -> Result<()> {
    if let Some(name) = command.value('n') {
        let at = find_to_change(call, command)?;
        let renamed =
            Buffer { name: checked(name)?.to_owned(), automatic: false, ..call.server.buffers[at].clone() };
        call.server.buffers[at] = renamed.clone();
        call.server.buffers.retain(|other| other.name != name || *other == renamed);
        return Ok(());
    }
    let added = command.word(0).ok_or_else(|| refusal("no data specified"))?;
    let mut bytes = match find(call, command).ok().filter(|_| command.has('a') && command.has('b')) {
        Some(at) => contents(call, at).await?,
        None => Vec::new(),
    };
    bytes.extend(added.bytes());
    store(call, command.value('b'), bytes)
}

fn checked(name: &str) -> Result<&str> {
    if name.is_empty() { Err(refusal("empty buffer name")) } else { Ok(name) }
}

pub fn store(call: &mut Call, name: Option<&str>, bytes: Vec<u8>) -> Result<()> {
    if bytes.is_empty() {
        return Ok(());
    }
    let (limit, automatic) = (call.settings(None).count("buffer-limit") as usize, name.is_none());
    let server = &mut call.server;
    let name =
        name.map(checked).transpose()?.map_or_else(|| format!("buffer{}", server.next.buffer), str::to_owned);
    server.next.buffer += u32::from(automatic);
    server.buffers.retain(|buffer| buffer.name != name);
    let buffer = Buffer::new(name, automatic, &bytes);
    call.contents.insert(buffer.contents, bytes.into());
    server.buffers.push(buffer);
    let excess = server.buffers.iter().filter(|buffer| buffer.automatic).count().saturating_sub(limit);
    server.buffers.extract_if(.., |buffer| buffer.automatic).take(excess).for_each(drop);
    Ok(())
}

/// The buffer that `-b` names, or the newest of those that were given no name.
fn find(call: &Call, command: &Command) -> Result<usize> {
    let mut buffers = call.server.buffers.iter();
    match command.value('b') {
        Some(name) => {
            buffers.position(|buffer| buffer.name == name).ok_or_else(|| refusal(format!("no buffer {name}")))
        }
        None => buffers.rposition(|buffer| buffer.automatic).ok_or_else(|| refusal("no buffers")),
    }
}

/// The same, with the words that tmux has when it is to be changed.
fn find_to_change(call: &Call, command: &Command) -> Result<usize> {
    find(call, command).map_err(|_| {
        refusal(command.value('b').map_or("no buffer".into(), |name| format!("unknown buffer: {name}")))
    })
}

async fn contents(call: &Call<'_>, at: usize) -> Result<Vec<u8>> {
    let id = call.server.buffers[at].contents;
    match call.contents.get(&id) {
        Some(bytes) => Ok(bytes.to_vec()),
        None => call.client.buffer(id).await,
    }
}

pub async fn save(call: &mut Call<'_>, command: &Command) -> Result<()> {
    let bytes = contents(call, find(call, command)?).await?;
    let path =
        call.expand(command.word(0).unwrap_or("-"), call.finder().ok().map(|finder| finder.current)).await;
    if path == "-" {
        let newline = (call.control.is_some() && !bytes.ends_with(b"\n")).then_some(b'\n');
        call.print_bytes(bytes.into_iter().chain(newline).collect());
        return Ok(());
    }
    call.release().await?;
    let file = File::options()
        .create(true)
        .write(true)
        .append(command.has('a'))
        .truncate(!command.has('a'))
        .open(&path);
    file.and_then(|mut file| file.write_all(&bytes)).map_err(|error| file_error(&path, &error))
}

pub fn delete(call: &mut Call, command: &Command) -> Result<()> {
    let at = find_to_change(call, command)?;
    call.server.buffers.remove(at);
    Ok(())
}

pub async fn paste(call: &mut Call<'_>, command: &Command) -> Result<()> {
    let place = call.target(command, Kind::Pane)?;
    if call.is_dead(place) && !crate::launch::can_revive(call.record(place)) {
        return Err(refusal("target pane has exited"));
    }
    let at = match find(call, command) {
        Err(_) if !command.has('b') => return Ok(()),
        found => found?,
    };
    let separator = command.value('s').unwrap_or(if command.has('r') { "\n" } else { "\r" });
    let bytes =
        contents(call, at).await?.split(|&byte| byte == b'\n').collect::<Vec<_>>().join(separator.as_bytes());
    if command.has('d') {
        call.server.buffers.remove(at);
    }
    let input = match command.has('p') {
        true => Input::Text { text: String::from_utf8_lossy(&bytes).into_owned() },
        false => Input::Raw { bytes },
    };
    keys::type_into(call, vec![place], vec![input]).await
}
