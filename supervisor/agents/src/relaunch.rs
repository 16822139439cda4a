//! How an agent that was running is started again.

use persist_model::{AgentRun, Origin, OsText};

use crate::Profile;
use crate::shell_line::Line;

#[derive(Debug, Default, PartialEq)]
pub struct Relaunch {
    /// What to launch in place of the session's command.
    pub command: Option<Vec<OsText>>,
    /// What to type at the session's shell.
    pub line: Option<String>,
    /// What to tell the user.
    pub notice: String,
}

impl Relaunch {
    /// `command` is the session's, and `cwd` where it starts. `is_kept` says whether the conversation's transcript
    /// is there, if the agent has such files. `None` if the command is to run as it is.
    pub fn plan(run: &AgentRun, command: &[OsText], cwd: &OsText, is_kept: Option<bool>) -> Option<Self> {
        let profile = Profile::named(&run.agent)?;
        let (selector, notice) = selector(profile, run, is_kept);
        let with = |options: &[String]| [&selector, options].concat();
        match &run.origin {
            Origin::Typed { start } => {
                let folder = run.worktree.as_ref().unwrap_or(&run.cwd);
                let enter = (folder != cwd).then(|| format!("cd {} && ", quote(&[folder.to_string()])));
                let line = format!("{}{start} {}", enter.unwrap_or_default(), quote(&with(&run.options)));
                Some(Self { line: Some(line.trim_end().to_owned()), notice, command: None })
            }
            Origin::Declared { command: then } if run.used && then == command => {
                let words: Vec<_> = command.iter().map(OsText::to_string).collect();
                let line = match &words[..] {
                    [_, flags, line] if flags.starts_with('-') && flags.ends_with('c') => {
                        Line::find(line, profile)
                    }
                    _ => None,
                };
                let (kept, new) = if let Some(Line { before, start, after, .. }) = line {
                    (2, vec![format!("{before}{start} {}{after}", quote(&with(&run.options)))])
                } else if let Some(at) = words.iter().position(|word| profile.is_program(word)) {
                    (at + 1, with(&profile.syntax.read(&words[at + 1..]).kept))
                } else {
                    let notice = format!(
                        "a script starts {}, so only that can resume it; it gets the id, if known, in $PERSIST_CONVERSATION",
                        run.agent
                    );
                    return Some(Self { notice, ..Self::default() });
                };
                let command = command[..kept].iter().cloned().chain(new.iter().map(OsText::from)).collect();
                Some(Self { command: Some(command), notice, line: None })
            }
            _ => None,
        }
    }
}

/// The arguments that choose the conversation, and what to say of that.
fn selector(profile: &Profile, run: &AgentRun, is_kept: Option<bool>) -> (Vec<String>, String) {
    let name = profile.name;
    let why = match &run.conversation {
        Some(id) if is_kept.unwrap_or(run.prompted) => {
            let words = profile.syntax.resume.iter().map(|word| word.replace("ID", id)).collect();
            return (words, format!("{name} was in conversation {id}"));
        }
        _ if !run.prompted => return (Vec::new(), format!("{name} had not begun a conversation")),
        Some(id) => format!("{name} no longer has its conversation {id}"),
        None => format!("it is unknown which conversation {name} was in"),
    };
    match profile.syntax.picker {
        Ok(words) => {
            (words.iter().map(|&word| word.to_owned()).collect(), format!("{why}; choose one from its list"))
        }
        Err(command) => (Vec::new(), format!("{why}; type {command} in it to choose one")),
    }
}

pub fn quote(words: &[String]) -> String {
    // Only a NUL cannot be quoted, and no argument has one.
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn declared(line: &str, change: impl FnOnce(&mut AgentRun), is_kept: bool) -> Option<String> {
        let command: Vec<OsText> = shlex::split(line).unwrap().iter().map(OsText::from).collect();
        let mut run = AgentRun {
            agent: "codex".to_owned(),
            origin: Origin::Declared { command: command.clone() },
            options: vec!["-m".to_owned(), "x".to_owned()],
            conversation: Some("7".to_owned()),
            prompted: true,
            used: true,
            ..AgentRun::default()
        };
        change(&mut run);
        let plan = Relaunch::plan(&run, &command, &run.cwd, Some(is_kept))?;
        let words =
            plan.command.map(|words| words.iter().map(OsText::to_string).collect::<Vec<_>>().join(" "));
        words.or(plan.line).or(Some(plan.notice))
    }

    #[test]
    fn the_conversation_replaces_the_prompt_wherever_the_agent_is_in_the_command() {
        let resumed = |line| declared(line, |_| {}, true).unwrap();
        assert_eq!(resumed("env A=1 codex hi -m x"), "env A=1 codex resume 7 -m x");
        assert_eq!(
            resumed("sh -c 'cd a && codex -m $M hi; echo end'"),
            "sh -c cd a && codex resume 7 -m x; echo end"
        );
        assert!(resumed("./agent.sh").contains("PERSIST_CONVERSATION"));
    }

    #[test]
    fn without_a_conversation_to_resume_the_prompt_is_sent_only_if_it_never_was() {
        let line = "codex hi";
        assert_eq!(declared(line, |_| {}, false).unwrap(), "codex resume");
        assert_eq!(declared(line, |run| run.conversation = None, false).unwrap(), "codex resume");
        assert_eq!(declared(line, |run| run.prompted = false, false).unwrap(), "codex");
        assert_eq!(declared(line, |run| run.used = false, false), None);
        assert_eq!(declared(line, |run| run.origin = Origin::Declared { command: Vec::new() }, true), None);
    }

    #[test]
    fn a_typed_agent_is_started_where_it_was() {
        let typed = |run: &mut AgentRun| {
            (run.origin, run.worktree) =
                (Origin::Typed { start: "A=1 codex".to_owned() }, Some("/a b".into()));
        };
        assert_eq!(declared("bash", typed, true).unwrap(), "cd '/a b' && A=1 codex resume 7 -m x");
    }
}
