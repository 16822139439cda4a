//! The routes, and those of them that are a plain request and answer.

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use axum::middleware::from_fn_with_state;
use axum::routing::{get, post};
use axum::{Json, Router};
use persist_client::info::SessionInfo;
use persist_model::Result;

use crate::refusal::Refusal;
use crate::site::{MAX_MESSAGE, Site};
use crate::{control, guard, input, page, reading, terminal, watch};

pub fn router(site: &Arc<Site>) -> Router {
    let data = Router::new()
        .route("/sessions", get(sessions).post(control::create))
        .route("/sessions/{id}/control", post(control::act))
        .route("/sessions/{id}/conversations/{which}", get(reading::conversation))
        .route("/sessions/{id}/input", post(input::post))
        .route("/sessions/{id}/terminal", get(terminal::open))
        .route("/search", post(reading::search))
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

async fn sessions(State(site): State<Arc<Site>>) -> Result<Json<Vec<SessionInfo>>, Refusal> {
    Ok(Json(site.client.list(false).await?.sessions))
}
