//! The variables that a program is started with.

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::OsText;

type Map = BTreeMap<OsText, OsText>;

/// It is most of a record, and records are copied often. So copies share it until one of them is changed.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Environment(Arc<Map>);

impl<T: Into<Map>> From<T> for Environment {
    fn from(variables: T) -> Self {
        Self(Arc::new(variables.into()))
    }
}

impl Deref for Environment {
    type Target = Map;

    fn deref(&self) -> &Map {
        &self.0
    }
}

impl DerefMut for Environment {
    fn deref_mut(&mut self) -> &mut Map {
        Arc::make_mut(&mut self.0)
    }
}
