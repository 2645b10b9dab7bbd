//! Where the server is and how it is trusted, from `storage.url`.

use std::net::IpAddr;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;
use url::Url;

use crate::error::{Error, Result};

pub struct Server {
    pub config: tokio_postgres::Config,
    pub tls: MakeRustlsConnect,
}

fn refusal(why: impl std::fmt::Display) -> Error {
    Error::Refused(format!("storage.url: {why}"))
}

/// An error's message with those of its causes. The driver's own says only what it was doing.
pub fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    Vec::from_iter(causes.map(ToString::to_string)).join(": ")
}

impl Server {
    /// A server on another machine must use TLS, unless the URL says otherwise. A certificate is always verified.
    pub fn at(url: &Url) -> Result<Self> {
        let parameter = |name: &str| url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value);
        let mut config: tokio_postgres::Config =
            without_tls_parameters(url).as_str().parse().map_err(|error| refusal(with_causes(&error)))?;
        let root_file = parameter("sslrootcert");
        let ssl_mode = match parameter("sslmode").as_deref() {
            None if root_file.is_none() && config.get_hosts().iter().all(is_on_this_machine) => SslMode::Disable,
            Some("disable") => SslMode::Disable,
            Some("prefer") => SslMode::Prefer,
            None | Some("require" | "verify-ca" | "verify-full") => SslMode::Require,
            Some(_) => return Err(refusal("sslmode must be disable, prefer or verify-full")),
        };
        config.ssl_mode(ssl_mode);
        if config.get_application_name().is_none() {
            config.application_name("kibar");
        }
        let roots = if ssl_mode == SslMode::Disable { RootCertStore::empty() } else { roots(root_file.as_deref())? };
        #[expect(deprecated, reason = "the crawl uses the same provider")]
        let builder = ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
        let builder = builder.with_safe_default_protocol_versions().map_err(refusal)?;
        let tls = MakeRustlsConnect::new(builder.with_root_certificates(roots).with_no_client_auth());
        Ok(Self { config, tls })
    }
}

/// The driver knows only some of libpq's values for these.
fn without_tls_parameters(url: &Url) -> Url {
    let is_kept = |pair: &&str| !pair.starts_with("sslmode=") && !pair.starts_with("sslrootcert=");
    let kept = Vec::from_iter(url.query().unwrap_or_default().split('&').filter(is_kept)).join("&");
    let mut url = url.clone();
    url.set_query(Some(kept.as_str()).filter(|query| !query.is_empty()));
    url
}

fn is_on_this_machine(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => name == "localhost" || name.parse().is_ok_and(|address: IpAddr| address.is_loopback()),
        Host::Unix(_) => true,
    }
}

fn roots(file: Option<&str>) -> Result<RootCertStore> {
    let certificates = match file {
        None | Some("system") => rustls_native_certs::load_native_certs().certs,
        Some(file) => CertificateDer::pem_file_iter(file)
            .and_then(Iterator::collect)
            .map_err(|error| refusal(format!("sslrootcert {file}: {error}")))?,
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    Ok(roots)
}
