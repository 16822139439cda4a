//! Measures `feed` on several kinds of output at 120x40, and the cost of the history that each leaves.
//!
//! `cargo run --release -p persist-screen --example speed`

use std::time::Instant;

use persist_screen::{Limits, Size, Terminal};

const BYTES: usize = 32 << 20;

fn main() {
    measure("coloured log", |n| {
        let time = format!("12:{:02}:{:02}.{:03}", n / 60_000 % 60, n / 1000 % 60, n % 1000);
        format!(
            "\x1b[2m{time}\x1b[0m \x1b[32mINFO\x1b[0m worker {} served /api/items/{n} in {} ms\r\n",
            n % 16,
            n % 97
        )
    });
    measure("seq", |n| format!("{n}\r\n"));
    measure("heavy colour", |n| {
        (n..n + 60).map(|x| format!("\x1b[38;5;{}m#", x % 256)).collect::<String>() + "\x1b[0m\r\n"
    });
    measure("CJK", |n| format!("{n} 端末の履歴を保存して、再接続したときに画面を描き直します。\r\n"));
    measure("full-screen redraws", |n| {
        format!("\x1b[{}H\x1b[3{}m{n:>9}\x1b[m {}\x1b[K", n % 40 + 1, n % 8, "process ".repeat(10))
    });
    measure("an agent's redraws", |n| {
        let lines = format!(
            "\x1b[36m⠋\x1b[m Working ({n} s)\r\n╭{0}╮\r\n│ > {1:96}│\r\n╰{0}╯\r\n",
            "─".repeat(99),
            ""
        );
        "\x1b[2K\x1b[A".repeat(4) + "\x1b[2K" + &lines
    });
    measure("one endless line", |n| format!("{n},"));
}

fn measure(name: &str, line: impl Fn(usize) -> String) {
    let output: Vec<u8> = (0..).flat_map(|n| line(n).into_bytes()).take(BYTES).collect();
    let mut terminal = Terminal::new(Size { cols: 120, rows: 40 }, Limits::default(), 1);
    let feed = milliseconds(|| output.chunks(4095).for_each(|read| terminal.feed(read, &mut Vec::new())));
    let mut stored = 0;
    let checkpoint = milliseconds(|| {
        stored = terminal.checkpoint(None).blocks.iter().map(|block| block.bytes.len()).sum();
    });
    let repaint = milliseconds(|| drop(terminal.repaint()));
    let speed = BYTES as f64 / 1000.0 / feed;
    println!(
        "{name:20} {speed:5.0} MB/s, checkpoint {checkpoint:5.1} ms, {:5} KB, repaint {repaint:5.1} ms",
        stored / 1000
    );
}

fn milliseconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1000.0
}
