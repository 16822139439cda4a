//! One deflate stream for each connection, flushed at each piece, so that a piece can refer to those before it.

use std::io::Write;

use flate2::Compression;
use flate2::write::{DeflateDecoder, DeflateEncoder};
use persist_model::{Context, Result};

pub struct Compressor(DeflateEncoder<Vec<u8>>);

impl Compressor {
    pub fn new() -> Self {
        Self(DeflateEncoder::new(Vec::new(), Compression::new(2)))
    }

    pub fn compress(&mut self, bytes: &[u8]) -> Vec<u8> {
        self.0.write_all(bytes).and_then(|()| self.0.flush()).expect("writing to memory cannot fail");
        std::mem::take(self.0.get_mut())
    }
}

pub struct Expander(DeflateDecoder<Vec<u8>>);

impl Expander {
    pub fn new() -> Self {
        Self(DeflateDecoder::new(Vec::new()))
    }

    pub fn expand(&mut self, piece: &[u8]) -> Result<Vec<u8>> {
        self.0.write_all(piece).and_then(|()| self.0.flush()).context("the output is damaged")?;
        Ok(std::mem::take(self.0.get_mut()))
    }
}
