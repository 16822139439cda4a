//! What became of each input that had an id.

use std::collections::VecDeque;

use persist_model::SessionId;
use tokio::sync::watch;

use crate::refusal::Refusal;

const KEPT_OUTCOMES: usize = 10_000;

/// `None` while the input is on its way.
pub type Outcome = Option<Result<(), Refusal>>;

pub struct Outcomes {
    epoch: String,
    latest: VecDeque<((SessionId, String), watch::Receiver<Outcome>)>,
}

impl Default for Outcomes {
    fn default() -> Self {
        Self { epoch: new_epoch(), latest: VecDeque::new() }
    }
}

impl Outcomes {
    /// Changes whenever outcomes are forgotten, as they are by a restart. Within one epoch, an unknown id is new.
    pub fn epoch(&self) -> String {
        self.epoch.clone()
    }

    /// The outcome for `key`, and the means to settle it if it is not known yet.
    pub fn find(
        &mut self,
        key: (SessionId, String),
    ) -> (watch::Receiver<Outcome>, Option<watch::Sender<Outcome>>) {
        if let Some((_, outcome)) = self.latest.iter().rfind(|(known, _)| *known == key) {
            return (outcome.clone(), None);
        }
        if self.latest.len() == KEPT_OUTCOMES {
            self.latest.drain(..KEPT_OUTCOMES / 2);
            self.epoch = new_epoch();
        }
        let (settle, outcome) = watch::channel(None);
        self.latest.push_back((key, outcome.clone()));
        (outcome, Some(settle))
    }
}

fn new_epoch() -> String {
    SessionId::random().to_string()
}
