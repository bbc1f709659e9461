//! The certificate with which both listeners speak TLS.

use std::path::Path;
use std::sync::Arc;

use pgwire::tokio::tokio_rustls::TlsAcceptor;
use pgwire::tokio::tokio_rustls::rustls::ServerConfig;
use pgwire::tokio::tokio_rustls::rustls::crypto::aws_lc_rs;
use pgwire::tokio::tokio_rustls::rustls::pki_types::pem::PemObject;
use pgwire::tokio::tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use sipql::text::printable;

pub struct Tls {
    config: ServerConfig,
    /// As the file has it, for SCRAM to bind a login to.
    pub chain_pem: Vec<u8>,
}

fn about(path: &Path, cause: impl std::fmt::Display) -> String {
    printable(&format!("{}: {cause}", path.display()))
}

impl Tls {
    pub fn load(chain_file: &Path, key_file: &Path) -> Result<Self, String> {
        let chain_pem = std::fs::read(chain_file).map_err(|cause| about(chain_file, cause))?;
        let chain = CertificateDer::pem_slice_iter(&chain_pem).collect::<Result<Vec<_>, _>>();
        let chain = chain.ok().filter(|chain| !chain.is_empty());
        let chain = chain.ok_or_else(|| about(chain_file, "it has no certificate in PEM"))?;
        let key_pem = std::fs::read(key_file).map_err(|cause| about(key_file, cause))?;
        let key = PrivateKeyDer::from_pem_slice(&key_pem)
            .map_err(|_| about(key_file, "it has no private key in PEM that needs no password"))?;
        let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
            .map_err(|cause| {
                about(key_file, format!("it does not go with the certificate: {cause}"))
            })?;
        Ok(Self { config, chain_pem })
    }

    /// For the `protocol` of this name in ALPN.
    pub fn acceptor(&self, protocol: &str) -> TlsAcceptor {
        let mut config = self.config.clone();
        config.alpn_protocols = vec![protocol.into()];
        TlsAcceptor::from(Arc::new(config))
    }
}
