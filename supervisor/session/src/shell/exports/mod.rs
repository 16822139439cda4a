//! What the user has exported, told from the reports that the hooks write at each prompt.
//!
//! Only differences are kept. A later run reads the start-up files as they are then, and gets these on top.

mod direnv;
mod report;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use persist_model::{OsText, is_restorable, looks_secret};
use report::{Author, Reader};
use serde::{Deserialize, Serialize};

type Environment = BTreeMap<OsText, OsText>;

/// What to do to one variable in a new shell.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Export {
    Unset,
    Set(OsText),
    /// The user added to a list of folders, whose own value may be another by now.
    Around {
        prefix: OsText,
        suffix: OsText,
    },
}

/// It has no secrets, so it may be stored.
pub type SavedExports = BTreeMap<OsText, Export>;

#[derive(Default, Serialize, Deserialize)]
pub struct Exports {
    reader: Reader,
    latest: Option<Environment>,
    /// Each variable that the user has changed, with its value before and after.
    changes: BTreeMap<OsText, [Option<OsText>; 2]>,
    /// What a holder that crashed had saved.
    earlier: SavedExports,
    /// The shell has come to a prompt, so the changes include those that were restored.
    is_complete: bool,
}

impl Exports {
    /// For a shell that is already running.
    pub fn continuing(earlier: SavedExports) -> Self {
        Self { earlier, ..Self::default() }
    }

    /// Takes the next bytes that the hooks have written.
    pub fn feed(&mut self, bytes: &[u8]) {
        for (author, mut now) in self.reader.feed(bytes) {
            direnv::unload(&mut now);
            if let (Author::User, Some(latest)) = (author, &self.latest) {
                let names: BTreeSet<&OsText> = latest.keys().chain(now.keys()).collect();
                for name in names.into_iter().filter(|name| latest.get(name) != now.get(name)) {
                    let before =
                        self.changes.remove(name).map_or(latest.get(name).cloned(), |[before, _]| before);
                    self.changes.insert(name.clone(), [before, now.get(name).cloned()]);
                }
                self.is_complete = true;
            }
            self.latest = Some(now);
        }
    }

    /// The shell's directory as it spells it, at its last prompt.
    pub fn directory(&self) -> Option<&OsText> {
        self.latest.as_ref()?.get(&"PWD".into())
    }

    pub fn forget(&mut self) {
        self.changes.clear();
        self.earlier.clear();
    }

    /// `None` while what an earlier run saved is still the better answer.
    pub fn saved(&self) -> Option<SavedExports> {
        let mut saved = self.is_complete.then(|| self.earlier.clone())?;
        for (name, [before, after]) in self.changes.iter().filter(|(name, _)| is_restorable(name)) {
            let is_relative = saved.remove(name).is_none();
            let export = match after {
                _ if before == after && is_relative => continue,
                Some(after) if looks_secret(name, after) => continue,
                Some(after) => before
                    .as_ref()
                    .filter(|_| is_relative && name.as_bytes().ends_with(b"PATH"))
                    .and_then(|before| around(before, after))
                    .unwrap_or_else(|| Export::Set(after.clone())),
                None => Export::Unset,
            };
            saved.insert(name.clone(), export);
        }
        Some(saved)
    }
}

/// `None` unless the list `after` has all of the list `before` in one piece.
fn around(before: &OsStr, after: &OsStr) -> Option<Export> {
    let padded = |list: &OsStr| [b":", list.as_bytes(), b":"].concat();
    let start = memchr::memmem::rfind(&padded(after), &padded(before)).filter(|_| !before.is_empty())?;
    let (prefix, suffix) = (&after.as_bytes()[..start], &after.as_bytes()[start + before.len()..]);
    Some(Export::Around { prefix: text(prefix), suffix: text(suffix) })
}

fn text(bytes: &[u8]) -> OsText {
    OsStr::from_bytes(bytes).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn saved_after(reports: &[&str]) -> String {
        let mut exports = Exports::default();
        for report in reports {
            let bytes = format!("\0{}\0end\0", report.replace(' ', "\0"));
            bytes.as_bytes().chunks(3).for_each(|piece| exports.feed(piece));
        }
        let describe = |(name, export): (OsText, Export)| match export {
            Export::Unset => format!("-{name}"),
            Export::Set(value) => format!("{name}={value}"),
            Export::Around { prefix, suffix } => format!("{name}={prefix}*{suffix}"),
        };
        exports.saved().unwrap().into_iter().map(describe).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn only_what_the_user_changed_and_left_changed_is_saved() {
        let reports = [
            "other GONE=1 BACK=1 PATH=/bin LANG=a",
            "user BACK=2 PATH=/a:/bin:/b NEW=1 LANG=a GH_TOKEN=x",
            "other BACK=2 PATH=/a:/bin:/b NEW=1 LANG=b GH_TOKEN=x",
            "user BACK=1 PATH=/a:/bin:/b NEW=1 LANG=b GH_TOKEN=x SHLVL=2",
        ];
        assert_eq!(saved_after(&reports), "-GONE NEW=1 PATH=/a:*:/b");
    }

    #[test]
    fn a_list_is_matched_by_whole_folders() {
        assert_eq!(saved_after(&["other PATH=/bin", "user PATH=/usr/bin"]), "PATH=/usr/bin");
    }
}
