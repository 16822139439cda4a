//! Looking for words in the store's files.

use std::io::Read;

use memchr::memmem;

const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";

/// Words that share no four letters with each other or with ordinary text, so LZ4 leaves them whole.
pub const MARKS: [&str; 3] = ["QZXJVKWPYB", "HGFDWMBJCX", "VVTKRQNZLP"];

/// A shell command that prints `mark` without containing it, since command lines are stored too.
pub fn print_mark(mark: &str) -> String {
    format!("echo {} | tr a-z A-Z", mark.to_lowercase())
}

/// Where in `bytes` there is `text`, or the start of one of sled's compressed frames that has it.
pub fn find_stored(bytes: &[u8], text: &str) -> Vec<usize> {
    let frames = memmem::find_iter(bytes, ZSTD_MAGIC).filter(|&start| {
        let mut plain = Vec::new();
        // A frame that was partly overwritten still gives up its beginning.
        let _ = zstd::Decoder::with_buffer(&bytes[start..]).unwrap().single_frame().read_to_end(&mut plain);
        memmem::find(&plain, text.as_bytes()).is_some()
    });
    memmem::find_iter(bytes, text).chain(frames).collect()
}
