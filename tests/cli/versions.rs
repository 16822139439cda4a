//! Peers of another version: a newer client's requests, and an older holder that hangs up on ours.

use std::fs;
use std::os::unix::fs::FileTypeExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use persist_model::{FaultKind, holder, supervisor};
use persist_testkit::{Instance, Persist, assert_contains};
use persist_wire::{Connection, Listener, call_holder};
use serde_json::json;

use crate::instance;

fn holder_socket(persist: &Instance) -> PathBuf {
    let mut entries = fs::read_dir(persist.runtime_dir().join("sessions")).unwrap().flatten();
    entries.find(|entry| entry.file_type().unwrap().is_socket()).unwrap().path()
}

#[tokio::test]
async fn a_request_with_an_unknown_part_is_refused_whole_and_the_connection_stays() {
    let persist = instance();
    persist.ok("new s -- cat");

    let mut connection = Connection::open(&holder_socket(&persist)).await.unwrap();
    let input = json!([{ "kind": "text", "text": "never" }, { "kind": "novel" }]);
    let delay = json!({ "secs": 0, "nanos": 0 });
    connection
        .send(&json!({ "kind": "send", "input": input, "by": "x", "enter_delay": delay }))
        .await
        .unwrap();
    let response = connection.receive().await.unwrap();
    assert!(matches!(response, holder::Response::Fault { fault } if fault.kind == FaultKind::Unsupported));
    call_holder(&mut connection, &holder::Request::Inspect { usage: false }).await.unwrap();
    persist.ok("send s later");
    persist.wait_output("s", "later");
    assert!(!persist.read("s").contains("never"));

    let mut connection = Connection::open(&persist.runtime_dir().join("supervisor.sock")).await.unwrap();
    connection.send(&json!({ "kind": "kill", "session": { "novel": "s" } })).await.unwrap();
    let response = connection.receive().await.unwrap();
    assert!(
        matches!(response, supervisor::Response::Fault { fault } if fault.kind == FaultKind::Unsupported)
    );
}

#[tokio::test]
async fn a_client_gives_up_on_a_holder_that_keeps_hanging_up() {
    let persist = instance();
    persist.ok("new s -- cat");
    // No request of today's is unknown to a released holder, so a listener takes the holder's place.
    let (socket, stand_in) = (holder_socket(&persist), persist.runtime_dir().join("stand-in"));
    let listener = Listener::bind(&stand_in).await.unwrap();
    fs::rename(stand_in, socket).unwrap();
    let requests = Arc::new(AtomicUsize::new(0));
    let counted = requests.clone();
    tokio::spawn(async move {
        loop {
            let mut connection = listener.accept().await;
            if connection.greet().await.is_ok() && connection.receive::<holder::Request>().await.is_ok() {
                counted.fetch_add(1, Ordering::Relaxed);
            }
        }
    });

    let clients = move || {
        assert_contains!(persist.fails("read s"), "keeps hanging up");
        persist.terminal("attach s").wait_for("keeps hanging up");
    };
    tokio::task::spawn_blocking(clients).await.unwrap();
    assert!(requests.load(Ordering::Relaxed) < 30, "{requests:?}");
}
