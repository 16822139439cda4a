//! `persist doctor`.

use std::fmt::Write;

use persist_client::Client;
use persist_client::phrase::printable;
use persist_doctor::{Report, Status, Survives};

use crate::output::{BAD, BOLD, DIM, GOOD, NOTABLE, Output};

pub async fn run(client: &Client, output: Output) -> u8 {
    let report = persist_doctor::examine(client).await;
    output.show(&report, render);
    u8::from(!report.ok)
}

fn render(report: &Report) -> String {
    let Survives { disconnect, logout, reboot, boot } = report.survives;
    let questions = [
        ("Sessions survive a disconnect", disconnect),
        ("Sessions survive a logout", logout),
        ("History survives a reboot", reboot),
        ("Declared sessions start at boot", boot),
    ];
    let mut text = String::new();
    for (question, yes) in questions {
        let (answer, style) = if yes { ("yes", GOOD) } else { ("no", BAD) };
        _ = writeln!(text, "{BOLD}{question:33}{BOLD:#}{style}{answer}{style:#}");
    }
    text.push('\n');
    for check in &report.checks {
        let (status, style) = match check.status {
            Status::Ok => ("ok", GOOD),
            Status::Warn => ("warn", NOTABLE),
            Status::Fail => ("FAIL", BAD.bold()),
        };
        _ = writeln!(text, "{style}{status:6}{style:#}{:13}{}", check.id, printable(&check.summary));
        if let Some(fix) = &check.fix {
            _ = writeln!(text, "{DIM}{:>18}{DIM:#} {}", "fix:", printable(fix));
        }
    }
    text
}
