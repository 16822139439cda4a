//! The routes, and those of them that are a plain request and answer.

use std::sync::Arc;

use axum::extract::rejection::JsonRejection;
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::StatusCode;
use axum::middleware::from_fn_with_state;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use persist_client::info::SessionInfo;
use persist_protocol::holder::Input;
use persist_protocol::{Fault, FaultKind, Record, Result, SessionId};
use serde::Deserialize;
use serde_json::json;

use crate::{Site, guard, page, terminal, watch};

/// For a request's body, and for a message on a WebSocket.
pub const MAX_MESSAGE: usize = 1 << 20;
pub const READ_ONLY: &str = "this server is read-only";

pub fn router(site: &Arc<Site>) -> Router {
    let data = Router::new()
        .route("/sessions", get(sessions))
        .route("/sessions/{id}/input", post(input))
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

pub struct Refusal {
    status: StatusCode,
    reason: String,
}

impl Refusal {
    pub fn new(status: StatusCode, reason: impl Into<String>) -> Self {
        Self { status, reason: reason.into() }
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
        (self.status, Json(json!({ "error": self.reason }))).into_response()
    }
}

impl Site {
    /// Routes name a session by its id, so that an answer cannot reach another that has taken its name.
    pub(crate) async fn session(&self, id: &str) -> Result<Record> {
        let missing = |_| FaultKind::NotFound.because("that is no session's id; /api/sessions lists them");
        self.client.find(id.parse::<SessionId>().map_err(missing)?).await
    }
}

async fn sessions(State(site): State<Arc<Site>>) -> Result<Json<Vec<SessionInfo>>, Refusal> {
    Ok(Json(site.client.list(false).await?.sessions))
}

/// Text, and then named keys.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Typing {
    text: String,
    keys: Vec<String>,
}

async fn input(
    State(site): State<Arc<Site>>,
    Path(id): Path<String>,
    typing: Result<Json<Typing>, JsonRejection>,
) -> Result<StatusCode, Refusal> {
    let Json(Typing { text, keys }) = typing.map_err(|why| Refusal::new(why.status(), why.body_text()))?;
    if site.settings.read_only {
        return Err(Refusal::new(StatusCode::FORBIDDEN, READ_ONLY));
    }
    let text = (!text.is_empty()).then_some(Ok(Input::Text { text }));
    let keys = keys.iter().map(|name| name.parse().map(|key| Input::Key { key }));
    let input = text.into_iter().chain(keys).collect::<Result<_>>()?;
    site.client.send(&site.session(&id).await?, input).await?;
    Ok(StatusCode::NO_CONTENT)
}
