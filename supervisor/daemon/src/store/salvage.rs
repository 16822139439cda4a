//! Opening a store that may be damaged: it is then set aside whole, and what can still be read is kept.

use std::fs;
use std::io;
use std::ops::Range;
use std::path::Path;

use persist_protocol::{Paths, Record, Timestamp, frame};

use super::changes::{self, Changes, Entries, Key};
use super::database::{Database, OpenError};

const SET_ASIDE: &str = "store.unreadable-";
/// Left in the store by a supervisor that came upon damage, for the next one to act on.
const DAMAGED: &str = "DAMAGED";

/// The database, and if it is a new one in place of a damaged one, what that still had.
pub fn open(paths: &Paths) -> Result<(Database, Option<Changes>), OpenError> {
    let store = paths.store();
    let (cause, salvaged) = match Database::open(&store) {
        Ok(database) => match check(&database, &store).map_err(OpenError::from) {
            Ok(()) => return Ok((database, None)),
            Err(OpenError::Unreadable(cause)) => (cause, salvage(database, &store)),
            Err(other) => return Err(other),
        },
        Err(OpenError::Unreadable(cause)) => (cause, Changes::default()),
        Err(other) => return Err(other),
    };
    let aside = paths.state().join(format!("{SET_ASIDE}{}", Timestamp::now().0));
    tracing::error!("the store is unreadable ({cause}); moving it to {}", aside.display());
    fs::rename(&store, aside).map_err(OpenError::Unavailable)?;
    Ok((Database::open(&store)?, Some(salvaged)))
}

/// Histories are too big to read at every start, so damage to one is found when it is used.
fn check(database: &Database, store: &Path) -> io::Result<()> {
    if store.join(DAMAGED).exists() {
        return Err(io::Error::new(io::ErrorKind::InvalidData, "part of it is damaged"));
    }
    database.check_whole()?;
    [changes::RECORD, changes::EVENTS]
        .into_iter()
        .try_for_each(|kind| database.read(changes::all_of(kind)).map(drop))
}

/// If `error` means damage, has the next supervisor set the store aside. Returns whether it does.
pub fn note_damage(paths: &Paths, error: &io::Error) -> bool {
    let damaged = matches!(error.kind(), io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof);
    if damaged {
        _ = fs::write(paths.store().join(DAMAGED), "");
    }
    damaged
}

fn salvage(database: Database, store: &Path) -> Changes {
    database.close();
    let mut open = None;
    let mut read = |range: Range<Key>| -> Entries {
        let Some(database) = open.take().or_else(|| Database::open(store).ok()) else {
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
    let mut put: Entries = ranges.flat_map(read).collect();
    put.extend(records);
    open.into_iter().for_each(Database::close);
    Changes { put, ..Changes::default() }
}

/// A line for each unreadable store that was set aside, until the user removes it.
pub fn set_aside_notices(paths: &Paths) -> Vec<String> {
    let entries = fs::read_dir(paths.state()).into_iter().flatten().flatten();
    let aside = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(SET_ASIDE));
    let notice = |entry: fs::DirEntry| {
        let path = entry.path();
        format!(
            "an unreadable store was set aside as {}; remove it when you no longer want it",
            path.display()
        )
    };
    aside.map(notice).collect()
}
