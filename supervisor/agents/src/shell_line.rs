//! Finding an agent's command within a line for the shell, without running any of it.

use std::ops::Range;

use crate::Profile;

/// A line, cut around the arguments of the last command in it that runs an agent.
#[derive(Debug, PartialEq)]
pub struct Line<'a> {
    /// The commands before that one.
    pub before: &'a str,
    /// From the start of that command to the end of the agent's name, with any variables and wrappers.
    pub start: &'a str,
    /// `None` if the shell expands something in them.
    pub arguments: Option<Vec<String>>,
    /// Redirections, and later commands.
    pub after: &'a str,
}

impl<'a> Line<'a> {
    pub fn find(line: &'a str, agent: &Profile) -> Option<Self> {
        let is_agent = |word: &&Range<usize>| {
            let text = line[(*word).clone()].trim_matches(['"', '\'']);
            !text.contains('=') && agent.is_program(text)
        };
        commands(line).iter().rev().find_map(|words| {
            let (begin, name_end, end) =
                (words.first()?.start, words.iter().find(is_agent)?.end, words.last()?.end);
            let arguments =
                Some(&line[name_end..end]).filter(|text| !text.contains(['$', '`', '~', '*', '{']));
            Some(Self {
                before: &line[..begin],
                start: &line[begin..name_end],
                arguments: arguments.and_then(shlex::split),
                after: &line[end..],
            })
        })
    }
}

/// Where the words of each simple command are. A redirection ends a command too.
fn commands(line: &str) -> Vec<Vec<Range<usize>>> {
    let (mut commands, mut words) = (Vec::new(), Vec::<Range<usize>>::new());
    // What closes each quote or substitution that is open.
    let mut open = Vec::new();
    let (mut is_escaped, mut previous) = (false, ' ');
    for (at, c) in line.char_indices() {
        let is_in_word = words.last().is_some_and(|word| word.end == at);
        let is_literal = std::mem::take(&mut is_escaped);
        match (open.last().copied(), c) {
            _ if is_literal => {}
            (Some(close), _) if c == close => _ = open.pop(),
            (Some('\''), _) => {}
            (_, '\\') => is_escaped = true,
            (_, '(') if previous == '$' || open.last() == Some(&')') => open.push(')'),
            (_, '`') | (None | Some(')' | '`'), '"' | '\'') => open.push(c),
            (None, '#') if !is_in_word => break,
            (None, ' ' | '\t') => continue,
            (None, ';' | '&' | '|' | '\n' | '(' | ')' | '<' | '>') => {
                // The 2 of `2>file` is no argument.
                words.pop_if(|word| {
                    is_in_word && "<>".contains(c) && line[word.clone()].parse::<u8>().is_ok()
                });
                commands.push(std::mem::take(&mut words));
                continue;
            }
            _ => {}
        }
        previous = c;
        match words.last_mut().filter(|_| is_in_word) {
            Some(word) => word.end = at + c.len_utf8(),
            None => words.push(at..at + c.len_utf8()),
        }
    }
    commands.push(words);
    commands
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_cut_around_the_agents_arguments() {
        let cut = |line| {
            let Line { before, start, arguments, after } = Line::find(line, Profile::named("claude-code")?)?;
            Some(format!(
                "{before}|{start}|{}|{after}",
                arguments.map_or("?".to_owned(), |words| words.join(","))
            ))
        };
        for (line, expected) in [
            ("claude", "|claude||"),
            (
                "cd claude && A=1 nice claude -m 'a; b' 2>log; bash",
                "cd claude && |A=1 nice claude|-m,a; b| 2>log; bash",
            ),
            (
                "KEY=$(pass show 'a b)') ~/bin/claude $FLAGS # why",
                "|KEY=$(pass show 'a b)') ~/bin/claude|?| # why",
            ),
            ("npx -y @anthropic-ai/claude-code@2 \"é\\\"\"", "|npx -y @anthropic-ai/claude-code@2|é\"|"),
        ] {
            assert_eq!(cut(line).as_deref(), Some(expected));
        }
        assert_eq!(
            (cut("./agent.sh"), cut("BIN=/opt/claude ./agent.sh"), cut("echo 'a claude'")),
            (None, None, None)
        );
    }
}
