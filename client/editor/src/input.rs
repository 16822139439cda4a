//! Telling what an extension sends to a tab from what a person types there.
//!
//! Both arrive on the same descriptor. But keys come one at a time, and an extension's line comes whole.

use std::sync::LazyLock;

use regex::bytes::Regex;

pub const CTRL_C: u8 = 3;
const PASTE_START: &[u8] = b"\x1b[200~";
/// Keys that queued up on a slow link arrive together, but hardly ever this many.
const LONGEST_TYPING: usize = 16;

/// Escape sequences: the terminal's reports, and keys such as the arrows.
static SEQUENCE: LazyLock<Regex> =
    LazyLock::new(|| regex(r"\x1b(\[[ -?]*[@-~]|[\]P_][^\x07\x1b]*(\x07|\x1b\\))"));
static SEPARATOR: LazyLock<Regex> = LazyLock::new(|| regex(r"[\r\n;]|&&"));
static ACTIVATION: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"^((source|\.|export|eval|overlay use) ",
        r#"|["']?(\S*/)?(conda|mamba|micromamba|pyenv|pipenv|poetry|pixi|hatch|nvm|fnm|rvm|rbenv|sdk)["']? "#,
        r"(activate|shell|use)\b|.*/Activate\.ps1)",
    ))
});
static ATTRIBUTES: LazyLock<Regex> = LazyLock::new(|| regex(r"\x1b\[\?[\d;]*c"));
static COLOUR: LazyLock<Regex> = LazyLock::new(|| regex(r"\x1b\]11;[^\x07\x1b]*(\x07|\x1b\\)"));

fn regex(pattern: &str) -> Regex {
    Regex::new(&format!("(?-u){pattern}")).expect("the pattern is valid")
}

/// What arrived from the terminal in one piece.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Input {
    /// Only escape sequences.
    Reports,
    /// Typing, or a paste.
    Keys,
    /// Ctrl-C, once or more. VS Code also sends it by itself, 100 ms before each command of an extension.
    Interrupt,
    /// A line that sets up a shell's environment, as the Python extension sends to every tab.
    Activation,
    /// Any other line, from an extension or a command such as Rerun.
    Line,
    /// A paste and Enter: Run Selected Text.
    Selection,
}

impl Input {
    pub fn classify(bytes: &[u8]) -> Self {
        let text = SEQUENCE.replace_all(bytes, b"");
        if bytes.windows(PASTE_START.len()).any(|part| part == PASTE_START) {
            return if is_entered(bytes) { Self::Selection } else { Self::Keys };
        }
        match &without_interrupts(&text)[..] {
            _ if text.is_empty() => Self::Reports,
            [] => Self::Interrupt,
            line if line.trim_ascii().is_empty() => Self::Keys,
            line if is_entered(line) && is_activation(line) => Self::Activation,
            line if is_entered(line) || line.len() > LONGEST_TYPING => Self::Line,
            _ => Self::Keys,
        }
    }
}

pub fn without_interrupts(bytes: &[u8]) -> Vec<u8> {
    bytes.iter().copied().filter(|&byte| byte != CTRL_C).collect()
}

pub fn is_activation(line: &[u8]) -> bool {
    SEPARATOR
        .split(line)
        .map(<[u8]>::trim_ascii)
        .all(|command| command.is_empty() || ACTIVATION.is_match(command))
}

/// Whether this may be the start of a line, which some versions of VS Code write 50 bytes at a time.
pub fn may_continue(bytes: &[u8]) -> bool {
    let text = SEQUENCE.replace_all(bytes, b"");
    text.len() > LONGEST_TYPING && !is_entered(&text)
}

/// The length of the activation that `bytes` begin with, if they do. What follows it may be anybody's.
pub fn leading_activation(bytes: &[u8]) -> Option<usize> {
    let line = bytes.split_inclusive(|&byte| is_entered(&[byte])).next()?;
    (Input::classify(line) == Input::Activation).then_some(line.len())
}

fn is_entered(bytes: &[u8]) -> bool {
    matches!(bytes.last(), Some(b'\r' | b'\n'))
}

/// Asks for the background colour, which a terminal has only once it has been shown, and then for the device
/// attributes, which every terminal answers.
pub const SHOWN_QUERY: &[u8] = b"\x1b]11;?\x07\x1b[c";

/// Takes the answer to [`SHOWN_QUERY`] out of `bytes`, if all of it has come.
pub fn take_shown_answer(bytes: &mut Vec<u8>) -> Option<bool> {
    bytes.drain(ATTRIBUTES.find(bytes)?.range());
    Some(COLOUR.find(bytes).map(|colour| colour.range()).map(|colour| bytes.drain(colour)).is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn typing_right_after_an_activation_is_no_part_of_it() {
        assert!(!may_continue(b". .venv/bin/activate\r"));
        assert_eq!(leading_activation(b"\x03. .venv/bin/activate\rmi"), Some(22));
        assert_eq!(leading_activation(b"ls\r. .venv/bin/activate\r"), None);
    }

    #[test]
    fn input_is_told_apart() {
        let cases: [(Input, &[&str]); 6] = [
            (Input::Reports, &["\x1b[I", "\x1b[?1;2c\x1b]11;rgb:0/0/0\x1b\\"]),
            (Input::Keys, &["a", "\r", "ls -l", "\x1b", "\x1b[200~source a/activate\r\x1b[201~"]),
            (Input::Interrupt, &["\x03", "\x03\x03", "\x1b[O\x03"]),
            (
                Input::Activation,
                &[" source '/a b/activate'\r", "\x03. x/conda.sh && /opt/conda activate a\n"],
            ),
            (
                Input::Line,
                &["ls\r", "\x1b[Isource a/activate && python a.py\r", "sourcery\r", "python /app/main.py "],
            ),
            (Input::Selection, &["\x1b[200~1 + 1\x1b[201~\r"]),
        ];
        for (expected, samples) in cases {
            for sample in samples {
                assert_eq!(Input::classify(sample.as_bytes()), expected, "{sample:?}");
            }
        }
    }
}
