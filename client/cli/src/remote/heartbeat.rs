//! A sign of life that the other machine mixes into its output.
//!
//! ssh's own keep-alives cannot notice a dead link quickly: they also limit each step of a login, and do not apply to a
//! shared connection. The heartbeat starts only when the login is over.

use std::time::Duration;

use persist_model::SessionId;

use crate::output;

/// Prints [`BEAT`] every two seconds, for as long as the shell's process lives, also after it has become persist.
pub const SCRIPT: &str = r#"export PERSIST_RELAYED=$$; { while kill -0 $$ && printf "\377\000\376" && sleep 2 >&2; do :; done 2>/dev/null & }; "#;
/// Not valid in UTF-8, so it is in no text.
const BEAT: &[u8] = b"\xff\x00\xfe";
/// The other machine's persist sends this and an id when the terminal moves to another session.
const MOVED: &[u8] = b"\xff\x00\xfd";
const ID_LENGTH: usize = 12;
/// A link that has been silent for this long is dead.
pub const SILENCE: Duration = Duration::from_secs(6);

/// Tells the persist at the other end of ssh, if there is one, which session to reconnect to.
pub fn tell_of_session(id: SessionId) {
    if std::env::var("PERSIST_RELAYED") == Ok(std::process::id().to_string()) {
        output::raw(&[MOVED, id.to_string().as_bytes()].concat());
    }
}

/// Takes the beats out of the output.
#[derive(Default)]
pub struct Filter {
    /// The end of the output so far, if it may be the start of a beat or a move.
    held: Vec<u8>,
    beating: bool,
    session: Option<SessionId>,
}

impl Filter {
    /// Whether there has been a beat.
    pub fn is_beating(&self) -> bool {
        self.beating
    }

    /// The session that the terminal last moved to.
    pub fn session(&self) -> Option<SessionId> {
        self.session
    }

    pub fn strip(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut output = Vec::with_capacity(bytes.len());
        for &byte in bytes {
            let expected = [BEAT, MOVED].map(|mark| mark.get(self.held.len()) == Some(&byte));
            let is_of_id = self.held.starts_with(MOVED) && byte.is_ascii_hexdigit();
            if !expected.contains(&true) && !is_of_id {
                output.append(&mut self.held);
                if byte != BEAT[0] {
                    output.push(byte);
                    continue;
                }
            }
            self.held.push(byte);
            if self.held == BEAT {
                (self.beating, self.held) = (true, Vec::new());
            } else if let Some(id) = self.held.strip_prefix(MOVED).filter(|id| id.len() == ID_LENGTH) {
                (self.session, self.held) = (String::from_utf8_lossy(id).parse().ok(), Vec::new());
            }
        }
        output
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_beats_are_taken_out_wherever_a_read_ends() {
        let output = [b"a\xff\x00b\xff", BEAT, MOVED, b"00000000beef", BEAT, b"\xfec"].concat();
        for cut in 0..output.len() {
            let mut filter = Filter::default();
            let shown = [filter.strip(&output[..cut]), filter.strip(&output[cut..])].concat();
            assert_eq!(shown, b"a\xff\x00b\xff\xfec", "cut at {cut}");
            assert!(filter.is_beating() && filter.session() == Some(SessionId(0xbeef)));
        }
    }
}
