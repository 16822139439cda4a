//! The envelope of everything that is stored: a version byte, LZ4 data, and a CRC-32 of both.

const VERSION: u8 = 1;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RestoreError {
    #[error("the saved screen is damaged")]
    Damaged,
    #[error("the saved screen has format {0}, from a newer persist; upgrade to read it")]
    Newer(u8),
}

pub fn seal(contents: &[u8]) -> Vec<u8> {
    let packed = lz4_flex::block::compress_prepend_size(contents);
    let mut stored = Vec::with_capacity(packed.len() + 5);
    stored.push(VERSION);
    stored.extend_from_slice(&packed);
    stored.extend_from_slice(&crc32fast::hash(&stored).to_le_bytes());
    stored
}

pub fn unseal(stored: &[u8]) -> Result<Vec<u8>, RestoreError> {
    let (body, checksum) = stored.split_last_chunk().ok_or(RestoreError::Damaged)?;
    match body {
        _ if crc32fast::hash(body).to_le_bytes() != *checksum => Err(RestoreError::Damaged),
        [VERSION, packed @ ..] => {
            lz4_flex::block::decompress_size_prepended(packed).map_err(|_| RestoreError::Damaged)
        }
        [version, ..] => Err(RestoreError::Newer(*version)),
        [] => Err(RestoreError::Damaged),
    }
}
