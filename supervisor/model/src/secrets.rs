//! Telling which environment variables are secrets. A wrong yes costs little: the value is asked of the next caller.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::OsText;

/// A part of a name that ends in one of these, as in `PGPASSWORD` or `OPENAI_APIKEY`.
const ENDINGS: &[&str] = &[
    "KEY",
    "KEYS",
    "TOKEN",
    "SECRET",
    "SECRETS",
    "PASS",
    "PASSWD",
    "PASSWORD",
    "PASSPHRASE",
    "CREDENTIAL",
    "CREDENTIALS",
];
/// A whole part of a name.
const WORDS: &[&str] = &[
    "AUTH",
    "AUTHORIZATION",
    "BEARER",
    "COOKIE",
    "CREDS",
    "DSN",
    "JWT",
    "PAT",
    "PSK",
    "PW",
    "PWD",
    "WEBHOOK",
];
/// The last part of a name that only says where a secret is.
const POINTERS: &[&str] = &["ASKPASS", "DIR", "FILE", "PATH", "SOCK"];
/// Names that begin so, and have none of the words above.
const PREFIXES: &[&str] = &["BW_SESSION", "OP_SESSION"];

pub fn looks_secret(name: &OsStr, value: &OsStr) -> bool {
    let (name, value) = (name.to_string_lossy().to_ascii_uppercase(), value.to_string_lossy());
    !value.is_empty() && (has_secret_name(&name) || has_secret_value(&value))
}

fn has_secret_name(name: &str) -> bool {
    let parts: Vec<&str> = name.split(|c: char| !c.is_ascii_alphabetic()).collect();
    let is_secret = |part: &&str| {
        *part != "ASKPASS" && (WORDS.contains(part) || ENDINGS.iter().any(|ending| part.ends_with(ending)))
    };
    let is_pointer = name == "PWD" || parts.last().is_some_and(|last| POINTERS.contains(last));
    !is_pointer && (parts.iter().any(is_secret) || PREFIXES.iter().any(|prefix| name.starts_with(prefix)))
}

/// A URL or a connection string with a password, or a key in PEM.
fn has_secret_value(value: &str) -> bool {
    let has_password = |url: &str| {
        let login = url.split(char::is_whitespace).next().and_then(|url| url.rsplit_once('@'));
        login.and_then(|(login, _)| login.split_once(':')).is_some_and(|(user, _)| !user.contains('/'))
    };
    let lower = value.to_ascii_lowercase();
    value.split("://").skip(1).any(has_password)
        || lower.contains("password=")
        || value.contains("PRIVATE KEY-----")
}

/// A caller's own values, for the session that it starts.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Secrets(pub BTreeMap<OsText, OsText>);

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(entries: &str, expected: bool) {
        for entry in entries.split_whitespace() {
            let (name, value) = entry.split_once('=').unwrap_or((entry, "x"));
            assert_eq!(looks_secret(name.as_ref(), value.as_ref()), expected, "{entry}");
        }
    }

    #[test]
    fn keys_tokens_and_passwords_are_secret() {
        check(
            "ANTHROPIC_API_KEY AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN GH_TOKEN PGPASSWORD MYSQL_PWD SSHPASS npm_config__auth \
             GITHUB_PAT OP_SESSION_work API_KEY2 DATABASE_URL=postgres://app:s3/cret@db/app https_proxy=http://:pw@proxy \
             CONNECTION=Server=db;Password=x",
            true,
        );
    }

    #[test]
    fn ordinary_variables_are_not() {
        check(
            "PATH PWD OLDPWD SSH_AUTH_SOCK GIT_ASKPASS VSCODE_GIT_ASKPASS_MAIN XAUTHORITY GIT_AUTHOR_NAME API_KEY_FILE \
             TOKENIZERS_PARALLELISM KEYTIMEOUT XDG_SESSION_ID REMOTE=ssh://git@host:22/repo INDEX=https://host/@scope API_KEY=",
            false,
        );
    }
}
