//! The holder's socket: one task for each connection, one request at a time.

use std::rc::Rc;
use std::time::Duration;

use persist_protocol::holder::{Control, Request, Response, Text};
use persist_protocol::{Connection, EventKind, FaultKind, Listener, Result, SessionName, Spec};
use tokio::sync::mpsc;
use tokio::task::spawn_local;
use tokio::time::{Instant, timeout};

use crate::session::{Holder, Stop};
use crate::{drive, lifecycle, viewer};

pub async fn accept(holder: Rc<Holder>, listener: Listener, links: mpsc::Sender<Connection>) {
    loop {
        spawn_local(converse(holder.clone(), listener.accept().await, links.clone()));
    }
}

/// Any fault in a connection costs only that connection.
async fn converse(
    holder: Rc<Holder>,
    mut connection: Connection,
    links: mpsc::Sender<Connection>,
) -> Result<()> {
    connection.greet().await?;
    loop {
        let request = connection.receive().await?;
        let serving = Serving::new(&holder);
        let pid = connection.peer_pid();
        let response = match request {
            // The supervisor may have forgotten the session since, and must not take it for one that it lost.
            Request::Link { .. } if holder.session().has_reported_end() => return Ok(()),
            Request::Link { history_lost } => {
                let record = Box::new(holder.session().record.clone());
                connection.send(&Response::Linked { record }).await?;
                _ = links.send(connection).await;
                holder.session().relink(history_lost);
                return Ok(());
            }
            Request::Attach(terms) => {
                let farewell = viewer::serve(&holder, &mut connection, terms).await;
                connection.send(&farewell.unwrap_or_else(|fault| Response::Fault { fault })).await?;
                drop(serving);
                // A control may cross the farewell, and must not be read as the request of the same name.
                loop {
                    connection.receive::<Control>().await?;
                }
            }
            // A caller that has given up must not have its input typed later.
            request @ (Request::Run { .. } | Request::Send { .. } | Request::Wait { .. }) => {
                let id = if let Request::Send { id, .. } = &request { id.clone() } else { None };
                let mut response = std::pin::pin!(respond(&holder, request, pid));
                tokio::select! {
                    biased;
                    () = connection.abandoned() => {
                        // A repeat of input that has begun will be told that all of it was typed.
                        if holder.session().sent.iter().any(|(known, _)| Some(known) == id.as_ref()) {
                            response.await?;
                        }
                        return Ok(());
                    }
                    response = &mut response => response,
                }
            }
            request => respond(&holder, request, pid).await,
        };
        connection.send(&response.unwrap_or_else(|fault| Response::Fault { fault })).await?;
    }
}

async fn respond(holder: &Holder, request: Request, pid: Option<u32>) -> Result<Response> {
    match request {
        Request::Inspect { usage } => {
            let mut session = holder.session();
            session.refresh();
            return Ok(Response::Inspected {
                status: session.record.status.clone(),
                live: Box::new(session.live(usage)),
            });
        }
        Request::Read { select, ansi, max_bytes } => {
            let session = &mut *holder.session();
            let command = |id: &str| session.commands.find(id).cloned();
            let text = persist_transcript::read(&mut session.terminal, command, &select, ansi, max_bytes)?;
            return Ok(Response::Text(Text { generation: Some(session.generation), ..text }));
        }
        Request::Run { id, line, by, if_busy } => {
            return drive::run(holder, id, &line, if_busy, EventKind::InputSent { by, pid })
                .await
                .map(Response::Ran);
        }
        Request::Wait { until } => return drive::wait(holder, until).await,
        Request::Send { input, by, enter_delay, id } => {
            let cursor =
                drive::send(holder, &input, enter_delay, id, EventKind::InputSent { by, pid }).await?;
            return Ok(Response::Sent { cursor });
        }
        Request::Detach => {
            let pids = holder.session().viewers.pids();
            holder.session().viewers.dismiss_all();
            holder
                .until(|session| (!session.viewers.pids().iter().any(|pid| pids.contains(pid))).then_some(()))
                .await;
        }
        Request::Resize { size } => holder.session().fit(Some(size)),
        Request::ClearScrollback => {
            let mut session = holder.session();
            session.terminal.clear_scrollback();
            session.save();
        }
        Request::Update { name, spec } => update(holder, name, *spec).await?,
        Request::Clear => clear(holder).await?,
        Request::Stop { restarting, hurry } => {
            holder.session().hurry |= hurry;
            holder.session().request_stop(Stop::Requested { restarting });
            holder.until(|session| session.over.as_ref().map(drop)).await;
        }
        Request::Attach(_) | Request::Link { .. } | Request::Unknown => {
            return Err(
                FaultKind::Unsupported.because("an older persist holds this session; restart it to do that")
            );
        }
    }
    Ok(Response::Done)
}

async fn update(holder: &Holder, name: SessionName, mut spec: Spec) -> Result<()> {
    let limits = holder.session().record.spec.limits;
    let enclosure = holder.session().program.as_ref().map(|program| program.enclosure.clone());
    if let Some(enclosure) = enclosure {
        enclosure.change_limits(limits, spec.limits).await?;
    }
    let ticket = {
        let session = &mut *holder.session();
        spec.launch.recover_secrets(&session.record.spec.launch);
        (session.record.name, session.record.spec) = (name, spec);
        session.report()
    };
    // What has happened so far comes before the change in the event log.
    lifecycle::await_receipt(holder, ticket).await;
    Ok(())
}

/// Returns when the supervisor has the checkpoint that replaces the old history.
async fn clear(holder: &Holder) -> Result<()> {
    let ticket = {
        let session = &mut *holder.session();
        session.terminal.clear();
        session.commands.forget_lines();
        session.record.status.title = None;
        let (redraw, size) = (session.terminal.redraw(), session.record.status.size);
        session.viewers.iter_mut().for_each(|viewer| viewer.paint(redraw.clone(), size, Instant::now()));
        session.generation += 1;
        session.unreported.full_due = true;
        session.save()
    };
    let saved = holder.until(|session| session.unreported.is_received(ticket).then_some(()));
    timeout(Duration::from_secs(10), saved)
        .await
        .map_err(|_| FaultKind::Timeout.because("cleared, but not yet on disk"))
}

struct Serving<'a>(&'a Holder);

impl<'a> Serving<'a> {
    fn new(holder: &'a Holder) -> Self {
        holder.session().serving += 1;
        Self(holder)
    }
}

impl Drop for Serving<'_> {
    fn drop(&mut self) {
        let mut session = self.0.session();
        session.serving -= 1;
        if session.over.is_some() {
            session.wake.changed.notify_waiters();
        }
    }
}
