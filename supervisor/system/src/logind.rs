//! What logind does to this user at logout.

use std::collections::HashMap;

use persist_model::{Context, Result};
use zbus::Variant;
use zbus::connection::Builder;
use zbus::proxy::CacheProperties;

use crate::bus::{self, LoginProxy, LoginUserProxy, PolkitProxy};

pub struct Logind {
    manager: LoginProxy<'static>,
    user: LoginUserProxy<'static>,
    uid: u32,
}

impl Logind {
    pub async fn connect() -> Result<Self> {
        let connection = bus::connect(Builder::system(), "org.freedesktop.login1").await?;
        let uid = rustix::process::getuid().as_raw();
        let user = LoginUserProxy::builder(&connection).path(format!("/org/freedesktop/login1/user/_{uid}"));
        // logind has no such object until the user logs in or lingers, and a cache would keep that error.
        let user = user.cache_properties(CacheProperties::No);
        let manager = LoginProxy::new(&connection).await.context("logind")?;
        Ok(Self { manager, user: user.build().await.context("logind")?, uid })
    }

    /// The user's name, or their uid, which loginctl takes as well.
    pub async fn user(&self) -> String {
        self.user.name().await.unwrap_or_else(|_| self.uid.to_string())
    }

    pub async fn lingers(&self) -> bool {
        self.user.linger().await.unwrap_or(false)
    }

    /// The same, from the file in which logind keeps it.
    pub fn has_linger_file(user: &str) -> bool {
        std::path::Path::new("/var/lib/systemd/linger").join(user).is_file()
    }

    /// Whether logind is starting the user's manager now.
    pub async fn is_starting_manager(&self) -> bool {
        self.user.state().await.is_ok_and(|state| state == "opening")
    }

    /// Tries to turn lingering on or off, without asking for a password. Returns whether that worked.
    pub async fn set_linger(&self, on: bool) -> bool {
        let called = self.manager.set_user_linger(self.uid, on, false).await;
        called.inspect_err(|error| tracing::debug!("setting linger: {error}")).is_ok()
            && self.lingers().await == on
    }

    /// Whether `set_linger` would work, asked of polkit without changing anything.
    pub async fn may_linger(&self) -> bool {
        let ask = async {
            let connection = self.manager.inner().connection();
            let ourselves = connection.unique_name().map(ToString::to_string).unwrap_or_default();
            let subject = ("system-bus-name", HashMap::from([("name", Variant::from(ourselves))]));
            let action = "org.freedesktop.login1.set-self-linger";
            PolkitProxy::new(connection)
                .await?
                .check_authorization(subject, action, HashMap::new(), 0, "")
                .await
        };
        self.uid == 0 || ask.await.is_ok_and(|(allowed, ..)| allowed)
    }

    /// Whether logout kills the processes of the login, daemons included.
    pub async fn kills_at_logout(&self) -> Result<bool> {
        let user = self.user().await;
        let doing = "cannot read logind's settings";
        let spared = self.manager.kill_exclude_users().await.context(doing)?;
        let only = self.manager.kill_only_users().await.context(doing)?;
        if spared.contains(&user) || (spared.is_empty() && self.uid == 0) {
            return Ok(false);
        }
        if !only.is_empty() {
            return Ok(only.contains(&user));
        }
        self.manager.kill_user_processes().await.context(doing)
    }
}
