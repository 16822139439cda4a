//! What the unit tests share.

use persist_config::Config;
use persist_model::{Record, Spec, State};

/// A plain shell in `state`.
pub fn shell(state: State) -> Record {
    let launch = persist_system::inherit::login_shell("/".as_ref());
    let mut record = Record::new("a".parse().unwrap(), Spec::new(launch, Config::default().history()));
    record.status.state = state;
    record
}
