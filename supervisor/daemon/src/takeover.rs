//! Moving another machine id's sessions into this one's state.
//!
//! The first step renames its state folder to `adopting/ID` in ours, so that the sessions never belong to both. Every
//! later step can be repeated, and a supervisor that finds that folder finishes the job. What is left in it at the end,
//! such as the other's log file, is kept as `adopted-ID-TIME`.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use persist_model::{Context, EventKind, Record, Result, SessionName, Survivors, Timestamp};
use persist_system::{Paths, private_dir, write_private};

use crate::inbox;
use crate::layouts::import;
use crate::registry::Slot;
use crate::services::Services;
use crate::store::foreign::Contents;

const STAGING: &str = "adopting";
/// The folders that have an entry for each session.
const BY_SESSION: [&str; 3] = ["logs", "notes", "inbox"];

fn staged(paths: &Paths, machine: &str) -> Paths {
    paths.of_machine(&format!("{}/{STAGING}/{machine}", paths.machine))
}

/// The machines whose sessions have yet to be moved.
pub fn unfinished(paths: &Paths) -> Vec<String> {
    entries(&paths.state().join(STAGING))
        .filter_map(|folder| Some(folder.file_name()?.to_str()?.to_owned()))
        .collect()
}

pub fn begin(paths: &Paths, other: &Paths) -> Result<()> {
    rename(&other.state(), &staged(paths, &other.machine).state())
}

/// Adds to `slots` each session that it puts in the registry, even if it then fails.
pub async fn finish(services: &Services, machine: &str, slots: &mut Vec<Slot>) -> Result<()> {
    let (ours, theirs) = (&services.paths, staged(&services.paths, machine));
    let (from, to) = (theirs.state(), ours.state());
    let spent = from.join("store.spent");
    if theirs.store().exists() {
        for (record, name) in take_sessions(services, machine, slots).await? {
            services.backend.take_declaration(machine, &record.name, &name)?;
        }
        rename(&theirs.store(), &spent)?;
    }
    import::from_files(services, &from).await?;
    take_tmux_helpers(ours, machine)?;
    for folder in BY_SESSION {
        for entry in entries(&from.join(folder)) {
            let target = to.join(folder).join(entry.file_name().unwrap_or_default());
            if !target.exists() {
                rename(&entry, &target)?;
            }
        }
    }
    // The user is told of what was set aside only while it is in our own folder.
    for entry in entries(&from) {
        let name = entry.file_name().unwrap_or_default();
        if name.to_string_lossy().contains(".unreadable-") {
            rename(&entry, &to.join(name))?;
        }
    }
    if spent.exists() {
        fs::remove_dir_all(&spent).context(format!("cannot remove {}", spent.display()))?;
    }
    rename(&from, &to.join(format!("adopted-{machine}-{}", Timestamp::now().0)))
}

/// Stores the sessions that are not here yet. Returns all of them as they were, each with the name that it has now.
async fn take_sessions(
    services: &Services,
    machine: &str,
    slots: &mut Vec<Slot>,
) -> Result<Vec<(Record, SessionName)>> {
    let Services { paths, registry, .. } = services;
    let theirs = &staged(paths, machine);
    let mut contents = Contents::read(theirs, true).await?;
    let mut records = contents.take_records();
    for last in inbox::scan(theirs).into_iter().filter_map(|id| inbox::read(theirs, id)) {
        if !last.report.forget && records.iter().all(|record| record.id != last.record.id) {
            records.push(last.record);
        }
    }
    let has_their_events = registry.continue_events_from(contents.take_events());
    let mut taken = Vec::new();
    for record in records {
        if registry.get(record.id).is_err() {
            let slot = registry.insert(record.clone());
            // Units and processes of this machine must not be taken for the session's.
            slot.update(|Record { name, spec, place, status, .. }| {
                place.iter_mut().for_each(|place| place.instance = name.clone());
                status.survivors = Survivors::default();
                for value in spec.launch.env.values_mut() {
                    if let Some(text) = value.to_str() {
                        *value = relocate(text, paths, machine).into();
                    }
                }
            });
            contents.take_text(record.id).into_iter().for_each(|text| slot.replace_text(text));
            if !has_their_events {
                slot.log(EventKind::Created);
            }
            slots.push(slot);
            registry.commit().await?;
        }
        let name = registry.get(record.id)?.record.name;
        taken.push((record, name));
    }
    // This commits too: on a second try the sessions may be in memory only, and their other copy is about to go.
    import::add(services, contents.take_servers()).await.map(|()| taken)
}

/// A pane's environment names files in the `tmux` folder, which lead its programs to our `tmux`.
fn take_tmux_helpers(paths: &Paths, machine: &str) -> Result<()> {
    for entry in entries(&staged(paths, machine).state().join("tmux")) {
        let name = entry.file_name().unwrap_or_default();
        let target = paths.state().join("tmux").join(name);
        if target.exists() {
            continue;
        }
        if let Ok(script) = fs::read_to_string(&entry) {
            write_private(&entry, relocate(&script, paths, machine).as_bytes()).context(entry.display())?;
        }
        rename(&entry, &target)?;
    }
    Ok(())
}

/// Makes the paths in `text` that lead into the state folder of `machine` lead into ours.
fn relocate(text: &str, paths: &Paths, machine: &str) -> String {
    text.replace(&format!("/persist/{machine}/"), &format!("/persist/{}/", paths.machine))
}

/// Listed at once, so that the caller may move them.
fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).collect::<Vec<_>>().into_iter()
}

/// Makes the folder that `to` is in, and returns when the move would survive a power cut.
fn rename(from: &Path, to: &Path) -> Result<()> {
    to.parent().map_or(Ok(()), private_dir)?;
    let sync =
        |path: &Path| -> io::Result<()> { File::open(path.parent().ok_or(ErrorKind::NotFound)?)?.sync_all() };
    let moved = fs::rename(from, to).and_then(|()| sync(to)).and_then(|()| sync(from));
    moved.context(format!("cannot move {} to {}", from.display(), to.display()))
}
