//! The 94-character sets: line drawing and the national replacement sets.

/// A set, named by the last byte of the sequence that designates it.
#[derive(Clone, Copy, PartialEq)]
pub struct Charset(u8);

impl Default for Charset {
    fn default() -> Self {
        Self(b'B')
    }
}

impl Charset {
    pub fn named(name: u8) -> Option<Self> {
        (name == b'B' || !Self(name).replacements().0.is_empty()).then_some(Self(name))
    }

    pub fn is_ascii(self) -> bool {
        self == Self::default()
    }

    pub fn map(self, byte: u8) -> char {
        let (from, to) = self.replacements();
        memchr::memchr(byte, from.as_bytes()).and_then(|index| to.chars().nth(index)).unwrap_or(byte.into())
    }

    /// Appends the sequence that puts this set in G0, G1, G2 or G3.
    pub fn designate(self, slot: usize, out: &mut Vec<u8>) {
        out.extend_from_slice(&[0x1b, b'(' + slot as u8, self.0]);
    }

    fn replacements(self) -> (&'static str, &'static str) {
        match self.0 {
            b'0' => ("`abcdefghijklmnopqrstuvwxyz{|}~", "◆▒␉␌␍␊°±␤␋┘┐┌└┼⎺⎻─⎼⎽├┤┴┬│≤≥π≠£·"),
            b'A' => ("#", "£"),
            b'4' => ("#@[\\]{|}~", "£¾i½|¨f¼´"),
            b'C' | b'5' => ("[\\]^`{|}~", "ÄÖÅÜéäöåü"),
            b'R' => ("#@[\\]{|}~", "£à°ç§éùè¨"),
            b'Q' => ("@[\\]^`{|}~", "àâçêîôéùèû"),
            b'K' => ("@[\\]{|}~", "§ÄÖÜäöüß"),
            b'Y' => ("#@[\\]`{|}~", "£§°çéùàòèì"),
            b'E' | b'6' => ("@[\\]^`{|}~", "ÄÆØÅÜäæøåü"),
            b'Z' => ("#@[\\]{|}", "£§¡Ñ¿°ñç"),
            b'H' | b'7' => ("@[\\]^`{|}~", "ÉÄÖÅÜéäöåü"),
            b'=' => ("#@[\\]^_`{|}~", "ùàéçêîèôäöüû"),
            _ => ("", ""),
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Charsets {
    pub slots: [Charset; 4],
    pub shift: usize,
    /// The set of the shifted-in slot, unless restoring the cursor brought another.
    pub active: Charset,
}

impl Charsets {
    pub fn designate(&mut self, slot: usize, charset: Charset) {
        self.slots[slot] = charset;
        if slot == self.shift {
            self.active = charset;
        }
    }

    pub fn shift_in(&mut self, slot: usize) {
        self.shift = slot;
        self.active = self.slots[slot];
    }

    /// Appends the slots and the shift, where they differ from those of `from`.
    pub fn write(&self, from: &Self, out: &mut Vec<u8>) {
        const SHIFTS: [&[u8]; 4] = [b"\x0f", b"\x0e", b"\x1bn", b"\x1bo"];
        for slot in (0..4).filter(|&slot| self.slots[slot] != from.slots[slot]) {
            self.slots[slot].designate(slot, out);
        }
        if self.shift != from.shift {
            out.extend_from_slice(SHIFTS[self.shift]);
        }
    }
}
