//! One request and its response. A response that is a fault becomes an error.

use std::fmt::{self, Write};

use persist_model::layout::Layouts;
use persist_model::supervisor::SessionList;
use persist_model::{Result, holder, supervisor};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Connection;
use crate::frame::{self, MAX_FRAME};

/// What a request to the supervisor can be answered with.
pub trait Answer: Sized + fmt::Debug {
    fn decode(body: &[u8]) -> Result<Self>;
}

impl Answer for supervisor::Response {
    fn decode(body: &[u8]) -> Result<Self> {
        match frame::message_from(body) {
            Self::Fault { fault } => Err(fault),
            response => Ok(response),
        }
    }
}

impl Answer for SessionList {
    fn decode(body: &[u8]) -> Result<Self> {
        variant_from(body)
    }
}

impl Answer for Layouts {
    fn decode(body: &[u8]) -> Result<Self> {
        variant_from(body)
    }
}

/// The contents of the one variant that is expected. For a whole `Response` serde first builds a tree of all the
/// values, which takes most of the time of a long list.
fn variant_from<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    frame::from_bytes(body).or_else(|_| Err(supervisor::Response::decode(body)?.unexpected()))
}

fn holders_answer(body: &[u8]) -> Result<holder::Response> {
    match frame::message_from(body) {
        holder::Response::Fault { fault } => Err(fault),
        response => Ok(response),
    }
}

pub async fn call_holder(connection: &mut Connection, request: &holder::Request) -> Result<holder::Response> {
    call("holder", connection, request, holders_answer).await
}

pub async fn call_supervisor(
    connection: &mut Connection,
    request: &supervisor::Request,
) -> Result<supervisor::Response> {
    call_supervisor_for(connection, request).await
}

pub async fn call_supervisor_for<T: Answer>(
    connection: &mut Connection,
    request: &supervisor::Request,
) -> Result<T> {
    call("supervisor", connection, request, T::decode).await
}

async fn call<R: fmt::Debug>(
    peer: &str,
    connection: &mut Connection,
    request: &(impl Serialize + fmt::Debug),
    decode: fn(&[u8]) -> Result<R>,
) -> Result<R> {
    let pid = connection.peer_pid().unwrap_or_default();
    tracing::debug!("to {peer} {pid}: {}", variant_name(request));
    connection.send(request).await?;
    let response = connection.receive_with(|decoder| decoder.next_with(MAX_FRAME, decode)).await;
    tracing::debug!(
        "from {peer} {pid}: {}",
        match &response {
            Ok(Ok(response)) => variant_name(response),
            Ok(Err(_)) => "Fault".to_owned(),
            Err(lost) => lost.to_string(),
        }
    );
    response?
}

/// The name of an enum's variant: all that a log may say of a message, whose fields may be input or secrets.
pub fn variant_name(message: &impl fmt::Debug) -> String {
    /// Stops the formatting after the first word.
    struct FirstWord(String);

    impl Write for FirstWord {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0.extend(text.chars().take_while(char::is_ascii_alphanumeric));
            Err(fmt::Error)
        }
    }

    let mut word = FirstWord(String::new());
    _ = write!(word, "{message:?}");
    word.0
}
