//! `run`, and the record of commands. tests/suites/shells repeats the cases of `in_shell` in zsh and fish.

use persist_testkit::{Instance, MARKS, PROMPT, Persist, Run, assert_contains, eventually, process};
use serde_json::{Value, json};

use crate::{AWAIT_GO, go, instance};

fn bash() -> Instance {
    let instance = instance();
    instance.ok("new s");
    instance
}

fn run(instance: &Instance, line: &str) -> Value {
    serde_json::from_str(&instance.command("run s --json --").arg(line).run().stdout).unwrap()
}

fn in_shell(shell: &str, rc: &str, alias: &str) {
    let instance = instance();
    let rc = instance.write(rc, alias);
    instance.ok(&format!("new s --size 40x10 -- {shell}"));
    let result = |line: &str| {
        let ran = run(&instance, line);
        (ran["output"].as_str().unwrap().to_owned(), ran["exit_code"].as_i64())
    };
    assert_eq!(result("greet"), ("hello\n".into(), Some(0)));
    assert_eq!(result("printf 'no newline'; sh -c 'exit 7'"), ("no newline".into(), Some(7)));
    assert_eq!(result("cd /"), (String::new(), Some(0)));
    assert_eq!(result("pwd\necho two"), ("/\ntwo\n".into(), Some(0)));
    let tab = instance.run("run s -- \"echo 'a\tb' | tr '\\t' -\"");
    assert!(
        tab.stdout == "a-b\n" || (shell == "fish" && tab.stderr.contains("control characters")),
        "{tab:?}"
    );
    assert_eq!(result("seq 500").0, (1..=500).map(|n| format!("{n}\n")).collect::<String>());
    assert_eq!(result(&format!("echo {}", "é".repeat(300))).0, "é".repeat(300) + "\n");
    assert_eq!(result("no-such-command").1, Some(127));
    assert_eq!(result("sleep 0 &").1, Some(0));
    instance.ok("run s -- wait");
    assert_eq!(result("echo \"wow!!\" 'a!b' hi!there").0, "wow!! a!b hi!there\n");
    assert_eq!(result("echo 'one\r\ntwo!'\r\necho \"it's!$HOME\" | cut -c -5\r\n").0, "one\ntwo!\nit's!\n");
    assert_ne!(result("true\necho \"unclosed").1, Some(0));
    assert_eq!(run(&instance, " true")["line"], Value::Null);
    assert_contains!(instance.fails("run s -- 'echo \"unclosed'"), "incomplete");
    assert_eq!(
        instance.ok(r#"run s -- printf '%s|' 'a b' '$HOME' "it's" 'back\slash'"#),
        r"a b|$HOME|it's|back\slash|"
    );

    let terminal = instance.terminal("attach s");
    instance.wait_until("s", |status| status["clients"] == 1);
    instance.ok("wait s --prompt");
    terminal.enter("head -n 1 # typed");
    let status = instance.wait_until("s", |status| status["active_command"]["line"] == "head -n 1 # typed");
    instance.ok("wait s --input");
    terminal.enter("answer");
    instance.ok("wait s --prompt");
    assert_eq!(
        instance.ok(&format!("read s --command {}", status["active_command"]["id"])),
        "answer\nanswer\n"
    );
    terminal.enter(" head -n 1 # hidden");
    let status = instance.wait_until("s", |status| status["active_command"].is_object());
    assert_eq!(status["active_command"]["line"], Value::Null);
    assert_eq!(std::fs::read_to_string(rc).unwrap(), alias);
}

#[test]
fn works_in_bash() {
    in_shell("bash", ".bashrc", "alias greet='echo hello'; PROMPT_COMMAND='echo header'");
}

#[test]
#[ignore = "needs zsh: tests/run shells"]
fn works_in_zsh() {
    in_shell("zsh", ".zshrc", "alias greet='echo hello'; setopt interactive_comments; precmd_functions=()");
}

#[test]
#[ignore = "needs fish: tests/run shells"]
fn works_in_fish() {
    in_shell("fish", ".config/fish/config.fish", "alias greet='echo hello'; set fish_greeting");
}

#[test]
fn the_shells_own_options_still_hold() {
    let instance = instance();
    instance.write(".bashrc", "FROM=rc");
    instance.write(".bash_profile", "FROM=profile");
    for (name, options, expected) in [("a", "", "rc off"), ("b", "-l", "profile on"), ("c", "--norc", "off")]
    {
        instance.ok(&format!("new {name} -- bash {options}"));
        let report =
            "echo $FROM $(shopt login_shell | cut -f2) $ENV $(shopt -o posix | grep -w on) ${HISTFILE##*/}";
        assert_eq!(instance.ok(&format!("run {name} -- '{report}'")), format!("{expected} .bash_history\n"));
    }
}

#[test]
fn the_users_prompt_sees_the_statuses_of_the_command() {
    let instance = instance();
    instance.write(".bashrc", r#"PROMPT_COMMAND='PS1="[$? ${PIPESTATUS[*]}]"'"#);
    instance.ok("new s");
    run(&instance, "false | (exit 3)");
    instance.wait_output("s", "[3 1 3]");
}

#[test]
fn reading_the_start_up_file_again_keeps_the_hooks() {
    let instance = bash();
    for assignment in
        ["PROMPT_COMMAND='echo header'", "export PS0=", r#"PROMPT_COMMAND="true; $PROMPT_COMMAND""#]
    {
        run(&instance, assignment);
        let ran = run(&instance, "printenv PS0; echo still; (exit 5)");
        assert_eq!((&ran["output"], &ran["exit_code"]), (&json!("still\n"), &json!(5)), "{assignment}");
    }
}

#[test]
fn a_repeated_id_joins_or_returns_the_first_run_even_after_a_restart() {
    let instance = bash();
    let once = format!("run s --id once -- 'echo x >> count; {AWAIT_GO}; echo done; (exit 3)'");
    let hasty = once.replace("once", "once --timeout 0.2");
    eventually("the line to be typed", || instance.run(&hasty).failed(124).contains("--id once"));
    go(&instance);
    for step in ["status s", "stop s", "start s"] {
        instance.ok(step);
        let again = instance.run(&once);
        assert_eq!((again.code, again.stdout.as_str()), (3, "done\n"), "after {step}");
    }
    assert_eq!(instance.wait_file("count"), "x");
}

#[test]
fn a_busy_shell_is_waited_for_or_refused() {
    let instance = bash();
    instance.ok(&format!("send s '{AWAIT_GO}; echo first' --enter"));
    assert_contains!(instance.fails("run s --no-wait -- echo never"), "running a command");
    assert_contains!(instance.run("run s --timeout 0.2 -- echo never").failed(124), "nothing was typed");
    let mut waiting = instance.terminal("run s -- echo second");
    process::wait_for_answer(waiting.pid(), instance.holder_pid("s"));
    go(&instance);
    assert_eq!((waiting.wait_exit(), waiting.raw()), (0, b"second\r\n".into()));
    assert!(!instance.read("s").contains("never"));
}

#[test]
fn a_half_typed_line_is_never_typed_over() {
    let instance = bash();
    let terminal = instance.shell("s");
    terminal.send("rm -r import");
    terminal.wait_for("import");
    assert_contains!(instance.fails("run s --no-wait -- true"), "half-typed");
    terminal.send("\x17\x17\x17\x1b[D");
    assert_eq!(instance.ok("run s -- echo free"), "free\n");
}

#[test]
fn a_typed_line_is_recorded_before_any_flood_and_a_hidden_one_is_not_taken_for_it() {
    let instance = instance();
    instance.write(".bashrc", format!("PS1='{PROMPT} '; HISTCONTROL=ignoreboth"));
    let terminal = instance.shell("s");
    let recorded = |line: &str, id: &str| {
        instance.ok("wait s --prompt");
        terminal.enter(line);
        instance.wait_until("s", |status| status["last_command"]["id"] == id)["last_command"]["line"].take()
    };

    assert_eq!(recorded("echo open", "@1"), "echo open");
    assert_eq!(recorded(" echo hidden", "@2"), Value::Null);
    assert_eq!(recorded("\x0cecho open", "@3"), "echo open");
    // The holder finds the command's start and all its output in one read.
    let holder = instance.holder_pid("s");
    instance.ok(&format!("run s -- 'PS0=\"\\$(kill -STOP {holder})$PS0\"'"));
    let flood = format!("seq 300; PS0=; kill -CONT {holder}");
    assert_eq!(recorded(&flood, "@5"), flood);
}

#[test]
fn callers_that_arrive_together_each_get_their_own_output() {
    let instance = bash();
    let script = "for n in 1 2 3 4 5 6; do persist run s -- \"echo job $n\" > out$n & done; wait; cat out?";
    assert_eq!(instance.bash(script).run().ok(), "job 1\njob 2\njob 3\njob 4\njob 5\njob 6\n");
}

#[test]
fn a_command_that_ends_the_shell_gives_its_status_and_a_start_can_follow_at_once() {
    let instance = bash();
    for _ in 0..10 {
        instance.bash("persist run s -- exit 9; [ $? = 9 ] && persist start s").run().ok();
        instance.ok("wait s --prompt");
    }
    assert_eq!(run(&instance, "exit 9")["exit_code"], 9);
}

#[test]
fn an_id_outlasts_a_crash_even_without_history() {
    let instance = instance();
    instance.ok("new s --no-history");
    let once = format!("run s --json --id once -- 'echo x >> count; echo {}; (exit 3)'", MARKS[0]);
    instance.run(&once).failed(3);
    let cut_short = "run s --json --id sleeper -- sleep 600";
    let _waiting = instance.terminal(cut_short);
    eventually("both ids to be stored", || instance.is_stored("sleeper"));
    instance.ok("set s --label saved");
    instance.crash();

    assert_contains!(instance.run(cut_short).stdout, r#""error":"the session ended while it ran""#);
    instance.ok("start s");
    let again: Value = serde_json::from_str(&instance.run(&once).stdout).unwrap();
    assert_eq!((&again["exit_code"], &again["output"], &again["gap"]), (&json!(3), &json!(""), &json!(true)));
    assert_eq!(instance.wait_file("count"), "x");
    assert!(!instance.is_stored(MARKS[0]));
}

#[test]
fn output_cannot_forge_the_end_of_a_command() {
    let instance = bash();
    let ran = run(&instance, r"printf '\e]133;D;0\a\e]633;D;0\a\e]6973;other;prompt;0\a'; echo more; false");
    assert_eq!((&ran["output"], &ran["exit_code"]), (&json!("more\n"), &json!(1)));
    // With every word that a command can find in its environment.
    instance.write(
        "forge",
        r"for word in $(env | tr -c 'a-z0-9\n' ' '); do printf '\e]6973;%s;prompt;0\a' $word; done",
    );
    let ran = run(&instance, "bash forge; echo more; false");
    assert_eq!((&ran["output"], &ran["exit_code"]), (&json!("more\n"), &json!(1)));
}

#[test]
fn a_program_that_is_no_shell_is_refused() {
    let instance = instance();
    instance.ok("new s -- cat");
    assert_contains!(instance.fails("run s -- true"), "bash, zsh or fish");
}
