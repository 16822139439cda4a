//! Setting and showing the variables that new panes get. The global ones lie over those of the caller.

use persist_model::Result;
use persist_model::layout::{Environment, Place, Variable};

use crate::call::Call;
use crate::errors::refusal;
use crate::syntax::Command;
use crate::target::{self, Kind};

/// A global variable that has been unset, and so hides the caller's.
const UNSET: Variable = Variable { value: None, hidden: true };

fn callers() -> impl Iterator<Item = (String, Variable)> {
    let all = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, Some(value.into_string().ok()?).into())));
    all.filter(|(name, _)| !["TMUX", "TMUX_PANE"].contains(&name.as_str()))
}

/// What `update-environment` takes from the caller.
pub fn from_caller(call: &Call, place: Option<Place>) -> Environment {
    let take = |pattern: String| {
        let found: Vec<_> = callers().filter(|(name, _)| target::matches(&pattern, name)).collect();
        if found.is_empty() { vec![(pattern, Variable::default())] } else { found }
    };
    call.settings(place).list("update-environment").into_iter().flat_map(take).collect()
}

/// `None` with `-g`.
fn session(call: &mut Call, command: &Command) -> Result<Option<Place>> {
    if command.has('g') {
        return Ok(None);
    }
    let missing = command
        .value('t')
        .map_or("no current session".to_owned(), |target| format!("no such session: {target}"));
    call.target(command, Kind::Session).map(Some).map_err(|_| refusal(missing))
}

pub async fn set(call: &mut Call<'_>, command: &Command) -> Result<()> {
    let name = command.words[0].clone();
    if name.is_empty() || name.contains('=') {
        return Err(refusal(if name.is_empty() {
            "empty variable name"
        } else {
            "variable name contains ="
        }));
    }
    let place = session(call, command)?;
    let value = match command.word(1) {
        Some(_) if command.has('u') => return Err(refusal("can't specify a value with -u")),
        Some(_) if command.has('r') => return Err(refusal("can't specify a value with -r")),
        None if !command.has('u') && !command.has('r') => return Err(refusal("no value specified")),
        Some(value) if command.has('F') => {
            Some(call.expand(value, place.or(call.finder().ok().map(|finder| finder.current))).await)
        }
        value => value.map(str::to_owned),
    };
    let environment = match place {
        Some(place) => &mut call.server.session_mut(place).environment,
        None => &mut call.server.environment,
    };
    match command.has('u') {
        true if place.is_some() => environment.remove(&name),
        true => environment.insert(name, UNSET),
        false => environment.insert(name, Variable { hidden: command.has('h') && value.is_some(), value }),
    };
    Ok(())
}

pub fn show(call: &mut Call, command: &Command) -> Result<()> {
    let mut environment: Environment = match session(call, command)? {
        Some(place) => call.server.sessions[&place.session].environment.clone(),
        None => callers().chain(call.server.environment.clone()).collect(),
    };
    environment
        .retain(|name, variable| *variable != UNSET && command.word(0).is_none_or(|wanted| wanted == name));
    if let Some(name) = command.word(0).filter(|_| environment.is_empty()) {
        return Err(refusal(format!("unknown variable: {name}")));
    }
    for (name, Variable { value, .. }) in
        environment.into_iter().filter(|(_, variable)| variable.hidden == command.has('h'))
    {
        call.print(&match (value, command.has('s')) {
            (Some(value), false) => format!("{name}={value}"),
            (None, false) => format!("-{name}"),
            (Some(value), true) => {
                let escaped: String = value
                    .chars()
                    .flat_map(|c| "$`\"\\".contains(c).then_some('\\').into_iter().chain([c]))
                    .collect();
                format!("{name}=\"{escaped}\"; export {name};")
            }
            (None, true) => format!("unset {name};"),
        });
    }
    Ok(())
}
