//! One command on a paired host, with our input, output and status.

use std::ffi::OsString;
use std::future::pending;
use std::io::Write;
use std::os::fd::AsFd;
use std::time::Duration;

use persist_client::link::frames::{CHUNK, Reader, Writer};
use persist_client::pairing::Pairing;
use persist_client::{Backoff, os};
use persist_model::{Context, FaultKind, Result, SessionName};
use tokio::io::AsyncReadExt;
use tokio::net::UnixStream;

use crate::protocol::{Down, Up};

const DIALER_POLLS: Backoff = Backoff::new(Duration::from_millis(1), Duration::from_millis(50))
    .giving_up_after(Duration::from_secs(15));
/// As a shell reports SIGPIPE.
const NO_READER: u8 = 141;

pub async fn run(pairing: &Pairing, host: &SessionName, arguments: &[OsString]) -> Result<u8> {
    let (read, write) = open(pairing, host).await.context(format!("cannot reach {host}"))?.into_split();
    let (mut reader, mut writer) = (Reader::new(read), Writer::new(write));
    let up = async {
        writer.send(&Up::Run(arguments.iter().cloned().map(Into::into).collect())).await?;
        let (mut input, mut buffer) = (tokio::io::stdin(), vec![0; CHUNK]);
        while let Ok(length @ 1..) = input.read(&mut buffer).await {
            writer.send(&Up::Input(buffer[..length].to_vec().into())).await?;
        }
        writer.send(&Up::EndOfInput).await
    };
    // Not through `Stdout`, which would hold back a line until it ends.
    let mut output =
        std::fs::File::from(std::io::stdout().as_fd().try_clone_to_owned().context("the output")?);
    let down = async {
        loop {
            match reader
                .next()
                .await
                .map_err(|fault| fault.kind.because(format!("lost the link to {host}")))?
            {
                Down::Output(bytes) if output.write_all(&bytes).is_err() => return Ok(NO_READER),
                Down::Output(_) => {}
                Down::Errors(bytes) => _ = std::io::stderr().write_all(&bytes),
                Down::Exited(status) => return Ok(status),
            }
        }
    };
    tokio::select! {
        status = down => status,
        never = async { _ = up.await; pending().await } => never,
    }
}

/// A stream to the host's gateway, through the dialer.
async fn open(pairing: &Pairing, host: &SessionName) -> Result<UnixStream> {
    let socket = pairing.dialer_socket(&pairing.host(host)?)?;
    let (mut polls, mut has_spawned) = (DIALER_POLLS, false);
    loop {
        match os::connect_to(&socket) {
            Ok(stream) => {
                let mut stream = UnixStream::from_std(stream).context("the dialer")?;
                // One that hangs up with no answer was on its way out.
                if let Ok(opened) = Reader::new(&mut stream).next::<Result<()>>().await {
                    return opened.map(|()| stream);
                }
                has_spawned = false;
            }
            Err(_) if has_spawned => {}
            Err(_) => has_spawned = pairing.spawn_detached(&["dial", host.as_str()]).map(|()| true)?,
        }
        if !polls.wait().await {
            return Err(FaultKind::Failed.because("the dialer did not start; see `persist logs`"));
        }
    }
}
