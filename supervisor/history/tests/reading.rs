//! The history with no emulator.

use persist_history::{Cursor, Format, History, Ledger, Limits, LineBuffer, Live, Reader, Saved};

#[test]
fn stored_blocks_are_read_in_pages_with_no_screen() {
    let lines: String = (0..5000).map(|number| format!("line {number}\n")).collect();
    let mut history = History::new(Limits::default());
    history.append(lines.replace("line", "\x1b[1mline\x1b[0m").replace('\n', "\r\n").as_bytes());
    let Saved { index, tail, blocks } = history.save(None, 0);
    let history = History::restore(LineBuffer::restore(Limits::NONE, tail, blocks), Some(index));
    let (ledger, live) = (Ledger::new(1), Live::default());
    let reader = Reader::new(&history, &ledger, &live);

    let (mut cursor, mut pages) = (Cursor::START, String::new());
    while cursor != reader.end() {
        let page = reader.range(cursor, None, None, Format::PLAIN, 1000);
        assert!(!page.gap && !page.text.is_empty());
        pages += &page.text;
        cursor = page.cursor;
    }

    assert_eq!(pages, lines);
    assert_eq!(reader.last(1, Format::PLAIN, 1000).text, "line 4999\n");
}
