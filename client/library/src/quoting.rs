//! Writing a command as a shell would read it.

/// Words as one line that bash, zsh and fish read back as those words.
pub fn command_line(words: &[impl AsRef<str>]) -> String {
    let is_plain =
        |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    let quoted = words.iter().map(|word| match word.as_ref().split_once('=') {
        // Quoted whole, `NAME=value` would be no assignment.
        Some((name, value)) if is_plain(name) => format!("{name}={}", quote(value)),
        _ => quote(word.as_ref()),
    });
    quoted.collect::<Vec<_>>().join(" ")
}

/// shlex also quotes what nobody would, such as `0,1` and `größe`.
fn quote(word: &str) -> String {
    let is_literal = |c: char| c.is_alphanumeric() || "_-+.,/:@%=".contains(c);
    let is_bare = word.chars().all(is_literal) && word.starts_with(|c| !"%=".contains(c));
    shlex::try_quote(word).ok().filter(|_| !is_bare).map_or_else(|| word.to_owned(), Into::into)
}
