//! Paste buffers, which is how programs give a pane more text than a command line holds.

use std::fs::{self, File};
use std::io::{self, Read};

use persist_model::holder::{Input, MAX_SEND};
use persist_model::{Fault, Result};

use crate::call::{Call, DeferredAction};
use crate::errors::refusal;
use crate::server::{Buffer, Server};
use crate::syntax::Command;
use crate::target::Kind;

/// Reads the file, or standard input, that a `load-buffer` names.
pub fn read_input(command: &mut Command) -> Result<()> {
    let ("load-buffer", [path]) = (command.name, &command.words[..]) else { return Ok(()) };
    let source: Box<dyn Read> = match path.as_str() {
        "-" => Box::new(io::stdin()),
        path => Box::new(File::open(path).map_err(|error| file_error(path, &error))?),
    };
    match source.take(MAX_SEND as u64 + 1).read_to_end(&mut command.input) {
        Ok(0..=MAX_SEND) => Ok(()),
        Ok(_) => Err(refusal(format!("{path}: a buffer holds at most 16M; load it in parts"))),
        Err(error) => Err(file_error(path, &error)),
    }
}

fn file_error(path: &str, error: &io::Error) -> Fault {
    let text = error.to_string();
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    refusal(format!("{}: {}", path.display(), text.split(" (os error").next().unwrap_or_default()))
}

pub fn set(call: &mut Call, command: &Command) -> Result<()> {
    let added = match command.name {
        "load-buffer" => &command.input[..],
        _ => command.word(0).ok_or_else(|| refusal("no data specified"))?.as_bytes(),
    };
    let extended = find(&call.server, command).ok().filter(|_| command.has('a') && command.has('b'));
    let before = extended.map_or(&[][..], |at| &call.server.buffers[at].bytes);
    let bytes = [before, added].concat();
    store(&mut call.server, command.value('b'), bytes);
    Ok(())
}

pub fn store(server: &mut Server, name: Option<&str>, bytes: Vec<u8>) {
    if bytes.is_empty() {
        return;
    }
    let automatic = name.is_none();
    let name = name.map_or_else(|| format!("buffer{}", server.next.buffer), str::to_owned);
    server.next.buffer += u32::from(automatic);
    server.buffers.retain(|buffer| buffer.name != name);
    server.buffers.push(Buffer { name, automatic, bytes: bytes.into() });
    let unnamed = server.buffers.iter().filter(|buffer| buffer.automatic).count();
    let excess = unnamed.saturating_sub(server.count("buffer-limit", None) as usize);
    server.buffers.extract_if(.., |buffer| buffer.automatic).take(excess).for_each(drop);
}

/// The buffer that `-b` names, or the newest of those that were given no name.
fn find(server: &Server, command: &Command) -> Result<usize> {
    let mut buffers = server.buffers.iter();
    match command.value('b') {
        Some(name) => {
            buffers.position(|buffer| buffer.name == name).ok_or_else(|| refusal(format!("no buffer {name}")))
        }
        None => buffers.rposition(|buffer| buffer.automatic).ok_or_else(|| refusal("no buffers")),
    }
}

pub fn save(call: &mut Call, command: &Command) -> Result<()> {
    let bytes = &call.server.buffers[find(&call.server, command)?].bytes;
    match command.word(0) {
        None | Some("-") => call.caller.output.extend(bytes.iter()),
        Some(path) => fs::write(path, bytes).map_err(|error| file_error(path, &error))?,
    }
    Ok(())
}

pub fn delete(call: &mut Call, command: &Command) -> Result<()> {
    let missing =
        |_| refusal(command.value('b').map_or("no buffer".into(), |name| format!("unknown buffer: {name}")));
    let at = find(&call.server, command).map_err(missing)?;
    call.server.buffers.remove(at);
    Ok(())
}

pub fn paste(call: &mut Call, command: &Command) -> Result<DeferredAction> {
    let record = call.server.record(call.target(command, Kind::Pane)?).clone();
    let at = match find(&call.server, command) {
        Err(_) if !command.has('b') => return Ok(DeferredAction::Send(Vec::new(), Vec::new())),
        found => found?,
    };
    let separator = command.value('s').unwrap_or(if command.has('r') { "\n" } else { "\r" });
    let lines: Vec<&[u8]> = call.server.buffers[at].bytes.split(|&byte| byte == b'\n').collect();
    let bytes = lines.join(separator.as_bytes());
    if command.has('d') {
        call.server.buffers.remove(at);
    }
    let input = match command.has('p') {
        true => Input::Text { text: String::from_utf8_lossy(&bytes).into_owned() },
        false => Input::Raw { bytes },
    };
    Ok(DeferredAction::Send(vec![record], vec![input]))
}
