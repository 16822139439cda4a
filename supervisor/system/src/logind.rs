//! What logind does to this user at logout.

use std::collections::HashMap;

use persist_model::Result;
use zbus::Variant;
use zbus::connection::Builder;

use crate::bus::Service;

const PATH: &str = "/org/freedesktop/login1";
const MANAGER: &str = "org.freedesktop.login1.Manager";

type Details = HashMap<String, String>;

pub struct Logind {
    service: Service,
    uid: u32,
}

impl Logind {
    pub async fn connect() -> Result<Self> {
        let service = Service::connect(Builder::system(), "org.freedesktop.login1").await?;
        Ok(Self { service, uid: rustix::process::getuid().as_raw() })
    }

    async fn of_user<T: TryFrom<zbus::OwnedVariant, Error: std::fmt::Display>>(
        &self,
        name: &str,
    ) -> Result<T> {
        self.service
            .property(&format!("{PATH}/user/_{}", self.uid), "org.freedesktop.login1.User", name)
            .await
    }

    /// The user's name, or their uid, which loginctl takes as well.
    pub async fn user(&self) -> String {
        self.of_user("Name").await.unwrap_or_else(|_| self.uid.to_string())
    }

    pub async fn lingers(&self) -> bool {
        self.of_user("Linger").await.unwrap_or(false)
    }

    /// Tries to turn lingering on or off, without asking for a password. Returns whether that worked.
    pub async fn set_linger(&self, on: bool) -> bool {
        let called = self.service.call::<()>(PATH, MANAGER, "SetUserLinger", &(self.uid, on, false)).await;
        called.is_ok() && self.lingers().await == on
    }

    /// Whether `set_linger` would work, asked of polkit without changing anything.
    pub async fn may_linger(&self) -> bool {
        let ask = async {
            let polkit = Service::connect(Builder::system(), "org.freedesktop.PolicyKit1").await?;
            let ourselves = polkit.connection.unique_name().map(ToString::to_string).unwrap_or_default();
            let subject = ("system-bus-name", HashMap::from([("name", Variant::from(ourselves))]));
            let question = (subject, "org.freedesktop.login1.set-self-linger", Details::new(), 0_u32, "");
            let (path, interface) =
                ("/org/freedesktop/PolicyKit1/Authority", "org.freedesktop.PolicyKit1.Authority");
            polkit.call::<(bool, bool, Details)>(path, interface, "CheckAuthorization", &question).await
        };
        self.uid == 0 || ask.await.is_ok_and(|(allowed, ..)| allowed)
    }

    /// Whether logout kills the processes of the login, daemons included.
    pub async fn kills_at_logout(&self) -> Result<bool> {
        let user = self.user().await;
        let list = async |name| self.service.property::<Vec<String>>(PATH, MANAGER, name).await;
        let (spared, only) = (list("KillExcludeUsers").await?, list("KillOnlyUsers").await?);
        if spared.contains(&user) || (spared.is_empty() && self.uid == 0) {
            return Ok(false);
        }
        if !only.is_empty() {
            return Ok(only.contains(&user));
        }
        self.service.property(PATH, MANAGER, "KillUserProcesses").await
    }
}
