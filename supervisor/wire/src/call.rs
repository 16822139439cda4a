//! One request and its response. A response that is a fault becomes an error.

use std::fmt::{self, Write};

use persist_model::{Message, Result, holder, supervisor};
use serde::Serialize;

use crate::Connection;

pub async fn call_holder(connection: &mut Connection, request: &holder::Request) -> Result<holder::Response> {
    match call("holder", connection, request).await? {
        holder::Response::Fault { fault } => Err(fault),
        response => Ok(response),
    }
}

pub async fn call_supervisor(
    connection: &mut Connection,
    request: &supervisor::Request,
) -> Result<supervisor::Response> {
    match call("supervisor", connection, request).await? {
        supervisor::Response::Fault { fault } => Err(fault),
        response => Ok(response),
    }
}

async fn call<R: Message + fmt::Debug>(
    peer: &str,
    connection: &mut Connection,
    request: &(impl Serialize + fmt::Debug),
) -> Result<R> {
    let pid = connection.peer_pid().unwrap_or_default();
    tracing::debug!("to {peer} {pid}: {}", variant_name(request));
    connection.send(request).await?;
    let response = connection.receive_or_unknown().await;
    tracing::debug!(
        "from {peer} {pid}: {}",
        response.as_ref().map_or_else(ToString::to_string, variant_name)
    );
    response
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
