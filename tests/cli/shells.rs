//! What the tests of bash, zsh and fish share.

use std::process::Command;

use persist_testkit::{Instance, PROMPT, Persist, Terminal};

use crate::instance;

/// An instance in which every shell has the usual prompt, and `shell` has these `settings` too.
pub fn with_settings(shell: &str, settings: &str) -> Instance {
    let persist = instance();
    let own = |name: &str| if name == shell { settings } else { "" };
    persist.write(".bashrc", format!("PS1='{PROMPT} '\n{}\n", own("bash")));
    persist.write(".zshenv", "skip_global_compinit=1");
    persist.write(".zshrc", format!("PS1='{PROMPT} '; bindkey -e\n{}\n", own("zsh")));
    let quiet = "set fish_greeting; set fish_autosuggestion_enabled 0";
    let prompt = format!("function fish_prompt; echo -n '{PROMPT} '; end");
    persist.write(".config/fish/config.fish", format!("{quiet}; {prompt}\n{}\n", own("fish")));
    // Without this folder, fish begins by reading every manual page.
    persist.write(".local/share/fish/generated_completions/none", "");
    persist
}

/// Attaches to `dev`, which is `shell` if it has to be made, from a terminal with these variables.
pub fn attach(persist: &Instance, shell: &str, variables: &[(&str, &str)]) -> Terminal {
    let mut command = persist.command("attach dev");
    command.env("SHELL", shell).envs(variables.iter().copied());
    at_prompt(command)
}

pub fn at_prompt(command: Command) -> Terminal {
    let terminal = Terminal::spawn(command);
    terminal.wait_prompt();
    terminal
}

/// Makes a test of `case` for each shell. tests/suites/shells runs those of zsh and fish.
macro_rules! in_each_shell {
    ($($case:ident),+ $(,)?) => {$(
        mod $case {
            #[test]
            fn holds_in_bash() {
                super::$case("bash");
            }

            #[test]
            #[ignore = "needs zsh: tests/run shells"]
            fn holds_in_zsh() {
                super::$case("zsh");
            }

            #[test]
            #[ignore = "needs fish: tests/run shells"]
            fn holds_in_fish() {
                super::$case("fish");
            }
        }
    )+};
}
pub(crate) use in_each_shell;
