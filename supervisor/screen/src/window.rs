//! What a program says about its window: title, status, directory, colours, and properties for the editor.

use std::collections::BTreeMap;

use persist_history::params::push_osc;
use serde::{Deserialize, Serialize};

use crate::StatusRecords;

const MAX_TITLE: usize = 4096;
const MAX_TITLE_DEPTH: usize = 10;
const MAX_COLOR_SPEC: usize = 64;
const MAX_PROPERTIES: usize = 16;

/// Colours 0 to 255 are the palette. This one is the text's, then come the background's and the cursor's.
pub const FOREGROUND: usize = 256;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Window {
    pub title: Option<String>,
    /// The title in a terminal that has no title stack.
    last_title_set: Option<String>,
    title_stack: Vec<Option<String>>,
    /// The last OSC 7, as it came.
    directory_url: Option<String>,
    colors: BTreeMap<usize, String>,
    /// The last value of each OSC 633;P.
    properties: BTreeMap<String, String>,
    pub status: StatusRecords,
}

impl Window {
    pub fn set_title(&mut self, title: &str) {
        self.title = Some(title[..title.floor_char_boundary(MAX_TITLE)].to_owned());
        self.last_title_set.clone_from(&self.title);
    }

    pub fn forget_titles(&mut self) {
        (self.title, self.last_title_set) = (None, None);
        self.title_stack.fill(None);
        self.status.forget_text();
    }

    pub fn push_title(&mut self) {
        if self.title_stack.len() == MAX_TITLE_DEPTH {
            self.title_stack.remove(0);
        }
        self.title_stack.push(self.title.clone());
    }

    pub fn pop_title(&mut self) {
        if let Some(title) = self.title_stack.pop() {
            self.title = title;
        }
    }

    pub fn set_directory_url(&mut self, url: &str) {
        if url.split_once("://").is_some_and(|(_, rest)| rest.contains('/')) {
            self.directory_url = Some(url.to_owned());
        }
    }

    pub fn set_property(&mut self, name: &str, value: &str) {
        if self.properties.len() < MAX_PROPERTIES || self.properties.contains_key(name) {
            self.properties.insert(name.to_owned(), value.to_owned());
        }
    }

    pub fn set_color(&mut self, index: usize, spec: &str) {
        if spec.len() <= MAX_COLOR_SPEC {
            self.colors.insert(index, spec.to_owned());
        }
    }

    pub fn reset_colors(&mut self, which: impl Fn(usize) -> bool) {
        self.colors.retain(|&index, _| !which(index));
    }

    /// `command` is as [`color_command`] gives it.
    pub fn has_set_color(&self, command: &str) -> bool {
        self.colors.keys().any(|&index| color_command(index) == command)
    }

    /// The colour as a program set it, or else as xterm has it with light text on black.
    pub fn color(&self, index: usize) -> String {
        if let Some(spec) = self.colors.get(&index).filter(|spec| spec.starts_with("rgb:")) {
            return spec.clone();
        }
        let hex =
            self.colors.get(&index).and_then(|spec| spec.strip_prefix('#')).filter(|hex| hex.len() == 6);
        let rgb =
            hex.and_then(|hex| u32::from_str_radix(hex, 16).ok()).unwrap_or_else(|| default_color(index));
        let [_, red, green, blue] = rgb.to_be_bytes().map(|level| u16::from(level) * 0x101);
        format!("rgb:{red:04x}/{green:04x}/{blue:04x}")
    }

    /// Appends what takes a terminal from `old` to this.
    pub fn write_change(&self, old: &Self, out: &mut Vec<u8>) {
        let (mut before, mut after) = (Vec::new(), Vec::new());
        old.write(&mut before);
        self.write(&mut after);
        if before != after {
            old.write_undo_of_looks(out);
            if old.has_base_title() && !self.has_base_title() {
                push_osc(out, &["2;"]);
            }
            out.extend(after);
        }
        self.status.write_change(&old.status, out);
    }

    /// Whether a title remains once the whole stack is popped.
    fn has_base_title(&self) -> bool {
        self.title_stack.first().unwrap_or(&self.title).is_some()
    }

    fn write(&self, out: &mut Vec<u8>) {
        let set = |title: &Option<String>, out: &mut Vec<u8>| {
            title.iter().for_each(|title| push_osc(out, &["2;", title]));
        };
        for title in &self.title_stack {
            set(title, out);
            out.extend_from_slice(b"\x1b[22;0t");
        }
        set(&self.title, out);
        if self.title != self.last_title_set {
            // A terminal with a title stack ends with `title`, and one without ends with `last_title_set`.
            out.extend_from_slice(b"\x1b[22;0t");
            set(&self.last_title_set, out);
            out.extend_from_slice(b"\x1b[23;0t");
        }
        self.directory_url.iter().for_each(|url| push_osc(out, &["7;", url]));
        for (&index, spec) in &self.colors {
            push_osc(out, &[&color_command(index), ";", spec]);
        }
    }

    pub fn write_properties(&self, out: &mut Vec<u8>) {
        for (name, value) in &self.properties {
            push_osc(out, &["633;P;", name, "=", value]);
        }
    }

    pub fn write_undo(&self, out: &mut Vec<u8>) {
        self.write_undo_of_looks(out);
        self.status.write_undo(out);
    }

    fn write_undo_of_looks(&self, out: &mut Vec<u8>) {
        out.extend(b"\x1b[23;0t".repeat(self.title_stack.len()));
        for &index in self.colors.keys() {
            push_osc(out, &[if index < FOREGROUND { "10" } else { "1" }, &color_command(index)]);
        }
    }
}

/// The start of the OSC that sets or reports a colour.
pub fn color_command(index: usize) -> String {
    if index < FOREGROUND { format!("4;{index}") } else { (index - FOREGROUND + 10).to_string() }
}

fn default_color(index: usize) -> u32 {
    const BASIC: [u32; 16] = [
        0x000000, 0xcd0000, 0x00cd00, 0xcdcd00, 0x0000ee, 0xcd00cd, 0x00cdcd, 0xe5e5e5, 0x7f7f7f, 0xff0000,
        0x00ff00, 0xffff00, 0x5c5cff, 0xff00ff, 0x00ffff, 0xffffff,
    ];
    const LEVELS: [u32; 6] = [0, 95, 135, 175, 215, 255];
    match index {
        ..16 => BASIC[index],
        16..232 => [36, 6, 1].iter().fold(0, |rgb, step| rgb << 8 | LEVELS[(index - 16) / step % 6]),
        232..FOREGROUND => (8 + 10 * (index as u32 - 232)) * 0x010101,
        _ if index == FOREGROUND + 1 => BASIC[0],
        _ => BASIC[7],
    }
}
