//! The values that formats can name.

use persist_model::{Result, Timestamp};

use crate::call::Call;
use crate::errors::not_implemented;
use crate::format::digit;
use crate::options::Definition;
use crate::server::{PanePath, Server};
use crate::syntax;

/// The tmux that is emulated.
pub const VERSION: &str = "3.3a";

/// A name that starts so and is not known here is one of tmux's. Empty would be a wrong answer.
const FAMILIES: &[&str] = &["session_", "window_", "pane_", "history_", "cursor_"];

impl Call<'_> {
    /// An option, a variable, or else a variable of the environment.
    pub fn variable(&self, name: &str, place: Option<PanePath>) -> Result<Option<String>> {
        let server = &self.server;
        if let Some(value) = server.option(name, place) {
            let is_flag = Definition::find(name).is_some_and(Definition::is_flag);
            return Ok(Some(if is_flag { digit(value == "on") } else { value }));
        }
        let local = |place| {
            session(server, place, name)
                .or_else(|| window(server, place, name))
                .or_else(|| pane(server, place, name))
        };
        if let Some(value) = self.global(name).or_else(|| place.and_then(local)) {
            return Ok(Some(value));
        }
        if place.is_some() && FAMILIES.iter().any(|family| name.starts_with(family)) {
            return Err(not_implemented(format!("#{{{name}}}")));
        }
        let own = place.and_then(|place| server.sessions[&place.session].environment.get(name));
        Ok(own.or(server.environment.get(name)).cloned().unwrap_or_else(|| std::env::var(name).ok()))
    }

    fn global(&self, name: &str) -> Option<String> {
        Some(match name {
            "host" => host(),
            "host_short" => host().split('.').next()?.to_owned(),
            "pid" => self.server.pid.to_string(),
            "socket_path" => self.socket.to_owned(),
            "start_time" => seconds(self.server.started),
            "version" => VERSION.to_owned(),
            _ => return None,
        })
    }
}

fn session(server: &Server, place: PanePath, name: &str) -> Option<String> {
    let session = &server.sessions[&place.session];
    let panes = || server.places_where(|other| other.session == place.session).into_iter();
    Some(match name {
        "session_activity" => seconds(last_activity(server, panes())),
        "session_attached" => {
            let live = panes().filter_map(|place| server.summaries[&place.pane].live.as_ref());
            live.map(|live| live.clients.len()).sum::<usize>().to_string()
        }
        "session_created" => seconds(session.created),
        "session_group" => String::new(),
        "session_grouped" => digit(false),
        "session_id" => format!("${}", place.session),
        "session_name" => session.name.clone(),
        "session_path" => session.directory.clone(),
        "session_windows" => session.windows.len().to_string(),
        _ => return None,
    })
}

fn window(server: &Server, place: PanePath, name: &str) -> Option<String> {
    let focus = &server.sessions[&place.session].focus;
    let (is_active, is_last) = (focus.active() == place.window, focus.previous() == Some(place.window));
    let size = server.record(server.in_window(place.session, place.window)).status.size;
    Some(match name {
        "window_active" => digit(is_active),
        "window_activity" => {
            seconds(last_activity(server, server.places_where(|other| other.window == place.window)))
        }
        "window_flags" | "window_raw_flags" if is_active => "*".to_owned(),
        "window_flags" | "window_raw_flags" => if is_last { "-" } else { "" }.to_owned(),
        "window_height" => size.rows.to_string(),
        "window_id" => format!("@{}", place.window),
        "window_index" => server.window_index(place).to_string(),
        "window_last_flag" => digit(is_last),
        "window_name" => server.window_name(place),
        "window_panes" => server.windows[&place.window].panes.len().to_string(),
        "window_width" => size.cols.to_string(),
        "window_zoomed_flag" => digit(false),
        _ => return None,
    })
}

fn pane(server: &Server, place: PanePath, name: &str) -> Option<String> {
    let (pane, record) = (&server.panes[&place.pane], server.record(place));
    let status = &record.status;
    let live = || server.summaries[&place.pane].live.clone().unwrap_or_default();
    let exit = status.exit.filter(|_| server.is_dead(place)).unwrap_or_default();
    let or_empty = |number: Option<i32>| number.map(|number| number.to_string()).unwrap_or_default();
    Some(match name {
        "alternate_on" => digit(live().alternate_screen),
        "cursor_x" => live().cursor.0.to_string(),
        "cursor_y" => live().cursor.1.to_string(),
        "history_limit" => record.spec.history.lines.to_string(),
        "history_size" => live().history_lines.to_string(),
        "pane_active" => digit(server.windows[&place.window].focus.active() == place.pane),
        "pane_bottom" => (status.size.rows - 1).to_string(),
        "pane_current_command" => server.program(place),
        "pane_current_path" => {
            if server.is_dead(place) {
                String::new()
            } else {
                status.cwd.to_string()
            }
        }
        "pane_dead" => digit(server.is_dead(place)),
        "pane_dead_signal" => or_empty(exit.signal),
        "pane_dead_status" => or_empty(exit.code),
        "pane_dead_time" => status.ended.filter(|_| server.is_dead(place)).map(seconds).unwrap_or_default(),
        "pane_height" => status.size.rows.to_string(),
        "pane_id" => format!("%{}", place.pane),
        "pane_in_mode" | "pane_input_off" | "pane_left" | "pane_top" => "0".to_owned(),
        "pane_index" => {
            (server.count("pane-base-index", Some(place)) as usize + server.position(place)).to_string()
        }
        "pane_mode" => String::new(),
        "pane_pid" => or_empty(status.pid.map(|pid| pid as i32)),
        "pane_right" => (status.size.cols - 1).to_string(),
        "pane_start_command" => {
            pane.command.iter().map(|word| syntax::quote(word)).collect::<Vec<_>>().join(" ")
        }
        "pane_start_path" => record.spec.launch.cwd.to_string(),
        "pane_title" => {
            let newer = status.title.clone().filter(|_| status.title != pane.covered_title);
            newer.or_else(|| pane.title.clone()).unwrap_or_else(host)
        }
        "pane_tty" => {
            let input = status.pid.and_then(|pid| std::fs::read_link(format!("/proc/{pid}/fd/0")).ok());
            input.filter(|path| path.starts_with("/dev/pts")).unwrap_or_default().display().to_string()
        }
        "pane_width" => status.size.cols.to_string(),
        "persist_session" => record.name.to_string(),
        _ => return None,
    })
}

fn last_activity(server: &Server, places: impl IntoIterator<Item = PanePath>) -> Timestamp {
    places.into_iter().map(|place| server.record(place).status.last_activity).max().unwrap_or_default()
}

fn seconds(time: Timestamp) -> String {
    (time.0 / 1000).to_string()
}

fn host() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}
