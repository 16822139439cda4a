//! Calls to one D-Bus service.

use std::time::Duration;

use persist_model::{Context, Result};
use zbus::connection::Builder;
use zbus::export::serde::Serialize;
use zbus::export::serde::de::DeserializeOwned;
use zbus::{Connection, DynamicType, OwnedVariant, Type};

/// zbus would wait for ever.
pub const TIMEOUT: Duration = Duration::from_secs(15);

pub struct Service {
    pub connection: Connection,
    name: &'static str,
}

impl Service {
    pub async fn connect(builder: Builder<'_>, name: &'static str) -> Result<Self> {
        let doing = format!("cannot reach {name}");
        let connection = tokio::time::timeout(TIMEOUT, builder.method_timeout(TIMEOUT).build()).await;
        Ok(Self { connection: connection.context(&doing)?.context(&doing)?, name })
    }

    pub async fn call<R: DeserializeOwned + Type>(
        &self,
        path: &str,
        interface: &str,
        method: &str,
        arguments: &(impl Serialize + DynamicType),
    ) -> Result<R> {
        let reply =
            self.connection.call_method(Some(self.name), path, Some(interface), method, arguments).await;
        reply.and_then(|reply| reply.body().deserialize()).context(method)
    }

    pub async fn property<T>(&self, path: &str, interface: &str, name: &str) -> Result<T>
    where
        T: TryFrom<OwnedVariant, Error: std::fmt::Display>,
    {
        let value: OwnedVariant =
            self.call(path, "org.freedesktop.DBus.Properties", "Get", &(interface, name)).await?;
        T::try_from(value).context(name)
    }
}
