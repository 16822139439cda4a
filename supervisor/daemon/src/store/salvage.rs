//! Opening a store that may be damaged. It is then built anew from its backup, or else from what sled can still read.

use std::fs;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use persist_model::{Record, Timestamp};
use persist_system::Paths;
use persist_wire::frame;

use super::changes::{self, Entries, Key};
use super::database::{self, CURRENT, Database, OpenError};
use super::{backup, disk};

const SET_ASIDE: &str = "store.unreadable-";
/// An empty file beside the store, whose presence makes commands warn that the backup was used.
const RESTORED: &str = "store.restored";
/// The cause of damage after which sled must not be given the files again.
pub const STALLED: &str = "reading it never ended";

/// The database, and whether it is a new one in place of a damaged one.
pub fn open(paths: &Paths) -> Result<(Database, bool), OpenError> {
    let store = paths.store();
    let opened = Database::prepare(&store).and_then(|()| match fs::read(marker(paths)) {
        Ok(cause) => Err(OpenError::Unreadable(String::from_utf8_lossy(&cause).into_owned())),
        Err(_) => Ok(Database::open(&store)?),
    });
    match opened {
        Err(OpenError::Unreadable(cause)) => {
            tracing::error!("the store is unreadable ({cause})");
            if !marker(paths).exists() {
                note_damage(paths, &cause);
            }
            recover(paths).map_err(OpenError::Unavailable)?;
            Ok((Database::open(&store)?, true))
        }
        opened => opened.map(|database| (database, false)),
    }
}

/// The file with the cause of the damage. It is in the database's folder, so that both are replaced in one step.
fn marker(paths: &Paths) -> PathBuf {
    paths.store().join(CURRENT).join("DAMAGED")
}

/// Has the next supervisor recover the store.
pub fn note_damage(paths: &Paths, cause: &str) {
    if let Err(error) = fs::write(marker(paths), cause) {
        tracing::error!("cannot mark the store as damaged: {error}");
    }
}

/// Fails if the store awaits a recovery for which there is no room.
pub fn require_room(paths: &Paths) -> io::Result<()> {
    if !marker(paths).exists() {
        return Ok(());
    }
    let store = paths.store();
    let size = disk::size(&store.join(CURRENT).join("slabs")).unwrap_or(0);
    disk::require_quota(&store, database::room_to_build(size))
}

fn recover(paths: &Paths) -> io::Result<()> {
    require_room(paths)?;
    let store = paths.store();
    let aside = paths.state().join(format!("{SET_ASIDE}{}", Timestamp::now().0));
    if store.is_file() {
        fs::create_dir_all(&aside)?;
        fs::rename(&store, aside.join("store"))?;
        fs::create_dir(&store)?;
    }
    let backup = backup::entries(&store.join(CURRENT), changes::everything())
        .inspect_err(|error| tracing::warn!("cannot use the store's backup: {error}"));
    let is_restored = backup.is_ok();
    let has_stalled = fs::read(marker(paths)).is_ok_and(|cause| cause == STALLED.as_bytes());
    let entries = backup.unwrap_or_else(|_| if has_stalled { Entries::new() } else { salvage(&store) });
    database::build(&store, entries.into_iter().map(|(key, value)| Ok((key, value.into_vec()))))?;
    database::write_format(&store)?;
    // The damaged files are kept only if they may hold more, since `kill` and `clear` cannot reach into them.
    if is_restored {
        fs::write(paths.state().join(RESTORED), "")?;
        database::replace(&store, None)
    } else {
        fs::create_dir_all(&aside)?;
        database::replace(&store, Some(&aside.join(CURRENT)))
    }
}

fn salvage(store: &Path) -> Entries {
    let mut open = None;
    let mut read = |range: Range<Key>| -> Entries {
        let Some(database) = open.take().or_else(|| Database::open_unchecked(store, None).ok()) else {
            return Entries::new();
        };
        let mut entries = Entries::new();
        // After one bad read, sled refuses every other until it is opened again.
        match database.read_into(range, &mut entries) {
            Ok(()) => open = Some(database),
            Err(_) => database.close(),
        }
        entries
    };
    let records = read(changes::all_of(changes::RECORD));
    let ids =
        records.values().filter_map(|bytes| frame::from_bytes::<Record>(bytes).ok()).map(|record| record.id);
    let ranges = ids.map(changes::text_of).chain([changes::all_of(changes::EVENTS)]);
    let mut entries: Entries = ranges.flat_map(read).collect();
    entries.extend(records);
    open.into_iter().for_each(Database::close);
    entries
}

/// A line for each recovery, until the user removes what it left.
pub fn notices(paths: &Paths) -> Vec<String> {
    let notice = |entry: fs::DirEntry| {
        let (name, path) = (entry.file_name(), entry.path());
        let path = path.display();
        if name == RESTORED {
            Some(format!(
                "a damaged store was restored from its last good copy; remove {path} to dismiss this"
            ))
        } else {
            name.to_string_lossy().starts_with(SET_ASIDE).then(|| {
                format!("an unreadable store was set aside as {path}; remove it when you no longer want it")
            })
        }
    };
    fs::read_dir(paths.state()).into_iter().flatten().flatten().filter_map(notice).collect()
}
