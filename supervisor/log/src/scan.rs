//! Going through all of a log's plain text, on several threads.

use std::ops::ControlFlow::{self, Break, Continue};
use std::ops::Range;
use std::sync::mpsc::sync_channel;
use std::thread;

use persist_history::Times;

use crate::Log;
use crate::frame::Frame;
use crate::segment::Segment;

const MAX_THREADS: usize = 8;
/// How many frames' results a thread may be ahead.
const QUEUE: usize = 256;

/// One frame.
pub struct PlainText<'a> {
    pub lines: Range<u64>,
    /// A line ends with CR LF, and may have trailing blanks. Records that end no line have LF alone.
    pub text: &'a [u8],
    pub times: &'a Times,
}

enum Message<T> {
    Found(T),
    /// The segment is done, and had so many lines.
    End(u64),
}

impl Log {
    /// Gives `look` the text of the lines before `end`, and `take` what that finds, in order. Frames whose times are
    /// not `wanted` are passed over. Returns how many lines the log has.
    pub fn scan<T: Send, L: FnMut(PlainText) -> Option<T>>(
        &self,
        end: u64,
        wanted: impl Fn(&Times) -> bool + Sync,
        new_look: impl Fn() -> L + Sync,
        mut take: impl FnMut(T) -> ControlFlow<()>,
    ) -> ControlFlow<(), u64> {
        let segments = &self.segments[..];
        let mut lines = 0;
        let mut receive = |message| match message {
            Message::Found(found) => take(found),
            Message::End(count) => {
                lines += count;
                Continue(())
            }
        };
        if segments.len() <= 1 {
            scan_segments(segments.iter(), end, wanted, new_look(), receive)?;
            return Continue(lines);
        }
        let threads =
            thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS).min(segments.len());
        thread::scope(|scope| {
            let start = |first: usize| {
                let (sender, results) = sync_channel(QUEUE);
                let (share, wanted, new_look) =
                    (segments[first..].iter().step_by(threads), &wanted, &new_look);
                let send = move |message| sender.send(message).map_or(Break(()), Continue);
                scope.spawn(move || scan_segments(share, end, wanted, new_look(), send));
                results
            };
            let queues: Vec<_> = (0..threads).map(start).collect();
            for queue in queues.iter().cycle().take(segments.len()) {
                for message in queue {
                    let is_end = matches!(message, Message::End(_));
                    receive(message)?;
                    if is_end {
                        break;
                    }
                }
            }
            Continue(())
        })?;
        Continue(lines)
    }
}

fn scan_segments<'a, T>(
    segments: impl Iterator<Item = &'a Segment>,
    end: u64,
    wanted: impl Fn(&Times) -> bool,
    mut look: impl FnMut(PlainText) -> Option<T>,
    mut send: impl FnMut(Message<T>) -> ControlFlow<()>,
) -> ControlFlow<()> {
    let (mut bytes, mut buffer) = (Vec::new(), Vec::new());
    for segment in segments {
        segment.read_into(&mut bytes);
        let mut count = 0;
        for (frame, _) in Frame::all(&bytes).take_while(|(frame, _)| frame.lines.start < end) {
            let (lines, times) = (frame.lines.start..frame.lines.end.min(end), frame.times());
            count += lines.end - lines.start;
            let text = wanted(&times).then(|| frame.text(&mut buffer)).flatten();
            if let Some(found) = text.and_then(|text| look(PlainText { lines, text, times: &times })) {
                send(Message::Found(found))?;
            }
        }
        send(Message::End(count))?;
    }
    Continue(())
}
