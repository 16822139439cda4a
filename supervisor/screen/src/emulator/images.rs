//! Recognises images. No repaint has them, so a program that shows one is asked to redraw.

use crate::parser::Token;

/// The start of the sequence is enough.
pub fn is_image(token: &Token) -> bool {
    match *token {
        Token::Dcs(body) => {
            body.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';').starts_with('q')
        }
        Token::Apc(body) => matches!(kitty_value(body, "a"), Some("T" | "p")),
        Token::Osc(body) => ["1337;File=", "1337;MultipartFile="].iter().any(|start| body.starts_with(start)),
        _ => false,
    }
}

/// The value of a key in a command of kitty's graphics protocol.
pub fn kitty_value<'a>(body: &'a str, key: &str) -> Option<&'a str> {
    let keys = body.strip_prefix('G')?.split(';').next()?;
    keys.split(',').find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='))
}
