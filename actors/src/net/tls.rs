//! TLS, with failures that name their cause and their remedy.

use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::{error, io};

use kibar_core::http::Failure;
use rustls::client::Resumption;
use rustls::crypto::ring::kx_group;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{AlertDescription, CertificateError, ClientConfig, RootCertStore};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use url::Url;

use super::faults::is_own;
use crate::error::Error;

/// rustls keeps one server for each eight of these.
const SESSIONS_CACHED: usize = 32_768;

pub struct Tls {
    own_roots: RootCertStore,
    /// It takes some milliseconds to set up, and most commands do not need it.
    client: OnceLock<Client>,
}

struct Client {
    connector: TlsConnector,
    has_system_roots: bool,
}

impl Tls {
    pub fn new(ca_file: Option<&Path>) -> Result<Self, Error> {
        let mut own_roots = RootCertStore::empty();
        if let Some(path) = ca_file {
            let invalid = |cause: String| Error::Invalid(format!("network.ca_file: {}: {cause}", path.display()));
            let certificates = CertificateDer::pem_file_iter(path).map_err(|error| invalid(error.to_string()))?;
            if own_roots.add_parsable_certificates(certificates.flatten()).0 == 0 {
                return Err(invalid("it holds no certificate in PEM".into()));
            }
        }
        Ok(Self { own_roots, client: OnceLock::new() })
    }

    fn client(&self) -> Result<&Client, Failure> {
        if let Some(client) = self.client.get() {
            return Ok(client);
        }
        let system = rustls_native_certs::load_native_certs();
        // Roots that could not be read for want of descriptors must not be missing for the rest of the run.
        let mut causes = system.errors.iter().filter_map(|error| error::Error::source(error)?.downcast_ref());
        if let Some(cause) = causes.find(|cause| is_own(cause)) {
            return Err(Failure::Own(cause.to_string()));
        }
        let mut roots = self.own_roots.clone();
        let has_system_roots = roots.add_parsable_certificates(system.certs).0 > 0;
        Ok(self.client.get_or_init(|| Client { connector: connector(roots), has_system_roots }))
    }

    pub async fn connect(&self, stream: TcpStream, url: &Url) -> Result<TlsStream<TcpStream>, Failure> {
        let client = self.client()?;
        let name = url.host_str().unwrap_or_default().trim_matches(['[', ']', '.']).to_owned();
        let name = ServerName::try_from(name).map_err(|error| Failure::Tls(error.to_string()))?;
        stream.set_nodelay(true).map_err(|error| Failure::Connect(error.to_string()))?;
        client.connector.connect(name, stream).await.map_err(|error| match advice(&error, client.has_system_roots) {
            Some(advice) => Failure::Tls(format!("{error}; {advice}")),
            None => Failure::Tls(error.to_string()),
        })
    }
}

fn connector(roots: RootCertStore) -> TlsConnector {
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but the other provider is a fork of OpenSSL")]
    let mut provider = rustls::crypto::ring::default_provider();
    // The default begins with P-384, which costs us and the site many times as much for each connection.
    provider.kx_groups = vec![kx_group::X25519, kx_group::SECP256R1, kx_group::SECP384R1];
    let builder = ClientConfig::builder_with_provider(provider.into());
    let builder = builder.with_safe_default_protocol_versions().expect("ring has these versions");
    let mut config = builder.with_root_certificates(roots).with_no_client_auth();
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    config.resumption = Resumption::in_memory_sessions(SESSIONS_CACHED);
    Arc::new(config).into()
}

fn advice(error: &io::Error, has_system_roots: bool) -> Option<&'static str> {
    use AlertDescription::{HandshakeFailure, InsufficientSecurity, ProtocolVersion};
    use rustls::Error::{AlertReceived, InvalidCertificate, InvalidMessage, PeerIncompatible};

    let Some(cause) = error.get_ref().and_then(|cause| cause.downcast_ref::<rustls::Error>()) else {
        let has_hung_up = matches!(error.kind(), io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset);
        return has_hung_up.then_some(
            "the server hung up during the handshake, as some do that share no cipher with us; \
             ask the publisher to offer TLS 1.3, or 1.2 with ECDHE and AES-GCM",
        );
    };
    Some(match cause {
        InvalidCertificate(CertificateError::UnknownIssuer) if !has_system_roots => {
            "this machine has no system root certificates: install the ca-certificates package, or set network.ca_file"
        }
        InvalidCertificate(CertificateError::UnknownIssuer) => {
            "the server leaves out an intermediate certificate, or its authority is a private one: \
             add that certificate to network.ca_file, or ask the publisher to send the whole chain"
        }
        InvalidCertificate(CertificateError::ExpiredContext { .. } | CertificateError::NotValidYetContext { .. }) => {
            "check this machine's clock, and then tell the publisher"
        }
        InvalidCertificate(CertificateError::NotValidForNameContext { .. }) => {
            "try the address with or without www., or tell the publisher"
        }
        InvalidCertificate(_) => "browsers may accept this certificate, but only the publisher can mend it for us",
        AlertReceived(HandshakeFailure | InsufficientSecurity | ProtocolVersion) | PeerIncompatible(_) => {
            "the server and Kibar share no cipher or TLS version: \
             ask the publisher to offer TLS 1.3, or 1.2 with ECDHE and AES-GCM"
        }
        InvalidMessage(_) => "the server does not speak TLS on this port: try the address with http://",
        _ => return None,
    })
}
