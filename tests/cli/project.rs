//! `up` and `down`, with .persist.toml and .carryon.json.

use persist_testkit::{Instance, Outcome, Persist, Run, assert_contains};

use crate::instance;

const PROJECT: &str = r#"
[[session]]
name = "server"
command = "echo serving $PORT from $(basename $PWD) && sleep 600"
cwd = "api"
env = { PORT = "8080" }
restart = "on-failure"
color = "green"
icon = "server"
group = "main"

[[session]]
name = "shell"
"#;

fn with_project(folder: &str) -> Instance {
    let persist = instance();
    add_project(&persist, folder);
    persist
}

fn add_project(persist: &Instance, folder: &str) {
    persist.write(&format!("{folder}/api/main.py"), "");
    persist.write(&format!("{folder}/.persist.toml"), PROJECT);
}

#[track_caller]
fn run_in(persist: &Instance, folder: &str, line: &str) -> Outcome {
    persist.command(line).current_dir(persist.home().join(folder)).run()
}

#[test]
fn up_from_a_subfolder_starts_the_sessions_as_declared() {
    let persist = with_project("shop");

    run_in(&persist, "shop/api", "up").ok();

    assert_eq!(persist.names(), ["shop-server", "shop-shell"]);
    persist.wait_output("shop-server", "serving 8080 from api");
    let server = persist.status("shop-server");
    assert_eq!(server["restart"], "on-failure");
    assert_eq!(server["workspace"].as_str(), persist.home().join("shop").to_str());
    assert_eq!(persist.shell("shop-shell").run("basename $PWD"), "shop");
}

#[test]
fn up_starts_only_what_is_missing_and_reports_what_differs() {
    let persist = with_project("shop");
    run_in(&persist, "shop", "up").ok();
    let server = persist.pid("shop-server");
    persist.ok("kill shop-shell");
    persist.write("shop/.persist.toml", PROJECT.replace("serving", "listening"));

    let Outcome { code, stdout, stderr, .. } = run_in(&persist, "shop", "up");

    assert_eq!(code, 0);
    assert_contains!(stdout + &stderr, "shop-server", "differs", "command");
    assert_eq!(persist.pid("shop-server"), server);
    assert_eq!(persist.status("shop-shell")["state"], "running");
}

#[test]
fn down_stops_only_the_projects_sessions_and_up_brings_them_back_as_now_declared() {
    let persist = with_project("shop");
    run_in(&persist, "shop", "up").ok();
    run_in(&persist, "shop", "new mine").ok();
    persist.wait_output("shop-server", "serving");
    let states = || ["shop-server", "shop-shell", "mine"].map(|name| persist.status(name)["state"].take());

    run_in(&persist, "shop/api", "down").ok();
    assert_eq!(states(), ["stopped", "stopped", "running"]);
    persist.write("shop/.persist.toml", PROJECT.replace("serving", "listening"));
    run_in(&persist, "shop", "up").ok();

    assert_eq!(states(), ["running"; 3]);
    assert_contains!(persist.wait_output("shop-server", "listening 8080"), "serving 8080");
}

#[test]
fn projects_do_not_collide_even_when_their_folders_have_the_same_name() {
    let persist = instance();
    let folders = ["shop", "blog", "fork/shop"];
    for folder in folders {
        add_project(&persist, folder);
        run_in(&persist, folder, "up").ok();
    }

    run_in(&persist, "fork/shop", "up").ok();
    run_in(&persist, "fork/shop", "down").ok();

    let sessions = persist.list();
    assert_eq!(sessions.len(), 6);
    for session in sessions {
        let in_fork = session["workspace"].as_str().unwrap().contains("fork");
        assert_eq!(session["state"], if in_fork { "stopped" } else { "running" }, "{session}");
    }
}

#[test]
fn a_renamed_session_still_belongs_to_its_project() {
    let persist = with_project("shop");
    run_in(&persist, "shop", "up").ok();

    persist.ok("rename shop-server api");
    run_in(&persist, "shop", "up").ok();

    assert_eq!(persist.names(), ["api", "shop-shell"]);
}

#[test]
fn nothing_runs_from_a_project_file_unless_the_user_asks() {
    let persist = with_project("shop");

    run_in(&persist, "shop", "list").ok();
    run_in(&persist, "shop", "new dev").ok();
    run_in(&persist, "shop", "down").ok();

    assert_eq!(persist.names(), ["dev"]);
}

#[test]
fn a_later_start_uses_what_up_recorded_not_the_file() {
    let persist = with_project("shop");
    run_in(&persist, "shop", "up").ok();
    persist.write("shop/.persist.toml", PROJECT.replace("serving", "tampered"));
    persist.crash();
    persist.ok("clear shop-server");

    run_in(&persist, "shop", "start shop-server").ok();

    assert!(!persist.wait_output("shop-server", "8080").contains("tampered"));
}

#[test]
fn an_error_gives_file_line_and_cause_and_starts_nothing() {
    let persist = with_project("shop");
    let faults = [
        ("name = \"x\"\nrestart = \"sometimes\"", 6, "sometimes"),
        ("name = \"x\"\ncomand = \"true\"", 6, "comand"),
        ("name = \"x\"\nmemory_max = \"lots\"", 6, "lots"),
        ("name = \"x\"\ncwd = \"nowhere\"", 6, "nowhere"),
        ("name = \"good\"", 5, "good"),
        ("command = \"true\"", 4, "name"),
        ("name = \"unclosed", 5, ""),
    ];
    for (entry, line, cause) in faults {
        persist
            .write("shop/.persist.toml", format!("[[session]]\nname = \"good\"\n\n[[session]]\n{entry}\n"));
        assert_contains!(run_in(&persist, "shop", "up").failed(1), &format!(".persist.toml:{line}"), cause);
    }
    assert!(persist.list().is_empty());
}

#[test]
fn up_without_a_project_file_says_what_it_looked_for() {
    assert_contains!(instance().fails("up"), ".persist.toml");
}

#[test]
fn a_file_saved_with_a_byte_order_mark_and_crlf_works() {
    let persist = with_project("My Shop");
    persist.write("My Shop/.persist.toml", format!("\u{feff}{}", PROJECT.replace('\n', "\r\n")));

    run_in(&persist, "My Shop", "up").ok();

    assert_eq!(persist.names(), ["My-Shop-server", "My-Shop-shell"]);
}

const CARRYON: &str = r#"{"version": 1, "terminals": [
    {"name": "Dev Server", "command": "echo serving from $(basename $PWD); sleep 600", "cwd": "api", "color": "green"},
    [{"name": "left", "icon": "terminal", "backend": "tmux"}, {"name": "right", "shell": "/bin/sh"}]
]}"#;

#[test]
fn a_carryon_file_is_read_where_there_is_no_other() {
    let persist = instance();
    persist.write("shop/api/main.py", "");
    persist.write("shop/.carryon.json", CARRYON);

    run_in(&persist, "shop/api", "up").ok();

    assert_eq!(persist.names(), ["shop-Dev-Server", "shop-left", "shop-right"]);
    persist.wait_output("shop-Dev-Server", "serving from api");
    assert_eq!(persist.status("shop-right")["command"][0], "/bin/sh");
    assert_contains!(run_in(&persist, "shop", "read Dev-Server").ok(), "serving");
}

#[test]
fn the_project_file_wins_over_a_carryon_file() {
    let persist = with_project("shop");
    persist.write("shop/.carryon.json", CARRYON);

    run_in(&persist, "shop", "up").ok();

    assert_eq!(persist.names(), ["shop-server", "shop-shell"]);
}

#[test]
fn an_error_in_a_carryon_file_gives_file_line_and_cause() {
    let persist = instance();
    persist.write("shop/api/main.py", "");
    let faults = [
        ("\"version\": 1", "\"version\": 2", 1, "version"),
        ("\"name\": \"left\", ", "", 3, "name"),
        ("\"api\"", "api", 2, ""),
    ];
    for (good, bad, line, cause) in faults {
        persist.write("shop/.carryon.json", CARRYON.replace(good, bad));
        assert_contains!(run_in(&persist, "shop", "up").failed(1), &format!(".carryon.json:{line}"), cause);
    }
    assert!(persist.list().is_empty());
}
