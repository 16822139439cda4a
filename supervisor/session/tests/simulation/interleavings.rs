//! Seeded random orders of everything that can happen to a session.

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;
use persist_model::holder::{Attach, Control, Request, Response, Until};
use persist_model::{EventKind, FaultKind, Restart, Size};
use persist_session::{ClientId, Input};

use crate::world::{SECOND, World};
use crate::{STOP, numbers, run, send};

const MARKS: &[&str] =
    &["prompt;0", "editor;ready;", "editor;ready;true", "editor;ready;other", "start;true", "end;1"];

/// Does one thing. `open` are the clients that are owed a last response.
fn act(world: &mut World, random: &mut Rng, open: &mut BTreeSet<ClientId>) {
    let anyone = random.choice(open.iter().copied());
    let viewer = random.choice(world.screens.keys().copied());
    let size = Size { cols: random.u16(1..100), rows: random.u16(1..40) };
    match random.u8(..24) {
        0 | 1 => {
            let options = Attach { read_only: random.bool(), size: Some(size), ..Attach::default() };
            open.insert(world.attach(options, random.choice([None, Some(0), Some(20_000)]).unwrap()));
        }
        2..=5 => {
            let waits = [Until::Exit, Until::Prompt, Until::Input, Until::Idle { quiet: SECOND }]
                .map(|until| Request::Wait { until });
            let others = [
                send("x", None),
                send("y", Some("id")),
                run("true"),
                Request::Clear,
                Request::Detach,
                Request::Inspect { usage: false },
            ];
            open.insert(world.ask(random.choice([&waits[..], &others].concat()).unwrap()));
        }
        6 => anyone
            .filter(|client| open.remove(client))
            .into_iter()
            .for_each(|client| world.feed(Input::ClientGone(client))),
        7 => viewer
            .into_iter()
            .for_each(|client| world.feed(Input::Control { client, control: Control::Resize { size } })),
        8 => viewer.into_iter().for_each(|client| world.press(client, "k\r")),
        9..=12 if world.has_program => world.mark(random.choice(MARKS).unwrap()),
        13 if world.has_program => _ = world.flood(&numbers(random.u32(..9000))),
        14 if world.has_program => world.print("\x1b[5n"),
        15 if world.has_program && random.u8(..4) == 0 => world.exit(random.i32(0..2)),
        16 => world.jobs_hang = random.u8(..3) == 0,
        17 => world.supervisor_frozen = random.u8(..3) == 0,
        18 if random.bool() => world.lose_supervisor(),
        18 => world.new_supervisor(),
        19 if world.session.can_upgrade() && world.jobs.is_empty() => world.upgrade(),
        20 if random.u8(..8) == 0 => world.feed(Input::Terminate),
        21 => world.probe.blocked = random.bool(),
        _ => world.pass(Duration::from_millis(random.u64(..1500))),
    }
}

#[test]
fn whatever_the_order_every_client_is_answered_once_and_the_end_is_reported() {
    for seed in 0..200 {
        println!("seed {seed}");
        let mut random = Rng::with_seed(seed);
        let mut world =
            World::with(random.choice([Restart::No, Restart::OnFailure, Restart::Always]).unwrap());
        let mut open = BTreeSet::new();
        for _ in 0..80 {
            if !world.has_exited {
                act(&mut world, &mut random, &mut open);
            }
            let deadline = world.session.next_deadline().filter(|_| !world.has_exited);
            assert!(
                deadline.is_none_or(|deadline| deadline.0 + SECOND / 50 > world.elapsed),
                "the loop would spin"
            );
        }
        world.jobs_hang = false;
        world.ask(STOP);
        for _ in 0..12 {
            world.pass(SECOND);
            world.exit(0);
        }

        assert!(world.has_exited && !world.has_program && !world.last_report().status.state.is_live());
        for client in open {
            let last = world
                .responses
                .iter()
                .filter(|(to, response)| *to == client && *response != Response::Attached);
            assert_eq!(last.count(), 1, "{client:?}");
        }
        let panicked = |(_, response): &(_, Response)| matches!(response, Response::Fault { fault } if fault.kind == FaultKind::Failed);
        assert!(
            !world.responses.iter().any(panicked)
                && !world.screens.keys().any(|client| world.shown(*client).contains("internal"))
        );
        let events = world.events();
        assert!(events.iter().map(|(number, _)| *number).eq(1..=events.len() as u64), "{events:?}");
        let count = |wanted: fn(&EventKind) -> bool| events.iter().filter(|(_, event)| wanted(event)).count();
        assert_eq!(
            count(|event| matches!(event, EventKind::Started { .. } | EventKind::Restarted { .. })),
            world.launches as usize
        );
        assert_eq!(
            count(|event| matches!(event, EventKind::CommandStarted { .. })),
            count(|event| matches!(event, EventKind::CommandFinished { .. }))
        );
        assert!(world.take_typed().matches('y').count() <= 1, "input with an id was typed twice");
    }
}
