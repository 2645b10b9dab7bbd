//! TLS to the server, as libpq's `sslmode`, `sslrootcert`, `sslcert` and `sslkey` set it up.

use std::sync::Arc;

use rustls::ClientConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::certificates::{Check, Verifier};
use super::parameters::{Parameters, refusal};
use crate::error::Result;

pub struct Tls {
    pub mode: SslMode,
    pub connector: MakeRustlsConnect,
}

impl Tls {
    /// Unlike libpq, it takes a missing `sslmode` for `verify-full` if a server is on another machine.
    pub fn take(parameters: &mut Parameters, is_on_this_machine: bool) -> Result<Self> {
        let [mode, roots, certificate, key] =
            ["sslmode", "sslrootcert", "sslcert", "sslkey"].map(|keyword| parameters.take(keyword));
        let root_file = roots.as_deref().filter(|roots| *roots != "system");
        // The system's authorities vouch for anyone, so with them only the name says anything.
        let check_of_roots = match (&roots, root_file) {
            (None, _) => Check::Nothing,
            (Some(_), None) => Check::IssuerAndName,
            (Some(_), Some(_)) => Check::Issuer,
        };
        let (mode, check) = match mode.as_deref() {
            None if is_on_this_machine && roots.is_none() && certificate.is_none() => {
                (SslMode::Disable, Check::Nothing)
            }
            Some("disable") => (SslMode::Disable, Check::Nothing),
            Some("allow" | "prefer") => (SslMode::Prefer, check_of_roots),
            Some("require") => (SslMode::Require, check_of_roots),
            Some("verify-ca") if root_file.is_some() => (SslMode::Require, Check::Issuer),
            None | Some("verify-ca" | "verify-full") => (SslMode::Require, Check::IssuerAndName),
            Some(_) => {
                return Err(refusal("sslmode must be disable, allow, prefer, require, verify-ca or verify-full"));
            }
        };
        let roots = match root_file {
            _ if check == Check::Nothing => Vec::new(),
            Some(file) => certificates_in("sslrootcert", file)?,
            None => rustls_native_certs::load_native_certs().certs,
        };

        #[expect(deprecated, reason = "the crawl uses the same provider")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let verifier = Verifier::new(check, roots, provider.signature_verification_algorithms);
        let builder = ClientConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions();
        let builder = builder.map_err(refusal)?.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        let config = match certificate {
            Some(certificate) if mode != SslMode::Disable => {
                builder.with_client_cert_resolver(identity(&certificate, key, &provider)?)
            }
            _ => builder.with_no_client_auth(),
        };
        Ok(Self { mode, connector: MakeRustlsConnect::new(config) })
    }
}

fn certificates_in(keyword: &str, file: &str) -> Result<Vec<CertificateDer<'static>>> {
    match CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(certificates) if certificates.is_empty() => Err(refusal(format!("{keyword} {file} has no PEM certificate"))),
        certificates => certificates.map_err(|error| refusal(format!("{keyword} {file}: {error}"))),
    }
}

/// The certificate is left for the server to judge, since rustls cannot read one of version 1.
fn identity(certificate: &str, key: Option<String>, provider: &CryptoProvider) -> Result<Arc<SingleCertAndKey>> {
    let file = key.ok_or_else(|| refusal("sslcert needs sslkey"))?;
    let unusable = |cause: String| refusal(format!("sslkey {file} must be a PEM key without a password: {cause}"));
    let key = PrivateKeyDer::from_pem_file(&file).map_err(|error| unusable(error.to_string()))?;
    let key = provider.key_provider.load_private_key(key).map_err(|error| unusable(error.to_string()))?;
    Ok(Arc::new(CertifiedKey::new(certificates_in("sslcert", certificate)?, key).into()))
}
