//! `persist remote`.

use std::io;

use anstyle::Style;
use clap::Subcommand;
use persist_client::pairing::{Address, Device, GatewayState, PUBLIC_RELAY, Rights, TICKET_LIFE};
use persist_client::{Client, phrase};
use persist_model::{Context, FaultKind, Result, SessionName, Timestamp};
use serde::Serialize;
use serde_json::json;

use crate::output::{BOLD, DIM, GOOD, Output};
use crate::table::Table;

#[derive(Subcommand)]
pub enum Remote {
    /// Let paired devices reach this machine, from now on and after each boot
    Enable {
        /// The URL of a relay, such as that of `persist relay`, or `public` for those of iroh's makers [default: the last one]
        #[arg(long, value_name = "URL")]
        relay: Option<String>,
    },
    /// Stop that. The devices stay paired
    Disable,
    /// Print a ticket that pairs one device, once, within ten minutes
    Invite {
        /// The device may watch, read and search, and nothing else
        #[arg(long)]
        read_only: bool,
        /// The device sees only this session
        #[arg(long, value_name = "NAME")]
        session: Option<SessionName>,
        /// What to call the device [default: its host name]
        #[arg(long, value_name = "NAME")]
        name: Option<SessionName>,
    },
    /// Pair this machine with the one that printed a ticket
    Join {
        /// The ticket, or - to read it from standard input
        ticket: String,
        /// What to call that machine after --host
        #[arg(long, value_name = "NAME")]
        name: SessionName,
    },
    /// Forget a machine that has been joined
    Leave { name: SessionName },
    /// List the devices that may reach this machine
    Devices,
    /// Unpair a device, and cut its connections at once
    Revoke { name: SessionName },
    /// Show the gateway's state, the machines that have been joined, and this one's keys
    Status,
}

/// This shape is a public contract.
#[derive(Serialize)]
struct DeviceInfo {
    name: SessionName,
    key: String,
    /// full, read-only or type.
    rights: &'static str,
    read_only: bool,
    /// The name of the only session that it sees, or its id if that has been removed.
    session: Option<String>,
    paired: String,
    last_seen: String,
    connected: bool,
}

/// So is this.
#[derive(Serialize)]
struct GatewayInfo {
    /// off, stopped, offline or online.
    state: &'static str,
    trouble: Option<String>,
    pid: Option<u32>,
    relay: Option<String>,
    key: Option<String>,
}

impl Remote {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let pairing = client.pairing();
        match self {
            Self::Enable { relay } => enable(client, relay, output).await?,
            Self::Disable => {
                let was = client.disable_gateway().await?;
                let text = if was { "remote access is off\n" } else { "it was not enabled\n" };
                output.show(&json!({ "disabled": was }), |_| text.to_owned());
            }
            Self::Invite { read_only, session, name } => {
                invite(client, read_only, session, name, output).await?
            }
            Self::Join { ticket, name } => {
                let ticket = if ticket == "-" {
                    io::read_to_string(io::stdin()).context("the ticket")?
                } else {
                    ticket
                };
                let joined = client.join(&ticket.parse()?, &name).await?;
                let fields =
                    json!({ "name": name, "device": joined.device, "rights": rights(joined.rights) });
                output.show(&fields, |_| {
                    format!(
                        "joined {name}, which knows this machine as '{}'; try `persist --host {name} list`\n",
                        joined.device
                    )
                });
            }
            Self::Leave { name } => {
                pairing.forget_host(&name)?;
                output.show(&json!({ "name": name }), |_| format!("left {name}\n"));
            }
            Self::Devices => {
                let (state, mut devices) = (pairing.gateway_state().await?, Vec::new());
                for device in pairing.roster()?.devices {
                    devices.push(describe(client, device, state.as_ref()).await);
                }
                if devices.is_empty() && !output.json {
                    client.notify("no devices; `persist remote invite` prints a ticket for one");
                } else {
                    output.show(&devices, |devices| table(devices));
                }
            }
            Self::Revoke { name } => {
                let device = describe(client, pairing.revoke(&name).await?, None).await;
                output.show(&device, |_| format!("revoked '{name}'\n"));
            }
            Self::Status => status(client, output).await?,
        }
        Ok(())
    }
}

async fn enable(client: &Client, relay: Option<String>, output: Output) -> Result<()> {
    let relay = relay.or(client.pairing().own_address()?.map(|address| address.relay)).ok_or_else(|| {
        FaultKind::Invalid
            .because(format!("name a relay with --relay: the URL of a `persist relay`, or `{PUBLIC_RELAY}`"))
    })?;
    if relay == PUBLIC_RELAY {
        client.notify(
            "iroh's public relays are meant for development and hobby use, with no promise of service. They see \
             addresses, times and volume, but no text; `persist relay` runs your own",
        );
    }
    let (address, state) = client.enable_gateway(&relay).await?;
    let gateway = GatewayInfo::new(Some(address), Some(state));
    match &gateway.trouble {
        Some(trouble) => client.notify(&format!("{trouble}; the gateway keeps trying")),
        None => client
            .notify("`persist remote invite` pairs a device, and `persist remote disable` reverses this"),
    }
    output.show(&gateway, |gateway| gateway.table().render());
    Ok(())
}

async fn invite(
    client: &Client,
    read_only: bool,
    session: Option<SessionName>,
    name: Option<SessionName>,
    output: Output,
) -> Result<()> {
    let record = match &session {
        Some(name) => Some(client.find(name).await?),
        None => None,
    };
    if let Some(record) = record.as_ref().filter(|record| record.spec.private) {
        return Err(FaultKind::Invalid.because(format!("'{}' is private, so it is not shared", record.name)));
    }
    let rights = Rights { read_only, session: record.map(|record| record.id) };
    let (ticket, expires) = client.pairing().invite(rights, name).await?;
    let may = match (read_only, session) {
        (true, Some(name)) => format!("read all that '{name}' has printed and will print"),
        (true, None) => "read every session that is not private".to_owned(),
        (false, Some(name)) => format!("type in '{name}', and so run whatever it can"),
        (false, None) => "do all that you can".to_owned(),
    };
    client.notify(&format!(
        "whoever runs `persist remote join TICKET --name NAME` first, within {} minutes, can {may}",
        TICKET_LIFE.as_secs() / 60
    ));
    output.show(&json!({ "ticket": ticket.to_string(), "expires": expires.to_string() }), |_| {
        format!("{ticket}\n")
    });
    Ok(())
}

async fn status(client: &Client, output: Output) -> Result<()> {
    let pairing = client.pairing();
    let gateway = GatewayInfo::new(pairing.own_address()?, pairing.gateway_state().await?);
    let (mut table, mut hosts) = (gateway.table(), Vec::new());
    for name in pairing.host_names() {
        let host = pairing.host(&name)?;
        let (relay, key) = (host.address.relay, host.own_key);
        table.row([("joined", DIM), (&format!("{name}, through {relay}, as {key}"), Style::new())]);
        hosts.push(json!({ "name": name, "relay": relay, "key": key }));
    }
    let devices = pairing.roster()?.devices.len();
    output.show(&json!({ "gateway": gateway, "devices": devices, "hosts": hosts }), |_| table.render());
    Ok(())
}

impl GatewayInfo {
    fn new(address: Option<Address>, running: Option<GatewayState>) -> Self {
        let state = match (&address, &running) {
            (None, _) => "off",
            (_, None) => "stopped",
            (_, Some(running)) if running.is_online => "online",
            _ => "offline",
        };
        let (relay, key) = address.map(|address| (address.relay, address.key)).unzip();
        let (pid, trouble) = running.map(|running| (running.pid, running.trouble)).unzip();
        Self { state, trouble: trouble.flatten(), pid, relay, key }
    }

    fn table(&self) -> Table {
        let mut table = Table::default();
        table.row([("gateway", DIM), (self.state, BOLD)]);
        for (name, value) in [("trouble", &self.trouble), ("relay", &self.relay), ("key", &self.key)] {
            value.iter().for_each(|value| table.row([(name, DIM), (value, Style::new())]));
        }
        table
    }
}

fn rights(rights: Rights) -> &'static str {
    match rights {
        Rights { read_only: true, .. } => "read-only",
        Rights { session: Some(_), .. } => "type",
        _ => "full",
    }
}

async fn describe(client: &Client, device: Device, gateway: Option<&GatewayState>) -> DeviceInfo {
    let session = match device.rights.session {
        Some(id) => Some(client.find(id).await.map_or(id.to_string(), |record| record.name.to_string())),
        None => None,
    };
    let connected = gateway.is_some_and(|gateway| gateway.connected.contains(&device.key));
    DeviceInfo {
        rights: rights(device.rights),
        read_only: device.rights.read_only,
        session,
        paired: device.paired.to_string(),
        last_seen: if connected { Timestamp::now() } else { device.last_seen }.to_string(),
        connected,
        name: device.name,
        key: device.key,
    }
}

fn table(devices: &[DeviceInfo]) -> String {
    let mut table = Table::default();
    table.row(["NAME", "RIGHTS", "SESSION", "LAST SEEN"].map(|heading| (heading, DIM)));
    for DeviceInfo { name, rights, session, last_seen, connected, .. } in devices {
        table.row([
            (name.to_string(), BOLD),
            (rights.to_string(), Style::new()),
            session.clone().map_or(("(all)".to_owned(), DIM), |session| (session, Style::new())),
            if *connected { ("connected".to_owned(), GOOD) } else { (phrase::ago(last_seen), DIM) },
        ]);
    }
    table.render()
}
