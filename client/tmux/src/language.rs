//! tmux's command language, as in a configuration file, a hook or the arguments of `if-shell`. No I/O.

use std::iter::Peekable;
use std::str::Chars;

use persist_model::layout::{Environment, Variable};
use persist_model::{Fault, Result};

use crate::catalog;
use crate::errors::refusal;
use crate::syntax::{self, Command};

const MAX_DEPTH: usize = 100;

/// What a text may refer to.
pub trait Surroundings {
    fn variable(&self, name: &str) -> Option<String>;

    /// Whether the format of a `%if` is true.
    fn holds(&self, format: &str) -> bool;

    /// What `command-alias` makes of a command's name.
    fn alias(&self, name: &str) -> Option<String>;
}

#[derive(Default)]
pub struct Script {
    /// Each with its line's number. A command that fails stops only those of its line.
    pub lines: Vec<(usize, Vec<Command>)>,
    pub assignments: Environment,
}

impl Script {
    pub fn into_commands(self) -> Vec<Command> {
        self.lines.into_iter().flat_map(|(_, commands)| commands).collect()
    }
}

/// An error comes with its line's number.
pub fn parse(text: &str, surroundings: &dyn Surroundings) -> Result<Script, (usize, Fault)> {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let mut parser = Parser::new(&text, surroundings);
    let lines = parser.block(0).map_err(|fault| (parser.line, fault))?;
    Ok(Script { lines, assignments: parser.assignments })
}

/// The commands of a command line. A word that ends in `;` ends a command, unless it ends in `\;`.
pub fn chain(words: &[String], surroundings: &dyn Surroundings) -> Result<Vec<Command>> {
    let (mut commands, mut command) = (Vec::new(), Vec::new());
    for word in words {
        if let Some(text) = word.strip_suffix("\\;") {
            command.push(format!("{text};"));
        } else if let Some(text) = word.strip_suffix(';') {
            command.extend((!text.is_empty()).then(|| text.to_owned()));
            commands.extend(resolve(&std::mem::take(&mut command), surroundings)?);
        } else {
            command.push(word.clone());
        }
    }
    commands.extend(resolve(&command, surroundings)?);
    Ok(commands)
}

/// An alias may stand for several commands, of which the last gets the arguments.
fn resolve(words: &[String], surroundings: &dyn Surroundings) -> Result<Vec<Command>> {
    let command = |words: &[String]| Command::with_arguments(catalog::find(&words[0])?, &words[1..]);
    let Some((name, arguments)) = words.split_first() else { return Ok(Vec::new()) };
    let Some(alias) = surroundings.alias(name) else { return Ok(vec![command(words)?]) };
    let (mut parser, mut commands) = (Parser::new(&alias, surroundings), vec![Vec::new()]);
    loop {
        match parser.token()? {
            Token::End => break,
            Token::Word(word) => commands.last_mut().into_iter().for_each(|words| words.push(word.clone())),
            Token::Semicolon | Token::Newline => commands.push(Vec::new()),
            _ => return Err(syntax_error()),
        }
    }
    commands.retain(|words| !words.is_empty());
    commands.last_mut().into_iter().for_each(|words| words.extend_from_slice(arguments));
    commands.iter().map(|words| command(words)).collect()
}

fn syntax_error() -> Fault {
    refusal("syntax error")
}

#[derive(PartialEq)]
enum Token {
    Word(String),
    /// Such as `%if`.
    Directive(String),
    Semicolon,
    Newline,
    Open,
    Close,
    End,
}

/// One `%if`.
struct Condition {
    holds: bool,
    has_held: bool,
}

struct Parser<'a> {
    text: Peekable<Chars<'a>>,
    line: usize,
    surroundings: &'a dyn Surroundings,
    assignments: Environment,
    conditions: Vec<Condition>,
}

impl<'a> Parser<'a> {
    fn new(text: &'a str, surroundings: &'a dyn Surroundings) -> Self {
        let (assignments, conditions) = Default::default();
        Self { text: text.chars().peekable(), line: 1, surroundings, assignments, conditions }
    }

    fn is_skipping(&self) -> bool {
        self.conditions.iter().any(|condition| !condition.holds)
    }

    /// Up to the end of the text, or at a depth above 0 up to a `}`.
    fn block(&mut self, depth: usize) -> Result<Vec<(usize, Vec<Command>)>> {
        let (mut lines, mut commands, mut words) = (Vec::new(), Vec::new(), Vec::<String>::new());
        let (open_conditions, mut hidden) = (self.conditions.len(), false);
        loop {
            let token = self.token()?;
            match &token {
                Token::Word(word) if words.is_empty() && self.assign(word, hidden) => continue,
                Token::Word(word) => words.push(word.clone()),
                Token::Open if words.is_empty() || depth >= MAX_DEPTH => return Err(syntax_error()),
                Token::Open => {
                    let inner = Script { lines: self.block(depth + 1)?, ..Script::default() };
                    words.push(syntax::join(&inner.into_commands(), " ; "));
                }
                _ => {
                    let words = std::mem::take(&mut words);
                    if !self.is_skipping() {
                        commands.extend(resolve(&words, self.surroundings)?);
                    }
                    hidden = token == Token::Directive("%hidden".into());
                }
            }
            if matches!(token, Token::Newline | Token::Close | Token::End) && !commands.is_empty() {
                lines.push((self.line, std::mem::take(&mut commands)));
            }
            match token {
                Token::Directive(name) if !hidden => self.directive(&name, open_conditions)?,
                Token::Newline => self.line += 1,
                Token::Close | Token::End => {
                    let is_whole =
                        (token == Token::End) == (depth == 0) && self.conditions.len() == open_conditions;
                    return if is_whole { Ok(lines) } else { Err(syntax_error()) };
                }
                _ => {}
            }
        }
    }

    /// Returns whether the word is an assignment.
    fn assign(&mut self, word: &str, hidden: bool) -> bool {
        let is_name =
            |name: &str| name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(is_in_name);
        let Some((name, value)) = word.split_once('=').filter(|(name, _)| is_name(name)) else {
            return false;
        };
        if !self.is_skipping() {
            self.assignments.insert(name.to_owned(), Variable { value: Some(value.to_owned()), hidden });
        }
        true
    }

    fn directive(&mut self, name: &str, open_conditions: usize) -> Result<()> {
        let has_held = match name {
            "%if" => false,
            "%elif" | "%else" | "%endif" if self.conditions.len() > open_conditions => {
                self.conditions.pop().is_some_and(|condition| condition.has_held)
            }
            _ => return Err(syntax_error()),
        };
        let holds = match name {
            "%endif" => return Ok(()),
            "%else" => !has_held,
            _ => self.surroundings.holds(&self.condition()?) && !has_held,
        };
        self.conditions.push(Condition { holds, has_held: has_held || holds });
        Ok(())
    }

    /// A condition may be a format without quotes, which anywhere else would begin a comment.
    fn condition(&mut self) -> Result<String> {
        while self.text.next_if(|c| matches!(c, ' ' | '\t')).is_some() {}
        if self.text.peek() != Some(&'#') {
            return self.word();
        }
        let mut format = String::new();
        while format.len() < 2 || format.matches("#{").count() > format.matches('}').count() {
            format.push(self.text.next_if(|&c| c != '\n').ok_or_else(syntax_error)?);
        }
        Ok(format)
    }

    /// The next character, once any line that ends in a backslash has been joined to the next.
    fn peek(&mut self) -> Option<char> {
        while self.text.clone().take(2).eq(['\\', '\n']) {
            self.text.nth(1);
            self.line += 1;
        }
        self.text.peek().copied()
    }

    fn skip_blanks(&mut self) {
        while matches!(self.peek(), Some(' ' | '\t')) {
            self.text.next();
        }
    }

    fn skip_comment(&mut self) {
        while self.peek().is_some_and(|c| c != '\n') {
            self.text.next();
        }
    }

    fn token(&mut self) -> Result<Token> {
        self.skip_blanks();
        if self.peek() == Some('#') {
            self.skip_comment();
        }
        let token = match self.peek() {
            None => Token::End,
            Some('\n') => Token::Newline,
            Some(';') => Token::Semicolon,
            Some('{') => Token::Open,
            Some('}') => Token::Close,
            Some('%') => {
                let word = self.word()?;
                let is_directive = word[1..].starts_with(|c: char| c.is_ascii_alphabetic());
                return Ok(if is_directive { Token::Directive(word) } else { Token::Word(word) });
            }
            Some(_) => return self.word().map(Token::Word),
        };
        self.text.next();
        Ok(token)
    }

    fn word(&mut self) -> Result<String> {
        let (mut word, mut quote, mut is_start) = (String::new(), None, true);
        while let Some(c) = self.peek().filter(|c| quote.is_some() || !" \t\n;}".contains(*c)) {
            self.text.next();
            let was_start = std::mem::take(&mut is_start);
            match c {
                '\n' => {
                    word.push(c);
                    self.line += 1;
                    self.skip_blanks();
                    let mut ahead = self.text.clone();
                    if ahead.next() == Some('#') && ahead.next().is_none_or(|c| !",#{}:".contains(c)) {
                        self.skip_comment();
                    }
                }
                _ if quote == Some(c) => quote = None,
                _ if quote == Some('\'') => word.push(c),
                '\'' | '"' if quote.is_none() => (quote, is_start) = (Some(c), true),
                '\\' => word.push(self.escape()?),
                '$' => word.push_str(&self.variable()?),
                '~' if was_start && self.peek().is_none_or(|c| "/ \t\n\"'".contains(c)) => {
                    word.push_str(&self.value_of("HOME"));
                }
                _ => word.push(c),
            }
        }
        Ok(word)
    }

    fn escape(&mut self) -> Result<char> {
        let c = self.text.next().ok_or_else(syntax_error)?;
        let mut coded = |first: &str, more: usize, radix: u32, problem: String| {
            let digits: String = first.chars().chain(self.text.by_ref().take(more)).collect();
            let code =
                u32::from_str_radix(&digits, radix).ok().filter(|_| digits.len() == first.len() + more);
            code.and_then(char::from_u32).ok_or_else(|| refusal(problem))
        };
        match c {
            '0'..='3' => coded(&c.to_string(), 2, 8, "invalid octal escape".into()),
            '4'..='7' => Err(refusal("invalid octal escape")),
            'u' | 'U' => coded("", if c == 'u' { 4 } else { 8 }, 16, format!("invalid \\{c} argument")),
            _ => Ok("abefsvrnt".find(c).map_or(c, |at| b"\x07\x08\x1b\x0c \x0b\r\n\t"[at].into())),
        }
    }

    /// What follows a `$`. Before anything but a name, as in the session `$1`, that stands for itself.
    fn variable(&mut self) -> Result<String> {
        let is_braced = self.text.next_if_eq(&'{').is_some();
        if !is_braced && !self.text.peek().is_some_and(|&c| is_in_name(c) && !c.is_ascii_digit()) {
            return Ok("$".to_owned());
        }
        let name: String = std::iter::from_fn(|| self.text.next_if(|&c| is_in_name(c))).collect();
        if is_braced && self.text.next() != Some('}') {
            return Err(refusal("invalid environment variable"));
        }
        Ok(self.value_of(&name))
    }

    fn value_of(&self, name: &str) -> String {
        let assigned = self.assignments.get(name).and_then(|variable| variable.value.clone());
        assigned.or_else(|| self.surroundings.variable(name)).unwrap_or_default()
    }
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}
