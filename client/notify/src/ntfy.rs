//! Talking to an ntfy server. The calls block, so each runs on a thread of its own.

use std::io::{BufRead, BufReader, Read};
use std::sync::Arc;
use std::time::Duration;

use persist_client::notifications::Phone;
use persist_model::{FaultKind, Result};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;
use ureq::http::Uri;
use ureq::tls::{RootCerts, TlsConfig};

use crate::message::Message;

const TIMEOUT: Duration = Duration::from_secs(20);
/// A subscription is made anew this often, since one on a dead link would never end.
const SUBSCRIPTION: Duration = Duration::from_secs(60);
/// The server takes a longer text than 4096 bytes for a file.
const MAX_TEXT: usize = 3000;
const MAX_LINE: u64 = 16 << 10;

pub struct Failure {
    pub cause: String,
    /// How long the server asked us to stay away.
    pub pause: Option<Duration>,
}

/// With topics that nobody can guess.
pub fn new_phone(server: &str, answers: bool) -> Result<Phone> {
    let is_plain = |uri: Uri| {
        matches!(uri.scheme_str(), Some("http" | "https"))
            && uri.query().is_none()
            && !server.contains(['@', '#'])
    };
    if !server.parse().is_ok_and(is_plain) {
        return Err(FaultKind::Invalid
            .because("a server is a URL such as https://ntfy.example.org, with no password"));
    }
    let topic = || format!("persist-{}", crate::secret());
    Ok(Phone {
        server: server.trim_end_matches('/').to_owned(),
        topic: topic(),
        replies: answers.then(topic),
    })
}

pub async fn send_test(phone: &Phone) -> Result<()> {
    let body = json!({ "title": "persist", "message": "This is a test. Notifications are on." });
    let failed = |Failure { cause, .. }| {
        FaultKind::Failed.because(format!("cannot send a test to {}: {cause}", phone.server))
    };
    publish(phone.clone(), body).await.map_err(failed)
}

/// One message for all of `messages`. `buttons` has the secrets for yes and no.
pub fn compose(phone: &Phone, messages: &[Message], buttons: Option<[String; 2]>, is_last: bool) -> Value {
    let (title, mut text) = match messages {
        [Message { summary, message: Some(message), .. }] => (summary.clone(), message.clone()),
        [only] => (only.session.clone(), only.summary.clone()),
        all => (
            format!("{} sessions", all.len()),
            all.iter().map(|it| &*it.summary).collect::<Vec<_>>().join("\n"),
        ),
    };
    if text.len() > MAX_TEXT {
        text.replace_range(text.floor_char_boundary(MAX_TEXT).., "…");
    }
    if is_last {
        text.push_str("\nThe day's limit of messages is reached.");
    }
    let url = phone.replies.as_ref().map(|topic| format!("{}/{topic}", phone.server));
    let actions = ["Yes", "No"].into_iter().zip(buttons.into_iter().flatten()).map(|(label, secret)| {
        json!({ "action": "http", "label": label, "url": url, "method": "POST", "body": secret, "clear": true })
    });
    let priority = if messages.iter().any(|message| message.question.is_some()) { 4 } else { 3 };
    json!({ "title": title, "message": text, "priority": priority, "actions": actions.collect::<Vec<_>>() })
}

pub async fn publish(phone: Phone, mut body: Value) -> Result<(), Failure> {
    let failure = |cause: String| Failure { cause, pause: None };
    body["topic"] = phone.topic.into();
    let post = move || agent(TIMEOUT).post(format!("{}/", phone.server)).send(body.to_string());
    let response = spawn_blocking(post).await.map_err(|error| failure(error.to_string()))?;
    let response = response.map_err(|error| failure(error.to_string()))?;
    if response.status().is_success() {
        return Ok(());
    }
    let seconds = response.headers().get("retry-after").and_then(|value| value.to_str().ok()?.parse().ok());
    Err(Failure {
        cause: format!("the server answered {}", response.status()),
        pause: seconds.map(Duration::from_secs),
    })
}

/// The texts that are posted to the topic for replies, old ones too, until the receiver is dropped.
pub fn subscribe(phone: &Phone) -> Option<mpsc::Receiver<String>> {
    let url = format!("{}/{}/json?since=all", phone.server, phone.replies.as_ref()?);
    let (sender, receiver) = mpsc::channel(16);
    std::thread::spawn(move || {
        let mut pause = Duration::from_secs(1);
        while !sender.is_closed() {
            let began = std::time::Instant::now();
            read_stream(&url, &sender);
            pause = if began.elapsed() > SUBSCRIPTION / 2 {
                Duration::from_millis(250)
            } else {
                (pause * 2).min(TIMEOUT)
            };
            std::thread::sleep(pause);
        }
    });
    Some(receiver)
}

fn read_stream(url: &str, sender: &mpsc::Sender<String>) -> Option<()> {
    let mut stream = BufReader::new(agent(SUBSCRIPTION).get(url).call().ok()?.into_body().into_reader());
    loop {
        let mut line = Vec::new();
        stream.by_ref().take(MAX_LINE).read_until(b'\n', &mut line).ok().filter(|&count| count > 0)?;
        let event: Value = serde_json::from_slice(&line).unwrap_or_default();
        sender.blocking_send(event["message"].as_str().unwrap_or("").to_owned()).ok()?;
    }
}

/// It follows no redirect, so nothing goes anywhere but to the server that the user named.
fn agent(timeout: Duration) -> ureq::Agent {
    #[expect(
        deprecated,
        reason = "the post-quantum provider would add minutes of compiling C to each install"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);
    let tls = tls.unversioned_rustls_crypto_provider(provider).build();
    let config = ureq::Agent::config_builder().tls_config(tls).timeout_global(Some(timeout));
    config.http_status_as_error(false).max_redirects(0).build().into()
}
