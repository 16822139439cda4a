use persist_screen::{Effect, Terminal};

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

fn replies(terminal: &mut Terminal, queries: &str) -> String {
    let reply =
        |effect| if let Effect::Query { reply, .. } = effect { String::from_utf8(reply).ok() } else { None };
    feed(terminal, queries).into_iter().filter_map(reply).collect()
}

#[test]
fn what_a_terminal_said_of_itself_is_said_again() {
    for (query, answer) in [
        ("\x1b[c", "\x1b[?62;4;22c"),
        ("\x1b[>c", "\x1b[>1;4000;29c"),
        ("\x1b[>q", "\x1bP>|kitty(0.40)\x1b\\"),
        ("\x1b[?996n", "\x1b[?997;2n"),
        ("\x1b]10;?\x07", "\x1b]10;rgb:1111/2222/3333\x1b\\"),
        ("\x1b]4;200;?\x07", "\x1b]4;200;rgb:11/22/33\x1b\\"),
        ("\x1b]17;?\x07", "\x1b]17;rgb:11/22/33\x1b\\"),
        ("\x1b[16t", "\x1b[6;34;15t"),
        ("\x1b[?2027$p", "\x1b[?2027;2$y"),
        ("\x1b[?2026$p", "\x1b[?2026;0$y"),
        ("\x1b[?1;1;0S", "\x1b[?1;0;1024S"),
        ("\x1bP+q524742\x1b\\", "\x1bP1+r524742=38\x1b\\"),
        ("\x1b_Gi=31,s=1,v=1,a=q;AAAA\x1b\\", "\x1b_Gi=31;OK\x1b\\"),
    ] {
        let mut session = terminal(20, 5, "");
        assert_ne!(replies(&mut session, query), answer);
        session.note_answer(answer.as_bytes());
        assert_eq!(replies(&mut crate::restore(session.checkpoint(None)), query), answer);
    }
}

#[test]
fn the_clipboard_and_the_sessions_own_state_are_not_remembered() {
    let mut session = terminal(20, 5, "\x1b]11;#102030\x07");
    let queries = "\x1b]111\x07\x1b]11;?\x07\x1b]52;c;?\x07\x1b[6n\x1b[?2004$p";
    for answer in ["\x1b]11;rgb:10/20/30\x07", "\x1b]52;c;c2VjcmV0\x07", "\x1b[3;4R", "\x1b[?2004;1$y"] {
        session.note_answer(answer.as_bytes());
    }
    assert_eq!(replies(&mut session, queries), replies(&mut terminal(20, 5, ""), queries));
}

#[test]
fn images_of_any_length_are_noticed_until_their_program_ends() {
    for start in ["\x1bP0;1q", "\x1b_Gf=100,a=T;", "\x1b]1337;File=inline=1:"] {
        for length in [4, 100_000] {
            let mut session = terminal(20, 5, &format!("{start}{}\x1b\\", "A".repeat(length)));
            assert!(session.has_images(), "{start:?} {length}");
            feed(&mut session, "\x1b]6973;token;prompt\x07\x1bP$qm\x1b\\\x1bP+q54\x1b\\\x1b_Ga=q,i=1\x1b\\");
            assert!(!session.has_images());
        }
    }
}
