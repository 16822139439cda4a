//! Errors: what tmux also refuses, what only tmux can do, and what tmux lets pass.

use persist_model::{Fault, FaultKind, Result};

pub fn refusal(message: impl Into<String>) -> Fault {
    FaultKind::Invalid.because(message)
}

pub fn not_implemented(what: impl std::fmt::Display) -> Fault {
    FaultKind::Unsupported.because(format!("{what} is not implemented in persist's tmux emulation"))
}

/// To tmux it is no error that a pane's program has just ended.
pub fn unless_gone<T>(outcome: Result<T>) -> Result<()> {
    match outcome {
        Err(fault) if !matches!(fault.kind, FaultKind::Ended | FaultKind::NotFound) => Err(fault),
        _ => Ok(()),
    }
}

/// As tmux words it, without the error's number.
pub fn file_error(path: &str, error: &std::io::Error) -> Fault {
    let text = error.to_string();
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    refusal(format!("{}: {}", text.split(" (os error").next().unwrap_or_default(), path.display()))
}
