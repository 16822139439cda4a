//! tmux's options: which there are, what they may be, and which value applies where.

use persist_client::os;
use persist_model::Result;

use crate::errors::{not_implemented, refusal};
use crate::server::{Options, PanePath, Server};
use crate::syntax;

// `name=default`, or only the name of one that starts empty. A default of on or off marks a flag, and a number a number.
const SERVER: &str = "backspace=C-? buffer-limit=50 command-alias copy-command default-terminal=xterm-256color \
    editor escape-time=500 exit-empty=on exit-unattached=off extended-keys=off focus-events=off history-file \
    message-limit=1000 prompt-history-limit=100 set-clipboard=external terminal-features terminal-overrides user-keys";
const SESSION: &str = "activity-action=other assume-paste-time=1 base-index=0 bell-action=any default-command \
    default-shell default-size=80x24 destroy-unattached=off detach-on-destroy=on display-panes-active-colour=red \
    display-panes-colour=blue display-panes-time=1000 display-time=750 history-limit=2000 key-table=root \
    lock-after-time=0 lock-command message-command-style=bg=black,fg=yellow message-style=bg=yellow,fg=black \
    mouse=off prefix=C-b prefix2=None renumber-windows=off repeat-time=500 set-titles=off set-titles-string \
    silence-action=other status=on status-bg=default status-fg=default status-format status-interval=15 \
    status-justify=left status-keys=emacs status-left status-left-length=10 status-left-style=default \
    status-position=bottom status-right status-right-length=40 status-right-style=default \
    status-style=bg=green,fg=black update-environment visual-activity=off visual-bell=off visual-silence=off \
    word-separators";
const WINDOW: &str = "aggressive-resize=off automatic-rename=on automatic-rename-format clock-mode-colour=blue \
    clock-mode-style=24 copy-mode-current-match-style copy-mode-mark-style copy-mode-match-style fill-character \
    main-pane-height main-pane-width mode-keys=emacs mode-style=bg=yellow,fg=black monitor-activity=off \
    monitor-bell=on monitor-silence=0 other-pane-height other-pane-width pane-base-index=0 \
    pane-border-indicators=colour pane-border-lines=single pane-border-status=off popup-border-lines=single \
    popup-border-style=default popup-style=default window-size=latest window-status-activity-style=reverse \
    window-status-bell-style=reverse window-status-current-format window-status-current-style=default \
    window-status-format window-status-last-style=default window-status-separator window-status-style=default \
    wrap-search=on xterm-keys=on pane-active-border-style pane-border-style=default";
const PANE: &str = "allow-passthrough=off allow-rename=off alternate-screen=on cursor-colour=none \
    cursor-style=default pane-border-format pane-colours remain-on-exit=off remain-on-exit-format \
    scroll-on-clear=on synchronize-panes=off window-active-style=default window-style=default";

/// What some flags may be besides on and off.
const CHOICES: &[(&str, &[&str])] = &[
    ("detach-on-destroy", &["no-detached"]),
    ("extended-keys", &["always"]),
    ("pane-border-status", &["top", "bottom"]),
    ("remain-on-exit", &["failed"]),
    ("status", &["2", "3", "4", "5"]),
    ("visual-activity", &["both"]),
    ("visual-bell", &["both"]),
    ("visual-silence", &["both"]),
];

/// The smallest thing that can have a value of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Server,
    Session,
    Window,
    Pane,
}

#[derive(Clone, Copy)]
pub struct Definition {
    pub name: &'static str,
    pub scope: Scope,
    default: &'static str,
}

pub fn definitions() -> impl Iterator<Item = Definition> {
    let tables =
        [(Scope::Server, SERVER), (Scope::Session, SESSION), (Scope::Window, WINDOW), (Scope::Pane, PANE)];
    tables.into_iter().flat_map(|(scope, table)| {
        let entries = table.split(' ').map(|entry| entry.split_once('=').unwrap_or((entry, "")));
        entries.map(move |(name, default)| Definition { name, scope, default })
    })
}

impl Definition {
    /// An element of an array, such as `status-format[1]`, has the array's definition.
    pub fn find(name: &str) -> Option<Self> {
        definitions().find(|definition| name.split('[').next() == Some(definition.name))
    }

    pub fn default_value(self) -> String {
        match self.name {
            "default-shell" => os::shell().display().to_string(),
            _ => self.default.to_owned(),
        }
    }

    fn choices(self) -> Option<&'static [&'static str]> {
        CHOICES.iter().find(|(name, _)| *name == self.name).map(|(_, choices)| *choices)
    }

    fn is_switch(self) -> bool {
        matches!(self.default, "on" | "off")
    }

    fn is_number(self) -> bool {
        self.default.parse::<u32>().is_ok()
    }

    pub fn is_text(self) -> bool {
        !self.is_switch() && !self.is_number()
    }

    /// In a format a flag is 1 or 0.
    pub fn is_flag(self) -> bool {
        self.is_switch() && self.choices().is_none()
    }

    /// What to store when the option is set to `value`. With none, a flag is turned over.
    pub fn accept(self, value: Option<&str>, now: &str) -> Result<String> {
        let value = match value {
            None if self.is_switch() => {
                if now == "off" {
                    "on"
                } else {
                    "off"
                }
            }
            None => return Err(refusal("empty value")),
            Some(value) if self.is_flag() => match value.to_lowercase().as_str() {
                "on" | "yes" | "1" => "on",
                "off" | "no" | "0" => "off",
                _ => return Err(refusal(format!("bad value: {value}"))),
            },
            Some(value) => value,
        };
        if self.choices().is_some_and(|more| !more.contains(&value) && !matches!(value, "on" | "off")) {
            return Err(refusal(format!("unknown value: {value}")));
        }
        if self.is_number() {
            syntax::number(value, 0..=i32::MAX.into())
                .map_err(|why| refusal(format!("value is {why}: {value}")))?;
        }
        if value == "on" && matches!(self.name, "destroy-unattached" | "exit-unattached") {
            return Err(not_implemented(self.name));
        }
        Ok(value.to_owned())
    }
}

/// One set of options: the global one of a scope, or that of a session, window or pane.
#[derive(Clone, Copy)]
pub struct Table {
    pub scope: Scope,
    pub place: Option<PanePath>,
}

impl Table {
    /// The table that this one inherits from.
    fn parent(self) -> Option<Self> {
        match (self.scope, self.place?) {
            (Scope::Pane, _) => Some(Self { scope: Scope::Window, ..self }),
            _ => Some(Self { place: None, ..self }),
        }
    }

    fn lineage(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |table| table.parent())
    }
}

impl Server {
    pub fn table(&self, Table { scope, place }: Table) -> &Options {
        match (scope, place) {
            (Scope::Server, _) => &self.server_options,
            (Scope::Session, None) => &self.session_options,
            (Scope::Window | Scope::Pane, None) => &self.window_options,
            (Scope::Session, Some(place)) => &self.sessions[&place.session].options,
            (Scope::Window, Some(place)) => &self.windows[&place.window].options,
            (Scope::Pane, Some(place)) => &self.panes[&place.pane].options,
        }
    }

    pub fn table_mut(&mut self, Table { scope, place }: Table) -> &mut Options {
        match (scope, place) {
            (Scope::Server, _) => &mut self.server_options,
            (Scope::Session, None) => &mut self.session_options,
            (Scope::Window | Scope::Pane, None) => &mut self.window_options,
            (Scope::Session, Some(place)) => &mut self.session_mut(place).options,
            (Scope::Window, Some(place)) => &mut self.window_mut(place).options,
            (Scope::Pane, Some(place)) => &mut self.pane_mut(place).options,
        }
    }

    /// The value in `table` or one that it inherits from, if anybody has set one.
    pub fn chosen(&self, name: &str, table: Table) -> Option<&String> {
        table.lineage().find_map(|table| self.table(table).get(name))
    }

    /// The same, or else the default.
    pub fn inherited(&self, name: &str, table: Table) -> Option<String> {
        self.chosen(name, table).cloned().or_else(|| Some(Definition::find(name)?.default_value()))
    }

    /// The value that applies at `place`. A user's `@option` may be in any table.
    pub fn option(&self, name: &str, place: Option<PanePath>) -> Option<String> {
        let scopes = Definition::find(name)
            .map_or_else(|| vec![Scope::Server, Scope::Pane, Scope::Session], |known| vec![known.scope]);
        scopes.into_iter().find_map(|scope| self.inherited(name, Table { scope, place }))
    }

    pub fn is_on(&self, name: &str, place: Option<PanePath>) -> bool {
        self.option(name, place).is_some_and(|value| value == "on")
    }

    pub fn count(&self, name: &str, place: Option<PanePath>) -> u32 {
        self.option(name, place).and_then(|value| value.parse().ok()).unwrap_or_default()
    }
}
