//! The states of scripts: reported, printed as OSC 7501, or plain from a prompt. The real agents are in `agent_clis`.

use persist_testkit::{Instance, Persist, assert_contains};
use serde_json::Value;

use crate::{AWAIT_GO, go, instance};

#[track_caller]
fn await_state(persist: &Instance, name: &str, state: &str) -> Value {
    persist.json(&format!("wait {name} --state {state} --timeout 30s --json"))["agent"].take()
}

#[test]
fn a_script_reports_its_state_and_only_its_outcome_outlasts_it() {
    let persist = instance();
    persist.ok("new dev");
    persist.write_program(
        "job",
        &format!("#!/bin/sh\npersist report working 'step 1' --progress 40\n{AWAIT_GO}"),
    );
    persist.ok("send dev ./job --enter");
    let agent = await_state(&persist, "dev", "working");
    assert_eq!((&agent["message"], &agent["progress"]), (&"step 1".into(), &40.into()));
    assert_contains!(persist.ok("status dev"), "working", "by report", "step 1");
    go(&persist);
    persist.wait_until("dev", |status| status["agent"].is_null());

    persist.ok("run dev -- persist report error broken --name deploy");
    assert_eq!(await_state(&persist, "dev", "done,error")["name"], "deploy");
    persist.ok("run dev -- true");
    assert_eq!(persist.status("dev")["agent"], Value::Null);

    let events = persist.ok("events --session dev");
    assert!(events.contains(r#""state":"error""#) && !events.contains("broken"), "{events}");
    assert_contains!(persist.fails("report done"), "not inside a session");
}

#[test]
fn done_stands_out_until_somebody_has_looked_and_an_idle_pager_wants_nobody() {
    let persist = instance();
    persist.start("a-pager", r#"printf "\33[?1049h:"; stty raw; head -c1"#);
    persist.start("b-job", "persist report done; sleep 600");
    persist.start("c-asks", r#"printf "Go on? [y/N] "; read x"#);
    persist.wait_until("a-pager", |status| status["waiting"].is_object());
    assert_eq!(await_state(&persist, "b-job", "done")["seen"], false);
    await_state(&persist, "c-asks", "blocked");
    let rows = || persist.ok("list").lines().skip(1).map(str::to_owned).collect::<Vec<_>>();
    let order = || rows().iter().map(|row| &row[..1]).collect::<String>();
    assert_eq!(order(), "cba");
    assert!(!rows()[2].contains("waiting"));

    let _terminal = persist.terminal("attach b-job");

    persist.wait_until("b-job", |status| status["agent"]["seen"] == true);
    assert_eq!(order(), "cab");
}

#[test]
fn the_status_query_is_answered_once_before_the_fence_whatever_is_attached() {
    let persist = instance();
    let ask = r#"stty raw -echo; printf "ready\33]7501;?\7\33[c"; head -c 17 | tr "\33" E; echo; sleep 600"#;
    persist.start("detached", ask);
    persist.wait_output("detached", r"E]7501;?E\E[?1;2c");

    let ask = r#"stty raw -echo; printf "ready\33]7501;?\7"; head -c 13 | tr "\33" E; sleep 600"#;
    let terminal = persist.terminal(&format!("attach knowing -- sh -c '{ask}'"));
    terminal.wait_for("ready");
    terminal.send("\x1b]7501;?\x1b\\end");
    terminal.wait_for(r"readyE]7501;?E\end");
}

#[test]
fn a_reattach_repaints_the_records_and_a_detach_takes_them_away() {
    let persist = instance();
    let reports = ["state=working:app=deploy", "state=blocked:id=eu:kind=auth:msg=TG9nIGlu"];
    persist.start("job", &format!(r#"printf "\33]7501;%s\7" "{}" "{}"; sleep 600"#, reports[0], reports[1]));
    let agent = await_state(&persist, "job", "blocked");
    assert_eq!([&agent["name"], &agent["kind"], &agent["message"]], ["deploy", "auth", "Log in"]);

    let mut terminal = persist.terminal("attach job");
    reports.iter().for_each(|report| terminal.wait_raw(report));
    terminal.detach();
    terminal.wait_raw("7501;state=clear");
}

#[test]
fn an_agent_that_goes_on_loading_after_it_has_drawn_its_prompt_is_seen_to_become_idle() {
    let persist = instance();
    let script = r"printf '\e]0;◇ Ready\a\e[?2004h> '; until ((SECONDS > 3)); do :; done; read -rn1";
    persist.write_program("gemini", &format!("#!/bin/bash\n{script}"));

    persist.ok("new a -- ./gemini");

    assert_eq!(await_state(&persist, "a", "idle")["source"], "title");
}

#[test]
fn a_state_from_before_a_send_satisfies_no_wait() {
    let persist = instance();
    persist.start("job", &format!("persist report done; read x; {AWAIT_GO}; persist report done; sleep 600"));
    await_state(&persist, "job", "done");

    persist.ok("send job more --enter");

    persist.run("wait job --state done --timeout 0.3s").failed(124);
    go(&persist);
    await_state(&persist, "job", "done");
}

#[test]
fn a_plain_prompt_is_answered_with_an_enter_only_if_it_needs_one() {
    let persist = instance();
    let script = r#"read -p "Line? (yes/no) " a; read -n1 -p "Key? [y/N] " b; echo; read -e -p "Edited? [Y/n] " c
        touch f; rm -i f; ls f; read -p "Name: " d; echo "got $a $b $c $d."; sleep 600"#;
    persist.write_program("job", &format!("#!/bin/bash\n{script}"));
    persist.ok("new job -- ./job");
    let mut asked = Vec::new();
    for (prompt, answer) in [("Line?", "no"), ("Key?", "yes"), ("Edited?", "NO"), ("rm: remove", "no")] {
        let agent = await_state(&persist, "job", "blocked");
        assert_contains!(agent["message"].as_str().unwrap(), prompt);
        for old in &asked {
            assert_contains!(persist.fails(&format!("answer job yes --question {old}")), "no longer asks");
        }
        persist.ok(&format!("answer job {answer} --question {}", agent["question"]));
        asked.push(agent["question"].clone());
    }

    assert_eq!(await_state(&persist, "job", "blocked")["answerable"], false);
    assert_contains!(persist.fails("answer job yes"), "cannot tell which keys");
    persist.ok("send job me --enter");
    assert_contains!(persist.wait_output("job", "got no y n me."), "\nf\n");
    assert_contains!(persist.fails("answer job yes"), "not asking anything");
}

#[test]
fn of_two_answers_at_once_only_one_is_typed() {
    let persist = instance();
    persist.start("job", r#"printf "Sure? [y/n] "; read a; sleep 600"#);
    await_state(&persist, "job", "blocked");

    let codes = std::thread::scope(|scope| {
        [(); 2]
            .map(|()| scope.spawn(|| persist.run("answer job yes").code))
            .map(|thread| thread.join().unwrap())
    });

    assert_eq!(codes.iter().filter(|&&code| code == 0).count(), 1);
    assert_eq!(persist.wait_output("job", "] y").trim_end(), "Sure? [y/n] y");
}

#[test]
fn a_password_prompt_is_known_for_one_and_no_history_keeps_a_message_off_the_disk() {
    let persist = instance();
    persist.start("job --no-history", r#"stty -echo; printf "Key of %s-%s " top secret; read x"#);
    assert_eq!(await_state(&persist, "job", "blocked")["kind"], "auth");
    persist.ok("set job --label stored");
    assert!(persist.is_stored("stored") && !persist.is_stored("top-secret"));
}
