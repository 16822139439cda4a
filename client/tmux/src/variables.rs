//! The values that formats can name.

use std::cell::RefCell;
use std::collections::BTreeSet;

use futures_util::future::join_all;
use persist_client::Format;
use persist_client::layout::program;
use persist_model::holder::{Select, TerminalModes};
use persist_model::layout::{Buffer, Client, Place, Server, Value};
use persist_model::supervisor::Summary;
use persist_model::{Result, SessionId, Timestamp};
use unicode_width::UnicodeWidthChar;

use crate::call::Call;
use crate::clients::{self, CONTROL};
use crate::format::{self, Subject, digit};
use crate::language::{self, Surroundings};
use crate::options::{Definition, Kind, split_index};
use crate::syntax::{self, Command};

/// The tmux that is emulated.
pub const VERSION: &str = "3.6a";

/// For `display-message -a`.
pub const NAMES: &str = include_str!("variables.txt");

/// What a format is to be expanded for.
#[derive(Clone, Default)]
pub struct About {
    pub place: Option<Place>,
    /// Without one, the best of the place's session is taken.
    pub client: Option<Client>,
    pub buffer: Option<Buffer>,
    pub extra: Vec<(&'static str, String)>,
}

impl From<Option<Place>> for About {
    fn from(place: Option<Place>) -> Self {
        Self { place, ..Self::default() }
    }
}

impl From<Place> for About {
    fn from(place: Place) -> Self {
        Some(place).into()
    }
}

impl About {
    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.extra.push((name, value.to_string()));
        self
    }
}

/// What only a pane's holder knows.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fact {
    Status,
    Screen,
}

struct Scope<'a> {
    call: &'a Call<'a>,
    about: About,
    /// The facts that were needed and had not been asked for.
    missing: &'a RefCell<BTreeSet<(SessionId, Fact)>>,
}

impl Call<'_> {
    pub async fn expand(&mut self, template: &str, about: impl Into<About>) -> String {
        self.expand_all(template, &[about.into()]).await.remove(0)
    }

    /// Holders are asked only if the format needs them, and then all at once.
    pub async fn expand_all(&mut self, template: &str, all: &[About]) -> Vec<String> {
        loop {
            let missing = RefCell::default();
            let expand = |about: &About| {
                format::expand(template, &Scope { call: self, about: about.clone(), missing: &missing })
            };
            let texts = all.iter().map(expand).collect();
            if missing.borrow().is_empty() {
                return texts;
            }
            self.ask_holders(missing.into_inner()).await;
        }
    }

    /// Brings what is known of a pane's program up to date.
    pub async fn refresh(&mut self, place: Place) {
        self.ask_holders([(self.record(place).id, Fact::Status)].into()).await;
    }

    async fn ask_holders(&mut self, facts: BTreeSet<(SessionId, Fact)>) {
        let (client, facts) = (self.client, &facts);
        let asks = self.programs.iter_mut().map(|(id, program)| async move {
            if facts.contains(&(*id, Fact::Status)) {
                // A pane that has ended since the server was read is left for the next call, and is not shown as dead.
                if let Ok(summary @ Summary { live: Some(_), .. }) =
                    client.describe(&program.summary.record).await
                {
                    program.summary = summary;
                }
                program.is_fresh = true;
            }
            if facts.contains(&(*id, Fact::Screen)) {
                let text = client.read(&program.summary.record, Select::Screen, Format::default()).await;
                program.screen = Some(text.map(|text| text.text).unwrap_or_default());
            }
        });
        join_all(asks).await;
    }

    pub fn window_name(&self, place: Place) -> String {
        Scope { call: self, about: place.into(), missing: &RefCell::default() }.window_name(place)
    }

    /// Commands that were given as one text.
    pub fn parse(&self, text: &str) -> Result<Vec<Command>> {
        language::parse(text, self).map(language::Script::into_commands).map_err(|(_, fault)| fault)
    }

    /// The session's variable, or else the global one, which is the caller's own unless tmux was told otherwise.
    fn environment_variable(&self, name: &str, place: Option<Place>) -> Option<String> {
        let own = place.and_then(|place| self.server.sessions[&place.session].environment.get(name));
        own.or(self.server.environment.get(name))
            .map_or_else(|| std::env::var(name).ok(), |variable| variable.value.clone())
    }
}

impl Surroundings for Call<'_> {
    fn variable(&self, name: &str) -> Option<String> {
        self.environment_variable(name, None)
    }

    fn holds(&self, template: &str) -> bool {
        let about = self.finder().ok().map(|finder| finder.current).into();
        format::is_true(&format::expand(template, &Scope { call: self, about, missing: &RefCell::default() }))
    }

    fn alias(&self, name: &str) -> Option<String> {
        let aliases = self.settings(None).list("command-alias");
        aliases.iter().find_map(|alias| Some(alias.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
    }
}

impl Subject for Scope<'_> {
    fn variable(&self, name: &str) -> Option<String> {
        let About { place, buffer, extra, .. } = &self.about;
        let given = || extra.iter().rfind(|(given, _)| *given == name).map(|(_, value)| value);
        self.option(name)
            .or_else(|| given().or(self.call.context.variables.get(name)).cloned())
            .or_else(|| self.global(name))
            .or_else(|| self.of_session(name, (*place)?))
            .or_else(|| self.of_window(name, (*place)?))
            .or_else(|| self.of_pane(name, (*place)?))
            .or_else(|| self.of_client(name.strip_prefix("client_")?))
            .or_else(|| {
                of_buffer(
                    name,
                    buffer.as_ref().or(self.call.server.buffers.iter().rfind(|buffer| buffer.automatic))?,
                )
            })
            .or_else(|| self.call.environment_variable(name, *place))
    }

    fn each(&self, kind: char) -> Vec<(Self, bool)> {
        let (server, own) = (&self.call.server, self.about.place);
        let at = |about: About, is_current| (Self { about, ..*self }, is_current);
        match (kind, own) {
            ('S', _) => server
                .sessions
                .keys()
                .map(|&id| at(server.in_session(id).into(), own.is_some_and(|own| own.session == id)))
                .collect(),
            ('W', Some(own)) => {
                let active = server.in_session(own.session);
                server
                    .windows_of(own.session)
                    .into_iter()
                    .map(|place| at(place.into(), place == active))
                    .collect()
            }
            ('P', Some(own)) => {
                let active = server.windows[&own.window].active();
                server.panes_of(own).into_iter().map(|place| at(place.into(), place.pane == active)).collect()
            }
            ('L', _) => self
                .call
                .clients()
                .into_iter()
                .map(|client| at(About { client: Some(client), ..own.into() }, false))
                .collect(),
            _ => Vec::new(),
        }
    }

    fn into_last_of_loop(self) -> Self {
        Self { about: self.about.with("loop_last_flag", 1), ..self }
    }

    fn screen(&self) -> String {
        let Some(id) = self.about.place.map(|place| self.call.record(place).id) else { return String::new() };
        self.call.programs[&id].screen.clone().unwrap_or_else(|| {
            self.missing.borrow_mut().insert((id, Fact::Screen));
            String::new()
        })
    }
}

impl Scope<'_> {
    /// For what changes without the supervisor being told at once.
    fn fresh(&self, place: Place) -> &Summary {
        let id = self.call.record(place).id;
        if !self.call.programs[&id].is_fresh && !self.call.is_dead(place) {
            self.missing.borrow_mut().insert((id, Fact::Status));
        }
        self.call.summary(place)
    }

    fn option(&self, name: &str) -> Option<String> {
        let (name, index) = split_index(name)?;
        let definition = Definition::find(name);
        if definition.is_none() && !name.starts_with('@') {
            return None;
        }
        Some(match (self.call.settings(self.about.place).get(name)?, index) {
            (Value::Text(text), _) if definition.is_some_and(|known| known.kind == Kind::Flag) => {
                digit(text == "on")
            }
            (Value::Text(text), _) => text,
            (Value::Array(mut items), Some(index)) => items.remove(&index).unwrap_or_default(),
            (Value::Array(items), None) => items.into_values().collect::<Vec<_>>().join(" "),
        })
    }

    fn global(&self, name: &str) -> Option<String> {
        let server = &self.call.server;
        Some(match name {
            "config_files" => server.config_files.join(","),
            "host" => host(),
            "host_short" => host().split('.').next()?.to_owned(),
            "loop_last_flag" | "session_format" | "sixel_support" | "window_format" => digit(false),
            "next_session_id" => format!("${}", server.next.session),
            "pane_format" => digit(self.about.place.is_some()),
            "pid" => server.pid.to_string(),
            "server_sessions" => server.sessions.len().to_string(),
            "socket_path" => server.socket.clone(),
            "start_time" => seconds(server.started),
            "uid" => rustix::process::getuid().as_raw().to_string(),
            "user" => user(),
            "version" => VERSION.to_owned(),
            _ => return None,
        })
    }

    fn clients_where(&self, wanted: impl Fn(&Client) -> bool) -> Vec<String> {
        self.call.clients().into_iter().filter(wanted).map(|client| client.name).collect()
    }

    fn last_activity(&self, wanted: impl Fn(&Place) -> bool) -> Timestamp {
        let places = self.call.server.places().into_iter().filter(wanted);
        places.map(|place| self.fresh(place).record.status.last_activity).max().unwrap_or_default()
    }

    fn of_session(&self, name: &str, place: Place) -> Option<String> {
        let server = &self.call.server;
        let session = &server.sessions[&place.session];
        let attached = || self.clients_where(|client| client.session == place.session);
        if let Some(name) = name.strip_prefix("session_group_") {
            let in_group = |id: &u32| server.sessions[id].group == session.group;
            let members: Vec<_> = server
                .sessions
                .keys()
                .filter(|id| in_group(id))
                .map(|id| server.sessions[id].name.clone())
                .collect();
            let attached = self.clients_where(|client| in_group(&client.session));
            session.group.as_ref()?;
            return Some(match name {
                "attached" => attached.len().to_string(),
                "attached_list" => attached.join(","),
                "list" => members.join(","),
                "many_attached" => digit(attached.len() > 1),
                "size" => members.len().to_string(),
                _ => return None,
            });
        }
        Some(match name {
            "active_window_index" => session.active().to_string(),
            "last_window_index" => session.links.keys().next_back()?.to_string(),
            "session_activity" => seconds(self.last_activity(|other| other.session == place.session)),
            "session_activity_flag" | "session_bell_flag" | "session_silence_flag" => digit(false),
            "session_alert" | "session_alerts" => String::new(),
            "session_attached" => attached().len().to_string(),
            "session_attached_list" => Some(attached().join(",")).filter(|list| !list.is_empty())?,
            "session_created" => seconds(session.created),
            "session_group" => session.group.clone()?,
            "session_grouped" => digit(session.group.is_some()),
            "session_id" => format!("${}", place.session),
            "session_last_attached" => seconds(session.attached?),
            "session_many_attached" => digit(attached().len() > 1),
            "session_marked" => {
                digit(self.call.marked().is_some_and(|marked| marked.session == place.session))
            }
            "session_name" => session.name.clone(),
            "session_path" => session.directory.clone(),
            "session_stack" => session.recent().iter().map(u32::to_string).collect::<Vec<_>>().join(","),
            "session_windows" => session.links.len().to_string(),
            _ => return None,
        })
    }

    fn window_name(&self, place: Place) -> String {
        let (server, settings) = (&self.call.server, self.call.settings(place));
        let active = server.in_window(place.session, place.index);
        match &server.windows[&place.window].name {
            // The format may name the window itself.
            _ if settings.is_on("automatic-rename") && self.variable("renaming").is_none() => {
                let about = About::from(active).with("renaming", 1);
                format::expand(&settings.text("automatic-rename-format"), &Self { about, ..*self })
            }
            Some(name) => name.clone(),
            None => self.call.record(active).spec.launch.program(),
        }
    }

    fn of_window(&self, name: &str, place: Place) -> Option<String> {
        let name = name.strip_prefix("window_")?;
        let server = &self.call.server;
        let (session, window) = (&server.sessions[&place.session], &server.windows[&place.window]);
        let (is_active, is_last) =
            (session.active() == place.index, session.recent().get(1) == Some(&place.index));
        let is_marked = server.marked_pane.is_some_and(|pane| window.panes.contains(&pane));
        let links = |only_active: bool| -> Vec<String> {
            let all = server.sessions.keys().flat_map(|&id| {
                if only_active { vec![server.in_session(id)] } else { server.windows_of(id) }
            });
            all.filter(|link| link.window == place.window)
                .map(|link| server.sessions[&link.session].name.clone())
                .collect()
        };
        let clients =
            || self.clients_where(|client| server.in_session(client.session).window == place.window);
        Some(match name {
            "active" => digit(is_active),
            "active_clients" => clients().len().to_string(),
            "active_clients_list" => Some(clients().join(",")).filter(|list| !list.is_empty())?,
            "active_sessions" => links(true).len().to_string(),
            "active_sessions_list" => Some(links(true).join(",")).filter(|list| !list.is_empty())?,
            "activity" => seconds(self.last_activity(|other| other.window == place.window)),
            "activity_flag" | "bell_flag" | "silence_flag" => digit(false),
            "bigger" => self.client().map(|_| digit(false))?,
            "cell_height" => "32".to_owned(),
            "cell_width" => "16".to_owned(),
            "end_flag" => digit(session.links.keys().next_back() == Some(&place.index)),
            "flags" | "raw_flags" => {
                let flags = [('*', is_active), ('-', is_last), ('M', is_marked), ('Z', window.zoomed)];
                flags.into_iter().filter_map(|(flag, is_set)| is_set.then_some(flag)).collect()
            }
            "height" => window.layout.height.to_string(),
            "id" => format!("@{}", place.window),
            "index" => place.index.to_string(),
            "last_flag" => digit(is_last),
            "layout" => window.layout.to_string(),
            "linked" => digit(links(false).len() > 1),
            "linked_sessions" => linking_groups(server, place).to_string(),
            "linked_sessions_list" => links(false).join(","),
            "marked_flag" => digit(is_marked),
            "name" => self.window_name(place),
            "panes" => window.panes.len().to_string(),
            "stack_index" => {
                session.recent().iter().position(|&index| index == place.index).unwrap_or(0).to_string()
            }
            "start_flag" => digit(session.links.keys().next() == Some(&place.index)),
            "visible_layout" => window.visible_layout().to_string(),
            "width" => window.layout.width.to_string(),
            "zoomed_flag" => digit(window.zoomed),
            _ => return None,
        })
    }

    fn of_pane(&self, name: &str, place: Place) -> Option<String> {
        let (server, record) = (&self.call.server, self.call.record(place));
        let (window, pane, status) =
            (&server.windows[&place.window], &server.panes[&place.pane], &record.status);
        let live = || self.fresh(place).live.clone().unwrap_or_default();
        let (exit, rect) = (status.exit.filter(|_| self.call.is_dead(place)), || server.rect(place));
        let status_line = |edge| u32::from(self.call.settings(place).text("pane-border-status") == edge);
        Some(match name {
            "alternate_on" => digit(live().alternate_screen),
            "cursor_x" => live().cursor.0.to_string(),
            "cursor_y" => live().cursor.1.to_string(),
            "history_limit" => record.spec.history.lines.to_string(),
            "history_size" => live().history_lines.to_string(),
            "pane_active" => digit(window.active() == place.pane),
            "pane_at_bottom" => {
                digit(rect().top + rect().height + status_line("bottom") == window.layout.height)
            }
            "pane_at_left" => digit(rect().left == 0),
            "pane_at_right" => digit(rect().left + rect().width == window.layout.width),
            "pane_at_top" => digit(rect().top == status_line("top")),
            "pane_bg" | "pane_fg" => {
                let (style, key) =
                    (self.call.settings(place).text("window-style"), format!("{}=", &name[5..]));
                style
                    .split([',', ' '])
                    .filter_map(|part| part.strip_prefix(&key))
                    .next_back()
                    .unwrap_or("default")
                    .to_owned()
            }
            "pane_bottom" => (rect().top + rect().height - 1).to_string(),
            "pane_current_command" => program(&self.fresh(place).record),
            "pane_current_path" if self.call.is_dead(place) => String::new(),
            "pane_current_path" => self.fresh(place).record.status.cwd.to_string(),
            "pane_dead" => digit(self.call.is_dead(place)),
            "pane_dead_signal" => exit?.signal?.to_string(),
            "pane_dead_status" => exit?.code?.to_string(),
            "pane_dead_time" => seconds(status.ended.filter(|_| self.call.is_dead(place))?),
            "pane_height" => rect().height.to_string(),
            "pane_id" => format!("%{}", place.pane),
            "pane_in_mode" => digit(pane.mode.is_some()),
            "pane_index" => (self.call.settings(place).count("pane-base-index") as usize
                + window.position(place.pane))
            .to_string(),
            "pane_input_off" => digit(pane.input_off),
            "pane_last" => digit(window.selected.iter().rev().nth(1) == Some(&place.pane)),
            "pane_left" => rect().left.to_string(),
            "pane_marked" => digit(server.marked_pane == Some(place.pane)),
            "pane_marked_set" => digit(server.marked_pane.is_some()),
            "pane_mode" => pane.mode.clone()?,
            "pane_pid" => status.pid?.to_string(),
            "pane_pipe" => digit(pane.pipe.is_some()),
            "pane_right" => (rect().left + rect().width - 1).to_string(),
            "pane_start_command" => {
                pane.command.iter().map(|word| syntax::quote(word)).collect::<Vec<_>>().join(" ")
            }
            "pane_start_path" => record.spec.launch.cwd.to_string(),
            "pane_synchronized" => digit(self.call.settings(place).is_on("synchronize-panes")),
            "pane_title" => {
                let own = self.fresh(place).record.status.title.as_deref();
                pane.title(own.filter(|_| self.call.settings(place).is_on("allow-set-title")))
                    .map_or_else(host, str::to_owned)
            }
            "pane_top" => rect().top.to_string(),
            "pane_tty" => clients::terminal_of(status.pid?)?,
            "pane_unseen_changes" => digit(false),
            "pane_width" => rect().width.to_string(),
            "persist_session" => record.name.to_string(),
            "cursor_character" => {
                let ((x, y), screen) = (live().cursor, self.screen());
                let mut columns = screen
                    .lines()
                    .nth(y.into())
                    .unwrap_or_default()
                    .chars()
                    .flat_map(|c| std::iter::repeat_n(c, c.width().unwrap_or(0)));
                columns.nth(x.into()).unwrap_or(' ').to_string()
            }
            // Holders are not asked about a name that is none of these.
            _ if of_modes(name, &TerminalModes::default()).is_some() => of_modes(name, &live().modes?)?,
            _ => return None,
        })
    }

    fn client(&self) -> Option<Client> {
        self.about
            .client
            .clone()
            .or_else(|| self.call.best_client(self.about.place.map(|place| place.session)))
    }

    fn of_client(&self, name: &str) -> Option<String> {
        let (client, sessions) = (self.client()?, &self.call.server.sessions);
        Some(match name {
            "activity" | "created" => seconds(client.created),
            "control_mode" => digit(client.has_flag(CONTROL)),
            "discarded" | "prefix" | "written" => digit(false),
            "flags" => ["attached,focused".to_owned()]
                .into_iter()
                .chain(client.flags)
                .chain(["UTF-8".into()])
                .collect::<Vec<_>>()
                .join(","),
            "height" => client.size.filter(|_| !client.has_flag(CONTROL))?.rows.to_string(),
            "key_table" => "root".to_owned(),
            "last_session" => sessions.get(&client.last_session?)?.name.clone(),
            "name" => client.name,
            "pid" => client.process.pid.to_string(),
            "readonly" => digit(client.has_flag("read-only")),
            "session" => sessions[&client.session].name.clone(),
            "termname" => client.terminal_type,
            "tty" => {
                if client.name.starts_with('/') {
                    client.name
                } else {
                    String::new()
                }
            }
            "uid" | "user" => self.global(name)?,
            "utf8" => digit(true),
            "width" => client.size.unwrap_or_default().cols.to_string(),
            _ => return None,
        })
    }
}

fn of_modes(name: &str, modes: &TerminalModes) -> Option<String> {
    let any = |numbers: &[u16]| digit(numbers.iter().any(|number| modes.private.contains(number)));
    Some(match name {
        "alternate_saved_x" => modes.primary_cursor.map_or(u32::MAX, |(x, _)| x.into()).to_string(),
        "alternate_saved_y" => modes.primary_cursor.map_or(u32::MAX, |(_, y)| y.into()).to_string(),
        "cursor_blinking" if modes.cursor_shape % 2 == 1 => digit(true),
        "cursor_blinking" => any(&[12]),
        "cursor_flag" => any(&[25]),
        "cursor_shape" => ["default", "block", "underline", "bar"]
            .get(usize::from(modes.cursor_shape.div_ceil(2)))?
            .to_string(),
        "insert_flag" => digit(modes.insert),
        "keypad_cursor_flag" => any(&[1]),
        "keypad_flag" => any(&[66]),
        "mouse_all_flag" => any(&[1003]),
        "mouse_any_flag" => any(&[1000, 1002, 1003]),
        "mouse_button_flag" => any(&[1002]),
        "mouse_sgr_flag" => any(&[1006]),
        "mouse_standard_flag" => any(&[1000]),
        "mouse_utf8_flag" => any(&[1005]),
        "origin_flag" => any(&[6]),
        "pane_key_mode" if modes.modify_other_keys == 0 => "VT10x".to_owned(),
        "pane_key_mode" => format!("Ext {}", modes.modify_other_keys),
        "pane_tabs" => {
            modes.tabs.iter().filter(|&&column| column > 0).map(u16::to_string).collect::<Vec<_>>().join(",")
        }
        "scroll_region_lower" => modes.region.1.to_string(),
        "scroll_region_upper" => modes.region.0.to_string(),
        "wrap_flag" => any(&[7]),
        _ => return None,
    })
}

fn of_buffer(name: &str, buffer: &Buffer) -> Option<String> {
    Some(match name {
        "buffer_created" => seconds(buffer.created),
        "buffer_name" => buffer.name.clone(),
        "buffer_sample" => {
            syntax::visible(&buffer.sample) + if buffer.size > buffer.sample.len() { "..." } else { "" }
        }
        "buffer_size" => buffer.size.to_string(),
        _ => return None,
    })
}

/// How many sessions have the window, with a group counted once.
pub fn linking_groups(server: &Server, place: Place) -> usize {
    let linking = server
        .sessions
        .iter()
        .filter(|(_, session)| session.links.values().any(|link| link.window == place.window));
    linking.map(|(id, session)| session.group.as_ref().ok_or(id)).collect::<BTreeSet<_>>().len()
}

pub fn seconds(time: Timestamp) -> String {
    (time.0 / 1000).to_string()
}

fn host() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

pub fn user() -> String {
    std::env::var("USER").or_else(|_| std::env::var("LOGNAME")).unwrap_or_default()
}
