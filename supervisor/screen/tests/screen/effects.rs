use persist_screen::Effect;

use crate::{feed, numbered, terminal};

fn query(span: std::ops::Range<usize>, began_earlier: bool, reply: &str) -> Effect {
    Effect::Query { span, began_earlier, reply: reply.into() }
}

#[test]
fn each_query_has_its_span_and_one_answer() {
    for (sequence, reply) in [
        ("\x1b[c", "\x1b[?1;2c"),
        ("\u{9b}6n", "\x1b[1;3R"),
        ("\x1b[?2004$p", "\x1b[?2004;2$y"),
        ("\x1b[?u", "\x1b[?0u"),
        ("\x1b[18t", "\x1b[8;24;80t"),
        ("\x1b[21t", ""),
        ("\x1bP$qr\x1b\\", "\x1bP1$r1;24r\x1b\\"),
        ("\x1bP+q544e\x1b\\", "\x1bP0+r\x1b\\"),
        ("\x1b]11;?\x07", "\x1b]11;rgb:0000/0000/0000\x1b\\"),
        ("\x1b]4;196;?\x1b\\", "\x1b]4;196;rgb:ffff/0000/0000\x1b\\"),
        ("\x1b]52;c;?\x07", "\x1b]52;c;\x1b\\"),
    ] {
        let effects = feed(&mut terminal(80, 24, ""), format!("ab{sequence}cd"));
        assert_eq!(effects, [query(2..2 + sequence.len(), false, reply)], "{sequence:?}");
    }
}

#[test]
fn a_query_split_between_reads_says_so_even_in_a_flood() {
    let mut terminal = terminal(80, 24, &(numbered(0..100) + "\x1b[6"));
    assert_eq!(feed(&mut terminal, "nx"), [query(0..1, true, "\x1b[24;1R")]);
}

#[test]
fn bells_are_collapsed() {
    let mut terminal = terminal(80, 24, "");
    let effects = feed(&mut terminal, "\x07\x1b]0;a\x07\x1b]2;b\x07".repeat(100));
    assert_eq!((effects, terminal.title()), (vec![Effect::Attention(None)], Some("b")));
}

#[test]
fn notifications_ask_for_attention_and_progress_does_not() {
    let output = "\x1b]9;4;1;50\x07\x1b]9;done\x07\x1b]777;notify;a;b\x07\x1b]99;i=1;hello\x1b\\";
    let expected = ["done", "a: b", "hello"].map(|text| Effect::Attention(Some(text.into())));
    assert_eq!(feed(&mut terminal(80, 24, ""), output), expected);
}
