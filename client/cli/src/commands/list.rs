//! `persist list`.

use anstyle::Style;
use clap::Args;
use persist_client::Client;
use persist_client::info::SessionInfo;
use persist_protocol::Result;

use crate::output::{self, BOLD, DIM, Output};
use crate::table::Table;

#[derive(Args, Default)]
pub struct List {}

impl List {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let sessions = client.list(false).await?.sessions;
        if sessions.is_empty() && !output.json {
            client.notify("no sessions; `persist attach NAME` starts one");
            return Ok(());
        }
        output.show(&sessions, |sessions| table(sessions, &client.paths.home));
        Ok(())
    }
}

fn table(sessions: &[SessionInfo], home: &std::path::Path) -> String {
    let plain = Style::new();
    // A label that only repeats the name is not worth a column.
    let label = |session: &SessionInfo| session.label.clone().filter(|label| !session.name.ends_with(label));
    let labelled = sessions.iter().any(|session| label(session).is_some());
    let mut table = Table::with_elastic([3, 4, 6]);
    let headings = ["NAME", "STATE", "CLIENTS", "COMMAND", "DIRECTORY", "ACTIVITY"].into_iter();
    table.row(headings.chain(labelled.then_some("LABEL")).map(|heading| (heading, DIM)));
    for session in sessions {
        let cells = [
            (session.name.clone(), BOLD),
            output::state(session),
            (session.clients.to_string(), if session.clients == 0 { DIM } else { plain }),
            (session.doing(), plain),
            (output::short_path(&session.cwd, home), plain),
            (output::ago(&session.last_activity), DIM),
        ];
        table.row(cells.into_iter().chain(label(session).map(|label| (label, plain))));
    }
    table.render()
}
