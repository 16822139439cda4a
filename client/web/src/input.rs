//! Typing into a session. Input with an id is typed once, and every repeat is told what became of it.
//!
//! The holder keeps the once-only rule. The outcomes are kept in `outcomes` too, since a reply often ends its session, and the
//! holder with it.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use persist_model::holder::{Input, Reply};
use persist_model::{FaultKind, Result, SessionId};
use serde::Deserialize;

use crate::refusal::{Body, Refusal};
use crate::sight::Sight;
use crate::site::{Site, session_id};

const MAX_ID: usize = 128;

/// Text, and then named keys.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Typing {
    id: Option<String>,
    text: String,
    keys: Vec<String>,
    /// The page's own: the epoch of the outcomes from before it first sent this.
    epoch: Option<String>,
    /// The page's own: if this has not arrived yet, it must never be typed.
    withdraw: bool,
    /// The page's own: what its user was looking at.
    saw: Option<Sight>,
    /// The page's own: yes or no to the question that it saw, in place of text and keys.
    answer: Option<bool>,
}

impl Typing {
    fn input(&self) -> Result<Vec<Input>> {
        let text = (!self.text.is_empty()).then(|| Ok(Input::Text { text: self.text.clone() }));
        let keys = self.keys.iter().map(|name| name.parse().map(|key| Input::Key { key }));
        text.into_iter().chain(keys).collect()
    }
}

pub async fn post(
    State(site): State<Arc<Site>>,
    Path(session): Path<String>,
    typing: Body<Typing>,
) -> Result<StatusCode, Refusal> {
    let Json(typing) = typing?;
    site.refuse_if_read_only()?;
    match typing.id.clone() {
        Some(id) => type_once(site, session_id(&session)?, id, typing).await?,
        None if typing.saw.is_some() || typing.answer.is_some() => {
            return Err(FaultKind::Invalid.because("a reply needs an id").into());
        }
        None => {
            let input = typing.input()?;
            site.client.send(&site.session(&session).await?, input).await?;
        }
    }
    Ok(StatusCode::NO_CONTENT)
}

async fn type_once(site: Arc<Site>, session: SessionId, id: String, typing: Typing) -> Result<(), Refusal> {
    if !(1..=MAX_ID).contains(&id.len()) {
        return Err(FaultKind::Invalid.because("an id is 1 to 128 bytes of text").into());
    }
    let (is_new, (mut outcome, settle)) = {
        let mut outcomes = site.outcomes.lock().unwrap();
        (typing.epoch.as_ref() == Some(&outcomes.epoch()), outcomes.find((session, id.clone())))
    };
    if let Some(settle) = settle {
        // In a task, so that a connection that drops cannot part the text from its Enter.
        tokio::spawn(async move { settle.send(Some(deliver(&site, session, &id, typing, is_new).await)) });
    }
    let outcome = outcome.wait_for(Option::is_some).await.ok().and_then(|outcome| outcome.clone());
    outcome.unwrap_or_else(|| Err(FaultKind::Failed.because("the input was cut short").into()))
}

/// Unless `is_new`, an earlier server may have typed this, so a refusal does not say that it was never typed.
async fn deliver(
    site: &Site,
    session: SessionId,
    id: &str,
    typing: Typing,
    is_new: bool,
) -> Result<(), Refusal> {
    let untouched = |fault| Refusal::from(fault).never_typed(is_new);
    if typing.withdraw {
        let why = if is_new { "the connection was down for too long" } else { "the server has restarted" };
        return Err(untouched(FaultKind::Busy.because(why)));
    }
    let input = typing.input().map_err(untouched)?;
    let record = site.client.find(session).await.map_err(untouched)?;
    if !record.status.state.is_live() {
        return Err(untouched(FaultKind::Ended.because(record.why_not_running())));
    }
    let question = typing.saw.as_ref().and_then(|saw| saw.question.clone());
    let typed = match (typing.answer, &typing.saw) {
        (Some(_), _) if question.is_none() => Err(FaultKind::Invalid.because("an answer names its question")),
        (Some(yes), _) => site.client.answer(&record, yes, question).await,
        (None, Some(saw)) => {
            saw.check(&site.client, &record).await.map_err(untouched)?;
            site.client.send_once(&record, id, input, Some(Reply { question })).await
        }
        (None, None) => site.client.send_once(&record, id, input, None).await,
    };
    match typed {
        Ok(_) => Ok(()),
        Err(fault) if matches!(fault.kind, FaultKind::Busy | FaultKind::Invalid) => Err(untouched(fault)),
        Err(fault) => Err(fault.into()),
    }
}
