use persist_model::holder::{Attach, Request, Response, Until};
use persist_session::Input;

use crate::world::{SECOND, World};
use crate::{run, send};

fn at_prompt() -> World {
    let mut world = World::new();
    world.mark("prompt;0");
    world
}

#[test]
fn a_run_goes_on_through_an_upgrade_at_every_step_and_keys_wait_behind_its_line() {
    let mut world = at_prompt();
    let viewer = world.attach(Attach::default(), None);
    let caller = world.ask(run("make"));
    world.press(viewer, "x");
    for mark in ["editor;ready;", "editor;ready;make", "start;make", "prompt;2"] {
        assert_eq!(world.response(caller), None);
        world.upgrade();
        world.mark(mark);
    }
    assert_eq!(world.take_typed(), "\x1emake\x1e\rx");
    assert!(matches!(world.response(caller), Some(Response::Ran(command)) if command.exit_code == Some(2)));
}

#[test]
fn a_run_that_is_cancelled_leaves_nothing_in_the_editor_and_frees_the_turn() {
    let mut world = at_prompt();
    let caller = world.ask(run("make"));
    world.mark("editor;ready;");
    world.ask(send("next", None));

    world.feed(Input::ClientGone(caller));
    world.pass(SECOND / 10);

    assert_eq!(world.take_typed(), "\x1emake\x1e\x03next");
}

#[test]
fn a_send_that_is_cancelled_while_it_waits_is_never_typed() {
    let mut world = World::new();
    world.probe.blocked = false;
    let caller = world.ask(send("rm -r", None));
    world.feed(Input::ClientGone(caller));

    world.probe.blocked = true;
    world.mark("prompt;0");
    world.pass(60 * SECOND);

    assert_eq!(world.take_typed(), "");
}

#[test]
fn input_with_an_id_is_typed_once() {
    let mut world = at_prompt();
    for id in ["a", "a", "b"] {
        let caller = world.ask(send("y", Some(id)));
        world.pass(SECOND / 10);
        assert!(matches!(world.response(caller), Some(Response::Sent { .. })));
    }
    assert_eq!(world.take_typed(), "yy");
}

#[test]
fn idle_is_counted_from_the_last_output() {
    let mut world = World::new();
    let caller = world.ask(Request::Wait { until: Until::Idle { quiet: 2 * SECOND } });
    world.pass(SECOND);
    world.print("more");
    world.pass(SECOND * 19 / 10);
    assert_eq!(world.response(caller), None);
    world.pass(SECOND / 10);
    assert!(matches!(world.response(caller), Some(Response::Happened { .. })));
}

#[test]
fn work_that_hangs_freezes_no_keystroke() {
    let mut world = at_prompt();
    world.jobs_hang = true;
    let viewer = world.attach(Attach::default(), None);
    let status = world.ask(Request::Inspect { usage: true });
    world.pass(SECOND);

    world.press(viewer, "ls");
    world.print("echo");

    assert_eq!(world.take_typed(), "ls");
    assert!(world.shown(viewer).ends_with("echo"));
    assert!(matches!(world.response(status), Some(Response::Inspected { .. })));
}
