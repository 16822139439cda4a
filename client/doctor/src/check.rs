//! The outcome of one check.

use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Check {
    pub id: &'static str,
    pub status: Status,
    pub summary: String,
    pub fix: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    /// A feature is missing, or the host has a limit that cannot be mended.
    Warn,
    Fail,
}

impl Check {
    pub(crate) fn ok(id: &'static str, summary: impl Into<String>) -> Self {
        Self { id, status: Status::Ok, summary: summary.into(), fix: None }
    }

    pub(crate) fn warn(id: &'static str, summary: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { id, status: Status::Warn, summary: summary.into(), fix: Some(fix.into()) }
    }

    pub(crate) fn fail(id: &'static str, summary: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { status: Status::Fail, ..Self::warn(id, summary, fix) }
    }
}
