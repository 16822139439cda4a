//! `send` and `keys`.

use persist_testkit::{Instance, Persist, Run, assert_contains, process};

use crate::{AWAIT_GO, go, instance};

/// A program that sets `modes`, reads `count` raw bytes, and leaves them in the file `got`.
fn listener(modes: &str, count: usize) -> Instance {
    let instance = instance();
    instance.start("raw", &format!("stty raw -echo; printf '{modes}ready'; head -c {count} > got"));
    instance.wait_output("raw", "ready");
    instance
}

fn received(instance: &Instance) -> String {
    instance.ok("wait raw --exit");
    std::fs::read_to_string(instance.home().join("got")).unwrap()
}

#[test]
fn text_is_literal_and_enter_follows_it() {
    let instance = listener("", 13);
    instance.ok("send raw '-n C-c Enter' --enter");
    assert_eq!(received(&instance), "-n C-c Enter\r");
}

#[test]
fn text_is_pasted_when_the_program_asks_and_cannot_end_the_paste() {
    let instance = listener(r"\e[?2004h", 16);
    instance.command("send raw --stdin --enter").run_with_input(b"a\x1b[201~\nb").ok();
    assert_eq!(received(&instance), "\x1b[200~a\nb\x1b[201~\r");
}

#[test]
fn enter_comes_in_a_read_of_its_own() {
    let instance = instance();
    instance.configure("enter_delay = '2s'");
    instance.start("raw", "stty raw -echo; printf ready; dd bs=100 count=1 of=got status=none; read -rn 1");
    instance.wait_output("raw", "ready");
    instance.ok("send raw hello --enter");
    assert_eq!(received(&instance), "hello");
}

#[test]
fn keys_are_encoded_for_the_programs_modes() {
    for (modes, expected) in
        [("", "\x03\x1b[A\r"), (r"\e[?1h", "\x03\x1bOA\r"), (r"\e[>1u", "\x1b[99;5u\x1b[A\r")]
    {
        let instance = listener(modes, expected.len());
        instance.ok("keys raw C-c Up Enter");
        assert_eq!(received(&instance), expected);
    }
}

#[test]
fn the_keys_after_an_interrupt_reach_the_shell_whole() {
    let instance = instance();
    instance.ok("new s");
    instance.ok("run s -- 'echo ran >> count'");
    instance.ok("send s abandoned");
    instance.ok("keys s C-c Up Enter");
    assert_eq!(instance.ok("run s -- cat count"), "ran\nran\n");
}

#[test]
fn an_unknown_key_is_a_usage_error_and_nothing_is_sent() {
    let instance = listener("", 1);
    assert_contains!(instance.run("keys raw a Entre").failed(2), "Entre", "not a key");
    instance.ok("keys raw b");
    assert_eq!(received(&instance), "b");
}

#[test]
fn megabytes_arrive_whole() {
    let text = "0123456789é\n".repeat(300_000);
    let instance = listener("", text.len());
    instance.command("send raw --stdin").run_with_input(text.as_bytes()).ok();
    assert!(received(&instance) == text);
}

#[test]
fn a_line_that_the_kernel_would_cut_is_refused() {
    let instance = instance();
    instance.ok("new lines -- cat");
    assert_contains!(instance.command("send lines --stdin").run_with_input(&[b'x'; 5000]).failed(1), "4095");
}

#[test]
fn text_waits_for_a_start_up_that_would_swallow_it() {
    let instance = instance();
    instance.write(".bashrc", "sleep 0.5; while read -rt 0; do read -r; done");
    instance.ok("new slow");
    instance.ok("send slow 'echo $((6 * 7))' --enter");
    instance.wait_output("slow", "42");
}

#[test]
fn an_ended_session_takes_no_input() {
    let instance = instance();
    instance.ok("new done -- true");
    instance.ok("wait done --exit");
    assert_contains!(instance.fails("send done x"), "has ended", "persist start done");
}

#[test]
fn a_send_that_was_cancelled_is_not_typed_later() {
    let instance = instance();
    instance.write(".bashrc", AWAIT_GO);
    instance.ok("new slow");
    let holder = instance.holder_pid("slow");
    let mut send = instance.command("send slow 'touch cancelled' --enter").spawn().unwrap();
    process::wait_for_answer(send.id() as i32, holder);

    send.kill().unwrap();
    send.wait().unwrap();
    go(&instance);

    instance.ok("send slow 'echo later > done' --enter");
    instance.wait_file("done");
    assert!(!instance.home().join("cancelled").exists());
}
