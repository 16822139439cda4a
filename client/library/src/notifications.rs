//! Where notifications go, and what has gone wrong with them. The notifier itself is a front end.

use std::path::PathBuf;
use std::{fs, io};

pub use persist_config::Notify as Settings;
use persist_model::{Context, Result};
use persist_system::{private_dir, write_private};
use serde::{Deserialize, Serialize};

use crate::Client;

/// Whoever knows a topic can read it and post to it, so these are secrets.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Phone {
    pub server: String,
    pub topic: String,
    /// The topic to which buttons post. Only with it do messages have questions' texts, and buttons.
    pub replies: Option<String>,
}

impl Phone {
    pub fn url(&self) -> String {
        format!("{}/{}", self.server, self.topic)
    }
}

/// Why the last delivery on each channel failed, or why none can follow it.
#[derive(Default, Serialize, Deserialize)]
pub struct Trouble {
    pub phone: Option<String>,
    pub command: Option<String>,
}

impl Trouble {
    pub const FILE: &str = "trouble.json";
}

impl Client {
    pub fn notifier_folder(&self) -> PathBuf {
        self.paths.phone_file().with_file_name("")
    }

    pub fn phone(&self) -> Result<Option<Phone>> {
        let doing = format!("cannot read {}", self.paths.phone_file().display());
        match fs::read(self.paths.phone_file()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            bytes => serde_json::from_slice(&bytes.context(&doing)?).context(doing),
        }
    }

    pub fn set_phone(&self, phone: Option<&Phone>) -> Result<()> {
        let file = self.paths.phone_file();
        let doing = format!("cannot change {}", file.display());
        match phone {
            Some(phone) => {
                private_dir(&self.paths.state()).and_then(|()| private_dir(&self.notifier_folder()))?;
                write_private(&file, &serde_json::to_vec(phone).context(&doing)?).context(doing)
            }
            None if file.exists() => fs::remove_file(&file).context(doing),
            None => Ok(()),
        }
    }

    pub fn notifier_trouble(&self) -> Trouble {
        let bytes = fs::read(self.notifier_folder().join(Trouble::FILE)).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }
}
