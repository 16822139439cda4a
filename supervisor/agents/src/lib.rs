//! What persist knows of each agent CLI. The facts are all in [`catalog`], and the rest of the crate applies them.
//!
//! Only [`conversation`] and [`transcript`] read files.

mod arguments;
pub mod catalog;
pub mod conversation;
mod dialog;
mod profile;
mod relaunch;
mod shell_line;
pub mod transcript;

pub use arguments::Sighting;
pub use dialog::{Dialog, Reply};
pub use profile::{Addition, Profile, TitleState};
pub use relaunch::Relaunch;
