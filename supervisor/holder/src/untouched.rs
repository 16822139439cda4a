//! Editors open tabs that nobody asked for. A shell that nobody typed in goes when its tab does.

use std::rc::Rc;
use std::time::Duration;

use tokio::time::timeout;

use crate::session::{Holder, Session, Stop};

/// How long the tab that asked for the shell has to attach to it.
const ARRIVAL: Duration = Duration::from_secs(30);

pub async fn run(holder: Rc<Holder>) {
    let kept = |session: &Session| !session.record.is_untouched();
    let arrived = |session: &mut Session| {
        (kept(session) || session.viewers.count() > 0 || session.record.status.detached.is_some())
            .then_some(())
    };
    _ = timeout(ARRIVAL, holder.until(arrived)).await;
    holder.until(|session| (kept(session) || session.viewers.count() == 0).then_some(())).await;
    let mut session = holder.session();
    if !kept(&session) {
        session.request_stop(Stop::Abandoned);
    }
}
