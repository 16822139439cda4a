//! Durations, sizes and shares as people write them.

use std::time::Duration;

use bytesize::ByteSize;
use persist_model::{FaultKind, Result};
use serde::{Deserialize, Deserializer};

/// `90s`, `2h`, `1h30m`, or bare seconds. At most a century, so that it can be added to a clock.
pub fn duration(text: &str) -> Result<Duration> {
    let seconds = text.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds
        .or_else(|| humantime::parse_duration(text).ok())
        .filter(|duration| duration.as_secs() <= 100 * 365 * 86_400)
        .ok_or_else(|| invalid(text, "a duration, such as 500ms, 90s or 2h"))
}

/// A duration of at most an hour, so that a stop ends.
pub fn stop_timeout(text: &str) -> Result<Duration> {
    Some(duration(text)?)
        .filter(|limit| limit.as_secs() <= 3600)
        .ok_or_else(|| invalid(text, "a stop timeout of at most 1h"))
}

/// `4G`, `512MiB`, `1.5GB`, or bare bytes. A lone letter is a power of 1024, as it is to systemd.
pub fn bytes(text: &str) -> Result<u64> {
    let lone_letter = text.trim_end().ends_with(|c: char| "KMGT".contains(c.to_ascii_uppercase()));
    let spelled = format!("{}{}", text.trim(), if lone_letter { "iB" } else { "" });
    let size = spelled.parse::<ByteSize>().ok().map(|size| size.as_u64());
    size.ok_or_else(|| invalid(text, "a size, such as 64K, 512M or 4G"))
}

/// How many lines a session's scrollback keeps.
pub fn history_lines(text: &str) -> Result<u64> {
    Some(count(text)?)
        .filter(|&lines| lines <= 10_000_000)
        .ok_or_else(|| invalid(text, "a number of lines of at most 10000000"))
}

/// What one session's log may take on disk.
pub fn log_size(text: &str) -> Result<u64> {
    Some(bytes(text)?)
        .filter(|&size| size >= 64 << 10)
        .ok_or_else(|| invalid(text, "a log size of at least 64K"))
}

/// `50%` of one CPU, or `200%` for two.
pub fn percent(text: &str) -> Result<u64> {
    let share = text.trim().strip_suffix('%').and_then(|number| number.trim().parse::<u32>().ok());
    share.map(u64::from).ok_or_else(|| invalid(text, "a share of one CPU, such as 50% or 200%"))
}

pub fn count(text: &str) -> Result<u64> {
    text.trim().parse().map_err(|_| invalid(text, "a whole number"))
}

fn invalid(text: &str, wanted: &str) -> persist_model::Fault {
    FaultKind::Invalid.because(format!("{text:?} is not {wanted}"))
}

/// Reads a setting that a file may give as a string or as a bare number.
pub fn written<'de, D: Deserializer<'de>, T>(from: D, parse: fn(&str) -> Result<T>) -> Result<T, D::Error> {
    let text = match toml::Value::deserialize(from)? {
        toml::Value::String(text) => text,
        other => other.to_string(),
    };
    parse(&text).map_err(serde::de::Error::custom)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_as_systemd_reads_them() {
        assert_eq!(bytes("4G"), Ok(4 << 30));
        assert_eq!(bytes(" 512m "), Ok(512 << 20));
        assert_eq!(bytes("1.5 MB"), Ok(1_500_000));
        assert_eq!(bytes("4096"), Ok(4096));
        assert!(bytes("-1").is_err() && bytes("lots").is_err());
    }

    #[test]
    fn a_bare_duration_is_seconds() {
        assert_eq!(duration("1.5"), Ok(Duration::from_millis(1500)));
        assert_eq!(duration("1h30m"), Ok(Duration::from_secs(5400)));
        assert!(duration("-1").is_err() && duration("1e19").is_err());
    }
}
