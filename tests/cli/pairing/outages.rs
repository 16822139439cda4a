//! An attach goes on through whatever happens to the link.

use persist_testkit::{Persist, Terminal, assert_contains, process};

use super::{LAPTOP, World};

const DOWN: &str = "lost the link to box";

/// Types one line before, during and after an outage. Each key must arrive once, and nothing is painted twice.
fn survives(break_link: impl FnOnce(&mut World, &Terminal), mend: impl FnOnce(&mut World)) {
    let mut world = World::paired();
    let mut terminal = world.attach("dev");
    terminal.run("seq 1000 1999");
    terminal.enter("until [ -e go ]; do sleep 0.02; done; seq 5000 5099; read line; echo \"got $line.\"");
    world.host.wait_until("dev", |status| status["active_command"].is_object());
    terminal.send("before ");
    terminal.wait_for("before");

    break_link(&mut world, &terminal);
    terminal.send("during ");
    crate::go(&world.host);
    world.host.wait_output("dev", "5099\n");
    mend(&mut world);
    terminal.enter("after");

    let text = terminal.wait_for("got before during after.");
    assert_contains!(text, crate::seq(5001..=5099), crate::seq(1000..=1999));
    assert!(!text.contains(DOWN) && text.matches("\n1990\n").count() == 1, "{text}");
    assert_eq!(terminal.count_raw("1500"), 1);
    assert_eq!(world.host.status("dev")["clients"], 1);
    terminal.detach();
}

#[test]
#[ignore = "needs root: tests/run remote"]
fn a_silent_link() {
    let cut = |world: &mut World, terminal: &Terminal| {
        world.router.cut(LAPTOP);
        terminal.wait_for(DOWN);
    };
    survives(cut, |world| world.router.mend());
}

#[test]
#[ignore = "needs root: tests/run remote"]
fn a_change_of_address() {
    survives(|world, _| world.laptop.move_to(LAPTOP, 99), |_| {});
}

#[test]
#[ignore = "needs root: tests/run remote"]
fn a_restart_of_the_relay() {
    let stop = |world: &mut World, terminal: &Terminal| {
        world.relay = None;
        terminal.wait_for(DOWN);
    };
    survives(stop, |world| world.relay = Some(world.router.relay("")));
}

#[test]
#[ignore = "needs root: tests/run remote"]
fn a_crash_of_the_gateway() {
    let kill =
        |world: &mut World, _: &Terminal| process::kill(world.gateway()["pid"].as_i64().unwrap() as i32);
    survives(kill, |world| _ = world.host.ok("remote enable"));
}

#[test]
#[ignore = "needs root: tests/run remote"]
fn a_sleep_in_which_the_other_side_has_forgotten_the_connection() {
    let signal_all = |world: &World, signal| {
        world.laptop.processes().into_iter().for_each(|pid| process::signal(pid, signal))
    };
    let sleep = |world: &mut World, _: &Terminal| {
        signal_all(world, process::Signal::STOP);
        world.router.cut(LAPTOP);
        world.host.ok("remote enable");
    };
    survives(sleep, |world| {
        world.laptop.move_to(LAPTOP, 77);
        world.router.mend();
        signal_all(world, process::Signal::CONT);
    });
}

#[test]
#[ignore = "needs root: tests/run remote"]
fn keys_whose_acknowledgement_was_lost_are_not_typed_again() {
    let world = World::paired();
    let terminal = world.attach("dev");
    terminal.enter("read line; echo \"got $line.\"");
    world.host.wait_until("dev", |status| status["active_command"].is_object());

    world.laptop.sh("nft 'table inet deaf { chain in { type filter hook input priority -1; drop; }; }'");
    terminal.send("once");
    world.host.wait_output("dev", "once");
    terminal.wait_for(DOWN);
    world.laptop.sh("nft delete table inet deaf");
    terminal.enter("");

    terminal.wait_for("got once.");
}

#[test]
#[ignore = "needs root: tests/run remote"]
fn after_the_hosts_reboot_the_last_session_is_attached_afresh_and_doubtful_keys_are_not_typed() {
    let world = World::paired();
    world.host.ok("new second");
    let terminal = world.attach("first");
    terminal.enter("persist switch second");
    world.host.wait_until("second", |status| status["clients"] == 1);
    terminal.enter("echo in-$PERSIST_SESSION");
    world.host.wait_saved("second", "in-second");

    world.host.crash();
    terminal.wait_for(DOWN);
    terminal.enter("touch blind");
    world.host.ok("remote enable");

    terminal.wait_for("may not have arrived");
    terminal.enter("");
    world.host.wait_until("second", |status| status["state"] == "running" && status["clients"] == 1);
    terminal.enter("echo back-$PERSIST_SESSION");
    terminal.wait_for("back-second");
    assert!(!world.host.home().join("blind").exists());
}

#[test]
#[ignore = "needs root: tests/run remote"]
fn ctrl_c_gives_up_while_the_link_is_down_and_puts_the_terminal_right() {
    let world = World::paired();
    world.host.ok("new dev");
    let mut top = world.laptop.terminal("--host box top");
    top.wait_for("running");

    world.router.cut(LAPTOP);
    top.wait_for(DOWN);
    top.send("x");
    top.send("\x03");

    assert_eq!(top.wait_exit(), 130);
    assert!(top.is_cooked() && !top.screen().alternate_screen() && !top.screen().hide_cursor());
}

#[test]
#[ignore = "needs root: tests/run remote"]
fn output_is_compressed_and_a_slow_terminal_has_little_left_to_show_at_a_ctrl_c() {
    let world = World::paired();
    let terminal = world.attach("dev");
    let received =
        || world.laptop.sh("awk '/eth0/ { print $2 }' /proc/net/dev").trim().parse::<usize>().unwrap();
    let (before, line) = (received(), "compiling a crate with a long name, which is much like the last one");
    terminal.run(&format!("seq -f '%g {line}' 20000"));
    assert!(received() - before < 20000 * line.len() / 4, "{} bytes", received() - before);

    terminal.throttle(100_000);
    terminal.enter("base64 /dev/urandom");
    let start = terminal.raw().len();
    persist_testkit::eventually("the flood", || terminal.raw().len() > start + 300_000);
    let at = terminal.raw().len();
    terminal.send("\x03");
    terminal.wait_prompt();
    assert!(terminal.raw().len() - at < 200_000, "{} bytes", terminal.raw().len() - at);
}
