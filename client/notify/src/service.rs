//! The notifier's loop, and the state that it keeps across restarts.

use std::fs::{self, File};
use std::future::pending;
use std::time::{Duration, SystemTime};

use persist_client::info::{EventInfo, SessionInfo};
use persist_client::notifications::{Phone, Settings, Trouble};
use persist_client::{Client, os};
use persist_model::{Context, EventKind, FaultKind, Record, Result, SessionId, Timestamp};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncReadExt;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::buttons::{Buttons, Choice};
use crate::command;
use crate::message::{self, Message, Verdict};
use crate::ntfy::{self, Failure};
use crate::outbox::Outbox;
use crate::watcher::{Notice, Watcher};

/// So many questions in one burst each get a message with buttons. More are merged.
const MAX_SEPARATE: usize = 3;

#[derive(Clone, Copy)]
enum Channel {
    Phone,
    Command,
}

#[derive(Default, Serialize, Deserialize)]
struct State {
    /// That of the last event that has been followed.
    cursor: u64,
    watcher: Watcher,
    /// By channel.
    outboxes: [Outbox; 2],
    buttons: Buttons,
}

struct Service {
    client: Client,
    state: State,
    phone: Option<Phone>,
    settings: Settings,
    trouble: Trouble,
    /// At most one for each channel.
    deliveries: JoinSet<(Channel, Vec<Notice>, Result<(), Failure>)>,
    is_busy: [bool; 2],
    replies: Option<mpsc::Receiver<String>>,
    must_save: bool,
}

/// Runs until notifications are turned off, or the supervisor closes our standard input. A first run begins after
/// event `since`.
pub async fn serve(client: Client, since: u64) -> Result<()> {
    let folder = client.notifier_folder();
    os::private_dir(&folder)?;
    // The notifier of the supervisor before may still be on its way out.
    let lock = File::create(folder.join("lock")).and_then(|file| file.lock().map(|()| file));
    let _lock = lock.context("cannot lock the notifier's folder")?;
    let stored =
        fs::read(folder.join("state.json")).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
    let mut service = Service {
        state: stored.unwrap_or(State { cursor: since, ..State::default() }),
        phone: None,
        settings: client.usable_config().notify,
        trouble: client.notifier_trouble(),
        deliveries: JoinSet::new(),
        is_busy: [false; 2],
        replies: None,
        must_save: true,
        client,
    };
    let mut input = tokio::io::stdin();
    tokio::select! {
        biased;
        _ = input.read_u8() => Ok(()),
        outcome = service.run() => outcome,
    }
}

impl Service {
    async fn run(&mut self) -> Result<()> {
        self.state.watcher.learn(&self.client.list(false).await?.sessions);
        let mut events = self.client.events(Some(self.state.cursor), None);
        while self.reload() {
            for channel in [Channel::Phone, Channel::Command] {
                self.dispatch(channel).await;
            }
            self.save();
            let deadline =
                [Channel::Phone, Channel::Command].into_iter().filter_map(|it| self.deadline(it)).min();
            let reply = async {
                match &mut self.replies {
                    Some(replies) => replies.recv().await,
                    None => pending().await,
                }
            };
            tokio::select! {
                new = events.next(true) => {
                    new?.into_iter().for_each(|event| self.follow(event));
                    self.state.cursor = events.cursor();
                }
                Some(Ok((channel, notices, outcome))) = self.deliveries.join_next() => self.delivered(channel, notices, outcome),
                Some(text) = reply => self.press(&text).await,
                () = sleep_until(deadline) => {}
            }
        }
        // When they are turned on again, what happened meanwhile is no news.
        _ = ["state.json", Trouble::FILE]
            .map(|file| fs::remove_file(self.client.notifier_folder().join(file)));
        Ok(())
    }

    /// Returns whether notifications are still on.
    fn reload(&mut self) -> bool {
        let phone = self.client.phone().ok().flatten();
        if self.phone.is_some() && phone != self.phone {
            (self.state.buttons, self.state.outboxes[Channel::Phone as usize]) = Default::default();
            (self.replies, self.must_save) = (None, true);
        }
        (self.phone, self.settings) = (phone, self.client.usable_config().notify);
        // The server is listened to only while a button may be pressed.
        let listened = self.phone.as_ref().filter(|_| !self.state.buttons.is_empty());
        self.replies = listened.and_then(|phone| self.replies.take().or_else(|| ntfy::subscribe(phone)));
        self.phone.is_some() || self.settings.command.is_some()
    }

    fn is_on(&self, channel: Channel) -> bool {
        match channel {
            Channel::Phone => self.phone.is_some(),
            Channel::Command => self.settings.command.is_some(),
        }
    }

    fn deadline(&self, channel: Channel) -> Option<Timestamp> {
        let is_free = self.is_on(channel) && !self.is_busy[channel as usize];
        self.state.outboxes[channel as usize].deadline(self.settings.daily_limit).filter(|_| is_free)
    }

    fn follow(&mut self, event: EventInfo) {
        match (&event.session_id, &event.what) {
            (Some(id), EventKind::Agent { agent }) => {
                self.state.buttons.withdraw(id, agent.as_ref().and_then(|agent| agent.question.as_deref()))
            }
            (Some(id), EventKind::Removed | EventKind::Interrupted) => self.state.buttons.withdraw(id, None),
            _ => {}
        }
        let Some(notice) = self.state.watcher.follow(event, self.settings.long_command) else { return };
        for channel in [Channel::Phone, Channel::Command] {
            if self.is_on(channel) {
                self.state.outboxes[channel as usize].add(notice.clone(), Timestamp::now());
            }
        }
        self.must_save = true;
    }

    /// Begins a delivery, if one is due.
    async fn dispatch(&mut self, channel: Channel) {
        let (now, limit) = (Timestamp::now(), self.settings.daily_limit);
        if self.deadline(channel).is_none_or(|deadline| deadline > now) {
            return;
        }
        let mut told = Vec::new();
        for notice in self.state.outboxes[channel as usize].take_due(limit, now) {
            match self.judge(&notice).await {
                Verdict::Tell(message) => told.push((notice, *message)),
                Verdict::Later(until) => self.state.outboxes[channel as usize].defer(notice, until),
                Verdict::Drop => {}
            }
        }
        let has_buttons = |message: &Message| message.answerable && message.message.is_some();
        let questions = told.iter().filter(|(_, message)| has_buttons(message)).count();
        told.sort_by_key(|(_, message)| !has_buttons(message));
        let alone = matches!(channel, Channel::Command) || (1..=MAX_SEPARATE).contains(&questions);
        let outbox = &mut self.state.outboxes[channel as usize];
        told.drain(told.len().min(if alone { 1 } else { usize::MAX })..)
            .for_each(|(notice, _)| outbox.defer(notice, now));
        let (notices, messages): (Vec<_>, Vec<_>) = told.into_iter().unzip();
        self.must_save = true;
        let Some(first) = messages.first().cloned() else { return };
        self.is_busy[channel as usize] = true;
        match (channel, self.phone.clone()) {
            (Channel::Phone, Some(phone)) => {
                let question = first.question.as_ref().filter(|_| alone);
                let buttons = question.map(|question| self.state.buttons.issue(&first.session_id, question));
                let body = ntfy::compose(&phone, &messages, buttons, outbox.is_at_last(limit, now));
                outbox.count_message(now);
                self.deliver(channel, notices, ntfy::publish(phone, body));
            }
            _ => {
                let line = self.settings.command.clone().unwrap_or_default();
                let run = async move {
                    command::run(&line, &first).await.map_err(|cause| Failure { cause, pause: None })
                };
                self.deliver(channel, notices, run);
            }
        }
    }

    /// The notices are stored as gone before they go, so that a restart repeats none.
    fn deliver(
        &mut self,
        channel: Channel,
        notices: Vec<Notice>,
        work: impl Future<Output = Result<(), Failure>> + Send + 'static,
    ) {
        self.save();
        self.deliveries.spawn(async move { (channel, notices, work.await) });
    }

    async fn find(&self, id: &str) -> Result<Record> {
        self.client.find_at_once(id.parse::<SessionId>().context("a notice is damaged")?).await
    }

    async fn judge(&self, notice: &Notice) -> Verdict {
        let describe = async { self.client.describe(&self.find(&notice.session).await?).await };
        match describe.await {
            Ok(summary) => {
                let typed = summary.live.as_ref().and_then(|live| live.typed_ago);
                let with_text = self.phone.as_ref().is_some_and(|phone| phone.replies.is_some());
                message::judge(notice, SessionInfo::from(summary), typed, self.settings.away_after, with_text)
            }
            // It is gone, or has become private.
            Err(fault) if fault.kind == FaultKind::NotFound => Verdict::Drop,
            Err(_) => Verdict::Later(Timestamp::now() + Duration::from_secs(5)),
        }
    }

    fn delivered(&mut self, channel: Channel, notices: Vec<Notice>, outcome: Result<(), Failure>) {
        let (outbox, now) = (&mut self.state.outboxes[channel as usize], Timestamp::now());
        let cause = match outcome {
            Ok(()) => {
                outbox.note_success();
                let until = outbox.exhausted_until(self.settings.daily_limit, now);
                until.map(|until| format!("the day's limit of messages is reached, until {until}"))
            }
            Err(Failure { cause, pause }) => {
                outbox.note_failure(notices, pause, now);
                Some(format!("{cause}, at {now}; it is being retried"))
            }
        };
        let known =
            if let Channel::Phone = channel { &mut self.trouble.phone } else { &mut self.trouble.command };
        if std::mem::replace(known, cause.clone()) != cause {
            self.store(Trouble::FILE, &self.trouble);
        }
        (self.is_busy[channel as usize], self.must_save) = (false, true);
    }

    /// What came from the server only ever picks one of the choices that we offered.
    async fn press(&mut self, text: &str) {
        let is_on = self.client.phone().is_ok_and(|phone| phone == self.phone);
        let Some(Choice { session, question, yes, .. }) = self.state.buttons.press(text).filter(|_| is_on)
        else {
            return;
        };
        self.store("state.json", &self.state);
        let answer = async {
            let record = self.find(&session).await?;
            self.client.answer(&record, yes, Some(question)).await
        };
        if let Ok(Err(fault)) = tokio::time::timeout(Duration::from_secs(2), answer).await {
            self.client.notify(&format!("a button was not obeyed: {fault}"));
        }
    }

    /// Events that brought no notice are not worth a write: following them again changes nothing.
    fn save(&mut self) {
        if std::mem::take(&mut self.must_save) {
            self.store("state.json", &self.state);
        }
    }

    /// A full disk must not keep a failure from being told.
    fn store(&self, file: &str, value: &impl Serialize) {
        let bytes = serde_json::to_vec(value).expect("the state always serializes");
        if let Err(error) = os::write_private(&self.client.notifier_folder().join(file), &bytes) {
            self.client.notify(&format!("cannot store the notifier's state: {error}"));
        }
    }
}

async fn sleep_until(deadline: Option<Timestamp>) {
    let Some(deadline) = deadline else { return pending().await };
    tokio::time::sleep(SystemTime::from(deadline).duration_since(SystemTime::now()).unwrap_or_default())
        .await;
}
