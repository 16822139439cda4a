//! What a device with limited rights cannot do.

use std::collections::BTreeSet;

use persist_testkit::{Persist, Terminal, assert_contains};

use super::World;

fn sharing(options: &str) -> World {
    let world = World::enabled();
    world.host.ok("new shared --size 80x24 --env TOKEN_OF_MINE=hush-hush");
    world.host.ok("run shared -- 'echo public-$((1))'");
    world.host.ok("new other");
    world.host.ok("run other -- 'echo confidential-$((1))'");
    world.host.ok("new hidden --private");
    world.join(options);
    world
}

#[test]
#[ignore = "needs root: tests/run remote"]
fn a_watcher_of_one_session_sees_that_one_and_no_trace_of_another() {
    let World { host, laptop, .. } = &sharing("--read-only --session shared");
    assert_contains!(host.ok("remote devices"), "read-only", "shared");
    assert_contains!(laptop.ok("--host box read shared"), "public-1");

    let lines =
        ["", "list --json", "status shared --json", "search .", "commands", "events", "events --snapshot"];
    for seen in lines.map(|line| laptop.ok(&format!("--host box {line}"))) {
        assert_contains!(seen, "shared");
        assert!(
            ["other", "hidden", "confidential", "hush-hush"].iter().all(|word| !seen.contains(word)),
            "{seen}"
        );
    }
    let lines =
        ["read NAME", "status NAME", "search . NAME", "commands NAME", "wait NAME --exit", "attach NAME"];
    for line in lines {
        let [real, unreal] = ["other", "otter"]
            .map(|name| laptop.fails(&format!("--host box {}", line.replace("NAME", name))));
        assert_eq!(real, unreal.replace("otter", "other"));
    }
    assert_eq!(laptop.ok("--host box events --session other"), "");

    host.ok("rename shared renamed");
    assert_contains!(laptop.ok("--host box read renamed"), "public-1");
    host.ok("kill renamed");
    host.ok("new shared");
    assert_eq!(laptop.ok("--host box list --json"), "[]\n");
}

#[test]
#[ignore = "needs root: tests/run remote"]
fn a_watcher_cannot_type_resize_or_run_any_other_command() {
    let World { host, laptop, .. } = &sharing("--read-only");
    assert_eq!(laptop.json("--host box list --json").as_array().unwrap().len(), 2);
    // The list learns of the last prompts up to a second later.
    for name in ["shared", "other", "hidden"] {
        host.ok(&format!("wait {name} --prompt"));
        let is_current = |listed: &serde_json::Value| *listed == host.status(name)["last_activity"];
        persist_testkit::eventually("the list", || {
            host.list().iter().any(|it| it["name"] == name && is_current(&it["last_activity"]))
        });
    }
    let before = host.ok("list --json");

    let closed = [
        "adopt",
        "answer shared yes",
        "clear shared",
        "completions bash",
        "config",
        "detach shared",
        "disable shared",
        "doctor",
        "down",
        "enable shared",
        "keys shared C-c",
        "kill shared",
        "logs",
        "mcp",
        "new x",
        "prune",
        "relay",
        "remote invite",
        "rename shared x",
        "report done",
        "restart shared",
        "run shared -- true",
        "send shared x",
        "set shared --label x",
        "setup",
        "shell",
        "start shared",
        "stop shared",
        "switch shared",
        "tmux ls",
        "top",
        "up",
        "web",
        "list --all-hosts",
        "--host elsewhere list",
        "manual .",
        "notifier 0",
    ];
    for line in closed {
        assert_contains!(laptop.fails(&format!("--host box {line}")), "may only watch");
    }
    let open = ["attach", "commands", "events", "help", "list", "read", "search", "status", "wait"];
    let known: BTreeSet<_> = closed.iter().chain(&open).filter_map(|line| line.split(' ').next()).collect();
    let help = host.ok("--help");
    let commands = help.split("Commands:\n").nth(1).unwrap().lines().take_while(|line| !line.is_empty());
    for command in
        commands.filter(|line| !line.starts_with("   ")).filter_map(|line| line.split_whitespace().next())
    {
        assert!(known.contains(command), "`{command}` is not tried here");
    }
    laptop.fails("--host box attach fresh -- touch made");
    assert_eq!(host.ok("list --json"), before);

    let mut command = laptop.command("--host box attach shared");
    command.env("TERM", "vt100");
    let mut terminal = Terminal::spawn_sized(command, 50, 10);
    terminal.wait_for("public-1");
    terminal.enter("touch typed");
    terminal.resize(60, 12);
    // The key for the picker.
    terminal.send("\x1b\x1c");
    terminal.send(persist_testkit::DETACH);
    assert_eq!(terminal.wait_exit(), 0);
    assert_eq!(terminal.count_raw("Enter attach"), 0);
    assert_eq!(host.ok("run shared -- 'echo $TERM $(stty size) *'"), "xterm-256color 24 80 *\n");

    // A pager on the host could run a shell there.
    let mut long = Terminal::spawn_sized(laptop.command("--host box read shared"), 80, 2);
    assert_eq!(long.wait_exit(), 0);
    host.ok("stop shared");
    laptop.terminal("--host box attach shared").wait_exit();
    assert_eq!(host.status("shared")["state"], "stopped");
}

#[test]
#[ignore = "needs root: tests/run remote"]
fn a_device_that_may_type_in_one_session_reaches_no_other() {
    let world = sharing("--session shared");
    assert_eq!(world.attach("shared").run("echo typed-$((1))"), "typed-1");
    assert_contains!(world.laptop.fails("--host box send other x"), "no session 'other'");
    assert_contains!(world.laptop.fails("--host box kill shared"), "may only watch and type in one session");
    assert_contains!(world.host.fails("remote invite --read-only --session hidden"), "private");
}
