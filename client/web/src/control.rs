//! Making, starting, restarting and stopping sessions.

use std::path::Path as FilePath;
use std::sync::{Arc, Mutex};

use axum::Json;
use axum::extract::{Path, State};
use persist_client::info::SessionInfo;
use persist_client::{Client, os};
use persist_model::supervisor::Start;
use persist_model::{Context, FaultKind, Result};
use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;

use crate::refusal::{Body, Refusal};
use crate::site::Site;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct New {
    name: String,
    /// A line for the user's shell. Without one, the session is that shell.
    command: String,
    /// From the home directory, unless it is absolute.
    directory: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Order {
    action: Action,
    /// When the run that the user saw began. An order that is late or repeated must not end the next one.
    started: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Start,
    Restart,
    Stop,
}

#[derive(Serialize)]
pub struct Done {
    session: SessionInfo,
    /// What the command line would have said beside its result.
    notices: Vec<String>,
}

pub async fn create(State(site): State<Arc<Site>>, new: Body<New>) -> Result<Json<Done>, Refusal> {
    let Json(New { name, command, directory }) = new?;
    carry_out(&site, |client| async move {
        let name = name.parse()?;
        let directory = FilePath::new(&directory);
        let directory = client.folders().home().join(directory.strip_prefix("~").unwrap_or(directory));
        let directory = directory.canonicalize().map_err(|error| {
            FaultKind::Invalid.because(format!("cannot enter the directory {}: {error}", directory.display()))
        })?;
        let command = match command.trim() {
            "" => Vec::new(),
            line => vec![os::shell().into(), "-c".into(), line.into()],
        };
        // This may run the user's profile.
        let maker = client.clone();
        let spec = spawn_blocking(move || maker.spec(command, Some(&directory)));
        let spec = spec.await.context("cannot describe the session")??;
        Ok(client.create(name, spec, false, Start::default()).await?.into())
    })
    .await
}

pub async fn act(
    State(site): State<Arc<Site>>,
    Path(id): Path<String>,
    order: Body<Order>,
) -> Result<Json<Done>, Refusal> {
    let Json(Order { action, started }) = order?;
    let record = site.session(&id).await?;
    carry_out(&site, |client| async move {
        if record.status.started.map(|time| time.to_string()) != started {
            return Err(
                FaultKind::Busy.because(format!("'{}' has been started again meanwhile", record.name))
            );
        }
        match action {
            Action::Start => client.start(&record, Start::default()).await.map(Into::into),
            Action::Restart => client.restart(&record, Start::default()).await.map(Into::into),
            Action::Stop => client.stop(&record).await,
        }
    })
    .await
}

async fn carry_out<Work: Future<Output = Result<SessionInfo>>>(
    site: &Site,
    work: impl FnOnce(Client) -> Work,
) -> Result<Json<Done>, Refusal> {
    site.refuse_if_read_only()?;
    let notices = Arc::new(Mutex::new(Vec::new()));
    let heard = notices.clone();
    let client = site.client.with_notices(move |notice| heard.lock().unwrap().push(notice.to_owned()));
    let session = work(client).await?;
    let notices = notices.lock().unwrap().clone();
    Ok(Json(Done { session, notices }))
}
