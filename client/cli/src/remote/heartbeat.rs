//! A sign of life that the other machine mixes into its output.
//!
//! ssh's own keep-alives cannot notice a dead link quickly: they also limit each step of a login, and do not apply to a
//! shared connection. The heartbeat starts only when the login is over.

use std::time::Duration;

/// Prints [`BEAT`] every two seconds, for as long as the shell's process lives, also after it has become persist.
pub const SCRIPT: &str =
    r#"{ while kill -0 $$ && printf "\377\000\376" && sleep 2 >&2; do :; done 2>/dev/null & }; "#;
/// Not valid in UTF-8, so it is in no text.
const BEAT: &[u8] = b"\xff\x00\xfe";
/// A link that has been silent for this long is dead.
pub const SILENCE: Duration = Duration::from_secs(6);

/// Takes the beats out of the output.
#[derive(Default)]
pub struct Filter {
    /// How many bytes of a beat the output so far ends with. They are held back.
    matched: usize,
    beating: bool,
}

impl Filter {
    /// Whether there has been a beat.
    pub fn is_beating(&self) -> bool {
        self.beating
    }

    pub fn strip(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut output = Vec::with_capacity(bytes.len());
        for &byte in bytes {
            if byte != BEAT[self.matched] {
                output.extend(&BEAT[..self.matched]);
                self.matched = 0;
            }
            if byte == BEAT[self.matched] {
                self.matched = (self.matched + 1) % BEAT.len();
                self.beating |= self.matched == 0;
            } else {
                output.push(byte);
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
        let output = [b"a\xff\x00b\xff", BEAT, BEAT, b"\xfec"].concat();
        for cut in 0..output.len() {
            let mut filter = Filter::default();
            let shown = [filter.strip(&output[..cut]), filter.strip(&output[cut..])].concat();
            assert_eq!(shown, b"a\xff\x00b\xff\xfec", "cut at {cut}");
            assert!(filter.is_beating());
        }
    }
}
