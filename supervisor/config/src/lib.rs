//! The settings that users write: `config.toml`, and the syntax that it shares with project files and options.

mod config;
pub mod edit;
pub mod json_file;
mod notify;
pub mod quantity;
pub mod toml_file;

pub use config::Config;
pub use notify::Notify;
