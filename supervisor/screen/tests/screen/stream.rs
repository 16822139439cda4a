//! Seeded output for the property tests.

use fastrand::Rng;

const TEXT: &[&str] =
    &["a", "word ", "0123456789", "é", "e\u{301}", "漢字", "😀", "❤\u{fe0f}", "🥲", "╭──╿▀", "\t", "  "];
const STYLES: &[&str] = &["m", "0m", "1;31m", "39m", "44m", "49m", "4:3m", "38;2;1;2;3m", "58;5;9m", "K"];
const ESCAPES: &[&str] = &[
    "7",
    "8",
    "D",
    "M",
    "H",
    "c",
    "(0",
    "(B",
    "#8",
    "[?1049h",
    "[?1049l",
    "[?47h",
    "[?6h",
    "[?6l",
    "[?7l",
    "[?7h",
    "[4h",
    "[4l",
    "[!p",
    "[r",
    "[2;4r",
    "[3g",
    "[6n",
    "[>1u",
    "[1\"q",
    "]2;title\x07",
    "]133;A\x1b\\",
    "]8;;https://example.com\x07",
    "]8;;\x07",
    "]6973;mark\x07",
    "P$qm\x1b\\",
];
const ODD_BYTES: &[&[u8]] =
    &[b"\r", b"\n", b"\x08", b"\xff", b"\xe6\xbc", b"\xcc\x81", b"\x1b[1", b"\xc2\x9b"];

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// A line of text and colours, with its line ending.
pub fn line(rng: &mut Rng) -> String {
    let mut line = String::new();
    for _ in 0..rng.usize(..8) {
        if rng.u8(..4) == 0 {
            line += "\x1b[";
            line += pick(rng, STYLES);
        }
        line += pick(rng, TEXT);
    }
    line + pick(rng, &["\r\n", "\x1b[m\r\n", "\x1b[m\r\r\n"])
}

/// Lines, of which about one in `calm` is followed by something else.
pub fn mixed(rng: &mut Rng, lines: usize, calm: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    for _ in 0..lines {
        bytes.extend(line(rng).bytes());
        while rng.usize(..calm + 1) == 0 {
            match rng.u8(..4) {
                0 => bytes.extend(pick(rng, ODD_BYTES)),
                1 => bytes.extend(pick(rng, TEXT).bytes()),
                2 => bytes.extend(format!("\x1b{}", pick(rng, ESCAPES)).bytes()),
                _ => bytes
                    .extend(format!("\x1b[{}{}", rng.u8(..5), pick(rng, b"@ABCDHJKLMPSTXb") as char).bytes()),
            }
        }
    }
    bytes
}

/// What a full-screen program prints: text and edits anywhere, in more colours than a screen's table starts with.
pub fn painted(rng: &mut Rng, strokes: usize) -> Vec<u8> {
    let stroke = |_| match rng.u8(..8) {
        0 => format!("\x1b[{};{}H", rng.u8(..9), rng.u8(..32)),
        1 => format!("\x1b[{}{}", rng.u8(..4), pick(rng, b"@DDKKLMPSTXXb") as char),
        2 => format!("\x1b[{}", pick(rng, STYLES)),
        3 | 4 => format!("\x1b[38;2;{};{};0m", rng.u8(..), rng.u8(..)),
        _ => pick(rng, TEXT).to_owned(),
    };
    (0..strokes).map(stroke).collect::<String>().into_bytes()
}

pub fn chunks<'a>(rng: &mut Rng, mut bytes: &'a [u8]) -> Vec<&'a [u8]> {
    let most = pick(rng, &[1, 7, 100, 5000]);
    std::iter::from_fn(|| bytes.split_off(..rng.usize(1..=most).min(bytes.len())).filter(|it| !it.is_empty()))
        .collect()
}
