//! The connection that carries a holder's reports. A task of its own does the I/O, so that a frozen holder cannot
//! block the session's task.

use std::os::fd::{AsFd, OwnedFd};
use std::rc::Rc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesOrdered;
use persist_model::holder::{Receipt, Report};
use persist_model::supervisor::{Assignment, Response};
use persist_model::{FaultKind, Record};
use persist_wire::{Backoff, Connection};
use tokio::sync::{mpsc, oneshot};
use tokio::task::spawn_local;
use tokio::time::sleep;

use crate::holder::HolderProcess;
use crate::registry::Commit;
use crate::trace::OrDebug;

/// Twice as many reports as a holder has in flight. No more are read until receipts have gone out.
const READ_AHEAD: usize = 16;
const FIRST_RETRY: Duration = Duration::from_millis(20);
const LONGEST_RETRY: Duration = Duration::from_secs(2);

pub enum Event {
    /// A new connection is open. This is the holder's copy of the record.
    Linked(Box<Record>),
    /// The holder gets its receipt when the commit that is sent to `receipt` has finished.
    Report {
        report: Box<Report>,
        pty: Option<OwnedFd>,
        receipt: oneshot::Sender<Commit>,
    },
    Broken,
    /// The holder has exited without reporting an end.
    Exited,
}

/// Dropping it closes the connection, though the receipts for a session's end are still sent.
pub struct Link {
    holder: HolderProcess,
    events: mpsc::Receiver<Event>,
}

/// The answer to a claim.
pub struct Handover {
    pub connection: Connection,
    pub assignment: Assignment,
    pub pty: Option<Rc<OwnedFd>>,
}

impl Link {
    /// Takes reports for as long as the holder lives, and links again whenever the connection breaks.
    /// `history_lost` asks the holder for a full checkpoint at each new connection.
    pub fn open(holder: HolderProcess, handover: Option<Handover>, history_lost: bool) -> Self {
        let (sender, events) = mpsc::channel(READ_AHEAD);
        spawn_local(serve_holder_link(holder.clone(), handover, history_lost, sender));
        Self { holder, events }
    }

    pub fn holder(&self) -> &HolderProcess {
        &self.holder
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> Event {
        self.events.recv().await.unwrap_or(Event::Exited)
    }
}

type Receipts = FuturesOrdered<futures_util::future::LocalBoxFuture<'static, Receipt>>;

async fn serve_holder_link(
    holder: HolderProcess,
    handover: Option<Handover>,
    history_lost: bool,
    events: mpsc::Sender<Event>,
) {
    let ended = tokio::select! {
        biased;
        ended = until_end(&holder, handover, history_lost, &events) => ended,
        () = events.closed() => None,
    };
    let Some((mut connection, mut receipts)) = ended else { return };
    while let Some(receipt) = receipts.next().await {
        connection.send(&receipt).await.or_debug("sending a last receipt");
    }
}

/// Returns the connection and the receipts that are owed on it, if the holder reported its end.
async fn until_end(
    holder: &HolderProcess,
    handover: Option<Handover>,
    history_lost: bool,
    events: &mpsc::Sender<Event>,
) -> Option<(Connection, Receipts)> {
    let mut connection = match handover {
        Some(handover) => assign(handover).await,
        None => relink(holder, history_lost, events).await?,
    };
    loop {
        if let Some(receipts) = read_reports(&mut connection, events).await {
            return Some((connection, receipts));
        }
        drop(connection);
        events.send(Event::Broken).await.ok()?;
        // A holder whose reports cannot be read would otherwise be linked to in a tight loop.
        tokio::select! {
            () = holder.exit() => return None,
            () = sleep(FIRST_RETRY) => {}
        }
        connection = relink(holder, history_lost, events).await?;
    }
}

async fn assign(Handover { mut connection, assignment, pty }: Handover) -> Connection {
    let fds: Vec<_> = pty.iter().map(|pty| pty.as_fd()).collect();
    connection
        .send_with(&Response::Assigned(Box::new(assignment)), &fds)
        .await
        .or_debug("assigning a holder");
    connection
}

/// `None` if the holder has exited.
async fn relink(
    holder: &HolderProcess,
    history_lost: bool,
    events: &mpsc::Sender<Event>,
) -> Option<Connection> {
    let mut retries = Backoff::new(FIRST_RETRY, LONGEST_RETRY);
    loop {
        let linked = holder.link(history_lost).await;
        if let Some((connection, record)) =
            linked.or_debug(format_args!("linking to {}", holder.socket().display()))
        {
            events.send(Event::Linked(Box::new(record))).await.ok()?;
            return Some(connection);
        }
        tokio::select! {
            () = holder.exit() => return None,
            _ = retries.wait() => {}
        }
    }
}

/// Passes each report on at once, and sends the receipts in order. Returns those that are still owed after the
/// report of an end, or `None` if the connection breaks before that.
async fn read_reports(connection: &mut Connection, events: &mpsc::Sender<Event>) -> Option<Receipts> {
    let mut receipts = Receipts::new();
    loop {
        let report = tokio::select! {
            received = connection.receive::<Report>(), if receipts.len() < READ_AHEAD => received,
            Some(receipt) = receipts.next() => {
                // Even if the holder has gone, its last reports are still there to be read.
                connection.send(&receipt).await.or_debug("sending a receipt");
                continue;
            }
        };
        // Only the kind is logged, since a decoder's error may quote the report.
        let report = report.map_err(|fault| fault.kind);
        let report = report.inspect_err(|kind: &FaultKind| tracing::debug!("a link broke: {kind:?}")).ok()?;
        let pty = report.pty.then(|| connection.take_fds()).flatten().map(|[pty]| pty);
        let ended = !report.status.state.is_live();
        let (receipt, commit) = oneshot::channel::<Commit>();
        events.send(Event::Report { report: Box::new(report), pty, receipt }).await.ok()?;
        receipts.push_back(Box::pin(async {
            let Ok(commit) = commit.await else { return Receipt { stored: false } };
            Receipt { stored: commit.await.is_ok() }
        }));
        if ended {
            return Some(receipts);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use futures_util::future::ready;
    use persist_model::{State, Status};
    use persist_wire::Listener;

    use super::*;

    #[test]
    fn reports_are_read_ahead_up_to_a_limit_and_get_their_receipts_in_order() {
        let folder = tempfile::tempdir().unwrap();
        let socket = folder.path().join("socket");
        let test = async {
            let listener = Listener::bind(&socket).await?;
            let (mut holder, mut ours) = (Connection::dial(&socket).await?, listener.accept().await);
            let status = Status { state: State::Running, ..Status::default() };
            let report = Report { status, ..Report::default() };
            for _ in 0..=READ_AHEAD {
                holder.send(&report).await?;
            }
            let (sender, mut events) = mpsc::channel(2 * READ_AHEAD);
            let session = async {
                let mut owed = Vec::new();
                while owed.len() < READ_AHEAD {
                    let Some(Event::Report { receipt, .. }) = events.recv().await else { unreachable!() };
                    owed.push(receipt);
                }
                tokio::task::yield_now().await;
                assert!(events.is_empty(), "it read too far ahead");
                // The commits finish in reverse, and only that of the first report fails.
                for (index, receipt) in owed.into_iter().enumerate().rev() {
                    let outcome = if index == 0 { Err(FaultKind::Failed.because("full")) } else { Ok(()) };
                    assert!(receipt.send(ready(outcome).boxed_local().shared()).is_ok());
                    tokio::task::yield_now().await;
                }
                for index in 0..READ_AHEAD {
                    assert_eq!(holder.receive::<Receipt>().await?.stored, index != 0, "receipt {index}");
                }
                assert!(matches!(events.recv().await, Some(Event::Report { .. })));
                Ok(())
            };
            tokio::select! {
                _ = read_reports(&mut ours, &sender) => panic!("the link broke"),
                () = sleep(Duration::from_secs(30)) => panic!("the link is stuck"),
                outcome = session => outcome,
            }
        };
        persist_system::block_on(test).unwrap();
    }
}
