//! Words to look for in the store.

/// Words that share no four letters with each other or with ordinary text, so LZ4 leaves them whole.
pub const MARKS: [&str; 3] = ["QZXJVKWPYB", "HGFDWMBJCX", "VVTKRQNZLP"];

/// A shell command that prints `mark` without containing it, since command lines are stored too.
pub fn print_mark(mark: &str) -> String {
    format!("echo {} | tr a-z A-Z", mark.to_lowercase())
}
