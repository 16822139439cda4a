//! Sessions that a new machine id hides, and `persist adopt`.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use persist_testkit::{Instance, MARKS, Persist, assert_contains, eventually, print_mark};

use crate::instance;
use crate::store::wait_stored;

pub const OLD: &str = "0123456789abcdef0123456789abcdef";

/// Ends everything, and leaves the state as another machine id's. Returns that folder, and this machine's.
pub fn change_machine_id(persist: &Instance) -> (PathBuf, PathBuf) {
    persist.crash();
    let ours = persist.state_dir();
    let theirs = ours.with_file_name(OLD);
    fs::rename(&ours, &theirs).unwrap();
    (theirs, ours)
}

fn with_one_session() -> Instance {
    let persist = instance();
    persist.start("job", "echo precious");
    wait_stored(&persist, "job");
    persist
}

#[test]
fn list_and_doctor_tell_of_hidden_sessions_and_one_command_brings_all_of_them_back() {
    let persist = with_one_session();
    persist.start("live", &format!("{}; sleep 600", print_mark(MARKS[0])));
    persist.wait_saved("live", MARKS[0]);
    persist.ok("tmux new-session -d -s work -n editor sleep 600");
    let (id, events) =
        (persist.status("job")["id"].as_str().unwrap().to_owned(), persist.ok("events --since 0"));
    let (theirs, ours) = change_machine_id(&persist);
    persist.write(theirs.join("notes").join(&id).join("extra").to_str().unwrap(), "");
    persist.write(theirs.join("logs").join(&id).join("extra").to_str().unwrap(), "");
    let link = |machine: &str| {
        persist
            .home()
            .join(format!(".config/systemd/user/persist-boot@{machine}.target.wants/persist@job.service"))
    };
    fs::create_dir_all(link(OLD).parent().unwrap()).unwrap();
    symlink("../persist@.service", link(OLD)).unwrap();

    let command = format!("persist adopt {OLD}");
    assert_contains!(persist.run("list").failed(0), "3 sessions", command);
    assert_contains!(persist.run("doctor").stdout, "3 sessions", command);
    assert!(persist.names().is_empty());

    assert_contains!(persist.ok("adopt"), "job (exited)", "live (interrupted)");

    persist.crash();
    assert_eq!(persist.run("list").failed(0), "");
    assert_contains!(persist.read("job"), "precious");
    assert!(persist.ok("events --since 0").starts_with(&events));
    assert!(["notes", "logs"].iter().all(|folder| ours.join(folder).join(&id).join("extra").exists()));
    assert!(link(ours.file_name().unwrap().to_str().unwrap()).is_symlink() && !link(OLD).is_symlink());
    let pane = persist.names().into_iter().find(|name| name != "job" && name != "live").unwrap();
    persist.ok(&format!("start {pane}"));
    assert_eq!(persist.ok("tmux list-windows -t work -F '#W'"), "editor\n");
    assert_contains!(persist.read("live"), MARKS[0]);
    persist.ok("kill live");
    eventually("no copy of the secret to be left", || !persist.is_stored(MARKS[0]));
    assert_contains!(persist.fails("adopt"), "no other machine");
}

#[test]
fn sessions_and_panes_that_are_here_already_stay_as_they_are() {
    let persist = with_one_session();
    persist.ok("tmux new-session -d -s theirs sleep 600");
    change_machine_id(&persist);
    persist.start("job", "echo newer; sleep 600");
    persist.ok("tmux new-session -d -s ours sleep 600");

    persist.ok(&format!("adopt {OLD}"));

    let names = persist.names();
    assert_eq!(names.len(), 4);
    assert_contains!(persist.read(names.iter().find(|name| name.starts_with("job-")).unwrap()), "precious");
    persist.wait_output("job", "newer");
    assert_eq!(persist.ok("tmux list-sessions -F '#S'"), "ours\n");
}

#[test]
fn a_host_that_shares_the_home_folder_is_not_mentioned_and_not_robbed() {
    let persist = with_one_session();
    let (theirs, _) = change_machine_id(&persist);
    let is_mentioned = || (persist.run("list").stderr + &persist.run("doctor").stdout).contains("adopt");

    let lock = File::open(theirs.join("lock")).unwrap();
    lock.lock().unwrap();
    assert!(!is_mentioned());
    assert_contains!(persist.fails("adopt --force"), "in use");
    lock.unlock().unwrap();

    assert!(is_mentioned());
    persist.ok("adopt --ignore");
    assert!(!is_mentioned());

    let index =
        File::open(fs::read_dir(theirs.join("store/db/metadata")).unwrap().next().unwrap().unwrap().path());
    index.unwrap().set_modified(SystemTime::now() + Duration::from_secs(1)).unwrap();
    assert_contains!(persist.fails("adopt"), "another host", "--force");
    assert_contains!(persist.fails("adopt ../persist --force"), "no other machine");
    assert!(persist.names().is_empty());

    persist.ok("adopt --force");
    assert_eq!(persist.names(), ["job"]);
}

#[test]
fn a_store_with_no_last_good_copy_is_adopted_and_a_newer_one_is_left_alone() {
    let persist = with_one_session();
    let (theirs, _) = change_machine_id(&persist);
    fs::remove_file(theirs.join("store/db/backup")).unwrap();
    let format = fs::read(theirs.join("store/FORMAT")).unwrap();
    assert_contains!(persist.run("list").stderr, "persist adopt");

    fs::write(theirs.join("store/FORMAT"), "999\n").unwrap();
    assert_contains!(persist.fails("adopt"), "newer persist");
    fs::write(theirs.join("store/FORMAT"), format).unwrap();
    persist.ok("adopt");

    assert_contains!(persist.read("job"), "precious");
}
