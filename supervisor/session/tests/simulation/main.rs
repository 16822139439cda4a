//! The session in simulated time.

mod endings;
mod interleavings;
mod logging;
mod reports;
mod requests;
mod viewers;
mod world;

use std::time::Duration;

use persist_model::holder::{IfBusy, Input, Request};

const STOP: Request = Request::Stop { restarting: false, hurry: false };

fn send(text: &str, id: Option<&str>) -> Request {
    let (input, id) = (vec![Input::Text { text: text.into() }], id.map(str::to_owned));
    Request::Send { input, by: "test".into(), enter_delay: Duration::ZERO, id, reply: None }
}

fn run(line: &str) -> Request {
    Request::Run { id: None, line: line.into(), by: "test".into(), if_busy: IfBusy::Wait }
}

fn numbers(last: u32) -> String {
    (1..=last).map(|n| format!("{n}\r\n")).collect()
}
