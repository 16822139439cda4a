//! Typing text so that it stays text.

const PASTE: &[u8] = b"\x1b[200~";
/// Begins a paste for the widget of our own in `hooks.zsh`.
const ZSH_PASTE: &[u8] = b"\x1b[6973~";

/// What to type at `program`'s prompt so that it runs `line` as a script would, and as one command.
///
/// At a prompt, bash and zsh replace `!` and a leading `^` with text from their history. bash also runs a pasted
/// block piece by piece, and would wait for the rest of an incomplete last piece.
pub fn verbatim(program: &str, line: &str) -> String {
    let names_event = |after: &str| after.starts_with(|c: char| !c.is_whitespace() && c != '=');
    let recalls = line.match_indices('!').any(|(at, _)| names_event(&line[at + 1..]))
        || line.lines().any(|line| line.starts_with('^'));
    if program == "fish" || !(recalls || (program == "bash" && line.contains('\n'))) {
        return line.to_owned();
    }
    let hidden = if line.starts_with(' ') { " " } else { "" };
    format!("{hidden}eval '{}'", line.replace('\'', r"'\''"))
}

pub fn paste(text: &str) -> Vec<u8> {
    bracket(PASTE, text)
}

pub fn paste_for_zsh(text: &str) -> Vec<u8> {
    bracket(ZSH_PASTE, text)
}

/// The paste cannot end early: an end mark in the text is dropped, and so is one that dropping another makes.
fn bracket(start: &[u8], text: &str) -> Vec<u8> {
    const END: &str = "\x1b[201~";
    let mut bytes = start.to_vec();
    for byte in text.bytes() {
        bytes.push(byte);
        if let Some(end) = [END, "\u{9b}201~"].iter().find(|end| bytes.ends_with(end.as_bytes())) {
            bytes.truncate(bytes.len() - end.len());
        }
    }
    bytes.extend(END.bytes());
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_end_its_paste() {
        assert_eq!(paste("a\x1b[20\x1b[201~1~b\u{9b}201~"), b"\x1b[200~ab\x1b[201~");
    }
}
