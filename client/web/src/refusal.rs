//! The answer to a request that is refused.

use axum::Json;
use axum::extract::rejection::JsonRejection;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use persist_model::{Fault, FaultKind};
use serde_json::json;

pub const READ_ONLY: &str = "this server is read-only";

/// A request's JSON, or why it cannot be read.
pub type Body<T> = Result<Json<T>, JsonRejection>;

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
    fn from(Fault { kind, message, .. }: Fault) -> Self {
        let status = match kind {
            FaultKind::NotFound => StatusCode::NOT_FOUND,
            FaultKind::Invalid => StatusCode::BAD_REQUEST,
            FaultKind::Ended | FaultKind::Busy | FaultKind::Exists => StatusCode::CONFLICT,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, message)
    }
}

impl From<JsonRejection> for Refusal {
    fn from(why: JsonRejection) -> Self {
        Self::new(why.status(), why.body_text())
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
