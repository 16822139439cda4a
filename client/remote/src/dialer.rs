//! The process that has this device's connection to one host, and gives each command a stream on it.

use std::rc::Rc;
use std::time::Duration;

use iroh::SecretKey;
use iroh::endpoint::{Connection, RecvStream, SendStream};
use persist_client::link::frames::Writer;
use persist_client::os;
use persist_client::pairing::Pairing;
use persist_model::{Context, FaultKind, Result, SessionName};
use tokio::io::{self, AsyncReadExt};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::Mutex;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use crate::network::{self, Connected, lost};
use crate::protocol::{COMMANDS, KNOCK};

/// It ends when no command has used it for this long.
const LINGER: Duration = Duration::from_secs(60);
/// A connection on which nothing arrives for this long after a knock is given up for a new one.
const SILENCE: Duration = Duration::from_millis(1500);

struct Dialer {
    pairing: Pairing,
    name: SessionName,
    key: SecretKey,
    /// The last try to connect, and when it ended. Commands that waited for a try share its outcome.
    last: Mutex<Option<(Instant, Result<Connected>)>>,
}

pub async fn serve(pairing: Pairing, name: SessionName) -> Result<()> {
    let host = pairing.host(&name)?;
    let socket = pairing.dialer_socket(&host)?;
    // Two commands may each start one, and a relay serves only the later of two with one key.
    let lock = std::fs::File::create(socket.with_extension("lock")).context("cannot lock the dialer")?;
    while lock.try_lock().is_err() {
        if os::connect_to(&socket).is_ok() {
            return Ok(());
        }
        sleep(Duration::from_millis(10)).await;
    }
    let listener = UnixListener::from_std(os::listen_at(&socket)?).context("cannot listen")?;
    let key = network::own_key(&pairing, &pairing.key_file_for(&name))?;
    let (dialer, mut commands) =
        (Rc::new(Dialer { pairing, name, key, last: Mutex::default() }), JoinSet::new());
    loop {
        tokio::select! {
            Ok((stream, _)) = listener.accept() => drop(commands.spawn_local(dialer.clone().carry(stream))),
            Some(_) = commands.join_next() => {}
            () = sleep(LINGER), if commands.is_empty() => break,
        }
    }
    _ = std::fs::remove_file(socket);
    drop(listener);
    if let Some((_, Ok((endpoint, _)))) = dialer.last.lock().await.take() {
        _ = timeout(SILENCE, endpoint.close()).await;
    }
    Ok(())
}

impl Dialer {
    async fn carry(self: Rc<Self>, mut local: UnixStream) {
        // A command says nothing before it has our answer, so a read ends only when it has gone.
        let opened = tokio::select! {
            opened = self.open() => opened,
            _ = local.read_u8() => return,
        };
        _ = Writer::new(&mut local).send(&opened.as_ref().map(drop)).await;
        let Ok((mut send, mut receive)) = opened else { return };
        let (mut read, mut write) = local.split();
        let up = async {
            // A gateway that no longer reads still has the command's last output to send.
            if io::copy(&mut read, &mut send).await.is_err() {
                _ = io::copy(&mut read, &mut io::sink()).await;
            }
        };
        tokio::select! {
            _ = io::copy(&mut receive, &mut write) => {}
            () = up => {}
        }
    }

    async fn open(&self) -> Result<(SendStream, RecvStream)> {
        let began = Instant::now();
        let known = self.last.lock().await.clone();
        if let Some((_, Ok((_, connection)))) = known
            && let Ok(stream) = knock(&connection, SILENCE).await
        {
            return Ok(stream);
        }
        let mut last = self.last.lock().await;
        let (_, connection) = match last.take() {
            Some(tried) if tried.0 > began => last.insert(tried).1.clone()?,
            stale => {
                // The old endpoint's connection to the relay may be waiting on TCP's longest pause.
                if let Some((_, Ok((_, connection)))) = stale {
                    connection.close(0u32.into(), b"");
                }
                let connected =
                    network::connect(&self.pairing.host(&self.name)?.address, &self.key, COMMANDS).await;
                last.insert((Instant::now(), connected)).1.clone()?
            }
        };
        drop(last);
        knock(&connection, 3 * SILENCE).await.map_err(|fault| match network::is_refused(&connection) {
            true => FaultKind::Invalid.because("it no longer knows this device; ask for a new ticket"),
            false => fault,
        })
    }
}

/// A link that is busy may take long to answer, but something arrives on it meanwhile.
async fn knock(connection: &Connection, silence: Duration) -> Result<(SendStream, RecvStream)> {
    let knock = async {
        let (mut send, mut receive) = connection.open_bi().await.map_err(lost)?;
        send.write_all(&[KNOCK]).await.map_err(lost)?;
        receive.read_u8().await.map_err(lost).map(|_| (send, receive))
    };
    let mut knock = std::pin::pin!(knock);
    loop {
        let arrived = connection.stats().udp_rx.datagrams;
        match timeout(silence, &mut knock).await {
            Ok(opened) => return opened,
            Err(_) if connection.stats().udp_rx.datagrams == arrived => return Err(lost("it is silent")),
            Err(_) => {}
        }
    }
}
