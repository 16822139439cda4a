use persist_model::holder::{Attach, Receipt};
use persist_model::{EventKind, State};
use persist_session::Input;

use crate::world::{SECOND, World};

fn checkpoints(world: &World) -> Vec<bool> {
    world.reports.iter().filter_map(|report| Some(report.saved.as_ref()?.full)).collect()
}

#[test]
fn after_a_lost_receipt_the_next_supervisor_gets_the_events_again_and_a_full_checkpoint() {
    let mut world = World::new();
    world.pass(3 * SECOND);
    world.supervisor_frozen = true;
    world.attach(Attach::default(), None);
    world.print("text");
    world.pass(SECOND);
    assert_eq!(checkpoints(&world), [true, false]);

    world.lose_supervisor();
    world.reports.clear();
    world.new_supervisor();

    assert_eq!(
        (checkpoints(&world), world.events()),
        (vec![true], vec![(3, EventKind::Attached { clients: 1 })])
    );
}

#[test]
fn a_slow_disk_delays_checkpoints_and_not_facts() {
    let mut world = World::new();
    world.supervisor_frozen = true;
    for _ in 0..3 {
        world.print("text");
        world.pass(SECOND);
    }
    world.attach(Attach::default(), None);
    assert_eq!((checkpoints(&world).len(), world.last_report().live.as_ref().unwrap().clients.len()), (1, 1));

    world.supervisor_frozen = false;
    world.pass(SECOND);
    assert_eq!(checkpoints(&world).len(), 2);
}

#[test]
fn a_full_disk_gets_no_checkpoints_until_the_supervisor_links_anew() {
    let mut world = World::new();
    world.supervisor_frozen = true;
    world.pass(SECOND);
    for _ in 0..std::mem::take(&mut world.receipts_owed) {
        world.feed(Input::Receipt { client: world.link, receipt: Receipt { stored: false } });
    }
    world.supervisor_frozen = false;
    world.reports.clear();

    world.print("text");
    world.pass(3 * SECOND);
    assert_eq!(checkpoints(&world), [false; 0]);
    world.new_supervisor();
    assert_eq!(checkpoints(&world), [true]);
}

#[test]
fn a_supervisor_is_called_only_when_there_is_news_and_ever_more_rarely() {
    let mut world = World::new();
    world.pass(3 * SECOND);
    world.lose_supervisor();
    world.pass(10 * SECOND);
    assert_eq!(world.supervisor_calls, 0);

    world.print("text");
    world.pass(60 * SECOND);
    assert_eq!(world.supervisor_calls, 10);
}

#[test]
fn the_end_goes_to_the_inbox_only_if_no_receipt_comes() {
    for frozen in [false, true] {
        let mut world = World::new();
        world.supervisor_frozen = frozen;
        world.exit(0);
        world.pass(5 * SECOND);
        assert_eq!(
            (world.inbox.is_some(), world.last_report().status.state, world.has_exited),
            (frozen, State::Exited, true)
        );
    }
}
