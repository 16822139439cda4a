//! Whether notifications arrive. Nothing is said of those that are off.

use persist_client::Client;

use crate::Check;

pub fn checks(client: &Client) -> Vec<Check> {
    let trouble = client.notifier_trouble();
    let phone = match (client.phone(), trouble.phone) {
        (Ok(None), _) => None,
        (Ok(Some(phone)), None) => {
            Some(Check::ok("phone", format!("notifications go through {}", phone.server)))
        }
        (Ok(Some(phone)), Some(cause)) => Some(Check::warn(
            "phone",
            format!("notifications through {} are held up: {cause}", phone.server),
            "see that the server is up and can be reached; `persist setup phone` sends a test",
        )),
        (Err(fault), _) => Some(Check::warn("phone", fault.message, "run `persist setup phone` again")),
    };
    let command = client.usable_config().notify.command.map(|_| match trouble.command {
        None => Check::ok("notify_command", "notifications go to notify.command"),
        Some(cause) => {
            Check::warn("notify_command", format!("notify.command failed: {cause}"), "mend it in config.toml")
        }
    });
    phone.into_iter().chain(command).collect()
}
