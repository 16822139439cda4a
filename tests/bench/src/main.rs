//! The benchmarks that `tests/benchmark` runs. Tools take turns within each row, so that all meet the same machine.

mod agents;
mod commands;
mod compare;
mod growth;
mod line;
mod log;
mod network;
mod output;
mod servers;
mod soak;
mod systemd;
mod tool;

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["agents"] => agents::run(),
        ["commands", ref words @ ..] => commands::run(words),
        ["growth"] => growth::run(),
        ["log"] => log::run(),
        ["network", ref tools @ ..] => network::run(tools),
        ["systemd"] => systemd::run(),
        ["soak"] => soak::run(600),
        ["soak", seconds] => soak::run(seconds.parse().expect("a number of seconds")),
        ref words => compare::run(words),
    }
}

/// With no words, every row is.
fn is_wanted(title: &str, words: &[&str]) -> bool {
    words.is_empty() || words.iter().any(|word| title.contains(word))
}

/// The value below which `share` of the samples lie.
fn quantile(mut samples: Vec<f64>, share: f64) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[((samples.len() - 1) as f64 * share).round() as usize]
}

fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    quantile(samples.into_iter().collect(), 0.5)
}

/// In seconds.
fn time(work: impl FnOnce()) -> f64 {
    let start = std::time::Instant::now();
    work();
    start.elapsed().as_secs_f64()
}
