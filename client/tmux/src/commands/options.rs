//! Setting and showing options and hooks.

use persist_model::Result;
use persist_model::layout::{Place, Value};

use crate::call::Call;
use crate::errors::refusal;
use crate::options::{Definition, Kind, Scope, Table, definitions, split_index};
use crate::syntax::{self, Command};

/// An option as a command names it.
struct Named {
    name: String,
    index: Option<u32>,
    /// `None` for a user's `@option`.
    definition: Option<Definition>,
}

/// Any prefix will do that only one option has.
fn find(word: &str) -> Result<Named> {
    let invalid = || refusal(format!("invalid option: {word}"));
    let (name, index) = split_index(word).ok_or_else(invalid)?;
    if name.starts_with('@') {
        return Ok(Named { name: name.to_owned(), index, definition: None });
    }
    let name = if name.contains("-color") { name.replace("-color", "-colour") } else { name.to_owned() };
    let started = || definitions().filter(|definition| definition.name.starts_with(&name)).collect();
    match Definition::find(&name).map_or_else(started, |exact| vec![exact])[..] {
        [] => Err(invalid()),
        [only] => Ok(Named { name: only.name.to_owned(), index, definition: Some(only) }),
        _ => Err(refusal(format!("ambiguous option: {word}"))),
    }
}

/// An option of tmux's has its own scope, whatever the flags say.
fn table(command: &Command, place: Option<Place>, definition: Option<Definition>) -> Result<Table> {
    let scope = match definition.map(|definition| definition.scope) {
        Some(Scope::Pane) if !command.has('p') => Scope::Window,
        Some(scope) => scope,
        None if command.has('s') => Scope::Server,
        None if command.has('p') => Scope::Pane,
        None if command.has('w') || command.name.contains("window") => Scope::Window,
        None => Scope::Session,
    };
    let what = match scope {
        Scope::Server => return Ok(Table { scope, place: None }),
        Scope::Pane => "pane",
        _ if command.has('g') => return Ok(Table { scope, place: None }),
        Scope::Window => "window",
        Scope::Session => "session",
    };
    match (place, command.value('t')) {
        (Some(_), _) => Ok(Table { scope, place }),
        (None, Some(target)) => Err(refusal(format!("no such {what}: {target}"))),
        (None, None) => Err(refusal(format!("no current {what}"))),
    }
}

/// With `-q`, a name or a target that is not there is no error.
async fn resolve(
    call: &mut Call<'_>,
    command: &Command,
    place: Option<Place>,
) -> Result<Option<(Named, Table)>> {
    let named = find(&call.expand(&command.words[0], place).await);
    let found = named.and_then(|named| table(command, place, named.definition).map(|table| (named, table)));
    if command.has('q') { Ok(found.ok()) } else { found.map(Some) }
}

fn target(call: &mut Call, command: &Command) -> Option<Place> {
    let is_for_session = !command.has('p') && !command.has('w') && !command.name.contains("window");
    let exact = call.target(command, crate::target::Kind::Pane).ok();
    exact.or_else(|| call.nearest_target(command).filter(|_| is_for_session))
}

pub async fn set(call: &mut Call<'_>, command: &Command) -> Result<()> {
    let place = target(call, command);
    if command.has('R') {
        let hook = call.expand(&command.words[0], place).await;
        return Box::pin(call.run_hook(&hook, place, Default::default())).await;
    }
    let Some((Named { name, index, definition }, table)) = resolve(call, command, place).await? else {
        return Ok(());
    };
    let value = match command.word(1) {
        Some(value) if command.has('F') => Some(call.expand(value, place).await),
        value => value.map(str::to_owned),
    };
    let array = definition.filter(|definition| definition.is_array());
    if index.is_some() && array.is_none() {
        return Err(refusal(format!("not an array: {}", command.words[0])));
    }
    let own = table.own(&call.server, &name);
    let mut items = own.clone().map(Value::into_array).unwrap_or_default();
    let unsets = command.has('u') || command.has('U');
    if command.has('o') && !unsets && index.map_or(own.is_some(), |index| items.contains_key(&index)) {
        return if command.has('q') {
            Ok(())
        } else {
            Err(refusal(format!("already set: {}", command.words[0])))
        };
    }
    if let Some(place) = table.place.filter(|_| command.has('U') && table.scope == Scope::Window) {
        call.server
            .panes_of(place)
            .into_iter()
            .for_each(|pane| _ = call.server.pane_mut(pane).options.remove(&name));
    }
    let appended = |old: Option<&str>, value: &str| {
        [old.filter(|_| command.has('a')).unwrap_or_default(), value].concat()
    };
    let empty = || refusal("empty value");
    let new = match (array, definition) {
        _ if unsets => index.filter(|_| own.is_some()).map(|index| {
            items.remove(&index);
            Value::Array(items)
        }),
        (Some(array), _) => {
            let value = value.ok_or_else(empty)?;
            let checked = |item: String| {
                if array.kind == Kind::Hook {
                    call.parse(&item).map(|line| syntax::join(&line, " ; "))
                } else {
                    Ok(item)
                }
            };
            if let Some(index) = index {
                let old = items.get(&index).filter(|_| array.kind != Kind::Hook);
                items.insert(index, checked(appended(old.map(String::as_str), &value))?);
            } else {
                items.retain(|_, _| command.has('a'));
                for item in array.elements(&value) {
                    items.insert(
                        (0..).find(|index| !items.contains_key(index)).unwrap_or_default(),
                        checked(item)?,
                    );
                }
            }
            Some(Value::Array(items))
        }
        (None, Some(definition)) => {
            let now = table
                .inherited(&call.server, &name)
                .as_ref()
                .and_then(Value::text)
                .unwrap_or_default()
                .to_owned();
            let value = value.map(|value| match definition.kind {
                Kind::Style if command.has('a') && !now.is_empty() => format!("{now},{value}"),
                Kind::Text => appended(Some(&now), &value),
                _ => value,
            });
            Some(Value::Text(definition.accept(value.as_deref(), &now)?))
        }
        (None, None) => {
            Some(Value::Text(appended(own.as_ref().and_then(Value::text), &value.ok_or_else(empty)?)))
        }
    };
    let options = table.of_mut(&mut call.server);
    match new {
        Some(value) => options.insert(name, value),
        None => options.remove(&name),
    };
    Ok(())
}

pub async fn show(call: &mut Call<'_>, command: &Command) -> Result<()> {
    let place = target(call, command);
    if !command.words.is_empty() {
        let Some((named, table)) = resolve(call, command, place).await? else { return Ok(()) };
        let is_missing =
            !print(call, command, &named, table) && named.definition.is_none() && !command.has('q');
        return if is_missing {
            Err(refusal(format!("invalid option: {}", command.words[0])))
        } else {
            Ok(())
        };
    }
    let table = match table(command, place, None) {
        Err(_) if command.has('q') => return Ok(()),
        table => table?,
    };
    let users =
        table.of(&call.server).keys().filter(|name| name.starts_with('@') && command.name != "show-hooks");
    let users: Vec<Named> =
        users.map(|name| Named { name: name.clone(), index: None, definition: None }).collect();
    let is_listed = |definition: &Definition| {
        let in_scope = definition.scope == table.scope
            || (definition.scope, table.scope) == (Scope::Pane, Scope::Window);
        in_scope
            && if definition.kind == Kind::Hook {
                command.name == "show-hooks" || command.has('H')
            } else {
                command.name != "show-hooks"
            }
    };
    let known = definitions().filter(is_listed).map(|known| Named {
        name: known.name.to_owned(),
        index: None,
        definition: Some(known),
    });
    users.into_iter().chain(known).for_each(|named| _ = print(call, command, &named, table));
    Ok(())
}

/// Returns whether the option has a value to show.
fn print(
    call: &mut Call,
    command: &Command,
    Named { name, index, definition }: &Named,
    table: Table,
) -> bool {
    let own = table.own(&call.server, name);
    let star = if own.is_some() { "" } else { "*" };
    let Some(value) = own.or_else(|| table.inherited(&call.server, name).filter(|_| command.has('A'))) else {
        return false;
    };
    let lines: Vec<(String, String)> = match (value, index) {
        (value, Some(index)) => {
            vec![(format!("{name}[{index}]"), value.into_array().remove(index).unwrap_or_default())]
        }
        (Value::Text(text), None) => vec![(name.clone(), text)],
        (Value::Array(items), None) => {
            items.into_iter().map(|(index, item)| (format!("{name}[{index}]"), item)).collect()
        }
    };
    if lines.is_empty() && !command.has('v') {
        call.print(name);
    }
    let is_quoted =
        definition.is_none_or(|known| matches!(known.kind, Kind::Text | Kind::Style | Kind::Array(_)));
    for (name, text) in lines {
        match command.has('v') {
            true => call.print(&text),
            false => {
                call.print(&format!("{name}{star} {}", if is_quoted { syntax::quote(&text) } else { text }))
            }
        }
    }
    true
}
