//! `persist search`.

use persist_testkit::{Instance, Persist, Run, assert_contains};
use serde_json::Value;

use crate::instance;
use crate::store::wait_stored;

/// The output without its times.
fn search(persist: &Instance, arguments: &str) -> String {
    let without_time = |line: &str| match line.find("Z") {
        Some(end) => format!("{}{}\n", &line[..end - 24], &line[end + 1..]),
        None => format!("{line}\n"),
    };
    persist.ok(&format!("search {arguments}")).lines().map(without_time).collect()
}

#[test]
fn it_looks_through_every_session_and_prints_like_grep() {
    let persist = instance();
    persist.start("ended", r"printf 'an \33[31mEr\33[1mror\33[m\there  \n'; seq 50000");
    wait_stored(&persist, "ended");
    persist.start("live", "seq 5; printf 'error on the screen'; sleep 600");
    persist.wait_output("live", "screen");

    assert_eq!(search(&persist, "-i error"), "ended:an Error\there\nlive:error on the screen\n");
    assert_eq!(search(&persist, r"'^an Error\there$' ended live"), "ended:an Error\there\n");
    assert_eq!(search(&persist, "'^[13]$' live -C 1"), "live:1\nlive-2\nlive:3\nlive-4\n");
    assert_eq!(
        search(&persist, "'^(5|50000)$' ended -C 1"),
        "ended-4\nended:5\nended-6\n--\nended-49999\nended:50000\n"
    );
    assert_eq!(persist.run(r"search '1\s+2'").failed(1), "");
    assert_contains!(persist.fails("search '('"), "unclosed group");
    assert_contains!(persist.fails("search x nobody"), "no session 'nobody'");
}

#[test]
fn it_finds_what_grep_finds_in_the_exported_text() {
    let persist = instance();
    let mut rng = fastrand::Rng::with_seed(1);
    let pieces =
        ["a", "b", "ab ", " ", "\t", "é", "漢", "\x1b[32m", "\x1b[m", "\x1b]8;;u\x07", "\x1b[3C", "\n", "\n"];
    persist.write("file", (0..600_000).map(|_| pieces[rng.usize(..pieces.len())]).collect::<String>());
    persist.start("job --log-size 2M --size 30x5", "cat file");
    wait_stored(&persist, "job");
    persist.write("export", persist.run("read job --all").stdout);

    for pattern in ["^$", "b$", "^a\tb", "é漢a", " {4}a", "a[^b]*bbb", "^ +[ab]+$", "bb[^#]*"] {
        let expected = persist.program("grep").args(["-E", pattern, "export"]).run().ok();
        let found = search(&persist, &format!("'{pattern}'")).replace("job:", "");
        // The export's last line is unfinished, and grep does not count it if it is empty.
        assert!(found.trim_end() == expected.trim_end() && !found.is_empty(), "{pattern}");
    }
}

#[test]
fn json_has_a_cursor_at_the_line_and_the_command_that_printed_it() {
    let persist = instance();
    persist.ok("new dev");
    persist.ok("run dev --id first -- 'seq 20000'");
    persist.ok("run dev --id second -- 'echo $((7 * 11))'");

    let found = persist.ok("search ^77$ --json -C 1");

    let found: Vec<Value> = found.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(found.iter().map(|found| &found["command"]["id"]).eq(["first", "second"].iter()));
    assert!(
        found[0]["session"] == "dev"
            && found[0]["command"]["line"] == "seq 20000"
            && found[0]["after"][0] == "78"
    );
    assert!(persist.ok(&format!("read dev --since {}", found[0]["cursor"])).starts_with("77\n78\n"));
    assert_eq!(persist.json("search 'seq 20000' --json")["command"], Value::Null);
}

#[test]
fn since_leaves_out_older_lines() {
    let persist = instance();
    persist.start("job", "echo hit; seq 9000");
    wait_stored(&persist, "job");

    assert_eq!(search(&persist, "hit --since 1h"), "job:hit\n");
    persist_testkit::eventually("the line to be a second old", || {
        persist.run("search hit --since 1s").code == 1
    });
}
