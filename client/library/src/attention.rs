//! Which sessions want the user most. Every list of sessions that a person reads is in this order.

use crate::info::SessionInfo;

/// A key to sort by: the least comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Attention {
    WantsYou,
    Running,
    Ended,
}

impl SessionInfo {
    pub fn attention(&self) -> Attention {
        match (&self.waiting, self.state.is_live()) {
            (Some(_), _) => Attention::WantsYou,
            (None, true) => Attention::Running,
            (None, false) => Attention::Ended,
        }
    }
}
