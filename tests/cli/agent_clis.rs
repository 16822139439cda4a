//! The real agent CLIs, against a mock model. tests/suites/agents runs these with no network but loopback.

use std::net::TcpListener;
use std::ops::Deref;

use persist_testkit::agents::{self, Model};
use persist_testkit::{Instance, Persist, assert_contains, eventually, eventually_some, process};
use serde_json::{Value, json};

use crate::instance;
use crate::web::Server;

/// An instance in whose home the agents can run.
pub struct Desk {
    persist: Instance,
    pub model: Model,
    environment: String,
}

impl Deref for Desk {
    type Target = Instance;

    fn deref(&self) -> &Instance {
        &self.persist
    }
}

impl Drop for Desk {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the screen of a\n{}", self.run("read a --screen").stdout);
        }
    }
}

impl Desk {
    pub fn new() -> Self {
        let routes = std::fs::read_to_string("/proc/net/route").unwrap();
        assert!(routes.lines().count() <= 1, "an agent must have no route to anywhere");
        let (persist, model, listener) =
            (instance(), Model::default(), TcpListener::bind("127.0.0.1:0").unwrap());
        let (port, project) = (listener.local_addr().unwrap().port(), persist.home().join("project"));
        model.serve(listener);
        persist.write("project/README", "");
        agents::settings(project.to_str().unwrap(), port)
            .iter()
            .for_each(|(file, text)| _ = persist.write(file, text));
        let environment = agents::environment(agents::folder().join("bin").to_str().unwrap(), port);
        Self { persist, model, environment }
    }

    /// `persist new`, in the project and with the agents' variables.
    pub fn launch(&self, name: &str, rest: &str) {
        self.ok(&format!("new {name} --cwd project --size 100x40 {} {rest}", self.environment));
    }

    /// Returns the `agent` object.
    #[track_caller]
    pub fn await_state(&self, name: &str, state: &str) -> Value {
        let waited = self.run(&format!("wait {name} --state {state} --timeout 35s --json"));
        assert_eq!(waited.code, 0, "not {state}: {}\n{}", self.status(name)["agent"], self.screen(name));
        serde_json::from_str::<Value>(&waited.stdout).unwrap()["agent"].take()
    }

    pub fn say(&self, name: &str, order: &str) {
        self.ok(&format!("send {name} 'please {order}' --enter"));
    }

    /// The model answers only once the agent is known to be at work, since an instant's work may go unreported.
    #[track_caller]
    fn begin_turn(&self, name: &str, order: &str, word: &str) {
        self.say(name, &format!("{order} {word}"));
        self.await_state(name, "working");
        self.model.release(word);
    }

    /// Returns all that the agent sent to the model.
    #[track_caller]
    fn turn(&self, name: &str, word: &str) -> String {
        self.begin_turn(name, "HOLD", word);
        self.await_state(name, "done");
        self.model.await_turn(word)
    }

    #[track_caller]
    fn conversation(&self, name: &str) -> String {
        let status = self.wait_until(name, |status| status["agent"]["conversation"].is_string());
        status["agent"]["conversation"].as_str().unwrap().to_owned()
    }

    fn screen(&self, name: &str) -> String {
        self.ok(&format!("read {name} --screen"))
    }

    #[track_caller]
    fn await_screen(&self, name: &str, text: &str) -> String {
        eventually_some(text, || Some(self.screen(name)).filter(|screen| screen.contains(text)))
    }

    pub fn has_file(&self, name: &str) -> bool {
        self.home().join("project").join(name).exists()
    }

    /// Kills the agent, and waits for its relaunch.
    fn crash_agent(&self, name: &str) {
        let pid = self.pid(name);
        process::kill(pid);
        self.wait_until(name, |status| status["state"] == "running" && status["pid"] != pid);
    }

    /// Every state that the session's events have had, in order.
    fn states(&self, name: &str) -> Vec<String> {
        let events = self.ok(&format!("events --session {name}"));
        let events = events.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let mut states: Vec<_> =
            events.filter_map(|event| Some(event["agent"]["state"].as_str()?.to_owned())).collect();
        states.dedup();
        states
    }
}

fn twenty_turns(program: &str, source: &str) {
    let desk = Desk::new();
    if program == "opencode" {
        desk.ok("setup agents");
    }
    desk.launch("a", &format!("-- {program}"));
    desk.await_state("a", "idle");
    let mut expected = Vec::new();
    for turn in 0..20 {
        let name = format!("turn-{turn}");
        if turn % 5 < 3 {
            desk.say("a", &format!("HOLD {name}"));
            assert_eq!(desk.await_state("a", "working")["source"], source);
            desk.model.await_turn(&name);
            if turn == 0 {
                desk.run("wait a --input --timeout 2s").failed(124);
            }
            desk.model.release(&name);
            assert_eq!(desk.json("wait a --input --timeout 35s --json")["agent"]["state"], "done");
            expected.extend(["working", "done"]);
            continue;
        }
        desk.begin_turn("a", "HOLD-TOUCH", &name);
        let (asking, yes) = (desk.await_state("a", "blocked,done,idle"), turn % 5 == 3);
        assert_eq!((&asking["state"], &asking["kind"]), (&"blocked".into(), &"permission".into()));
        assert_contains!(
            desk.fails("send a 'no, do not run that' --enter"),
            "persist answer",
            "persist keys"
        );
        assert_contains!(desk.fails("answer a yes --question q0"), "no longer asks");
        let asking = desk.wait_until("a", |status| status["agent"]["answerable"] == true)["agent"].take();
        assert_contains!(asking["message"].as_str().unwrap(), format!("touch {name}"));
        let answer = format!("answer a {} --question {}", if yes { "yes" } else { "no" }, asking["question"]);
        desk.ok(&answer);
        desk.fails(&answer);
        let end = desk.await_state("a", "done,idle")["state"].take();
        assert_eq!(desk.has_file(&name), yes, "{}", desk.screen("a"));
        expected.extend(["working", "blocked", if end == "done" { "done" } else { "idle" }]);
    }
    // After an answer an agent may be at work too briefly to say so.
    let states = desk.states("a").join(" ").replace("blocked working", "blocked");
    // Codex is idle from the first key of the next prompt.
    let states = if program == "codex" { states.replace("done idle", "done") } else { states };
    assert_eq!(states.trim_start_matches("unknown "), format!("idle {}", expected.join(" ")));
}

fn a_crash_and_a_quit(program: &str, flags: &str, prompt: &str, quit: &str) {
    let desk = Desk::new();
    if program == "opencode" {
        desk.ok("setup agents");
    }
    desk.launch("a", &format!("--restart always -- {program} {flags} {prompt} 'please SAY first'"));
    desk.model.await_turn("first");
    desk.await_state("a", "done");
    let id = desk.conversation("a");
    desk.launch("rival", &format!("-- {program} {prompt} 'please SAY rival'"));
    desk.await_state("rival", "done");

    for round in ["second", "third"] {
        desk.crash_agent("a");
        desk.await_state("a", "idle");
        desk.await_screen("a", "finished first");
        let request = desk.turn("a", round);
        assert!(request.contains("finished first") && !request.contains("rival"));
        assert_eq!(desk.conversation("a"), id);
    }
    assert_eq!(desk.model.requests("first").len(), 1, "the first prompt was sent again");
    let command = std::fs::read_to_string(format!("/proc/{}/cmdline", desk.pid("a"))).unwrap();
    assert_contains!(command.replace('\0', " "), flags, id);

    desk.ok(&format!("send a {quit} --enter"));
    eventually("a fresh start", || desk.model.requests("first").len() == 2);
    assert!(!desk.model.await_turn("first").contains("finished third"));
}

#[test]
#[ignore = "needs the agent CLIs: tests/run agents"]
fn the_web_page_prompts_an_agent_answers_it_and_reads_its_conversation() {
    let desk = Desk::new();
    let server = Server::start(&desk, "");
    for name in ["claude", "codex"] {
        desk.launch(name, &format!("-- {name}"));
        desk.await_state(name, "idle");
        let write = |text: &str, saw| {
            server.reply(&desk, name, json!({ "text": text, "keys": ["Enter"], "saw": saw }))
        };
        let sight = || {
            let agent = desk.wait_until(name, |status| status["agent"]["answerable"] == true)["agent"].take();
            json!({ "question": agent["question"], "asked": agent["message"] })
        };

        assert_contains!(write(&format!("please TOUCH by-{name}"), json!({})), "204 No Content");
        assert_contains!(write("you must not", sight()), "409 Conflict", "asking for permission");
        // The dialog ignores this key, and would take an Enter after it for a yes.
        assert_contains!(write("z", sight()), "204 No Content");
        let yes = json!({ "answer": true, "saw": sight() });
        assert!(!desk.has_file(&format!("by-{name}")));
        assert_contains!(server.reply(&desk, name, yes), "204 No Content");
        desk.await_state(name, "done");
        assert!(desk.has_file(&format!("by-{name}")));

        let route =
            format!("GET /api/sessions/{}/conversations/latest", desk.status(name)["id"].as_str().unwrap());
        eventually("the transcript", || server.ask(&route, "").contains(&format!("touch by-{name}")));
    }
}

#[test]
#[ignore = "needs the agent CLIs: tests/run agents"]
fn a_claude_code_team_gets_a_pane_for_each_teammate_beside_its_leader() {
    let desk = Desk::new();
    desk.run("tmux enable --sessions").failed(0);
    desk.launch("lead", "--env CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS=1 -- claude --teammate-mode tmux");
    desk.await_state("lead", "idle");
    for name in ["ann", "bob"] {
        desk.say("lead", &format!("HIRE {name}"));
        desk.model.await_turn(&format!("{name}-works"));
        desk.await_screen("lead", &format!("@{name} finished"));
    }
    let panes = || desk.json("tmux windows --json")[0]["panes"].as_array().unwrap().clone();
    let [lead, ann, bob] = &panes()[..] else { panic!("{:?}", panes()) };
    assert_eq!((&lead["session"], &lead["left"]), (&"lead".into(), &0.into()));
    assert!(ann["left"] != 0 && ann["left"] == bob["left"] && ann["top"] != bob["top"]);
    assert!(ann["colour"].is_string() && ann["colour"] != bob["colour"]);
    desk.await_screen(bob["session"].as_str().unwrap(), "finished bob-works");

    desk.say("lead", "DISMISS ann");
    eventually("the teammate's pane to go", || panes().len() == 2);
    assert_eq!(panes()[1]["id"], bob["id"]);
}

/// With no prompt sent, only a hook can have told Gemini's conversation.
#[test]
#[ignore = "needs the agent CLIs: tests/run agents"]
fn after_set_up_each_agent_offers_persists_tools_to_its_model_and_hooks_give_ids() {
    let desk = Desk::new();
    desk.ok("setup agents");
    for program in ["gemini", "claude", "codex", "opencode"] {
        desk.launch(program, &format!("-- {program}"));
        desk.await_state(program, "idle");
        if program == "gemini" {
            desk.conversation(program);
        }
        // A server connects in the background.
        let mut turns = (0..).map(|turn| desk.turn(program, &format!("{program}-{turn}")));
        eventually("the tools", || {
            turns.next().is_some_and(|sent| sent.contains("mcp__persist") || sent.contains("persist_list"))
        });
        desk.ok(&format!("kill {program}"));
    }
}

macro_rules! each_agent {
    ($($agent:ident: $source:literal, $flags:literal, $prompt:literal, $quit:literal;)*) => {$(
        mod $agent {
            #[test]
            #[ignore = "needs the agent CLIs: tests/run agents"]
            fn twenty_turns_have_no_wrong_state_and_yes_and_no_do_what_they_say() {
                super::twenty_turns(stringify!($agent), $source);
            }

            #[test]
            #[ignore = "needs the agent CLIs: tests/run agents"]
            fn a_crash_resumes_its_own_conversation_and_a_quit_starts_afresh() {
                super::a_crash_and_a_quit(stringify!($agent), $flags, $prompt, $quit);
            }
        }
    )*};
}

each_agent! {
    claude: "osc7501", "--model sonnet", "", "/exit";
    codex: "osc7501", "--model other", "", "/quit";
    gemini: "title", "--model gemini-2.5-flash", "-i", "/quit";
    opencode: "report", "--agent build", "--prompt", "/exit";
}

#[test]
#[ignore = "needs the agent CLIs: tests/run agents"]
fn one_typed_at_a_shell_waits_at_the_prompt_in_the_conversation_that_it_last_had() {
    let desk = Desk::new();
    desk.launch("a", "");
    let claude = agents::folder().join("bin/claude").display().to_string();
    desk.ok(&format!("send a 'touch once && NOTE=kept {claude} --model sonnet \"please SAY old\"' --enter"));
    desk.await_state("a", "done");
    let old = desk.conversation("a");
    desk.ok("send a /clear --enter");
    desk.wait_until("a", |status| status["agent"]["conversation"] != *old);
    desk.turn("a", "new");
    let id = desk.conversation("a");
    // Claude Code writes a turn to its transcript a moment after it says that it is done.
    eventually("the transcript", || {
        let read = desk.run("read a --conversation");
        read.stdout.contains("agent: finished new")
    });

    desk.crash();
    desk.ok("start a");

    let line = format!("NOTE=kept {claude} --resume {id} --model sonnet");
    eventually("the line", || desk.read("a").trim_end().ends_with(&format!("> {line}")));
    assert_eq!(desk.status("a")["active_command"], Value::Null);
    desk.ok("keys a Enter");
    desk.await_state("a", "idle");
    let request = desk.turn("a", "again");
    assert!(request.contains("finished new") && !request.contains("finished old"));

    // A busy machine can keep the agent from writing for any length of time.
    eventually("the transcript", || desk.ok("read a --conversation").contains("agent: finished again"));
    assert_contains!(desk.ok("read a --conversation"), "user: please HOLD new");
    assert_contains!(desk.ok(&format!("read a --conversation {old}")), "agent: finished old");
    assert_eq!(desk.json("search 'finished old' --json")["conversation"], *old);

    desk.ok("send a /exit --enter");
    desk.wait_until("a", |status| status["agent"].is_null() && status["active_command"].is_null());
    desk.ok("restart a");
    assert_eq!(desk.ok("run a -- echo free"), "free\n");
}

#[test]
#[ignore = "needs the agent CLIs: tests/run agents"]
fn a_conversation_that_is_not_known_is_not_guessed_and_an_explicit_resume_wins() {
    let desk = Desk::new();
    let config = std::fs::read_to_string(desk.home().join(".codex/config.toml")).unwrap();
    desk.write(".codex/config.toml", config + "history.persistence = 'none'\n");
    desk.launch("a", "--restart always -- codex 'please SAY first'");
    desk.launch(
        "b",
        "--restart always --resume 'echo mine $PERSIST_CONVERSATION; sleep 600' -- claude 'please SAY b'",
    );
    assert_eq!(desk.await_state("a", "done")["conversation"], Value::Null);
    desk.await_state("b", "done");
    let id = desk.conversation("b");

    ["a", "b"].into_iter().for_each(|name| desk.crash_agent(name));

    desk.await_screen("a", "Resume a previous session");
    assert_contains!(desk.ok("read a --all"), "it is unknown which conversation codex was in");
    assert_eq!(desk.model.requests("first").len(), 1);
    desk.wait_output("b", &format!("mine {id}"));
}

#[test]
#[ignore = "needs the agent CLIs: tests/run agents"]
fn two_codexes_that_share_a_daemon_are_told_apart_and_killing_its_starter_cuts_off_no_turn() {
    let desk = Desk::new();
    for name in ["first", "second"] {
        desk.launch(name, "-- codex");
        desk.await_state(name, "idle");
    }
    desk.say("first", "SAY one");
    desk.say("second", "HOLD two");
    desk.await_state("first", "done");
    assert_ne!(desk.conversation("first"), desk.conversation("second"));
    assert_eq!(desk.ok("read first --conversation"), "user: please SAY one\n\nagent: finished one\n\n");

    assert_contains!(desk.run("kill first").failed(0), "left codex", "serves clients outside");

    desk.model.release("two");
    assert!(!desk.await_screen("second", "finished two").contains("Reconnecting"));
}
