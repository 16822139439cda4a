//! `run` executes exactly its line, or nothing, whatever was pressed before. tests/suites/shells has zsh and fish.

use persist_testkit::{Instance, Persist, assert_contains, eventually};

use crate::{AWAIT_GO, go, instance};

/// Keys that leave an empty line empty.
const HARMLESS: &[&str] = &["Escape", "Left", "Right", "Home", "End", "C-u", "C-w", "BSpace"];
const OTHERS: &[&str] =
    &["Up", "C-a", "C-r", "C-v", "C-x", "C-y", "C-k", "Space", "d", "2", "o", "r", "'\"'", "/"];

fn start(shell: &str, rc: &str, settings: &str) -> Instance {
    let instance = instance();
    instance.write(rc, settings);
    instance.write("await", format!("echo > waiting; {AWAIT_GO}; rm ~/go ~/waiting"));
    instance.ok(&format!("new s -- {shell}"));
    instance.ok("wait s --prompt");
    instance
}

fn press_during_a_command(instance: &Instance, keys: &str) {
    let mut running = instance.terminal("run s -- sh await");
    instance.wait_file("waiting");
    instance.ok(&format!("keys s {keys}"));
    go(instance);
    assert_eq!(running.wait_exit(), 0);
}

fn after_random_keys(shell: &str, rc: &str, settings: &str, seed: u64) {
    let instance = start(shell, rc, settings);
    let mut random = fastrand::Rng::with_seed(seed);
    let mut expected = String::new();
    for round in 0..16 {
        let harmless = round % 2 == 0;
        let choice = if harmless { HARMLESS.to_vec() } else { [HARMLESS, OTHERS].concat() };
        let keys: Vec<_> = (0..random.usize(1..5)).map(|_| choice[random.usize(..choice.len())]).collect();
        let keys = keys.join(" ");
        if random.bool() {
            press_during_a_command(&instance, &keys);
        } else {
            instance.ok(&format!("keys s {keys}"));
        }
        let ran = instance.run(&format!("run s --no-wait -- 'echo line {round} | tee -a log'"));
        let context = format!("seed {seed}, after {keys}: {ran:?}\n{}", instance.read("s"));
        if ran.code == 0 {
            assert_eq!(ran.stdout, format!("line {round}\n"), "{context}");
            expected += &ran.stdout;
            continue;
        }
        // After Escape, the bytes of another key are commands of their own, which may type something.
        assert!(!harmless || (keys.contains("Escape") && keys != "Escape"), "{context}");
        assert!(ran.stderr.contains("half-typed") || ran.stderr.contains("not run"), "{context}");
        eventually("Ctrl-C to free the prompt", || {
            instance.ok("keys s C-c");
            instance.run("run s --no-wait -- true").code == 0
        });
    }
    assert_eq!(instance.wait_file("log"), expected.trim(), "seed {seed}");
}

fn after_the_known_cases(shell: &str, rc: &str, settings: &str) {
    let instance = start(shell, rc, settings);
    instance.ok("run s -- echo previous");
    instance.ok("keys s Escape");
    assert_eq!(instance.ok("run s -- echo make test"), "make test\n");
    press_during_a_command(&instance, "Left");
    assert_eq!(instance.ok("run s --no-wait -- echo free"), "free\n");
    instance.ok("send s oops");
    instance.ok("keys s Home C-u");
    assert_contains!(instance.fails("run s --no-wait -- echo made"), "half-typed");
    assert!(!instance.read("s").contains("made"));
}

fn in_both_modes(shell: &str, rc: &str, modes: [&str; 2]) {
    for (seed, mode) in (1..).zip(modes) {
        after_the_known_cases(shell, rc, mode);
        after_random_keys(shell, rc, mode, seed);
    }
}

#[test]
fn run_is_exact_after_any_keys_in_bash() {
    in_both_modes("bash", ".bashrc", ["unset HISTFILE", "unset HISTFILE; set -o vi"]);
}

#[test]
#[ignore = "needs zsh: tests/run shells"]
fn run_is_exact_after_any_keys_in_zsh() {
    in_both_modes(
        "zsh",
        ".zshrc",
        [
            "bindkey -e; bindkey '^U' backward-kill-line; bindkey '^[[H' beginning-of-line",
            "bindkey -v; bindkey '^[[H' beginning-of-line",
        ],
    );
}

#[test]
#[ignore = "needs fish: tests/run shells"]
fn run_is_exact_after_any_keys_in_fish() {
    in_both_modes(
        "fish",
        ".config/fish/config.fish",
        ["set fish_greeting", "set fish_greeting; fish_vi_key_bindings"],
    );
}

#[test]
#[ignore = "needs zsh: tests/run shells"]
fn a_plugin_that_rewrites_pastes_leaves_the_line_alone_in_zsh() {
    let magic = "autoload -Uz url-quote-magic bracketed-paste-magic
        zle -N self-insert url-quote-magic; zle -N bracketed-paste bracketed-paste-magic";
    let instance = start("zsh", ".zshrc", magic);
    assert_eq!(instance.ok("run s -- 'echo http://host/a;echo b'"), "http://host/a\nb\n");
}

#[test]
fn a_line_that_the_editor_changes_is_not_run() {
    let instance = start("bash", ".bashrc", r#"bind 'set enable-bracketed-paste off'; bind '"x": "y"'"#);
    assert_contains!(instance.fails("run s -- touch x"), "not run");
    assert_eq!(instance.ok("run s -- ls"), "await\n");
}

#[test]
fn the_rest_of_somebodys_command_is_not_typed_into() {
    let instance = start("bash", ".bashrc", "PS2='more? '");
    instance.ok("send s 'false &&' --enter");
    instance.wait_output("s", "more?");
    assert_contains!(instance.fails("run s --no-wait -- true"), "half-typed");
}

#[test]
fn a_shell_that_its_start_up_file_replaces_is_refused() {
    let instance = instance();
    instance.write(".bashrc", "exec sh");
    instance.ok("new s");
    for options in ["--no-wait", ""] {
        assert_contains!(instance.fails(&format!("run s {options} -- true")), "`exec`");
    }
}
