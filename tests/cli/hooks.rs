//! The hooks are invisible: the same keys give the same screen and the same log in a session as in a bare shell.

use std::fs;

use persist_testkit::{Instance, PROMPT, Persist, Terminal};

use crate::shells::{at_prompt, attach, in_each_shell, with_settings};

const LINES: &[&str] = &["echo one two", "echo $_", "", "false && true", "", "echo three"];
/// The order in which a pipeline's commands are traced is a matter of chance, so it is kept from `set -x`.
const PIPELINE: &[&str] = &["true | false && true", "echo $?"];

/// The screen after these lines, and what the settings have written to `~/log`.
fn outcome(persist: &Instance, terminal: &Terminal, lines: &[&str]) -> (String, String) {
    let log = persist.write("log", "");
    for line in lines {
        let prompts = terminal.wait_prompt().matches(PROMPT).count();
        terminal.enter(line);
        terminal.wait_text(line, |text| text.matches(PROMPT).count() > prompts && text.ends_with(PROMPT));
    }
    let text = terminal.text();
    (text[text.find(PROMPT).unwrap()..].to_owned(), fs::read_to_string(log).unwrap())
}

#[track_caller]
fn compare(shell: &str, settings: &str, first: &[&str]) {
    let (persist, lines) = (with_settings(shell, settings), [&["true"], first, LINES].concat());
    let bare = outcome(&persist, &at_prompt(persist.program(shell)), &lines);
    let hooked = outcome(&persist, &attach(&persist, shell, &[]), &lines);
    assert!(hooked == bare, "with {settings}\n--- session\n{hooked:#?}\n--- bare\n{bare:#?}");
    assert_eq!(persist.run("run dev -- sh -c 'exit 3'").code, 3, "with {settings}");
}

const ARMED: &str = r#"trap '[[ $armed && $BASH_COMMAND != "$PROMPT_COMMAND" ]] && armed= && echo "$BASH_COMMAND" >>~/log; :' DEBUG
armed= PROMPT_COMMAND='armed=1'"#;

#[test]
fn no_option_of_bash_shows_them() {
    let show = r#"PROMPT_COMMAND='echo $? ${PIPESTATUS[*]} $_ >>~/log'"#;
    for option in ["set -u", "set -e", "set -C", "set -o posix", "shopt -u promptvars", "set -o vi"] {
        compare("bash", &format!("{show}; {option}"), PIPELINE);
    }
    compare("bash", &format!("{show}; set -x"), &[]);
    compare("bash", show, &["! true", "set -x", "set +x", "shopt -u promptvars", "shopt -s promptvars"]);
    compare("bash", "set -a", &["env | grep -ci '__persist\\|^PS[02]'"]);
    compare("bash", "set -E; trap 'echo $BASH_COMMAND >>~/log' ERR", &["false", "trap -p"]);
    compare("bash", "PROMPT_COMMAND=('echo $? >>~/log' 'echo $_ >>~/log'); IFS=0", &[". ~/.bashrc"]);
    compare("bash", "unset PROMPT_COMMAND; PS0='go\\n'", &[". ~/.bashrc"]);
}

#[test]
fn no_debug_trap_sees_them() {
    compare("bash", ARMED, &["source ~/.bashrc"]);
    compare("bash", "trap 'echo $BASH_COMMAND >>~/log' DEBUG", &[]);
    compare("bash", "", &["trap 'echo $BASH_COMMAND >>~/log' DEBUG"]);
    compare("bash", r#"PROMPT_COMMAND="trap 'trap - DEBUG; echo \$BASH_COMMAND >>~/log' DEBUG""#, &[]);
    for option in ["set -T", "shopt -s extdebug"] {
        compare(
            "bash",
            &format!("trap '((BASH_SUBSHELL)) || echo $BASH_COMMAND >>~/log' DEBUG; {option}"),
            &[],
        );
    }
}

#[test]
fn a_trap_is_still_armed_after_the_shell_has_followed_a_terminal() {
    let persist = with_settings("bash", ARMED);
    attach(&persist, "bash", &[]).detach();
    assert_eq!(attach(&persist, "bash", &[("DISPLAY", ":1")]).run("echo $DISPLAY"), ":1");
    assert!(persist.wait_file("log").ends_with("echo $DISPLAY"));
}

#[test]
#[ignore = "needs zsh: tests/run shells"]
fn no_option_shows_them_in_zsh() {
    let show = "note() { echo $? ${pipestatus[*]} >>|~/log }; precmd_functions+=(note)";
    let options = "ksh_arrays nounset prompt_subst err_exit noclobber all_export sh_word_split \
        warn_create_global rc_quotes print_exit_value no_prompt_sp";
    for option in options.split_whitespace() {
        compare(
            "zsh",
            &format!("{show}; setopt {option}"),
            &[PIPELINE, &["env | grep -c '__persis[t]' || true"]].concat(),
        );
    }
    compare("zsh", &format!("{show}; setopt xtrace"), &[]);
    compare("zsh", "precmd_functions=() preexec_functions=(); PS1='%? test> '", &["source ~/.zshrc; false"]);
    compare("zsh", "emulate sh", &[]);
}

#[test]
#[ignore = "needs bash-preexec: tests/run shells"]
fn bash_preexec_sees_each_command_once_with_tools() {
    let hooks =
        r#"preexec() { echo "exec $1" >>~/log; }; precmd() { echo "cmd $? ${BP_PIPESTATUS[*]}" >>~/log; }"#;
    let library = std::env::var("BASH_PREEXEC").unwrap();
    compare("bash", &format!("unset HISTFILE; source {library}; {hooks}"), PIPELINE);
}

#[test]
#[ignore = "needs starship, direnv, zsh and fish: tests/run shells"]
fn starship_and_direnv_work_as_ever_with_tools() {
    let starship = r#"printf '%s\n' 'format = "${env_var.APP} $status test> "' 'add_newline = false' \
        'status = { disabled = false, pipestatus = true, symbol = "" }' '[env_var.APP]' >~/.config/starship.toml"#;
    for shell in ["bash", "zsh", "fish"] {
        let load = |command: &str| match shell {
            "fish" => format!("{command} fish | source"),
            _ => format!("eval \"$({command} {shell})\""),
        };
        let app = "mkdir -p ~/app; echo export APP=on >~/app/.envrc; direnv allow ~/app";
        let settings = [starship, app, &load("starship init"), &load("direnv hook")].join("\n");
        compare(shell, &settings, &["cd app", "false | true", "cd"]);
    }
}

in_each_shell!(an_empty_line_starts_no_process, exec_keeps_them);

fn an_empty_line_starts_no_process(shell: &str) {
    let persist = with_settings(shell, if shell == "bash" { "PROMPT_COMMAND=true" } else { "" });
    let terminal = attach(&persist, shell, &[]);
    // The kernel adds a child's page faults to its parent's count when that waits for it.
    let stat = format!("/proc/{}/stat", persist.pid("dev"));
    let faults_of_children = || fs::read_to_string(&stat).unwrap().split(' ').nth(10).unwrap().to_owned();
    outcome(&persist, &terminal, &["true", ""]);
    let before = faults_of_children();
    outcome(&persist, &terminal, &["", "", ""]);
    assert_eq!(faults_of_children(), before);
}

fn exec_keeps_them(shell: &str) {
    let persist = with_settings(shell, "");
    let mut old = attach(&persist, shell, &[("SSH_CONNECTION", "one")]);
    old.run("export DISPLAY=:99");
    for line in ["exec $SHELL", "exec bash", &format!("exec {shell} -i")] {
        old.run(line);
        assert_eq!(persist.ok("run dev -- \"echo 'it!s'\""), "it!s\n", "after {line}");
    }
    old.detach();
    let new = attach(&persist, shell, &[("DISPLAY", ":1"), ("SSH_CONNECTION", "two")]);
    assert_eq!(new.run("echo $DISPLAY $SSH_CONNECTION"), ":99 two");
}

#[test]
fn any_other_exec_is_as_it_was() {
    compare("bash", "", &["exec 3>>~/log", "echo three >&3", "exec 4>bash", "(exec bash -c 'echo $0')"]);
}

#[test]
fn a_start_up_file_may_exec_a_shell() {
    let persist = with_settings("bash", "[[ $AGAIN ]] || AGAIN=yes exec bash");
    persist.ok("new dev");
    assert_eq!(persist.ok("run dev -- 'echo $AGAIN'"), "yes\n");
}
