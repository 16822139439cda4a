//! Whether paired devices can reach this machine. Nothing is said while remote access is off.

use persist_client::Client;

use crate::Check;

pub async fn check(client: &Client) -> Option<Check> {
    let (pairing, restart) = (client.pairing(), "run `persist remote enable`");
    let relay = match pairing.own_address() {
        Ok(address) => address?.relay,
        Err(fault) => return Some(Check::warn("gateway", fault.message, "run `persist remote disable`")),
    };
    Some(match pairing.gateway_state().await {
        Ok(Some(state)) if state.is_online => {
            Check::ok("gateway", format!("the gateway is at the relay {relay}"))
        }
        Ok(Some(state)) => Check::warn(
            "gateway",
            format!(
                "the gateway is offline: {}",
                state.trouble.as_deref().unwrap_or("it is still connecting")
            ),
            "see that the relay is up and can be reached; the gateway keeps trying",
        ),
        Ok(None) => Check::warn("gateway", "remote access is on, but the gateway is not running", restart),
        Err(fault) => Check::warn("gateway", fault.message, restart),
    })
}
