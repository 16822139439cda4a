//! Re-exports. New code uses the crates behind them.

pub use persist_config::{Config, quantity as units, toml_file};
pub use persist_model::*;
pub use persist_system::{Paths, RuntimeDir, private_dir, write_private};
pub use persist_wire::{Connection, Hello, Listener, frame};

pub mod holder {
    pub use persist_model::holder::*;
    pub use persist_wire::call_holder as call;
}

pub mod supervisor {
    pub use persist_model::supervisor::*;
    pub use persist_wire::call_supervisor as call;
}
