//! The state that all requests share.

use std::sync::Mutex;

use axum::http::StatusCode;
use persist_client::Client;
use persist_model::{FaultKind, Record, Result, SessionId};

use crate::failures::Failures;
use crate::outcomes::Outcomes;
use crate::refusal::{READ_ONLY, Refusal};
use crate::resize::Resized;
use crate::settings::Settings;
use crate::token::Token;

/// For a request's body, and for a message on a WebSocket.
pub const MAX_MESSAGE: usize = 1 << 20;

/// What every request can reach.
pub struct Site {
    /// Blind to private sessions.
    pub client: Client,
    pub settings: Settings,
    pub token: Token,
    pub failures: Failures,
    pub outcomes: Mutex<Outcomes>,
    pub resized: Resized,
}

impl Site {
    /// Routes name a session by its id, so that an answer cannot reach another that has taken its name.
    pub async fn session(&self, id: &str) -> Result<Record> {
        self.client.find(session_id(id)?).await
    }

    pub fn refuse_if_read_only(&self) -> Result<(), Refusal> {
        if self.settings.read_only { Err(Refusal::new(StatusCode::FORBIDDEN, READ_ONLY)) } else { Ok(()) }
    }
}

pub fn session_id(id: &str) -> Result<SessionId> {
    id.parse().map_err(|_| FaultKind::NotFound.because("that is no session's id; /api/sessions lists them"))
}
