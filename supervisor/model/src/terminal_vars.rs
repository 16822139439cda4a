//! The environment variables that describe a terminal or a login, rather than the user's work.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::OsText;

/// These follow the attached terminal. A final `*` stands for any ending.
const FOLLOWED: &str = "
    TERM TERMINFO COLORTERM COLORFGBG TERM_PROGRAM TERM_PROGRAM_VERSION TERM_FEATURES TERMINAL_EMULATOR
    VTE_VERSION KONSOLE_VERSION XTERM_VERSION XTERM_LOCALE
    LANG LANGUAGE LC_*
    DISPLAY WAYLAND_DISPLAY XAUTHORITY SWAYSOCK I3SOCK HYPRLAND_INSTANCE_SIGNATURE SESSION_MANAGER
    XDG_SESSION_ID XDG_SESSION_TYPE XDG_SESSION_CLASS XDG_SESSION_DESKTOP XDG_CURRENT_DESKTOP XDG_SEAT XDG_VTNR
    KRB5CCNAME GPG_AGENT_INFO
    SSH_AUTH_SOCK SSH_AGENT_PID SSH_ASKPASS SSH_ASKPASS_REQUIRE SSH_CLIENT SSH_CONNECTION SSH_USER_AUTH
    VSCODE_IPC_HOOK_CLI VSCODE_GIT_* GIT_ASKPASS BROWSER NODE_EXEC_PATH PERSIST_EDITOR";

/// These name the device, window or pane of the outer terminal, which a session's programs are not on.
const OUTER: &str = "
    SSH_TTY GPG_TTY TTY WINDOWID TMUX TMUX_PANE STY WINDOW TERMCAP ZELLIJ ZELLIJ_PANE_ID ZELLIJ_SESSION_NAME
    TERM_SESSION_ID ITERM_SESSION_ID WT_SESSION KITTY_WINDOW_ID KITTY_PID KITTY_LISTEN_ON KITTY_PUBLIC_KEY
    WEZTERM_PANE WEZTERM_UNIX_SOCKET ALACRITTY_WINDOW_ID ALACRITTY_SOCKET ALACRITTY_LOG
    GNOME_TERMINAL_SCREEN GNOME_TERMINAL_SERVICE KONSOLE_DBUS_* SHELL_SESSION_ID TILIX_ID TERMINATOR_UUID
    SUDO_TTY WINDOWPATH SHPOOL_SESSION_NAME ZMX_SESSION ABDUCO_SESSION ABDUCO_SOCKET VIM_TERMINAL INSIDE_EMACS
    PERSIST_LINK PERSIST_DEVICE";

/// These belong to one shell, prompt or agent process, or hold another tool's copy of the environment.
const FLEETING: &str = "
    _ PWD SHLVL LINES COLUMNS SHELLOPTS BASHOPTS PS0 PS1 PS2 PROMPT RPROMPT PROMPT_COMMAND TERM
    SSH_AUTH_SOCK SSH_AGENT_PID GPG_AGENT_INFO DBUS_SESSION_BUS_ADDRESS DIRENV_DIFF DIRENV_DIR DIRENV_FILE DIRENV_WATCHES
    __* _OLD_* PERSIST_* VSCODE_* STARSHIP_SESSION_KEY STARSHIP_SHELL ATUIN_HISTORY_ID ATUIN_SESSION";

/// Where VS Code has its shell integration, below its install folder. The second is where older versions have it.
const EDITOR_SCRIPTS: [&str; 2] =
    ["out/vs/workbench/contrib/terminal/common/scripts", "out/vs/workbench/contrib/terminal/browser/media"];

/// The folders in which an editor that is installed at `root` may have its shell integration.
pub fn editor_script_folders(root: &Path) -> [PathBuf; 2] {
    EDITOR_SCRIPTS.map(|folder| root.join(folder))
}

/// Whether every shell can assign to a variable of this name.
pub fn is_shell_name(name: &OsStr) -> bool {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    matches!(name.as_encoded_bytes(), all @ [first, ..] if !first.is_ascii_digit() && all.iter().all(is_word))
}

/// Whether a value that the user exported still means something in a later run.
pub fn is_restorable(name: &OsStr) -> bool {
    is_shell_name(name) && !is_listed(FLEETING, name) && !names_outer_terminal(name)
}

fn is_listed(list: &str, name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    list.split_whitespace()
        .any(|entry| entry.strip_suffix('*').map_or(name == entry, |start| name.starts_with(start)))
}

/// Whether a session's shell takes this variable from the attached terminal.
pub fn follows_terminal(name: &OsStr) -> bool {
    is_listed(FOLLOWED, name) && is_shell_name(name)
}

/// Whether no value that a client has for this variable can be true inside a session.
pub fn names_outer_terminal(name: &OsStr) -> bool {
    is_listed(OUTER, name)
}

/// Environment variables, whose values not even debug output shows.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Variables(pub BTreeMap<OsText, OsText>);

impl Variables {
    /// Those of `environment` that follow the terminal.
    pub fn followed(environment: impl IntoIterator<Item = (OsText, OsText)>) -> Self {
        Self(environment.into_iter().filter(|(name, _)| follows_terminal(name)).collect())
    }
}

impl fmt::Debug for Variables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}
