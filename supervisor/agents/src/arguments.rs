//! Telling an agent by its command line, and which of its arguments hold for the next launch.

use persist_model::{AgentRun, Origin, OsText};
use serde::{Deserialize, Serialize};

use crate::profile::Syntax;
use crate::shell_line::Line;
use crate::{Profile, catalog, conversation};

const INTERPRETERS: [&str; 8] = ["node", "nodejs", "bun", "deno", "sh", "bash", "dash", "python3"];

/// An agent in a session's foreground.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sighting {
    pub agent: String,
    pub pid: u32,
    /// The words of its command line, and how many of them name the program.
    pub command: (Vec<String>, usize),
    /// Where it was started, and where it is now.
    pub directories: (OsText, OsText),
    pub home: OsText,
    pub conversation: Option<String>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Arguments {
    pub kept: Vec<String>,
    /// It goes on with an earlier conversation.
    pub resumes: bool,
    /// The id of that, if it is given and no fork is made.
    pub conversation: Option<String>,
    pub has_worktree: bool,
    pub is_batch: bool,
}

impl Profile {
    /// Like [`Self::running`], for an agent that holds a conversation on the terminal.
    pub fn of_command(words: &[String]) -> Option<(&'static Self, usize)> {
        Self::running(words).filter(|&(profile, split)| !profile.syntax.read(&words[split..]).is_batch)
    }

    /// The agent that a process with this command line is, and how many of its words name the program.
    pub fn running(words: &[String]) -> Option<(&'static Self, usize)> {
        let is_interpreted = INTERPRETERS.contains(&words.first()?.rsplit('/').next()?);
        let at =
            if is_interpreted { 1 + words[1..].iter().position(|word| !word.starts_with('-'))? } else { 0 };
        // After `sh -c` comes a line, and its agent will be a process of its own.
        let profile = catalog::ALL
            .iter()
            .find(|it| it.is_program(&words[at]) && !words[..at].contains(&"-c".into()))?;
        Some((profile, at + 1))
    }

    /// Whether a word runs it: as a name, a path, or a package with a version.
    pub(crate) fn is_program(&self, word: &str) -> bool {
        let unversioned =
            word.rsplit_once('@').filter(|(name, version)| !name.is_empty() && !version.contains('/'));
        let word = unversioned.map_or(word, |(name, _)| name);
        let before = |program: &&str| word.strip_suffix(*program);
        self.programs.iter().filter_map(before).any(|folder| folder.is_empty() || folder.ends_with('/'))
    }
}

impl Sighting {
    /// How to start it again. `origin` has the line as it was typed, or is empty if that is not known.
    pub fn into_run(self, origin: Origin) -> Option<AgentRun> {
        let Self { agent, command: (words, split), directories: (cwd, now_in), home, .. } = self;
        let profile = Profile::named(&agent)?;
        let (origin, written) = match origin {
            // An alias adds its arguments again, so those that were typed are better than the process's.
            Origin::Typed { start } => match Line::find(&start, profile) {
                Some(line) => (Origin::Typed { start: line.start.to_owned() }, line.arguments),
                None => (Origin::Typed { start: crate::relaunch::quote(&words[..split]) }, None),
            },
            origin => (origin, None),
        };
        let Arguments { kept, resumes, conversation, has_worktree, .. } =
            profile.syntax.read(written.as_deref().unwrap_or(&words[split..]));
        let worktree = has_worktree.then_some(now_in);
        Some(AgentRun {
            agent,
            origin,
            options: kept,
            cwd,
            worktree,
            home,
            conversation,
            prompted: resumes,
            used: resumes,
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Kept,
    Dropped,
    Selector,
    Fork,
    Worktree,
    Batch,
}

impl Syntax {
    /// The role of an option or a subcommand, and the mark that says how many values it takes.
    fn find(&self, name: &str) -> Option<(Role, &'static str)> {
        use Role::{Batch, Dropped, Fork, Kept, Selector, Worktree};
        let Self { kept, dropped, selectors, forks, worktree, batch, .. } = *self;
        let lists = [
            (Kept, kept),
            (Dropped, dropped),
            (Selector, selectors),
            (Fork, forks),
            (Worktree, worktree),
            (Batch, batch),
        ];
        lists.into_iter().find_map(|(role, list)| {
            let mut marks = list.split_whitespace().filter_map(|entry| entry.strip_prefix(name));
            Some((role, marks.find(|mark| ["", "=", "?", "+"].contains(mark))?))
        })
    }

    pub(crate) fn read(&self, words: &[String]) -> Arguments {
        let (mut found, mut words) =
            (Arguments::default(), words.iter().take_while(|word| *word != "--").peekable());
        let (mut bare_words, mut is_fork) = (0, false);
        while let Some(word) = words.next() {
            let is_option = word.starts_with('-');
            bare_words += usize::from(!is_option);
            let (name, attached) =
                word.split_once('=').map_or((&**word, None), |(name, value)| (name, Some(value)));
            let (role, mark) = match self.find(name).filter(|_| is_option || bare_words == 1) {
                Some(known) => known,
                // A value with a blank in it, after an option that is new to us, is taken for the prompt.
                None if is_option => {
                    (Role::Kept, if words.peek().is_some_and(|it| it.contains(' ')) { "" } else { "?" })
                }
                None if self.takes_folder => (Role::Kept, ""),
                None if found.resumes && bare_words == 2 => (Role::Selector, ""),
                None => (Role::Dropped, ""),
            };
            let mut taken = vec![word.clone()];
            let most = match mark {
                "=" | "?" if attached.is_none() => 1,
                "+" if attached.is_none() => usize::MAX,
                _ => 0,
            };
            let is_value = |next: &&String| mark == "=" || !next.starts_with('-');
            taken.extend(std::iter::from_fn(|| words.next_if(is_value).cloned()).take(most));
            match role {
                Role::Kept => found.kept.extend(taken),
                Role::Selector => {
                    let value = attached.or(taken.last().map(String::as_str));
                    found.conversation = value.filter(|id| conversation::is_id(id)).map(str::to_owned);
                }
                Role::Fork => is_fork = true,
                Role::Worktree => found.has_worktree = true,
                Role::Batch => found.is_batch = true,
                Role::Dropped => {}
            }
            found.resumes |= matches!(role, Role::Selector | Role::Fork);
        }
        Arguments { conversation: found.conversation.filter(|_| !is_fork), ..found }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ID: &str = "e8819737-6b0d-422b-9bed-90d9e53d97cf";

    fn read(line: &str) -> Option<Arguments> {
        let words = shlex::split(&line.replace("ID", ID)).unwrap();
        Profile::of_command(&words).map(|(profile, split)| profile.syntax.read(&words[split..]))
    }

    #[test]
    fn settings_are_kept_and_prompts_and_old_selectors_are_not() {
        for (line, kept) in [
            ("claude hello --model x", "--model x"),
            ("claude --verbose hello", "--verbose"),
            ("claude --model=x hello -c", "--model=x"),
            ("claude --add-dir a b --resume ID --fork-session", "--add-dir a b"),
            (
                "claude --append-system-prompt 'be brief' -- '--not an option'",
                "--append-system-prompt be brief",
            ),
            ("claude --new-option value --new-switch 'do it'", "--new-option value --new-switch"),
            ("codex -c a=b resume ID 'go on' -s read-only", "-c a=b -s read-only"),
            ("codex -i a.png b.png -m x 'look'", "-m x"),
            ("node --max-old-space-size=9 /opt/bin/gemini -y -i 'do it' -m x", "-y -m x"),
            ("opencode src --prompt hi -m a/b", "src -m a/b"),
        ] {
            assert_eq!(read(line).unwrap().kept.join(" "), kept, "{line}");
        }
    }

    #[test]
    fn only_an_exact_id_in_the_command_names_the_conversation() {
        for line in ["claude -r ID", "codex resume ID hello", "gemini --resume ID", "copilot --resume=ID"] {
            assert_eq!(read(line).unwrap().conversation.as_deref(), Some(ID), "{line}");
        }
        for line in [
            "claude -c",
            "claude -r ID --fork-session",
            "codex fork ID",
            "codex resume --last",
            "gemini -r 3",
        ] {
            let found = read(line).unwrap();
            assert_eq!((found.resumes, found.conversation), (true, None), "{line}");
        }
        assert!(!read("claude ID").unwrap().resumes);
    }

    #[test]
    fn a_batch_run_or_a_namesake_is_no_agent() {
        for line in [
            "claude -p hi",
            "codex -m x exec hi",
            "opencode run hi",
            "vim claude",
            "sh -c claude",
            "myclaude",
        ] {
            assert_eq!(read(line), None, "{line}");
        }
    }
}
