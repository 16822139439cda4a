//! Any text as tmux's command language, as a format, and as a layout.

#![no_main]

use libfuzzer_sys::fuzz_target;
use persist_model::layout::{Axis, Cell};
use persist_tmux::format::{self, Subject};
use persist_tmux::language::{self, Surroundings};

/// Its variable `@self` is the text itself, so that formats can name themselves.
#[derive(Clone, Copy)]
struct World<'a>(&'a str);

impl Subject for World<'_> {
    fn variable(&self, name: &str) -> Option<String> {
        Some(if name == "@self" { self.0 } else { name.strip_prefix('@')? }.to_owned())
    }

    fn each(&self, _: char) -> Vec<(Self, bool)> {
        vec![(*self, false), (*self, true)]
    }

    fn into_last_of_loop(self) -> Self {
        self
    }

    fn screen(&self) -> String {
        self.0.to_owned()
    }
}

impl Surroundings for World<'_> {
    fn variable(&self, name: &str) -> Option<String> {
        Some(name.to_owned())
    }

    fn holds(&self, template: &str) -> bool {
        format::is_true(&format::expand(template, self))
    }

    fn alias(&self, name: &str) -> Option<String> {
        (name == "alias").then(|| self.0.to_owned())
    }
}

fuzz_target!(|text: &str| {
    format::expand(&format::with_time(text), &World(text));
    _ = language::parse(text, &World(text));

    let sum = text.bytes().fold(0, |sum: u16, byte| sum.rotate_right(1).wrapping_add(byte.into()));
    if let Ok(mut cell) = format!("{sum:04x},{text}").parse::<Cell>() {
        cell.resize(Axis::X, 50);
        cell.remove(0);
        assert_eq!(cell.to_string().parse(), Ok(cell), "a layout that was accepted can be stored");
    }
});
