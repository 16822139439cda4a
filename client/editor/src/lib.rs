//! What persist knows about VS Code and its forks: where one is installed, which tab and window this process runs
//! in, and how the terminal profile gets into its settings. Nothing here talks to a session.

pub mod askpass;
pub mod input;
mod install;
mod profile;
mod search_path;
mod settings;
pub mod tab;
mod window;

pub use install::Install;
pub use search_path::{on_path, own_program};
pub use settings::{ProfileState, SettingsFile, ShellChoice, survey};
pub use window::{Extensions, Window};
