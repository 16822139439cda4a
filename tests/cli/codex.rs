//! The real Codex, against a mock model. tests/suites/agents runs these with no network but loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use persist_testkit::{Instance, Persist, assert_contains, eventually_some};
use serde_json::{Value, json};

use crate::instance;

/// Speaks enough of the Responses API for one answer, at a moment that the test chooses.
struct Model(TcpListener);

impl Model {
    fn start(persist: &Instance) -> Self {
        let interfaces = std::fs::read_to_string("/proc/net/route").unwrap();
        assert!(interfaces.lines().count() <= 1, "an agent must have no route to anywhere");
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let (address, home) = (listener.local_addr().unwrap(), persist.home());
        let config = format!(
            r#"model = "mock"
            model_provider = "mock"
            check_for_update_on_startup = false
            analytics.enabled = false
            model_providers.mock = {{ name = "mock", base_url = "http://{address}/v1", wire_api = "responses" }}
            projects.{home:?}.trust_level = "trusted""#
        );
        persist.write(".codex/config.toml", config);
        Self(listener)
    }

    /// Waits for a turn whose prompt has `text`, and begins the response.
    fn await_turn(&self, text: &str) -> TcpStream {
        let mut turn = eventually_some("the model to be asked", || {
            let stream = self.0.accept().ok()?.0;
            let mut reader = BufReader::new(&stream);
            let headers: Vec<_> =
                reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let length = headers
                .iter()
                .find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok())?;
            let request: Value = serde_json::from_reader(reader.take(length)).ok()?;
            // Codex also asks for a title for the conversation, in a set format.
            (request["input"].to_string().contains(text) && request["text"]["format"].is_null())
                .then_some(stream)
        });
        write!(turn, "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n")
            .unwrap();
        turn
    }
}

fn answer(mut turn: TcpStream, text: &str) {
    let item = json!({"type": "message", "role": "assistant", "id": "m", "content": [{"type": "output_text", "text": text}]});
    let events = [
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"id": "r"}}),
    ];
    events.iter().for_each(|event| write!(turn, "data: {event}\n\n").unwrap());
}

fn wait_screen(persist: &Instance, name: &str, text: &str) -> String {
    eventually_some(text, || {
        Some(persist.ok(&format!("read {name} --screen"))).filter(|screen| screen.contains(text))
    })
}

#[test]
#[ignore = "needs Codex: tests/run agents"]
fn killing_the_session_that_started_the_shared_daemon_cuts_off_no_other_turn() {
    let persist = instance();
    let (model, codex) = (Model::start(&persist), std::env::var("PERSIST_CODEX").unwrap());
    persist.ok(&format!("new first -- {codex} 'the first prompt'"));
    answer(model.await_turn("the first prompt"), "the first answer");
    wait_screen(&persist, "first", "the first answer");
    persist.ok(&format!("new second -- {codex} 'the second prompt'"));
    let turn = model.await_turn("the second prompt");

    assert_contains!(persist.run("kill first").failed(0), "left codex", "serves clients outside");

    answer(turn, "the second answer");
    assert!(!wait_screen(&persist, "second", "the second answer").contains("Reconnecting"));
}
