//! The server's certificate: the user's own, or a self-signed one that is kept, so that its fingerprint stays.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use persist_client::Folders;
use persist_client::os::write_private;
use persist_model::{Context, Result};
use rcgen::{CertificateParams, DnType, KeyPair};
use ring::digest::{SHA256, digest};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::{self, PemObject};
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ServerConfig, crypto};

use crate::machine::{machine_name, state_folder};
use crate::{Settings, Tls};

pub struct Identity {
    pub acceptor: TlsAcceptor,
    pub fingerprint: String,
}

impl Identity {
    /// `None` if these settings are for plain HTTP.
    pub fn load(settings: &Settings, folders: &Folders) -> Result<Option<Self>> {
        match &settings.tls {
            _ if !settings.uses_tls() => Ok(None),
            Tls::Own { certificate, key } => Self::read(certificate, key).map(Some),
            _ => self_signed(folders).and_then(|both| Self::read(&both, &both)).map(Some),
        }
    }

    fn read(certificate: &Path, key: &Path) -> Result<Self> {
        let chain = CertificateDer::pem_file_iter(certificate)
            .and_then(Iterator::collect::<Result<Vec<_>, _>>)
            .and_then(|chain| if chain.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(chain) })
            .context(format!("cannot read a PEM certificate from {}", certificate.display()))?;
        let secret = PrivateKeyDer::from_pem_file(key)
            .context(format!("cannot read an unencrypted PEM key from {}", key.display()))?;
        let pairs: Vec<_> =
            digest(&SHA256, &chain[0]).as_ref().iter().map(|byte| format!("{byte:02X}")).collect();
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but it is quick to build")]
        let provider = crypto::ring::default_provider();
        let config = ServerConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .context("cannot set TLS up")?
            .with_no_client_auth()
            .with_single_cert(chain, secret)
            .context(format!("cannot use {} with the key in {}", certificate.display(), key.display()))?;
        Ok(Self { acceptor: Arc::new(config).into(), fingerprint: pairs.join(":") })
    }
}

/// The file with both the certificate and its key.
fn self_signed(folders: &Folders) -> Result<PathBuf> {
    let file = state_folder(folders)?.join("certificate.pem");
    if !file.exists() {
        let pem = generate().context("cannot make a certificate")?;
        write_private(&file, pem.as_bytes()).context(format!("cannot write {}", file.display()))?;
    }
    Ok(file)
}

fn generate() -> Result<String, rcgen::Error> {
    let key = KeyPair::generate()?;
    let names = [machine_name(), "localhost".into(), "127.0.0.1".into(), "::1".into()];
    let mut params = CertificateParams::new(names)?;
    params.distinguished_name.push(DnType::CommonName, format!("persist on {}", machine_name()));
    Ok(params.self_signed(&key)?.pem() + &key.serialize_pem())
}
