//! `persist setup phone`, and the notifier that the supervisor then runs.

use clap::Args;
use persist_client::notifications::Phone;
use persist_client::{Client, View};
use persist_model::Result;
use serde_json::json;

use crate::output::{self, BOLD, Output};

const PUBLIC_SERVER: &str = "https://ntfy.sh";

#[derive(Args)]
#[command(
    after_help = "Run again, it keeps the topic unless the server is another. For a new topic, --undo first."
)]
pub struct SetupPhone {
    /// Your own ntfy server [default: the one set up before, else https://ntfy.sh]
    #[arg(long, value_name = "URL")]
    server: Option<String>,
    /// Send each question's text too, with Yes and No buttons
    #[arg(long)]
    answers: bool,
    /// Show the topic in use, or say what would be set up. Nothing is sent or changed
    #[arg(long)]
    print: bool,
    /// Turn them off, and forget the topic
    #[arg(long, conflicts_with_all = ["server", "answers", "print"])]
    undo: bool,
}

impl SetupPhone {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let known = client.phone().ok().flatten();
        if self.undo {
            client.set_phone(None)?;
            let text =
                if known.is_some() { "notifications to the phone are off\n" } else { "nothing to undo\n" };
            output.show(&json!({ "changed": known.is_some() }), |_| text.to_owned());
            return Ok(());
        }
        let server =
            self.server.as_deref().or(known.as_ref().map(|known| &*known.server)).unwrap_or(PUBLIC_SERVER);
        let new = persist_notify::new_phone(server, self.answers)?;
        let known = known.filter(|known| known.server == new.server);
        let has_topic = known.is_some() || !self.print;
        let phone = match known {
            Some(known) if self.print && !self.answers => known,
            Some(Phone { topic, replies, .. }) => {
                Phone { topic, replies: new.replies.map(|new| replies.unwrap_or(new)), ..new }
            }
            None => new,
        };
        if !self.print {
            persist_notify::send_test(&phone).await?;
            client.set_phone(Some(&phone))?;
        }
        let (url, answers) = (has_topic.then(|| phone.url()), phone.replies.is_some());
        let sees = if answers {
            "sessions' names and states, and the text of their questions. It, or anyone who knows the topic, can press Yes for you"
        } else {
            "sessions' names and states, and no output. So can anyone who knows the topic"
        };
        let result =
            json!({ "topic_url": url, "server": phone.server, "answers": answers, "server_sees": sees });
        output.show(&result, |_| {
            let topic =
                url.map_or("A random topic would be made, and a test sent to it.\n".to_owned(), |url| {
                    let test = if self.print { "" } else { " A test is waiting there." };
                    format!(
                        "{}{BOLD}{url}{BOLD:#}\nSubscribe to this topic in the ntfy app.{test}\n",
                        output::qr_code(&url)
                    )
                });
            format!("{topic}{} can see {sees}.\n", phone.server)
        });
        Ok(())
    }
}

#[derive(Args)]
pub struct Notifier {
    /// The event after which to begin, the first time
    since: u64,
}

impl Notifier {
    pub async fn run(self) -> Result<()> {
        let client =
            Client::new("phone", output::error)?.with_view(View { hide_private: true, ..View::default() });
        persist_notify::serve(client, self.since).await
    }
}
