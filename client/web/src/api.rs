//! The routes, and those of them that are a plain request and answer.

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use axum::middleware::from_fn_with_state;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use persist_client::info::SessionInfo;
use persist_protocol::{Fault, FaultKind, Record, Result, SessionId};
use serde_json::json;

use crate::{Site, guard, input, page, terminal, watch};

/// For a request's body, and for a message on a WebSocket.
pub const MAX_MESSAGE: usize = 1 << 20;
pub const READ_ONLY: &str = "this server is read-only";

pub fn router(site: &Arc<Site>) -> Router {
    let data = Router::new()
        .route("/sessions", get(sessions))
        .route("/sessions/{id}/input", post(input::post))
        .route("/sessions/{id}/terminal", get(terminal::open))
        .route("/watch", get(watch::open))
        .fallback(async || Refusal::new(StatusCode::NOT_FOUND, "there is no such route"))
        .method_not_allowed_fallback(async || {
            Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "that is the wrong method")
        })
        .layer(DefaultBodyLimit::max(MAX_MESSAGE))
        .layer(from_fn_with_state(site.clone(), guard::logged_in));
    Router::new()
        .nest("/api", data)
        .fallback(get(page::serve))
        .layer(from_fn_with_state(site.clone(), guard::same_site))
        .with_state(site.clone())
}

#[derive(Clone)]
pub struct Refusal {
    status: StatusCode,
    reason: String,
    /// It is certain that no request with this id has typed anything, or ever will.
    never_typed: bool,
}

impl Refusal {
    pub fn new(status: StatusCode, reason: impl Into<String>) -> Self {
        Self { status, reason: reason.into(), never_typed: false }
    }

    pub fn never_typed(self, never_typed: bool) -> Self {
        Self { never_typed, ..self }
    }
}

impl From<Fault> for Refusal {
    fn from(Fault { kind, message }: Fault) -> Self {
        let status = match kind {
            FaultKind::NotFound => StatusCode::NOT_FOUND,
            FaultKind::Invalid => StatusCode::BAD_REQUEST,
            FaultKind::Ended | FaultKind::Busy => StatusCode::CONFLICT,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, message)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let mut body = json!({ "error": self.reason });
        if self.never_typed {
            body["never_typed"] = true.into();
        }
        (self.status, Json(body)).into_response()
    }
}

impl Site {
    /// Routes name a session by its id, so that an answer cannot reach another that has taken its name.
    pub(crate) async fn session(&self, id: &str) -> Result<Record> {
        self.client.find(session_id(id)?).await
    }
}

pub fn session_id(id: &str) -> Result<SessionId> {
    id.parse().map_err(|_| FaultKind::NotFound.because("that is no session's id; /api/sessions lists them"))
}

async fn sessions(State(site): State<Arc<Site>>) -> Result<Json<Vec<SessionInfo>>, Refusal> {
    Ok(Json(site.client.list(false).await?.sessions))
}
