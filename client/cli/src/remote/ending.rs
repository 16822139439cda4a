//! How one run of ssh ended.

use persist_client::remote::SSH_FAILED;

pub enum Ending {
    /// The command's status, or that of a signal to us.
    Exited(u8),
    /// ssh failed before the first heartbeat.
    NotConnected,
    /// The network did not answer.
    Unreachable,
    /// The link broke or fell silent after the first heartbeat.
    Lost,
}

impl Ending {
    pub fn status(&self) -> u8 {
        if let Self::Exited(status) = *self { status } else { SSH_FAILED as u8 }
    }
}
