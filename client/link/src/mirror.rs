//! A copy of what the user's terminal shows, so that a notice can be laid over it and taken away again.

use persist_model::{Key, Size};
use persist_screen::{Limits, Terminal};

pub struct Mirror {
    /// As the output has left it.
    wanted: Terminal,
    /// The same with the notice, while that is showing.
    covered: Option<Terminal>,
}

impl Mirror {
    pub fn new(size: Size) -> Self {
        Self { wanted: Terminal::new(size, Limits::ZERO, 0), covered: None }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        self.wanted.feed(bytes, &mut Vec::new());
    }

    pub fn resize(&mut self, size: Size) {
        self.covered.iter_mut().chain([&mut self.wanted]).for_each(|terminal| terminal.resize(size));
    }

    pub fn is_on_alternate_screen(&self) -> bool {
        self.wanted.modes().alternate_screen
    }

    /// What the terminal sends for a key, in the modes that it has.
    pub fn encode(&self, key: Key) -> Vec<u8> {
        key.encode(self.wanted.modes().keys()).into()
    }

    /// The bytes that show printable `text` at the top, in place of any earlier notice.
    pub fn cover(&mut self, text: &str) -> Vec<u8> {
        let mut bytes = self.uncover();
        let checkpoint = self.wanted.checkpoint(None);
        let Ok(mut covered) = Terminal::restore(&checkpoint.screen, checkpoint.blocks) else { return bytes };
        // CAN ends a sequence that the link was cut in. Each row is cut to fit, so that nothing wraps or scrolls.
        let mut notice = "\x18\x1b7\x1b[?6l\x1b(B\x0f".to_owned();
        let characters: Vec<char> = text.chars().map(|c| if c.is_ascii() { c } else { '?' }).collect();
        let size = covered.size();
        for (row, part) in (1..=size.rows).zip(characters.chunks(usize::from(size.cols).max(2) - 1)) {
            notice += &format!("\x1b[{row}H\x1b[0m\x1b[2K\x1b[7m{}", String::from_iter(part));
        }
        notice += "\x1b8";
        covered.feed(notice.as_bytes(), &mut Vec::new());
        self.covered = Some(covered);
        bytes.extend(notice.bytes());
        bytes
    }

    /// The bytes that take the notice away.
    pub fn uncover(&mut self) -> Vec<u8> {
        let shown = self.covered.take().map(|mut covered| covered.viewport());
        shown.map(|shown| self.wanted.catch_up(&shown, 0)).unwrap_or_default()
    }

    /// The bytes that leave the terminal fit for a prompt, below the text.
    pub fn release(&mut self) -> Vec<u8> {
        [self.uncover(), self.wanted.release()].concat()
    }

    /// The bytes that paint the screen again after that.
    pub fn repaint(&mut self) -> Vec<u8> {
        self.wanted.repaint()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_notice_leaves_no_trace_wherever_the_output_was_cut() {
        let size = Size { cols: 20, rows: 5 };
        let output = "one\r\ntwo\r\n\x1b[31mthree is long enough to wrap\r\n\x1b7größe\r\nfive\r\nsix\x1b8!\
                      \x1b[?1049h\x1b[Hfull\x1b[2;4r\x1b[3Hscreen\x1b[r\x1b[?1049l end";
        let shown_after = |pieces: &[&[u8]]| {
            let mut terminal = Terminal::new(size, Limits::ZERO, 0);
            pieces.iter().for_each(|piece| terminal.feed(piece, &mut Vec::new()));
            let text =
                terminal.read(persist_screen::Select::Screen, persist_screen::Format::PLAIN, 1000).text;
            (text, terminal.cursor_position())
        };
        for cut in 0..output.len() {
            let (before, after) = output.as_bytes().split_at(cut);
            let mut mirror = Mirror::new(size);
            mirror.feed(before);
            let notice = [mirror.cover("down"), mirror.cover("the link is down, still")].concat();
            assert!(shown_after(&[before, &notice]).0.starts_with("the link is down"), "cut at {cut}");
            let restored = [before, &notice, &mirror.uncover()].concat();
            assert_eq!(
                shown_after(&[&restored]).0.trim_end(),
                shown_after(&[before]).0.trim_end(),
                "cut at {cut}"
            );
            assert_eq!(shown_after(&[&restored, after]), shown_after(&[before, after]), "cut at {cut}");
        }
    }
}
