//! `persist web`.

use std::io::{self, IsTerminal};
use std::net::SocketAddr;
use std::path::{self, PathBuf};

use clap::Args;
use persist_client::Client;
use persist_model::{Context, FaultKind, Result};
use persist_web::{Address, HostName, Settings, Tls, Token, page, unit};
use serde_json::json;

use crate::output::{self, BOLD, Output};

#[derive(Args)]
#[command(after_help = "Whoever has the token has your shell. It is printed only to a terminal. \
Sessions made with --private are not shown.")]
pub struct Web {
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    action: Action,
}

#[derive(Args)]
struct Options {
    /// Where to listen; port 0 picks a free one. Anything but loopback is TLS only
    #[arg(long, value_name = "ADDR:PORT", default_value = "127.0.0.1:7690", value_parser = listen_address)]
    listen: SocketAddr,
    /// Let browsers watch, but not type or resize
    #[arg(long)]
    read_only: bool,
    /// Use TLS on loopback too
    #[arg(long)]
    tls: bool,
    /// Your own certificate chain, as PEM, in place of a self-signed one
    #[arg(long, value_name = "FILE", requires = "key")]
    cert: Option<PathBuf>,
    /// The key of --cert, as PEM
    #[arg(long, value_name = "FILE", requires = "cert")]
    key: Option<PathBuf>,
    /// Another name by which browsers reach this machine
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<HostName>,
}

#[derive(Args)]
#[group(multiple = false)]
#[command(next_help_heading = "Instead of serving here")]
struct Action {
    /// Keep it running with these options, as a user unit
    #[arg(long)]
    enable: bool,
    /// Stop and remove that unit
    #[arg(long, conflicts_with = "Options")]
    disable: bool,
    /// Print the address, token and QR code of the running server
    #[arg(long, conflicts_with = "Options")]
    show: bool,
    /// Replace the token, which logs every browser out at once
    #[arg(long, conflicts_with = "Options")]
    rotate_token: bool,
    /// Build and install the page with npm, if persist came without it
    #[arg(long, conflicts_with = "Options")]
    build_page: bool,
}

pub fn listen_address(text: &str) -> Result<SocketAddr, &'static str> {
    let numeric = text.strip_prefix("localhost:").map_or(text.to_owned(), |port| format!("127.0.0.1:{port}"));
    numeric.parse().map_err(|_| "give an IP address and a port, such as 127.0.0.1:7690 or [::]:7690")
}

impl Options {
    fn settings(self) -> Result<Settings> {
        let absolute = |file: PathBuf| path::absolute(&file).context(file.display());
        let tls = match self.cert.zip(self.key) {
            Some((certificate, key)) => Tls::Own { certificate: absolute(certificate)?, key: absolute(key)? },
            None if self.tls => Tls::SelfSigned,
            None => Tls::Automatic,
        };
        Ok(Settings { listen: self.listen, tls, hosts: self.allow_host, read_only: self.read_only })
    }
}

impl Web {
    pub async fn run(self, output: Output) -> Result<()> {
        let client = Client::new("web", output::notice)?;
        let folders = &client.folders();
        match self.action {
            Action { build_page: true, .. } => {
                let folder = page::build(folders)?.display().to_string();
                output.show(&json!({ "page": folder }), |_| format!("installed the page in {folder}\n"));
            }
            Action { disable: true, .. } => {
                let was = unit::disable(&client).await?;
                let text =
                    if was { "stopped and removed persist-web.service\n" } else { "it was not enabled\n" };
                output.show(&json!({ "disabled": was }), |_| text.to_owned());
            }
            Action { rotate_token: true, .. } => {
                Token::open(folders)?.rotate()?;
                client.notify("the token is new, and every browser is logged out");
                announce(&client, &Address::running(folders)?, output)?;
            }
            Action { enable: true, .. } => {
                unit::enable(&client, &self.options.settings()?).await?;
                client.notify("enabled persist-web.service (`persist web --disable` reverses this)");
                show(&client, output)?;
            }
            Action { show: true, .. } => show(&client, output)?,
            _ => {
                let ready = |address| announce(&client, &[address], output);
                persist_web::serve(client.clone(), self.options.settings()?, ready).await?;
            }
        }
        Ok(())
    }
}

fn show(client: &Client, output: Output) -> Result<()> {
    let running = Address::running(&client.folders())?;
    if running.is_empty() {
        return Err(FaultKind::NotFound.because("the page is not being served; `persist web` starts it"));
    }
    announce(client, &running, output)
}

fn announce(client: &Client, addresses: &[Address], output: Output) -> Result<()> {
    let token = Token::open(&client.folders())?;
    let secret = io::stdout().is_terminal().then(|| token.read()).transpose()?;
    let token_file = token.file().display().to_string();
    for address in addresses {
        let Address { url, fingerprint, read_only } = address;
        let fields = json!({ "url": url, "fingerprint": fingerprint, "read_only": read_only, "token_file": token_file });
        match &secret {
            // The code needs its colours, even where they are otherwise unwanted.
            Some(secret) if !output.json => output::raw(invitation(address, secret).as_bytes()),
            _ => output.show(&fields, |_| {
                let details = details(address);
                format!(
                    "{url}\n{details}The token is printed only to a terminal: run `persist web --show`.\n"
                )
            }),
        }
    }
    page::complaint(&client.folders()).inspect(|complaint| client.notify(complaint));
    Ok(())
}

/// Browsers send no server what follows the `#`.
fn invitation(address: &Address, token: &str) -> String {
    let link = format!("{}#token={token}", address.url);
    let code = output::qr_code(&link);
    format!("{code}{BOLD}{link}{BOLD:#}\n{}", details(address))
}

fn details(Address { fingerprint, read_only, .. }: &Address) -> String {
    let certificate = fingerprint.as_ref().map(|digest| format!("The certificate's SHA-256 is {digest}\n"));
    certificate.unwrap_or_default() + if *read_only { "It is read-only.\n" } else { "" }
}
