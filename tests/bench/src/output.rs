//! The kinds of output that are measured. Each is seeded, so every run prints the same bytes.

use std::fmt::Write;

use fastrand::Rng;

const WORDS: [&str; 12] = [
    "request",
    "compiling",
    "cache",
    "worker",
    "connection",
    "finished",
    "retrying",
    "module",
    "target",
    "src/main.rs",
    "timeout",
    "ok",
];

pub type Kind = fn(&mut Rng, usize, &mut String);

/// At least `bytes` of output.
pub fn sized(kind: Kind, bytes: usize) -> String {
    let (mut random, mut text, mut number) = (Rng::with_seed(1), String::new(), 0);
    while text.len() < bytes {
        number += 1;
        kind(&mut random, number, &mut text);
    }
    text
}

pub fn log_lines(count: usize) -> String {
    let (mut random, mut text) = (Rng::with_seed(1), String::new());
    (1..=count).for_each(|number| log(&mut random, number, &mut text));
    text
}

fn word(random: &mut Rng) -> &'static str {
    WORDS[random.usize(..WORDS.len())]
}

pub fn log(random: &mut Rng, number: usize, text: &mut String) {
    let (colour, level) = [(32, "INFO"), (33, "WARN"), (36, "DEBUG")][random.usize(..3)];
    _ = write!(
        text,
        "\x1b[2m12:{:02}:{:02}.{:03}\x1b[0m \x1b[{colour}m{level:5}\x1b[0m",
        number / 60_000 % 60,
        number / 1000 % 60,
        number % 1000
    );
    (0..random.usize(4..10)).for_each(|_| _ = write!(text, " {}", word(random)));
    _ = writeln!(text, " id={:08x}", random.u32(..));
}

pub fn numbers(_: &mut Rng, number: usize, text: &mut String) {
    _ = writeln!(text, "{number}");
}

pub fn colours(random: &mut Rng, _: usize, text: &mut String) {
    for _ in 0..10 {
        _ = write!(
            text,
            "\x1b[1;38;2;{};{};{};48;5;{}m{} ",
            random.u8(..),
            random.u8(..),
            random.u8(..),
            random.u8(..),
            word(random)
        );
    }
    text.push_str("\x1b[0m\n");
}

pub fn cjk(random: &mut Rng, _: usize, text: &mut String) {
    text.extend((0..random.usize(10..55)).map(|_| random.char('\u{4e00}'..='\u{5fff}')));
    text.push('\n');
}

pub fn redraws(random: &mut Rng, _: usize, text: &mut String) {
    for row in 1..40 {
        _ = write!(text, "\x1b[{row};1H\x1b[3{}m{:6}\x1b[0m", random.u8(1..8), random.u16(..));
        (0..9).for_each(|_| _ = write!(text, " {}", word(random)));
        text.push_str("\x1b[K");
    }
}

/// As Claude Code and others that are built on Ink draw: a box at the bottom is erased line by line and drawn again, and
/// now and then a line of the conversation goes above it.
pub fn agent(random: &mut Rng, number: usize, text: &mut String) {
    const HEIGHT: usize = 5;
    text.push_str("\x1b[?2026h");
    text.push_str(&"\x1b[2K\x1b[1A".repeat(if number == 1 { 0 } else { HEIGHT }));
    text.push_str("\x1b[2K\x1b[G");
    if number.is_multiple_of(8) {
        _ = writeln!(text, "\x1b[38;5;114m●\x1b[39m \x1b[1m{}\x1b[22m({})", word(random), word(random));
    }
    let (spinner, rule) = (['·', '✢', '✳', '✶', '✻'][number % 5], "─".repeat(116));
    _ = writeln!(text, "\x1b[38;5;174m{spinner} {}…\x1b[39m \x1b[2m({number} tokens)\x1b[22m", word(random));
    _ = writeln!(text, "\x1b[2m╭{rule}╮\x1b[22m\n\x1b[2m│\x1b[22m > {:113}\x1b[2m│\x1b[22m", word(random));
    _ = write!(text, "\x1b[2m╰{rule}╯\x1b[22m\n  \x1b[2m? for shortcuts\x1b[22m\n\x1b[?2026l");
}
