//! Running one `persist` for a device. That process itself holds the device to its rights.

use std::future::pending;
use std::process::Stdio;

use iroh::endpoint::{RecvStream, SendStream};
use persist_client::link::frames::{CHUNK, Reader, Writer};
use persist_client::pairing::{DEVICE_VAR, Pairing};
use persist_model::{Context, OsText, Result};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

use crate::network::lost;
use crate::protocol::{Down, Up};

pub async fn serve(
    pairing: Pairing,
    key: String,
    mut send: SendStream,
    mut receive: RecvStream,
) -> Result<()> {
    send.write_u8(receive.read_u8().await.map_err(lost)?).await.map_err(lost)?;
    let abandoned = send.stopped();
    let (mut reader, mut writer) = (Reader::new(receive), Writer::new(send));
    let Up::Run(arguments) = reader.next().await? else { return Ok(()) };
    let mut child = match spawn(&pairing, &key, &arguments) {
        Ok(child) => child,
        Err(fault) => {
            writer.push(&Down::Errors(format!("persist: {fault}\n").into_bytes().into()));
            return writer.send(&Down::Exited(1)).await;
        }
    };
    let mut input = child.stdin.take();
    let up = async {
        while let Ok(Up::Input(bytes)) = reader.next().await {
            if let Some(input) = &mut input {
                _ = input.write_all(&bytes).await;
            }
        }
        input.take();
        pending().await
    };
    tokio::select! {
        never = up => never,
        sent = send_output(&mut child, &mut writer) => sent,
        _ = abandoned => Ok(()),
    }
}

fn spawn(pairing: &Pairing, key: &str, arguments: &[OsText]) -> Result<Child> {
    let mut command = Command::from(pairing.persist()?);
    command.args(arguments.iter().map(|word| &**word)).env(DEVICE_VAR, key).kill_on_drop(true);
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .context("cannot run persist")
}

async fn send_output(child: &mut Child, writer: &mut Writer<SendStream>) -> Result<()> {
    let (mut output, mut errors) = child.stdout.take().zip(child.stderr.take()).expect("both are pipes");
    let mut buffers = [vec![0; CHUNK], vec![0; CHUNK]];
    let [printed, complained] = &mut buffers;
    loop {
        let message = tokio::select! {
            Ok(length @ 1..) = output.read(printed) => Down::Output(printed[..length].to_vec().into()),
            Ok(length @ 1..) = errors.read(complained) => Down::Errors(complained[..length].to_vec().into()),
            else => break,
        };
        writer.send(&message).await?;
    }
    let status = child.wait().await.context("cannot wait for persist")?;
    writer.send(&Down::Exited(persist_client::os::shell_status(status))).await
}
