use persist_model::holder::{Attach, DetachReason, Request, Response};
use persist_model::{EventKind, Restart, Spec, State};
use persist_session::Input;

use crate::STOP;
use crate::world::{SECOND, World};

#[test]
fn a_stop_and_an_exit_in_either_order_end_the_session_once_and_keep_the_status() {
    for stop_first in [true, false] {
        let mut world = World::with(Restart::Always);
        world.jobs_hang = true;
        let early = stop_first.then(|| world.ask(STOP));
        world.exit(3);
        let stop = early.unwrap_or_else(|| world.ask(STOP));
        world.jobs_hang = false;
        world.pass(SECOND);
        world.exit(3);

        let status = &world.last_report().status;
        assert_eq!((status.state, status.exit.and_then(|exit| exit.code)), (State::Stopped, Some(3)));
        assert_eq!(
            (world.response(stop), world.launches, world.has_exited),
            (Some(&Response::Done), 1, true)
        );
    }
}

#[test]
fn a_kill_shortens_a_stop_that_is_under_way() {
    let mut world = World::new();
    world.ask(STOP);
    assert_eq!(world.ending, Some(30 * SECOND));
    world.ask(Request::Stop { restarting: false, hurry: true });
    assert_eq!(world.ending, Some(Spec::KILL_TIMEOUT));
}

#[test]
fn a_probe_that_hangs_does_not_hold_up_a_stop() {
    let mut world = World::new();
    world.jobs_hang = true;
    world.ask(STOP);
    world.pass(SECOND);
    assert!(world.ending.is_some());
}

#[test]
fn at_a_shutdown_with_no_supervisor_the_report_is_left_before_clients_are_told() {
    let mut world = World::new();
    let viewer = world.attach(Attach::default(), None);
    world.press(viewer, "x");
    world.print("unsaved");
    world.lose_supervisor();
    world.host.shutting_down = Some(true);

    world.feed(Input::Terminate);
    world.exit(1);
    world.pass(2 * SECOND);

    let report = &world.inbox.as_ref().unwrap().report;
    assert_eq!((report.status.state, report.status.exit, report.forget), (State::Interrupted, None, false));
    assert!(report.saved.as_ref().is_some_and(|saved| saved.full));
    assert!(matches!(
        world.response(viewer),
        Some(Response::Detached { why: DetachReason::Ended { .. }, .. })
    ));
}

#[test]
fn a_relaunch_waits_out_the_back_off_and_a_stop_ends_that_wait() {
    let mut world = World::with(Restart::OnFailure);
    world.exit(1);
    world.pass(SECOND / 5);
    assert_eq!((world.launches, world.last_report().status.state), (1, State::Restarting));
    world.pass(SECOND / 10);
    assert_eq!(world.events().pop().unwrap().1, EventKind::Restarted { pid: 7, restarts: 1 });

    world.exit(1);
    world.ask(STOP);
    assert_eq!(
        (world.launches, world.last_report().status.state, world.has_exited),
        (2, State::Stopped, true)
    );
}

#[test]
fn an_idle_session_sets_no_timer() {
    let mut world = World::new();
    world.attach(Attach::default(), None);
    world.print("done");
    world.pass(3 * SECOND);
    assert_eq!(world.session.next_deadline(), None);
}

#[test]
fn a_panic_costs_the_requests_in_progress_and_not_the_program() {
    let mut world = World::new();
    let viewer = world.attach(Attach::default(), None);
    let waiting = world.ask(crate::run("true"));

    // The pty cannot have taken more than there was.
    world.feed(Input::PtyWrote(1000));

    assert!(matches!(world.response(waiting), Some(Response::Fault { .. })));
    world.press(viewer, "ls\r");
    world.print("still here");
    assert_eq!(world.take_typed(), "ls\r");
    assert!(world.shown(viewer).contains("internal error") && world.shown(viewer).ends_with("still here"));
}
