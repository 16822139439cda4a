//! What the hooks in the holder's `shell` folder print.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use percent_encoding::percent_decode_str;
use persist_model::OsText;

use super::line_editor::EditorState;

#[derive(Debug, PartialEq)]
pub enum Mark {
    /// The hooks have been loaded into the shell of this name.
    Shell(String),
    /// The directory of the `Start` that comes next. It is sent percent-encoded, since it may have any bytes.
    Directory(OsText),
    Start {
        line: String,
        certain: bool,
    },
    Continuation,
    /// The line editor's answer to a question.
    Editor {
        state: EditorState,
        line: String,
    },
    /// The output is over, though the status is yet to come.
    Printed,
    End {
        status: Option<i32>,
    },
    Prompt {
        status: Option<i32>,
    },
}

impl Mark {
    /// Reads `TOKEN;KIND;VALUE`. Only the shell knows the token, so the output of its commands cannot pass for a mark.
    pub fn parse(payload: &str, token: &str) -> Option<Self> {
        let (kind, value) = payload.strip_prefix(token)?.strip_prefix(';')?.split_once(';')?;
        let line = |value: &str| {
            value.split("\\\\").map(|part| part.replace("\\n", "\n")).collect::<Vec<_>>().join("\\")
        };
        match kind {
            "start" | "guess" => Some(Self::Start { line: line(value), certain: kind == "start" }),
            "directory" => {
                let path = OsString::from_vec(percent_decode_str(value).collect());
                Some(OsText(path)).filter(|path| path.path().is_absolute()).map(Self::Directory)
            }
            "shell" => Some(Self::Shell(value.to_owned())),
            "continuation" => Some(Self::Continuation),
            "editor" => {
                let (state, value) = value.split_once(';')?;
                Some(Self::Editor { state: EditorState::parse(state), line: line(value) })
            }
            "printed" => Some(Self::Printed),
            "end" => Some(Self::End { status: value.parse().ok() }),
            "prompt" => Some(Self::Prompt { status: value.parse().ok() }),
            _ => None,
        }
    }
}
