//! tmux's options and hooks: which there are, what they may be, and which value applies where.

use std::collections::HashMap;
use std::sync::LazyLock;

use persist_client::os;
use persist_model::Result;
use persist_model::layout::{Options, Place, Server, Value};

use crate::errors::refusal;
use crate::{style, syntax};

/// Each line is a scope, a name, a kind and the default. Formats for tmux's own screen start empty.
const OPTIONS: &str = include_str!("options.txt");

const SESSION_HOOKS: &str = "after-bind-key after-capture-pane after-copy-mode after-display-message \
    after-display-panes after-kill-pane after-list-buffers after-list-clients after-list-keys after-list-panes \
    after-list-sessions after-list-windows after-load-buffer after-lock-server after-new-session after-new-window \
    after-paste-buffer after-pipe-pane after-queue after-refresh-client after-rename-session after-rename-window \
    after-resize-pane after-resize-window after-save-buffer after-select-layout after-select-pane \
    after-select-window after-send-keys after-set-buffer after-set-environment after-set-hook after-set-option \
    after-show-environment after-show-messages after-show-options after-split-window after-unbind-key \
    alert-activity alert-bell alert-silence client-active client-attached client-detached client-focus-in \
    client-focus-out client-resized client-session-changed client-light-theme client-dark-theme command-error \
    session-closed session-created session-renamed session-window-changed window-linked window-unlinked";
const PANE_HOOKS: &str = "pane-died pane-exited pane-focus-in pane-focus-out pane-mode-changed pane-set-clipboard pane-title-changed";
const WINDOW_HOOKS: &str = "window-layout-changed window-pane-changed window-renamed window-resized";

/// The smallest thing that can have a value of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Server,
    Session,
    Window,
    Pane,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Text,
    /// A text that is shown without quotes, such as a key or a colour.
    Word,
    Style,
    Number,
    Flag,
    /// With `|` between the choices.
    Choice(&'static str),
    /// With the characters at which a value is split.
    Array(&'static str),
    Hook,
}

#[derive(Clone, Copy)]
pub struct Definition {
    pub name: &'static str,
    pub scope: Scope,
    pub kind: Kind,
    default: &'static str,
}

pub fn definitions() -> impl Iterator<Item = Definition> {
    let options = OPTIONS.lines().filter_map(|line| {
        let mut fields = line.splitn(4, ' ');
        let scope = match fields.next()? {
            "server" => Scope::Server,
            "session" => Scope::Session,
            "window" => Scope::Window,
            _ => Scope::Pane,
        };
        let name = fields.next()?;
        let kind = match fields.next()? {
            "text" => Kind::Text,
            "word" => Kind::Word,
            "style" => Kind::Style,
            "number" => Kind::Number,
            "flag" => Kind::Flag,
            "words" => Kind::Array(" ,"),
            "list" => Kind::Array(","),
            choices => Kind::Choice(choices),
        };
        let default = fields.next().unwrap_or_default();
        Some(Definition {
            name,
            scope,
            kind,
            default: default.strip_prefix('\'').and_then(|text| text.strip_suffix('\'')).unwrap_or(default),
        })
    });
    let hooks = [(Scope::Session, SESSION_HOOKS), (Scope::Pane, PANE_HOOKS), (Scope::Window, WINDOW_HOOKS)];
    options.chain(hooks.into_iter().flat_map(|(scope, names)| {
        names.split(' ').map(move |name| Definition { name, scope, kind: Kind::Hook, default: "" })
    }))
}

/// `status-format[1]` is an element of an array.
pub fn split_index(name: &str) -> Option<(&str, Option<u32>)> {
    match name.split_once('[') {
        Some((array, index)) => Some((array, Some(index.strip_suffix(']')?.parse().ok()?))),
        None => Some((name, None)),
    }
}

impl Definition {
    pub fn find(name: &str) -> Option<Self> {
        static ALL: LazyLock<HashMap<&str, Definition>> =
            LazyLock::new(|| definitions().map(|definition| (definition.name, definition)).collect());
        // Each variable of a format is first looked for here, and most have an underscore, which no option has.
        if name.contains('_') { None } else { ALL.get(name).copied() }
    }

    pub fn is_array(self) -> bool {
        matches!(self.kind, Kind::Array(_) | Kind::Hook)
    }

    /// The elements that one value stands for.
    pub fn elements(self, value: &str) -> Vec<String> {
        let separators = if let Kind::Array(separators) = self.kind { separators } else { "" };
        value.split(|c| separators.contains(c)).filter(|item| !item.is_empty()).map(str::to_owned).collect()
    }

    pub fn default_value(self) -> Value {
        match self.name {
            "default-shell" => Value::Text(os::shell().display().to_string()),
            _ if self.is_array() => Value::Array((0..).zip(self.elements(self.default)).collect()),
            _ => Value::Text(self.default.to_owned()),
        }
    }

    /// What to store when the option is set to `value`. With none, a flag is turned over.
    pub fn accept(self, value: Option<&str>, now: &str) -> Result<String> {
        let wrong = |problem: &str| Err(refusal(format!("{problem}: {}", value.unwrap_or_default())));
        let accepted = match (self.kind, value) {
            (Kind::Flag, None | Some("")) => {
                if now == "off" {
                    "on"
                } else {
                    "off"
                }
            }
            (Kind::Choice(choices), None) => {
                let choices: Vec<&str> = choices.split('|').collect();
                choices[..2].iter().position(|choice| *choice == now).map_or(now, |at| choices[1 - at])
            }
            (_, None) => return Err(refusal("empty value")),
            (Kind::Flag, Some(value)) => match value.to_lowercase().as_str() {
                "on" | "yes" | "1" => "on",
                "off" | "no" | "0" => "off",
                _ => return wrong("bad value"),
            },
            (Kind::Choice(choices), Some(value)) if !choices.split('|').any(|choice| choice == value) => {
                return wrong("unknown value");
            }
            (Kind::Number, Some(value)) => {
                return syntax::number(value, 0..=i32::MAX.into())
                    .map(|number| number.to_string())
                    .or_else(|why| wrong(&format!("value is {why}")));
            }
            (Kind::Style, Some(value)) if !style::is_valid(value) => return wrong("invalid style"),
            (_, Some(value))
                if self.name == "default-size" && value.parse::<persist_model::Size>().is_err() =>
            {
                return wrong("value is invalid");
            }
            (_, Some(value)) if self.name == "default-shell" && !is_shell(value) => {
                return wrong("not a suitable shell");
            }
            (_, Some(value)) => value,
        };
        Ok(accepted.to_owned())
    }
}

fn is_shell(path: &str) -> bool {
    path.starts_with('/') && rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok()
}

/// One set of options: the global one of a scope, or that of a session, window or pane.
#[derive(Clone, Copy)]
pub struct Table {
    pub scope: Scope,
    pub place: Option<Place>,
}

impl Table {
    pub fn is_global(self) -> bool {
        self.place.is_none() || self.scope == Scope::Server
    }

    pub fn of(self, server: &Server) -> &Options {
        match (self.scope, self.place) {
            (Scope::Server, _) => &server.server_options,
            (Scope::Session, None) => &server.session_options,
            (Scope::Window | Scope::Pane, None) => &server.window_options,
            (Scope::Session, Some(place)) => &server.sessions[&place.session].options,
            (Scope::Window, Some(place)) => &server.windows[&place.window].options,
            (Scope::Pane, Some(place)) => &server.panes[&place.pane].options,
        }
    }

    pub fn of_mut(self, server: &mut Server) -> &mut Options {
        match (self.scope, self.place) {
            (Scope::Server, _) => &mut server.server_options,
            (Scope::Session, None) => &mut server.session_options,
            (Scope::Window | Scope::Pane, None) => &mut server.window_options,
            (Scope::Session, Some(place)) => &mut server.session_mut(place).options,
            (Scope::Window, Some(place)) => &mut server.window_mut(place).options,
            (Scope::Pane, Some(place)) => &mut server.pane_mut(place).options,
        }
    }

    /// The table that this one inherits from.
    fn parent(self) -> Option<Self> {
        match (self.scope, self.place?) {
            (Scope::Pane, _) => Some(Self { scope: Scope::Window, ..self }),
            _ => Some(Self { place: None, ..self }),
        }
    }

    /// The value in this very table. A global one has the defaults.
    pub fn own(self, server: &Server, name: &str) -> Option<Value> {
        let default = || Some(Definition::find(name).filter(|_| self.is_global())?.default_value());
        self.of(server).get(name).cloned().or_else(default)
    }

    pub fn inherited(self, server: &Server, name: &str) -> Option<Value> {
        std::iter::successors(Some(self), |table| table.parent()).find_map(|table| table.own(server, name))
    }
}

/// The options that apply at a place, or with none the global ones.
#[derive(Clone, Copy)]
pub struct Settings<'a>(pub &'a Server, pub Option<Place>);

impl Settings<'_> {
    /// A user's `@option` may be in any table.
    pub fn get(self, name: &str) -> Option<Value> {
        let scopes = Definition::find(name)
            .map_or_else(|| vec![Scope::Server, Scope::Pane, Scope::Session], |known| vec![known.scope]);
        scopes.into_iter().find_map(|scope| Table { scope, place: self.1 }.inherited(self.0, name))
    }

    pub fn text(self, name: &str) -> String {
        self.get(name).as_ref().and_then(Value::text).unwrap_or_default().to_owned()
    }

    pub fn list(self, name: &str) -> Vec<String> {
        self.get(name).map(Value::into_array).unwrap_or_default().into_values().collect()
    }

    pub fn is_on(self, name: &str) -> bool {
        self.text(name) == "on"
    }

    pub fn count(self, name: &str) -> u32 {
        self.text(name).parse().unwrap_or_default()
    }
}
