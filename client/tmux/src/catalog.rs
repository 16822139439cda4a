//! tmux's commands: their names, their flags, and which of those are implemented.

use persist_model::Result;

use crate::errors::{not_implemented, refusal};

#[derive(Debug, Clone, Copy)]
pub struct Entry {
    pub name: &'static str,
    alias: &'static str,
    /// As for getopt: a colon follows each letter that takes a value.
    pub flags: &'static str,
    /// The flags that only tmux has.
    pub lacking: &'static str,
    pub fewest_words: usize,
    pub most_words: usize,
}

const fn entry(
    name: &'static str,
    alias: &'static str,
    [flags, lacking]: [&'static str; 2],
    [fewest_words, most_words]: [usize; 2],
) -> Entry {
    Entry { name, alias, flags, lacking, fewest_words, most_words }
}

const ANY: usize = usize::MAX;

/// What comes before the first command.
pub const TMUX: Entry = entry("tmux", "", ["2f:L:qS:T:uV", "CcDlNv"], [0, ANY]);

const IMPLEMENTED: &[Entry] = &[
    entry("attach-session", "attach", ["dErt:", "cfx"], [0, 0]),
    entry("capture-pane", "capturep", ["b:eE:JpqS:t:", "aCNP"], [0, 0]),
    entry("clear-history", "clearhist", ["t:", ""], [0, 0]),
    entry("delete-buffer", "deleteb", ["b:", ""], [0, 0]),
    entry("detach-client", "detach", ["s:", "aEPt"], [0, 0]),
    entry("display-message", "display", ["d:F:Npt:", "acIv"], [0, 1]),
    entry("has-session", "has", ["t:", ""], [0, 0]),
    entry("kill-pane", "killp", ["at:", ""], [0, 0]),
    entry("kill-server", "", ["", ""], [0, 0]),
    entry("kill-session", "", ["at:", "C"], [0, 0]),
    entry("kill-window", "killw", ["at:", ""], [0, 0]),
    entry("list-panes", "lsp", ["aF:f:st:", ""], [0, 0]),
    entry("list-sessions", "ls", ["F:f:", ""], [0, 0]),
    entry("list-windows", "lsw", ["aF:f:t:", ""], [0, 0]),
    entry("load-buffer", "loadb", ["b:", "tw"], [1, 1]),
    entry("new-session", "new", ["Ac:dDe:EF:n:Ps:x:y:", "ftX"], [0, ANY]),
    entry("new-window", "neww", ["ac:de:F:n:Pt:", "bkS"], [0, ANY]),
    entry("next-layout", "nextl", ["t:", ""], [0, 0]),
    entry("paste-buffer", "pasteb", ["b:dprs:t:", ""], [0, 0]),
    entry("previous-layout", "prevl", ["t:", ""], [0, 0]),
    entry("rename-session", "rename", ["t:", ""], [1, 1]),
    entry("rename-window", "renamew", ["t:", ""], [1, 1]),
    entry("resize-pane", "resizep", ["DLMRt:Ux:y:Z", "T"], [0, 1]),
    entry("resize-window", "resizew", ["t:x:y:", "aADLRU"], [0, 0]),
    entry("respawn-pane", "respawnp", ["c:e:kt:", ""], [0, ANY]),
    entry("save-buffer", "saveb", ["b:", "a"], [1, 1]),
    entry("select-layout", "selectl", ["Enopt:", ""], [0, 1]),
    entry("select-pane", "selectp", ["lP:T:t:Z", "DdegLMmRU"], [0, 0]),
    entry("select-window", "selectw", ["lnpt:", "T"], [0, 0]),
    entry("send-keys", "send", ["HlN:t:X", "FMR"], [0, ANY]),
    entry("set-buffer", "setb", ["ab:", "ntw"], [0, 1]),
    entry("set-environment", "setenv", ["Fgrt:u", "h"], [1, 2]),
    entry("set-option", "set", ["aFgopqst:uw", "U"], [1, 2]),
    entry("set-window-option", "setw", ["aFgoqt:u", ""], [1, 2]),
    entry("show-buffer", "showb", ["b:", ""], [0, 0]),
    entry("show-environment", "showenv", ["gt:", "hs"], [0, 1]),
    entry("show-options", "show", ["Agpqst:vw", "H"], [0, 1]),
    entry("show-window-options", "showw", ["gt:v", ""], [0, 1]),
    entry("split-window", "splitw", ["bc:de:fF:hl:p:Pt:vZ", "I"], [0, ANY]),
    entry("start-server", "start", ["", ""], [0, 0]),
];

/// The rest, as `name` or `name/alias`. They decide which prefixes are ambiguous.
const LACKING: &str = "bind-key/bind break-pane/breakp choose-buffer choose-client choose-tree \
    clear-prompt-history/clearphist clock-mode command-prompt confirm-before/confirm copy-mode customize-mode \
    display-menu/menu display-popup/popup display-panes/displayp find-window/findw if-shell/if join-pane/joinp \
    last-pane/lastp last-window/last link-window/linkw list-buffers/lsb list-clients/lsc list-commands/lscm \
    list-keys/lsk lock-client/lockc lock-server/lock lock-session/locks move-pane/movep move-window/movew \
    next-window/next pipe-pane/pipep previous-window/prev refresh-client/refresh respawn-window/respawnw \
    rotate-window/rotatew run-shell/run send-prefix server-access set-hook show-hooks show-messages/showmsgs \
    show-prompt-history/showphist source-file/source suspend-client/suspendc swap-pane/swapp swap-window/swapw \
    switch-client/switchc unbind-key/unbind unlink-window/unlinkw wait-for/wait";

/// The command with this name or alias, or the only one whose name starts so.
pub fn find(word: &str) -> Result<Entry> {
    let word = if matches!(word, "split-pane" | "splitp") { "split-window" } else { word };
    let lacking = LACKING.split(' ').map(|names| names.split_once('/').unwrap_or((names, "")));
    let all = || IMPLEMENTED.iter().map(|entry| (entry.name, entry.alias)).chain(lacking.clone());
    let mut names: Vec<&str> = match all().find(|&(name, alias)| word == name || word == alias) {
        _ if word.is_empty() => Vec::new(),
        Some((name, _)) => vec![name],
        None => all().map(|(name, _)| name).filter(|name| name.starts_with(word)).collect(),
    };
    names.sort_unstable();
    match names[..] {
        [] => Err(refusal(format!("unknown command: {word}"))),
        [name] => IMPLEMENTED.iter().find(|e| e.name == name).copied().ok_or_else(|| not_implemented(name)),
        _ => Err(refusal(format!("ambiguous command: {word}, could be: {}", names.join(", ")))),
    }
}
