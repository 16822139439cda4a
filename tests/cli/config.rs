//! config.toml.

use persist_testkit::{DETACH, Persist, Run, assert_contains};

use crate::instance;

#[test]
fn another_detach_key_frees_the_default_for_the_program() {
    let persist = instance();
    persist.configure("\u{feff}# Saved on Windows\r\n\r\ndetach_key = \"C-]\"\r\n");
    let mut terminal = persist.terminal("attach job -- sh -c 'stty raw -echo; printf ready; cat -v'");
    terminal.wait_for("ready");

    terminal.send(DETACH);
    terminal.wait_for("^\\");
    terminal.send("\x1d");

    assert_eq!(terminal.wait_exit(), 0);
}

#[test]
fn history_keeps_ten_thousand_lines_unless_configured() {
    let persist = instance();
    for (name, config, lines) in [("default", "", 10_000), ("short", "history_lines = 100", 100)] {
        persist.configure(config);
        persist.start(name, "seq 15000; sleep 600");
        persist.wait_output(name, "15000");

        let kept = persist.terminal(&format!("attach {name}")).wait_for("15000").lines().count();

        assert!((lines..=lines + 24).contains(&kept), "{kept} lines");
    }
}

#[test]
fn history_is_capped_in_bytes_too() {
    let persist = instance();
    persist.configure("history_bytes = \"64K\"");
    persist.start("job", "head -c 2M /dev/urandom | base64 -w 4000; echo the end; sleep 600");
    persist.wait_output("job", "the end");

    let kept = persist.terminal("attach job").wait_for("the end").len();

    assert!((32 << 10..128 << 10).contains(&kept), "{kept} bytes");
}

#[test]
fn an_error_gives_file_line_and_cause_and_starts_nothing() {
    let persist = instance();
    let faults = [
        ("histroy_lines = 5", "histroy_lines"),
        ("history_bytes = \"lots\"", "lots"),
        ("detach_key = \"Hyper-x\"", "Hyper-x"),
        ("history_lines =", ""),
    ];
    for (line, cause) in faults {
        persist.configure(&format!("# Settings\n\n{line}\n"));
        assert_contains!(persist.fails("new dev"), "config.toml:3", cause);
    }

    persist.configure("");
    assert!(persist.list().is_empty());
}

#[test]
fn a_broken_file_does_not_keep_the_user_from_running_sessions() {
    let persist = instance();
    persist.start("job", "echo working; sleep 600");

    persist.configure("not toml");
    persist.stop_supervisor();

    assert_eq!(persist.names(), ["job"]);
    persist.wait_output("job", "working");
    persist.ok("kill job");
}

#[test]
fn a_mistake_blocks_no_work_on_a_running_session_and_the_other_settings_hold() {
    let persist = instance();
    persist.start("job", "trap 'echo interrupted $((++n))' INT; echo ready; while :; do read -r; done");
    persist.wait_output("job", "ready");

    for (round, mistake) in ["colour = 'red'", "history_lines = 'many'", "not toml"].into_iter().enumerate() {
        persist.configure(&format!("detach_key = 'C-]'\n{mistake}\n"));
        let keys = persist.run("keys job C-c");
        assert_contains!(keys.stderr, "config.toml:2");
        keys.ok();

        let mut terminal = persist.terminal("attach job");
        terminal.wait_for(&format!("interrupted {}", round + 1));
        terminal.send("\x1d");
        assert_eq!(terminal.wait_exit(), 0);
    }
}

fn history_settings(session: serde_json::Value) -> (u64, Option<u64>) {
    (session["history_limit"].as_u64().unwrap(), session["log_size"].as_u64())
}

#[test]
fn a_session_has_its_own_history_settings_which_set_changes_even_after_its_end() {
    let persist = instance();
    let settings = |line: &str| history_settings(persist.json(line));
    assert_eq!(settings("new plain --json"), (10_000, Some(256 << 20)));
    assert_eq!(persist.json("config --json")["log_total"], 2_u64 << 30);
    persist.configure("log_size = '1G'\nlog_total = '1M'");
    assert_contains!(persist.ok("config"), "log_size = 1073741824", "log_total = 1048576");
    assert_eq!(settings("new configured --json"), (10_000, Some(1 << 30)));
    persist.shell("own --history-lines 5 --log-size 64K");
    assert_eq!(settings("status own --json"), (5, Some(64 << 10)));

    assert_eq!(settings("set own --log-size 2M --json"), (5, Some(2 << 20)));
    persist.ok("stop own");
    persist.ok("set own --history-lines 0");
    persist.stop_supervisor();

    assert_eq!(settings("status own --json"), (0, Some(2 << 20)));
    assert_contains!(persist.ok("status own"), "limit 0 lines", "limit 2.0M");
}

#[test]
fn a_session_without_history_has_no_log_size() {
    let persist = instance();
    assert_contains!(persist.run("new s --no-history --log-size 1M").stderr, "--no-history", "--log-size");
    assert_eq!(history_settings(persist.json("new s --no-history --history-lines 7 --json")), (7, None));
    assert_contains!(persist.fails("set s --log-size 1M"), "--no-history");
}

#[test]
fn options_and_both_files_refuse_the_same_history_settings() {
    let persist = instance();
    for (key, value, rule) in
        [("log_size", "63K", "at least 64K"), ("history_lines", "10000001", "at most 10000000")]
    {
        persist.configure(&format!("{key} = '{value}'"));
        assert_contains!(persist.fails("new s"), "config.toml:1", rule);
        persist.configure("");
        assert_contains!(persist.run(&format!("new s --{} {value}", key.replace('_', "-"))).stderr, rule);
        persist.write(".persist.toml", format!("[[session]]\nname = 's'\n{key} = '{value}'"));
        assert_contains!(persist.fails("up"), ".persist.toml:3", rule);
    }
    persist.configure("log_total = '1023K'");
    assert_contains!(persist.fails("new s"), "at least 1M");
    assert!(persist.list().is_empty());
}

#[test]
fn up_applies_the_history_settings_that_the_file_has_and_leaves_the_others() {
    let persist = instance();
    let declare = |keys: &str| persist.write(".persist.toml", format!("[[session]]\nname = 's'\n{keys}"));
    let settings = || history_settings(persist.list().remove(0));
    declare("history_lines = 50\nlog_size = '1G'");
    persist.ok("up");
    assert_eq!(settings(), (50, Some(1 << 30)));

    declare("history_lines = 60");
    assert_eq!(persist.json("up --json")[0]["differs"], serde_json::json!(["history_lines"]));
    persist.ok("down");
    persist.ok("up");

    assert_eq!(settings(), (60, Some(1 << 30)));
}

#[test]
fn set_changes_one_value_and_keeps_the_rest_as_it_was_written() {
    let mine = "# Mine.\nhistory_lines  = 100 # enough\n\n# hosts = ['old']\n";
    let changed = "# Mine.\nhistory_lines  = 500 # enough\n\n# hosts = ['old']\nhosts = [\"a\", \"me@b\"]\nlog_size = \"1G\"\n";
    for saved in [str::to_owned, |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
        let persist = instance();
        let file = persist.write(".config/persist/config.toml", saved(mine));

        for setting in ["history_lines 500", "hosts a,me@b", "log_size 1G"] {
            persist.ok(&format!("config set {setting}"));
        }

        assert_eq!(std::fs::read_to_string(file).unwrap(), saved(changed));
        assert_eq!(persist.ok("config get hosts"), "a,me@b\n");
        assert_eq!(persist.json("config get log_size --json"), 1 << 30);
    }
}

#[test]
fn set_takes_back_whatever_get_prints_and_makes_the_file() {
    let persist = instance();
    let defaults = persist.json("config --json");

    for key in defaults.as_object().unwrap().keys() {
        let value = persist.ok(&format!("config get {key}"));
        persist.command(&format!("config set {key}")).arg(value.trim_end()).run().ok();
    }

    assert_eq!(persist.json("config --json"), defaults);
}

#[test]
fn set_refuses_what_the_file_could_not_have_and_mends_a_bad_value() {
    let persist = instance();
    let file = persist.write(".config/persist/config.toml", "log_size = 'big'\n");

    assert_contains!(persist.fails("config set log_size 1"), "at least 64K");
    assert_contains!(persist.fails("config set log_sise 1M"), "no setting 'log_sise'", "log_size");
    assert_eq!(std::fs::read_to_string(&file).unwrap(), "log_size = 'big'\n");
    persist.ok("config set log_size 1M");
    assert_eq!(persist.ok("config get log_size"), "1048576\n");

    persist.configure("\nlog_size = ");
    assert_contains!(persist.fails("config set log_size 1M"), "config.toml:2:");
}

#[test]
fn set_finds_a_key_of_a_table_however_that_is_written() {
    let persist = instance();
    let cases = [
        ("", "[notify]\ndaily_limit = 9\n"),
        ("hosts = []\n# End.", "hosts = []\n# End.\n\n[notify]\ndaily_limit = 9\n"),
        ("[notify] # Mine.\ndaily_limit = 5 # Few.\n", "[notify] # Mine.\ndaily_limit = 9 # Few.\n"),
        ("[notify]\ncommand = 'x'\n", "[notify]\ncommand = 'x'\ndaily_limit = 9\n"),
        ("notify.command = 'x'\n", "notify.command = 'x'\nnotify.daily_limit = 9\n"),
        ("notify = { daily_limit = 5 }\n", "notify = { daily_limit = 9 }\n"),
    ];
    for (before, after) in cases {
        let file = persist.write(".config/persist/config.toml", before);

        persist.ok("config set notify.daily_limit 9");

        assert_eq!(std::fs::read_to_string(&file).unwrap(), after);
        persist.ok("config set history_lines 7");
        assert_eq!(
            persist.ok("config get history_lines") + &persist.ok("config get notify.daily_limit"),
            "7\n9\n"
        );
    }
    assert_contains!(persist.fails("config set notify.daily_limit 0"), "from 1 to 10000");
}

#[test]
fn set_keeps_a_command_line_as_it_was_typed() {
    let persist = instance();

    for line in ["true", "\"$HOME/my hook\"", "a, b # c", "12"] {
        persist.command("config set notify.command").arg(line).run().ok();
        assert_eq!(persist.json("config get notify.command --json"), line);
    }
}
