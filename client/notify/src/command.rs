//! The user's `notify.command`.

use std::process::Stdio;
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::message::Message;

const TIMEOUT: Duration = Duration::from_secs(30);

/// Gives it the message as a line of JSON on its standard input.
pub async fn run(line: &str, message: &Message) -> Result<(), String> {
    let work = async {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", line]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let mut child =
            command.current_dir(std::env::home_dir().unwrap_or_default()).kill_on_drop(true).spawn()?;
        if let Some(mut input) = child.stdin.take() {
            // It need not read it.
            _ = input.write_all(format!("{}\n", serde_json::to_string(message)?).as_bytes()).await;
        }
        child.wait().await
    };
    match tokio::time::timeout(TIMEOUT, work).await {
        Ok(Ok(status)) if status.success() => Ok(()),
        Ok(Ok(status)) => Err(format!("it ended with {status}")),
        Ok(Err(error)) => Err(format!("it could not be run: {error}")),
        Err(_) => Err("it did not end within 30 s".to_owned()),
    }
}
