//! Which sessions want the user most. Every list of sessions that a person reads is in this order.

use persist_model::{AgentState, WaitReason};

use crate::info::SessionInfo;

/// A key to sort by: the least comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Attention {
    /// It cannot go on without you, or has rung the bell.
    WantsYou,
    /// Its agent has finished or failed, and nobody has looked.
    HasNews,
    Running,
    Ended,
}

impl SessionInfo {
    pub fn attention(&self) -> Attention {
        match &self.agent {
            Some(agent) if agent.state == AgentState::Blocked => Attention::WantsYou,
            _ if !self.state.is_live() => Attention::Ended,
            Some(agent) if agent.state.is_outcome() && !agent.seen => Attention::HasNews,
            _ if self.asks_for_attention() => Attention::WantsYou,
            _ => Attention::Running,
        }
    }

    /// Whether it has rung the bell or sent a notification. An editor that merely reads its terminal wants nobody.
    pub fn asks_for_attention(&self) -> bool {
        self.waiting.as_ref().is_some_and(|waiting| waiting.reason == WaitReason::Attention.as_str())
    }

    /// What its agent last said, or else its notification.
    pub fn message(&self) -> Option<&str> {
        let of_agent = self.agent.as_ref().and_then(|agent| agent.message.as_deref());
        of_agent.or_else(|| self.waiting.as_ref()?.message.as_deref())
    }
}
