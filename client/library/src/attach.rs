//! Lending a terminal to a session's holder, and to the next one if that crashes or is restarted.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::time::Duration;

use persist_model::holder::{Attach, Control, DetachReason, Request, Response};
use persist_model::{Context, FaultKind, History, Record, Result, State};
use persist_screen::Repaint;
use persist_system::process::Process;
use persist_transcript::{needs_log_to_paint, scrollback_limits};
use persist_wire::{Backoff, Connection};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use tokio::sync::mpsc;

use crate::Client;
use crate::client::Reached;
use crate::reconnect::Reconnect;

/// For the time between a restart's stop and its start.
const RESTART_POLLS: Backoff = Backoff::new(Duration::from_millis(2), Duration::from_millis(250))
    .giving_up_after(Duration::from_secs(10));

/// How an attachment ended.
#[derive(Debug)]
pub struct AttachOutcome {
    /// It is never `Restarting`: the next holder is attached to.
    pub why: DetachReason,
    /// To be written to the terminal after all that the holder wrote: the last output, and what undoes its modes.
    pub release: Vec<u8>,
    /// For the next attachment of this terminal to this session.
    pub painted_until: Option<u64>,
}

impl Client {
    /// Attaches `terminal`, an input and an output descriptor that the holder will make non-blocking, until it is
    /// detached or the session ends. Closing `controls` detaches. After an error the terminal's modes are unknown.
    pub async fn attach(
        &self,
        record: &Record,
        mut options: Attach,
        terminal: [BorrowedFd<'_>; 2],
        controls: &mut mpsc::UnboundedReceiver<Control>,
    ) -> Result<AttachOutcome> {
        self.view.allow(options.read_only)?;
        if self.view.read_only {
            (options.variables, options.links) = Default::default();
        }
        let mut reconnect = Reconnect::new();
        if record.status.state.is_live() && !options.redraw && !options.follow_size {
            let painted = self.paint_older_lines(record, &options, terminal[1]).await?;
            options.painted_until = options.painted_until.max(painted);
        }
        loop {
            let mut connection = match self.holder(record).await? {
                Reached::Live(connection) => connection,
                Reached::Ended(record) => {
                    let release = self.paint_ended(&record, &options).await?;
                    let why = DetachReason::Ended { status: Box::new(record.status) };
                    return Ok(AttachOutcome { why, release, painted_until: None });
                }
            };
            match lend(&mut connection, &mut options, terminal, controls).await {
                Err(fault) if fault.kind != FaultKind::Disconnected => return Err(fault),
                Ok(AttachOutcome { why: DetachReason::Restarting, .. }) => {
                    // Wait for the old holder to exit, since it would only detach us again.
                    connection.abandoned().await;
                    self.await_restart(record).await?;
                }
                Ok(outcome) => return Ok(outcome),
                Err(_) => {}
            }
            reconnect.after_hang_up(connection.peer_pid(), &record.name).await?;
        }
    }

    /// Paints the part of a long scrollback that the holder does not keep in memory. Returns where that ends.
    async fn paint_older_lines(
        &self,
        record: &Record,
        options: &Attach,
        out: BorrowedFd<'_>,
    ) -> Result<Option<u64>> {
        let lines = record.spec.history.lines.min(options.max_lines.unwrap_or(u64::MAX));
        if !needs_log_to_paint(History { lines, ..record.spec.history }) {
            return Ok(None);
        }
        let copy = self.copy(record).await?;
        let mut terminal = copy.transcript.terminal;
        let in_memory = terminal.history().saved_scrollback();
        let new = in_memory.end.saturating_sub(options.painted_until.unwrap_or(0));
        // The newest line that has scrolled off is painted with the screen.
        let count = lines.saturating_sub(1).min(new).min(terminal.history().shown_count());
        let (except, cols) =
            (in_memory.end - in_memory.start, options.size.unwrap_or(record.status.size).cols);
        if count <= except || copy.generation.is_none_or(|generation| generation == 0) {
            return Ok(None);
        }
        let out = out.try_clone_to_owned().context("cannot use this terminal")?;
        let paint =
            move || terminal.paint_older_lines(count, except, cols, &mut |bytes| write_all(&out, bytes));
        tokio::task::spawn_blocking(paint).await.context("cannot paint the history")?;
        Ok(Some(in_memory.start))
    }

    /// Between the stop and the start of `systemctl restart`, the supervisor knows only that the session has stopped.
    async fn await_restart(&self, record: &Record) -> Result<()> {
        let mut polls = RESTART_POLLS;
        while self.find(record.id).await?.status.state == State::Stopped && polls.wait().await {}
        Ok(())
    }

    /// The bytes that show an ended session's history in a terminal, and leave the terminal as it should be.
    pub async fn paint_ended(&self, record: &Record, options: &Attach) -> Result<Vec<u8>> {
        let &Attach { size, redraw, painted_until, max_lines, .. } = options;
        let mut terminal = self.load(record).await?.terminal;
        terminal.history_mut().fill_scrollback(scrollback_limits(record.spec.history));
        terminal.begin_run();
        terminal.resize(size.unwrap_or(record.status.size));
        Ok(terminal.paint(Repaint { wipe: redraw, painted_until, max_lines }))
    }

    /// Refuses to show a session inside itself, directly or through others: its output would go round for ever.
    pub async fn refuse_loop(&self, record: &Record) -> Result<()> {
        let terminal_of =
            |pid: u32| Process::find(pid).map(|process| process.terminal).filter(|&device| device != 0);
        let Some(ours) = terminal_of(std::process::id()) else { return Ok(()) };
        if !self.records().await?.iter().any(|record| record.status.pid.and_then(terminal_of) == Some(ours)) {
            return Ok(());
        }
        let sessions = self.list(false).await?.sessions;
        let (mut reached, mut next) = (BTreeSet::new(), vec![ours]);
        while let Some(device) = next.pop() {
            let owner = sessions.iter().find(|session| session.pid.and_then(terminal_of) == Some(device));
            if let Some(owner) = owner.filter(|owner| reached.insert(&owner.id)) {
                next.extend(owner.client_pids.iter().filter_map(|&pid| terminal_of(pid)));
            }
        }
        if reached.contains(&record.id.to_string()) {
            let name = &record.name;
            return Err(FaultKind::Invalid
                .because(format!("this terminal is already inside session '{name}'; detach first")));
        }
        Ok(())
    }
}

/// Waits for room, since the descriptor may be non-blocking. Stops if the terminal has gone.
fn write_all(out: &OwnedFd, mut bytes: &[u8]) -> ControlFlow<()> {
    while !bytes.is_empty() {
        match rustix::io::write(out, bytes) {
            Ok(count) => bytes = &bytes[count..],
            Err(Errno::AGAIN | Errno::INTR) => _ = poll(&mut [PollFd::new(out, PollFlags::OUT)], None),
            Err(_) => return ControlFlow::Break(()),
        }
    }
    ControlFlow::Continue(())
}

async fn lend(
    connection: &mut Connection,
    options: &mut Attach,
    terminal: [BorrowedFd<'_>; 2],
    controls: &mut mpsc::UnboundedReceiver<Control>,
) -> Result<AttachOutcome> {
    connection.send_with(&Request::Attach(options.clone()), &terminal).await?;
    let mut leaving = false;
    loop {
        tokio::select! {
            response = connection.receive_or_unknown() => match response? {
                Response::Attached => options.redraw = true,
                Response::Detached { why, release, painted_until } => return Ok(AttachOutcome { why, release, painted_until }),
                Response::Fault { fault } => return Err(fault),
                _ => {}
            },
            control = controls.recv(), if !leaving => {
                let control = control.unwrap_or(Control::Detach);
                if let Control::Resize { size } = control {
                    options.size = Some(size);
                }
                leaving = control == Control::Detach;
                // If the holder has just gone, its last response is still there to be read.
                _ = connection.send(&control).await;
            }
        }
    }
}
