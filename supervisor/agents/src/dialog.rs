//! Reading a question off the screen, with the keys that answer it.

use persist_model::{Agent, ProgramStatus};
use serde::{Deserialize, Serialize};

use crate::Profile;
use crate::profile::DialogStyle;

/// A dialog whose top has scrolled away is known by this many lines.
const LINES_WITHOUT_TOP: usize = 12;
/// A menu that has more lines than this below it is old text.
const MAX_FOOTER: usize = 8;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Dialog {
    /// What it asks, on one line, without its frame and its choices.
    pub text: String,
    pub kind: String,
    /// For yes and for no, if it takes those.
    pub replies: Option<[Reply; 2]>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Reply {
    Key(char),
    /// Enter, on the choice that the dialog came up with. After any other key that may be another.
    Default,
    /// Text, with Enter if the program does not act without.
    Line(String),
}

impl Profile {
    /// The agent's permission dialog, if it is on this screen.
    pub fn dialog(&self, screen: &str) -> Option<Dialog> {
        let lines: Vec<_> = screen.lines().filter(|line| !line.trim().is_empty()).collect();
        let (tops, end, replies) = match &self.dialog {
            DialogStyle::Menu { tops, yes } => {
                let end =
                    lines.iter().rposition(|line| choice(line).is_some_and(|(digit, _)| digit == '1'))?;
                let choices: Vec<_> = lines[end..].iter().filter_map(|line| choice(line)).collect();
                let footer = lines.iter().rev().position(|line| choice(line).is_some())?;
                let key = |fits: &dyn Fn(&str) -> bool| {
                    choices.iter().find(|(_, label)| fits(label)).map(|&(digit, _)| Reply::Key(digit))
                };
                let is_no =
                    |label: &str| ["No", "Cancel"].contains(&label.split(',').next().unwrap_or(label));
                let replies = [key(&|label| yes.contains(&label))?, key(&is_no)?];
                (*tops, Some(end).filter(|_| footer <= MAX_FOOTER)?, replies)
            }
            DialogStyle::Buttons { top, row } => {
                let end = lines.iter().rposition(|line| unframed(line).starts_with(row))?;
                lines[..end].iter().find(|line| line.contains(top))?;
                (std::slice::from_ref(top), end, [Reply::Default, Reply::Key('\x1b')])
            }
        };
        let is_top =
            |line: &&str| tops.iter().any(|top| line.starts_with(top) || unframed(line).starts_with(top));
        let start = lines[..end].iter().rposition(is_top).unwrap_or(end.saturating_sub(LINES_WITHOUT_TOP));
        let words = lines[start..end].iter().flat_map(|line| unframed(line).split_whitespace());
        Some(Dialog::new(&words.collect::<Vec<_>>().join(" "), Agent::PERMISSION, Some(replies)))
    }
}

impl Dialog {
    fn new(text: &str, kind: &str, replies: Option<[Reply; 2]>) -> Self {
        Self { text: text.to_owned(), kind: kind.to_owned(), replies }
    }

    /// The question in the last line that a program printed before it began to read, if that is plainly one.
    /// `takes_line` says that the cursor is still on it, and that the kernel collects a line.
    pub fn prompt(line: &str, takes_line: bool, is_hidden: bool) -> Option<Self> {
        let (line, lower) = (line.trim(), line.to_lowercase());
        let bare = lower.trim_end_matches([' ', '\n', '?', ':', '>']);
        let choices = bare.strip_suffix([')', ']']).and_then(|rest| {
            let (open, _) =
                rest.rmatch_indices(['(', '[']).find(|(at, _)| !rest[at + 1..].starts_with("fingerprint"))?;
            Some(&rest[rest[..open].trim_end_matches('(').len()..])
        });
        let choices = choices.or(bare.rsplit(' ').next().filter(|word| word.contains('/'))).unwrap_or("");
        let words: Vec<_> = choices.split(|c: char| !c.is_alphabetic()).collect();
        // These ask with no hint of the answers.
        let is_coreutils =
            ["rm: ", "cp: ", "mv: ", "ln: "].iter().any(|name| line.starts_with(name)) && line.ends_with('?');
        let pair =
            [["yes", "no"], ["y", "n"]].into_iter().find(|pair| pair.iter().all(|word| words.contains(word)));
        match pair.or(is_coreutils.then_some(["y", "n"])) {
            Some(pair) => {
                Some(Self::new(line, Agent::QUESTION, Some(pair.map(|word| Reply::Line(word.to_owned())))))
            }
            None if !takes_line || line.is_empty() => None,
            None if is_hidden => Some(Self::new(line, Agent::AUTH, None)),
            None => line.ends_with(['?', ':']).then(|| Self::new(line, Agent::QUESTION, None)),
        }
    }

    /// Whether it asks the same, however its lines are wrapped.
    pub fn is_like(&self, other: &Self) -> bool {
        self.letters().eq(other.letters())
    }

    /// Whether it has all of the text of `earlier`, in order, and perhaps more.
    pub fn fills_in(&self, earlier: &Self) -> bool {
        let mut letters = self.letters();
        earlier.letters().all(|wanted| letters.any(|letter| letter == wanted))
    }

    fn letters(&self) -> impl Iterator<Item = char> {
        self.text.chars().filter(|&letter| letter != ' ')
    }

    pub fn message(&self) -> String {
        self.text[..self.text.floor_char_boundary(ProgramStatus::MAX_MESSAGE)].to_owned()
    }
}

fn unframed(line: &str) -> &str {
    line.trim_matches(|c: char| c.is_whitespace() || ('\u{2500}'..='\u{259f}').contains(&c))
}

/// The digit and the label of a line of a menu, less any hint such as `(y)`.
fn choice(line: &str) -> Option<(char, &str)> {
    let (number, label) = unframed(line).trim_start_matches(['❯', '›', '●', '>', ' ']).split_once(". ")?;
    let hinted = label.rsplit_once(" (").filter(|(_, hint)| hint.len() <= "Esc)".len());
    Some((number.parse().ok().filter(char::is_ascii_digit)?, hinted.map_or(label, |(label, _)| label).trim()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(screen: &str) -> Option<Dialog> {
        Profile::named("claude-code").unwrap().dialog(screen)
    }

    #[test]
    fn yes_is_only_the_choice_that_allows_this_one_thing() {
        let dialog =
            read("old\n────\n Run\n 1. Yes\n rm x?\n ❯ 1. Yes, always\n   2. Yes\n   3. No (esc)\n").unwrap();
        assert_eq!(dialog.text, "Run 1. Yes rm x?");
        assert_eq!(dialog.replies, Some([Reply::Key('2'), Reply::Key('3')]));
        assert_eq!(read("────\n Go on?\n ❯ 1. Yes, and accept all edits\n   2. No\n"), None);
        assert_eq!(read(&format!(" 1. Yes\n 2. No\n{}", "later text\n".repeat(9))), None);
    }

    #[test]
    fn a_prompt_takes_yes_or_no_only_if_it_says_so() {
        let yes = |line| Some(Dialog::prompt(line, true, false)?.replies.map(|[yes, _]| yes));
        for line in
            ["Go on? [y/N] ", "Proceed ([y]/n)?", "Stage this hunk [y,n,q,a,?]?", "Quit? (y or n)", "ok? y/n"]
        {
            assert_eq!(yes(line), Some(Some(Reply::Line("y".to_owned()))), "{line}");
        }
        for line in ["Continue connecting (yes/no/[fingerprint])? ", "Sure (Yes/No):"] {
            assert_eq!(yes(line), Some(Some(Reply::Line("yes".to_owned()))), "{line}");
        }
        assert_eq!((yes("Name: "), yes("Which (a/b)?")), (Some(None), Some(None)));
        assert_eq!((yes("Go on? [y/N] y"), yes("$ "), yes(">>> "), yes("")), (None, None, None, None));
    }
}
