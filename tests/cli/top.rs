//! `persist top`, which is also the picker.

use persist_testkit::{DETACH, Instance, PROMPT, Persist, Terminal, assert_contains};

use crate::instance;

fn two_sessions() -> Instance {
    let instance = instance();
    instance.ok("new alpha");
    instance
        .start("quiz", r"printf '\e]2;\e[31mtitle\aWhich %s? ' colour; read answer; echo $answer it is; cat");
    instance.ok("wait quiz --state blocked");
    instance
}

#[test]
fn top_puts_the_waiting_first_previews_attaches_and_comes_back() {
    let instance = two_sessions();
    let mut top = instance.terminal("top");
    top.wait_text("the preview", |text| text.contains("Which colour?") && text.contains("> quiz"));
    assert_contains!(top.text(), "running (blocked)", "MEMORY");
    top.send("\r");
    instance.wait_until("quiz", |status| status["clients"] == 1);
    top.enter("green");
    top.wait_for("green it is");
    top.send(DETACH);
    top.wait_for("Enter attach");
    top.send("q");
    assert_eq!(top.wait_exit(), 0);
    assert!(top.is_cooked() && !top.screen().alternate_screen() && !top.screen().hide_cursor());
}

#[test]
fn top_ends_without_a_crash_when_its_terminal_hangs_up() {
    let instance = two_sessions();
    let mut top = instance.terminal("top");
    top.wait_for("Enter attach");
    top.hang_up();
    assert!(top.wait_exit() <= 1);
}

#[test]
fn attach_with_no_name_offers_a_picker() {
    let instance = two_sessions();
    let picker = instance.terminal("attach");
    picker.wait_for("Enter attach");
    picker.send("/alp\r");
    instance.wait_until("alpha", |status| status["clients"] == 1);
    picker.wait_for(PROMPT);
    assert_eq!(picker.run("echo $PERSIST_SESSION"), "alpha");
    assert_contains!(instance.fails("attach"), "needs a terminal");
}

fn open(instance: &Instance) -> Terminal {
    let top = instance.terminal("top");
    top.wait_for("q quit");
    top
}

#[test]
fn keys_typed_ahead_make_rename_and_send_to_a_session() {
    let instance = instance();
    let top = open(&instance);
    top.send("njob read a; echo got $a; read\r");
    top.wait_for("started 'job'");
    top.send("rtask\rione\r");
    top.wait_text("the answer", |text| text.contains("got one") && text.contains("> task"));
    assert_contains!(top.text(), "read a; echo");

    top.send("nno/name\r");
    top.wait_for("a session name");
    top.send("\x15task\r");
    top.wait_for("exists");
    assert_eq!(instance.names(), ["task"]);
}

#[test]
fn nothing_ends_without_a_yes() {
    let instance = instance();
    instance.start("job", "exec sleep 600");
    let (top, pid) = (open(&instance), instance.pid("job"));
    top.send("snx\rRq\x1b[200~xy\x1b[201~?");
    top.wait_for("Any key goes back");
    assert_eq!(instance.pid("job"), pid);

    top.send(".Ry");
    top.wait_for("restarted 'job'");
    assert_ne!(instance.pid("job"), pid);
    top.send("sy");
    top.wait_for("stopped 'job'");
    assert_eq!(instance.status("job")["state"], "stopped");
    top.send("x");
    top.wait_for("Kill 'job'");
    top.send("y");
    top.wait_for("No sessions");
    assert!(instance.names().is_empty());
}

#[test]
fn the_preview_scrolls_and_finds_text_across_a_wrap() {
    let instance = instance();
    instance.start(
        "job",
        r"echo first$?; printf '%077dNeedle\n' 0; seq 200; echo needle; seq 1000 1100; sleep 600",
    );
    let top = open(&instance);
    top.wait_for("1100");
    top.send("\x1b[5~");
    top.wait_text("an earlier page", |text| text.contains("1060") && !text.contains("1100"));
    top.send("/needle\r");
    top.wait_text("the newest match", |text| text.contains("match 2 of 2") && text.contains("200\nneedle\n"));
    top.send("n");
    top.wait_text("the match above", |text| text.contains("match 1 of 2") && text.contains("first0"));
    top.send("q");
    top.wait_for("1100");
}

#[test]
fn the_wall_follows_every_screen_and_attaches_none() {
    let instance = instance();
    let names = ["a", "b", "c"];
    names.iter().for_each(|name| instance.start(name, "read word; echo $word$word; sleep 600"));
    let top = open(&instance);
    top.send("w");
    names.iter().for_each(|name| _ = instance.ok(&format!("send {name} --enter {name}!")));
    top.wait_text("three screens", |text| ["a!a!", "b!b!", "c!c!"].iter().all(|it| text.contains(it)));
    assert!(instance.list().iter().all(|session| session["clients"] == 0));
    top.send("G\r");
    instance.wait_until("c", |status| status["clients"] == 1);
}

#[test]
fn the_wall_shows_the_whole_of_a_panes_window_as_it_is_divided() {
    let instance = instance();
    let pane = |word: &str| format!("'echo {word} | tr a-z A-Z; cat'");
    instance.ok(&format!(
        "tmux new -d -s a {} ; splitw -h {} ; splitw {}",
        pane("lead"),
        pane("upper"),
        pane("lower")
    ));
    instance.start("z", "echo apart | tr a-z A-Z; cat");
    let top = open(&instance);
    top.wait_for("w window");
    top.send("w");
    let place = |text: &str, word: &str| {
        let column = |line: &str| Some(line.split_once(word)?.0.chars().count());
        text.lines().enumerate().find_map(|(row, line)| Some((column(line)?, row)))
    };
    let shows = |text: &str, places: [(usize, usize); 3]| {
        ["LEAD", "UPPER", "LOWER"].map(|word| place(text, word)) == places.map(Some)
    };
    top.wait_text("one pane beside two", |text| shows(text, [(1, 1), (41, 1), (41, 12)]));
    instance.ok("tmux select-layout even-vertical");
    top.wait_text("three rows", |text| shows(text, [(1, 1), (1, 9), (1, 16)]));
    top.send("G");
    top.wait_for("> a-p2");
    assert!(!top.text().contains("APART"));
    top.send("w");
    top.wait_for("APART");
}

#[test]
fn titles_and_command_lines_show_as_text_in_top_and_list() {
    let instance = instance();
    instance.ok("new a -- grep -c größe,1");
    instance.start("b", r"read; printf '\e]2;tit\u202ele\a'; sleep 600");
    instance.ok("new c -- sh -c 'sleep 600 #\x1b]0;owned\x07'");
    let top = Terminal::spawn_sized(instance.command("top"), 200, 24);
    top.wait_for("grep -c größe,1");
    instance.ok("send b --enter");
    top.wait_for(r"tit\u{202e}le");

    for text in [top.text(), instance.ok("list")] {
        assert_contains!(
            text,
            "TITLE",
            r"tit\u{202e}le",
            "grep -c größe,1",
            r"sleep 600 #\u{1b}]0;owned\u{7}"
        );
    }
    assert_eq!(top.count_raw("\x1b]"), 0);
}

#[test]
fn a_list_with_titles_fits_80_columns() {
    let instance = instance();
    instance.start("a-session-with-a-long-name", r"printf '\e]2;A title of some length\a'; sleep 600");
    instance.wait_until("a-session-with-a-long-name", |status| !status["title"].is_null());
    let mut list = instance.terminal("list");
    assert_eq!(list.wait_exit(), 0);
    assert_contains!(list.text(), "A title of");
    assert!(list.text().lines().all(|line| line.chars().count() <= 80));
}
