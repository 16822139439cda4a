//! Setting and showing options and the environment of new panes.

use std::collections::BTreeSet;

use persist_model::Result;

use crate::call::Call;
use crate::errors::refusal;
use crate::options::{Definition, Scope, Table, definitions};
use crate::server::{Environment, PanePath};
use crate::syntax::{self, Command};
use crate::target::Kind;

/// One of tmux's own options says which table it is in. For a user's option the flags do.
fn table(call: &Call, command: &Command, definition: Option<Definition>) -> Result<Table> {
    let scope = match definition.map(|definition| definition.scope) {
        Some(Scope::Pane) | None if command.has('p') => Scope::Pane,
        Some(Scope::Pane) => Scope::Window,
        Some(scope) => scope,
        None if command.has('s') => Scope::Server,
        None if command.has('w') || command.name.contains("window") => Scope::Window,
        None => Scope::Session,
    };
    let place = match scope {
        Scope::Server => None,
        Scope::Pane => Some(owner(call, command, "pane")?),
        _ if command.has('g') => None,
        Scope::Window => Some(owner(call, command, "window")?),
        Scope::Session => Some(owner(call, command, "session")?),
    };
    Ok(Table { scope, place })
}

fn owner(call: &Call, command: &Command, what: &str) -> Result<PanePath> {
    let place = match what {
        "session" => call.nearest_target(command),
        _ => call.target(command, Kind::Pane).ok(),
    };
    place.ok_or_else(|| match command.value('t') {
        Some(target) => refusal(format!("no such {what}: {target}")),
        None => refusal(format!("no current {what}")),
    })
}

/// The definition and table of the option that a command names.
fn locate(call: &Call, command: &Command, name: &str) -> Result<(Option<Definition>, Table)> {
    let definition = Definition::find(name);
    if definition.is_none() && !name.starts_with('@') {
        return Err(refusal(format!("invalid option: {name}")));
    }
    Ok((definition, table(call, command, definition)?))
}

/// With `-q`, an option or a target that is not there is no error.
fn quietly<T>(command: &Command, outcome: Result<T>) -> Result<Option<T>> {
    if command.has('q') { Ok(outcome.ok()) } else { outcome.map(Some) }
}

/// The value to set, which with `-F` is a format.
fn value(call: &Call, command: &Command) -> Result<Option<String>> {
    let expand = |value: &str| match command.has('F') {
        true => call.expand(value, call.nearest_target(command)),
        false => Ok(value.to_owned()),
    };
    command.word(1).map(expand).transpose()
}

pub fn set_option(call: &mut Call, command: &Command) -> Result<()> {
    let name = &command.words[0];
    let Some((definition, table)) = quietly(command, locate(call, command, name))? else { return Ok(()) };
    if command.has('u') {
        call.server.table_mut(table).remove(name);
        return Ok(());
    }
    let own = own_value(call, name, table);
    if command.has('o') && own.is_some() {
        return quietly::<()>(command, Err(refusal(format!("already set: {name}")))).map(drop);
    }
    let before = own.filter(|_| command.has('a')).unwrap_or_default();
    let value = value(call, command)?.map(|value| match definition {
        Some(_) if name.ends_with("style") && !before.is_empty() => format!("{before},{value}"),
        Some(definition) if !definition.is_text() => value,
        _ => before + &value,
    });
    let now = call.server.inherited(name, table).unwrap_or_default();
    let value = match definition {
        Some(definition) => definition.accept(value.as_deref(), &now)?,
        None => value.ok_or_else(|| refusal("empty value"))?,
    };
    call.server.table_mut(table).insert(name.clone(), value);
    Ok(())
}

/// The global tables have the defaults as their own.
fn own_value(call: &Call, name: &str, table: Table) -> Option<String> {
    match table.place {
        Some(_) => call.server.table(table).get(name).cloned(),
        None => call.server.inherited(name, table),
    }
}

pub fn show_options(call: &mut Call, command: &Command) -> Result<()> {
    if let Some(name) = command.word(0) {
        let Some((definition, table)) = quietly(command, locate(call, command, name))? else { return Ok(()) };
        if !show(call, command, name, table) && definition.is_none() && !command.has('q') {
            return Err(refusal(format!("invalid option: {name}")));
        }
        return Ok(());
    }
    let Some(table) = quietly(command, table(call, command, None))? else { return Ok(()) };
    let belongs = |scope| scope == table.scope || (scope, table.scope) == (Scope::Pane, Scope::Window);
    let builtin = definitions().filter(|known| belongs(known.scope)).map(|known| known.name.to_owned());
    for name in call.server.table(table).keys().cloned().chain(builtin).collect::<BTreeSet<_>>() {
        show(call, command, &name, table);
    }
    Ok(())
}

/// Returns whether there was a value. `-A` adds inherited ones, marked with a star.
fn show(call: &mut Call, command: &Command, name: &str, table: Table) -> bool {
    let inherited =
        || call.server.inherited(name, table).filter(|_| command.has('A')).map(|value| (value, "*"));
    let Some((value, mark)) = own_value(call, name, table).map(|value| (value, "")).or_else(inherited) else {
        return false;
    };
    call.print(&if command.has('v') { value } else { format!("{name}{mark} {}", syntax::quote(&value)) });
    true
}

fn environment<'a>(call: &'a mut Call, command: &Command) -> Result<&'a mut Environment> {
    if command.has('g') {
        return Ok(&mut call.server.environment);
    }
    let place = call.target(command, Kind::Session).or_else(|_| owner(call, command, "session"))?;
    Ok(&mut call.server.session_mut(place).environment)
}

pub fn set_environment(call: &mut Call, command: &Command) -> Result<()> {
    let (name, value) = (command.words[0].clone(), value(call, command)?);
    if name.is_empty() {
        return Err(refusal("empty variable name"));
    }
    if name.contains('=') {
        return Err(refusal("variable name contains ="));
    }
    let environment = environment(call, command)?;
    match (['u', 'r'].into_iter().find(|&flag| command.has(flag)), value) {
        (Some(flag), Some(_)) => return Err(refusal(format!("can't specify a value with -{flag}"))),
        (None, None) => return Err(refusal("no value specified")),
        // The caller's variables count as global ones, so one that it has must be hidden to be gone.
        (Some('u'), _) if !command.has('g') || std::env::var_os(&name).is_none() => environment.remove(&name),
        (_, value) => environment.insert(name, value),
    };
    Ok(())
}

pub fn show_environment(call: &mut Call, command: &Command) -> Result<()> {
    let callers = std::env::vars_os().filter(|_| command.has('g'));
    let mut shown: Environment = callers
        .map(|(name, value)| (name.display().to_string(), Some(value.display().to_string())))
        .collect();
    shown.extend(environment(call, command)?.clone());
    if let Some(name) = command.word(0) {
        shown =
            [shown.remove_entry(name).ok_or_else(|| refusal(format!("unknown variable: {name}")))?].into();
    }
    for (name, value) in shown {
        call.print(&value.map_or(format!("-{name}"), |value| format!("{name}={value}")));
    }
    Ok(())
}
