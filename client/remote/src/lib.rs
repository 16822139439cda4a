//! `persist-remote`: reaching paired machines through iroh, which does all the cryptography and NAT traversal.
//!
//! On a host, the `gateway` runs `persist` for the devices on its roster. On a device, `run` is what ssh would be: a
//! process with the far command's input, output and status. It goes through the `dialer`, which keeps one connection to
//! that host. `persist` starts all of these; people have no need to.

mod dialer;
mod gateway;
mod join;
mod network;
mod protocol;
mod relay;
mod run;

use std::ffi::OsString;
use std::process::ExitCode;

use persist_client::pairing::Address;
use persist_client::phrase::printable;
use persist_client::remote::UNREACHABLE;
use persist_client::{Client, log, os};
use persist_model::{Context, FaultKind, Result};

use crate::network::Relay;

pub fn main() -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    let outcome = os::block_on(async {
        let status = obey(&arguments).await.unwrap_or_else(|fault| {
            tracing::error!("{fault}");
            eprintln!("persist: {}", printable(&fault.message));
            if fault.kind == FaultKind::Disconnected { UNREACHABLE } else { 1 }
        });
        log::flush();
        // The runtime would wait for the thread that reads standard input.
        std::process::exit(status.into())
    });
    outcome.unwrap_or(ExitCode::FAILURE)
}

async fn obey(arguments: &[OsString]) -> Result<u8> {
    let client = Client::new("remote", |_| {})?;
    let pairing = client.pairing();
    let words: Vec<&str> = arguments.iter().map(|word| word.to_str().unwrap_or_default()).collect();
    if matches!(words.first(), Some(&("gateway" | "dial"))) {
        client.log_as_daemon();
    }
    match words[..] {
        ["run", host, ..] => return run::run(&pairing, &host.parse()?, &arguments[2..]).await,
        ["gateway"] => gateway::serve(pairing).await?,
        ["dial", host] => dialer::serve(pairing, host.parse()?).await?,
        ["join", host] => print(&join::join(&pairing, &host.parse()?).await?)?,
        ["address", relay] => {
            let relay = Relay::parse(relay)?.to_string();
            let key = network::own_key(&pairing, &pairing.gateway_key_file())?.public().to_string();
            print(&Address { key, relay })?;
        }
        ["relay", form, listen, ref allowed @ ..] => {
            relay::serve(listen.parse().context("--listen")?, allowed, form == "json").await?;
        }
        ["--version" | "-V"] => println!("persist-remote {}", env!("CARGO_PKG_VERSION")),
        _ => {
            return Err(
                FaultKind::Invalid.because("`persist` runs this program; see `persist remote --help`")
            );
        }
    }
    Ok(0)
}

fn print(value: &impl serde::Serialize) -> Result<()> {
    serde_json::to_string(value).map(|line| println!("{line}")).context("cannot print the result")
}
