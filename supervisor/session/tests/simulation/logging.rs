//! When the log's files and the store are written.

use std::time::Duration;

use persist_model::holder::{Request, Response};

use crate::world::{SECOND, World};

fn logged(world: &World) -> String {
    world.log.iter().map(|write| String::from_utf8_lossy(&write.records)).collect()
}

fn lines(count: usize) -> String {
    (0..count).map(|number| format!("{number:098}\r\n")).collect()
}

#[test]
fn under_a_spinner_the_log_is_never_two_seconds_behind_and_the_store_is_seldom_written() {
    let mut world = World::new();
    let mut saved_at = Duration::ZERO;
    for frame in 0..3000 {
        let before = world.log.len();
        world.print(format!("\r{frame}"));
        world.pass(SECOND / 10);
        saved_at = if world.log.len() > before { world.elapsed } else { saved_at };
        assert!(world.elapsed - saved_at < 2 * SECOND);
    }
    let checkpoints = |world: &World| world.reports.iter().filter(|report| report.saved.is_some()).count();
    let during = checkpoints(&world);
    assert!(during <= 9 && world.log.len() <= 200 && logged(&world).is_empty(), "{during}");

    world.pass(61 * SECOND);

    assert_eq!(checkpoints(&world), during + 1, "the store never got the last frame");
    world.pass(600 * SECOND);
    assert_eq!(world.session.next_deadline(), None);
}

#[test]
fn a_flood_waits_for_a_slow_disk_but_not_for_one_that_hangs() {
    let mut world = World::new();
    world.jobs_hang = true;

    let waited = world.flood(&lines(120_000));

    assert!((4 * SECOND..6 * SECOND).contains(&waited), "{waited:?}");
    world.jobs_hang = false;
    world.pass(2 * SECOND);
    assert!(logged(&world).starts_with(&lines(119_900)));
}

#[test]
fn what_a_full_disk_refused_is_written_when_there_is_room_and_is_in_the_store_meanwhile() {
    let mut world = World::new();
    world.disk_full = true;
    world.print(lines(900));
    world.pass(2 * SECOND);
    world.print("more");
    world.pass(2 * SECOND);
    let saved = world.reports.iter().rfind(|report| report.saved.is_some()).unwrap().saved.clone();
    let mut stored =
        persist_transcript::Transcript::copied(world.session.record(), saved.unwrap(), None).unwrap();
    assert_eq!(stored.terminal.history_mut().recent().first(), 0);
    assert!(world.log.len() <= 2, "it is tried again without pause");

    (world.disk_full, world.log) = (false, Vec::new());
    world.pass(11 * SECOND);

    assert!(logged(&world).starts_with(&lines(800)));
}

#[test]
fn a_clear_deletes_a_log_that_could_not_be_written() {
    let mut world = World::new();
    world.disk_full = true;
    world.print(lines(900));
    world.pass(2 * SECOND);
    world.disk_full = false;

    let client = world.ask(Request::Clear);

    assert!(world.response(client) == Some(&Response::Done) && world.log.last().unwrap().wipes);
}

#[test]
fn neither_a_clear_nor_the_end_is_confirmed_while_the_log_is_being_written() {
    let mut world = World::new();
    world.print(lines(900));
    world.jobs_hang = true;
    let client = world.ask(Request::Clear);
    world.pass(SECOND);
    assert_eq!(world.response(client), None);
    world.jobs_hang = false;
    world.pass(SECOND);
    assert!(
        world.response(client) == Some(&Response::Done) && world.log[0].wipes && logged(&world).is_empty()
    );

    world.print(lines(900));
    world.exit(0);

    assert!(logged(&world).contains(&lines(800)) && !world.last_report().status.state.is_live());
}
