//! The secrets behind the Yes and No of a message. Each stands for one choice on one question, once.

use std::collections::BTreeMap;
use std::time::Duration;

use persist_model::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const LIFETIME: Duration = Duration::from_secs(12 * 3600);

/// By the digests of their secrets.
#[derive(Default, Serialize, Deserialize)]
pub struct Buttons(BTreeMap<String, Choice>);

#[derive(Clone, Serialize, Deserialize)]
pub struct Choice {
    pub session: String,
    pub question: String,
    pub yes: bool,
    expires: Timestamp,
}

impl Buttons {
    /// The secrets for yes and for no.
    pub fn issue(&mut self, session: &str, question: &str) -> [String; 2] {
        self.withdraw(session, Some(question));
        [true, false].map(|yes| {
            let (secret, expires) = (crate::secret(), Timestamp::now() + LIFETIME);
            self.0.insert(
                digest(&secret),
                Choice { session: session.to_owned(), question: question.to_owned(), yes, expires },
            );
            secret
        })
    }

    /// Uses up both of the question's buttons.
    pub fn press(&mut self, secret: &str) -> Option<Choice> {
        let choice = self.0.get(&digest(secret))?.clone();
        self.withdraw(&choice.session, None);
        Some(choice).filter(|choice| choice.expires > Timestamp::now())
    }

    /// Voids a session's buttons, but for those of the question that stands.
    pub fn withdraw(&mut self, session: &str, standing: Option<&str>) {
        let now = Timestamp::now();
        self.0.retain(|_, it| it.expires > now && (it.session != session || Some(&*it.question) == standing));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

fn digest(secret: &str) -> String {
    hex::encode(Sha256::digest(secret))
}
