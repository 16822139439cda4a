use std::time::Duration;

use persist_model::Restart;
use persist_model::holder::{Attach, Control};
use persist_session::Input;

use crate::numbers;
use crate::world::{SECOND, World};

const SLOW: Option<usize> = Some(20_000);

#[test]
fn a_slow_viewer_slows_nobody_and_skips_ahead_with_a_mark() {
    for read_only in [true, false] {
        let mut world = World::new();
        let typed_at = world.attach(Attach::default(), None);
        world.press(typed_at, "\r");
        let slow = world.attach(Attach { read_only, ..Attach::default() }, SLOW);

        assert_eq!(world.flood(&numbers(60_000)), Duration::ZERO);
        world.pass(4 * SECOND);

        assert!(world.shown(typed_at).ends_with(&numbers(60_000)));
        let shown = world.shown(slow);
        assert!(shown.contains("skipped") && shown.contains("60000") && !shown.contains("\x1b[3J"));
    }
}

#[test]
fn a_viewer_that_is_only_a_little_behind_gets_every_byte() {
    let mut world = World::new();
    let slow = world.attach(Attach::default(), SLOW);
    world.flood(&numbers(15_000));
    world.pass(6 * SECOND);
    assert!(world.shown(slow).ends_with(&numbers(15_000)));
}

#[test]
fn the_terminal_that_is_typed_at_sets_the_pace_unless_it_stalls() {
    for (speed, seconds) in [(SLOW, 18), (Some(0), 1)] {
        let mut world = World::new();
        let viewer = world.attach(Attach::default(), speed);
        world.press(viewer, "\r");

        assert_eq!(world.flood(&numbers(60_000)).as_secs(), seconds);
        world.pass(3 * SECOND);
        assert_eq!(world.shown(viewer).ends_with(&numbers(60_000)), speed == SLOW);
    }
}

#[test]
fn a_terminals_answer_in_time_is_the_only_one() {
    let mut world = World::new();
    let viewer = world.attach(Attach::default(), None);
    // It skips the query that it does not know.
    world.print("\x1b[?u\x1b[c");
    world.press(viewer, "\x1b[?62c");
    world.pass(3 * SECOND);
    assert_eq!(world.take_typed(), "\x1b[?62c");
}

#[test]
fn a_query_to_a_dead_link_is_answered_and_the_late_answer_is_dropped() {
    let mut world = World::new();
    let viewer = world.attach(Attach::default(), None);
    world.print("\x1b]11;?\x07\x1b[6n");
    world.pass(SECOND);
    assert!(world.take_typed().ends_with("\x1b[1;1R"));
    world.print("\x1b[5n");
    assert_eq!(world.take_typed(), "\x1b[0n", "the terminal is not asked while it is late");

    world.press(viewer, "a\x1b]11;rgb:0/0/0\x07\x1b[9;9Rb");
    assert_eq!(world.take_typed(), "ab");
    world.print("\x1b[6n");
    world.press(viewer, "\x1b[2;2R");
    assert_eq!(world.take_typed(), "\x1b[2;2R");
}

#[test]
fn a_query_to_a_terminal_that_goes_away_is_answered_at_once() {
    for killed in [false, true] {
        let mut world = World::new();
        let client = world.attach(Attach::default(), None);
        world.print("\x1b[6n");
        world.feed(if killed {
            Input::ClientGone(client)
        } else {
            Input::Control { client, control: Control::Detach }
        });
        assert_eq!(world.take_typed(), "\x1b[1;1R");
    }
}

#[test]
fn a_late_answer_is_dropped_however_reads_cut_it_and_escape_still_arrives() {
    let answers = "\x1bP>|term\x1b\\\x1b[7;7R";
    for cut in 1..answers.len() {
        let mut world = World::new();
        let viewer = world.attach(Attach::default(), None);
        world.print("\x1b[>q\x1b[6n\x1b[c");
        world.pass(SECOND);
        world.take_typed();

        [&answers[..cut], &answers[cut..], "\x1b"].iter().for_each(|part| world.press(viewer, part));
        world.pass(SECOND);

        assert_eq!(world.take_typed(), "\x1b", "cut at {cut}");
    }
}

#[test]
fn one_runs_query_is_not_answered_to_the_next() {
    let mut world = World::with(Restart::Always);
    let viewer = world.attach(Attach::default(), None);
    world.print("\x1b[6n");
    world.exit(0);
    world.pass(2 * SECOND);
    world.press(viewer, "\x1b[7;7R");
    assert_eq!((world.launches, world.take_typed()), (2, String::new()));
}

#[test]
fn a_terminal_that_had_caught_up_through_direct_writes_can_still_skip() {
    let mut world = World::new();
    let viewer = world.attach(Attach::default(), None);
    world.print(numbers(4000));
    world.feed(Input::PtyOutput { bytes: b"direct", written: Some((viewer, 6)) });
    world.screens.get_mut(&viewer).unwrap().speed = Some(0);
    world.flood(&numbers(60_000));
    world.pass(2 * SECOND);
    world.screens.get_mut(&viewer).unwrap().speed = None;
    world.pass(SECOND);
    assert!(world.shown(viewer).contains("60000") && !world.shown(viewer).contains("internal error"));
}
