//! Accepting connections: only so many, and none that dawdles.

use std::collections::HashMap;
use std::io;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use persist_model::{FaultKind, Result};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use crate::settings::Settings;

/// A terminal takes five descriptors, and a process usually gets 1024.
const MAX_CONNECTIONS: usize = 128;
const MAX_PER_ADDRESS: usize = 64;
const MAX_HEADERS: usize = 64 << 10;
/// For the TLS handshake, and for each request's headers.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const TLS_HANDSHAKE: u8 = 0x16;
const USE_HTTPS: &[u8] =
    b"HTTP/1.1 400 Bad Request\r\nConnection: close\r\n\r\nThis address speaks only TLS: use https://\n";

type Counts = Arc<Mutex<HashMap<IpAddr, usize>>>;

/// A connection's place among those allowed. Requests carry it, so that a WebSocket can keep it.
pub struct Peer {
    pub ip: IpAddr,
    counts: Counts,
}

impl Peer {
    fn admit(ip: IpAddr, counts: &Counts) -> Option<Self> {
        let mut open = counts.lock().ok()?;
        if open.values().sum::<usize>() >= MAX_CONNECTIONS || open.get(&ip) >= Some(&MAX_PER_ADDRESS) {
            return None;
        }
        *open.entry(ip).or_default() += 1;
        Some(Self { ip, counts: counts.clone() })
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        if let Ok(mut open) = self.counts.lock() {
            open.entry(self.ip).and_modify(|count| *count -= 1);
            open.retain(|_, count| *count > 0);
        }
    }
}

pub async fn run(socket: TcpListener, tls: Option<TlsAcceptor>, router: Router) {
    let counts = Counts::default();
    loop {
        let Ok((stream, from)) = socket.accept().await else {
            // Out of descriptors, most likely, until a connection closes.
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        let Some(peer) = Peer::admit(from.ip(), &counts) else { continue };
        _ = stream.set_nodelay(true);
        let (tls, router) = (tls.clone(), router.clone().layer(Extension(Arc::new(peer))));
        tokio::spawn(async move {
            let Some(tls) = tls else { return converse(stream, router).await };
            if let Ok(Ok(stream)) = timeout(HANDSHAKE_TIMEOUT, handshake(stream, tls)).await {
                converse(stream, router).await;
            }
        });
    }
}

async fn handshake(mut stream: TcpStream, tls: TlsAcceptor) -> io::Result<TlsStream<TcpStream>> {
    let mut first = [0];
    stream.peek(&mut first).await?;
    if first == [TLS_HANDSHAKE] {
        return tls.accept(stream).await;
    }
    stream.write_all(USE_HTTPS).await?;
    stream.shutdown().await?;
    // Closing with the request unread would reset the connection, and lose the answer.
    tokio::io::copy(&mut stream.take(MAX_HEADERS as u64), &mut tokio::io::sink()).await?;
    Err(io::ErrorKind::InvalidData.into())
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, router: Router) {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HANDSHAKE_TIMEOUT).max_buf_size(MAX_HEADERS);
    _ = http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router)).with_upgrades().await;
}

pub async fn bind(Settings { listen, .. }: &Settings) -> Result<TcpListener> {
    TcpListener::bind(listen).await.map_err(|error| {
        FaultKind::Failed.because(format!(
            "cannot listen on {listen}: {error}; choose another address with --listen, \
             or see a page that is already served with `persist web --show`"
        ))
    })
}
