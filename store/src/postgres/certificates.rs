//! Checking a server's certificate as libpq does.
//!
//! rustls alone refuses what PostgreSQL's manual has people make: a self-signed certificate, one of version 1, and one
//! whose only name is its common name.

use std::net::IpAddr;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_parser::prelude::{FromDer, GeneralName, X509Certificate, X509Version};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Check {
    Nothing,
    Issuer,
    IssuerAndName,
}

#[derive(Debug)]
pub struct Verifier {
    check: Check,
    roots: Vec<CertificateDer<'static>>,
    anchors: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

fn parse<'a>(certificate: &'a CertificateDer) -> Result<X509Certificate<'a>, Error> {
    Ok(X509Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding)?.1)
}

impl Verifier {
    pub fn new(check: Check, roots: Vec<CertificateDer<'static>>, algorithms: WebPkiSupportedAlgorithms) -> Self {
        let mut anchors = RootCertStore::empty();
        anchors.add_parsable_certificates(roots.iter().cloned());
        Self { check, roots, anchors, algorithms }
    }

    fn verify_issuer(&self, own: &CertificateDer, others: &[CertificateDer], now: UnixTime) -> Result<(), Error> {
        let certificate = parse(own)?;
        if !certificate.validity().is_valid() {
            return Err(CertificateError::Expired.into());
        }
        if self.roots.iter().any(|root| root[..] == own[..]) {
            return Ok(());
        }
        if certificate.version() != X509Version::V1 && !certificate.is_ca() {
            let own = own.try_into()?;
            return verify_server_cert_signed_by_trust_anchor(&own, &self.anchors, others, now, self.algorithms.all);
        }
        if self.leads_to_a_root(certificate, others) { Ok(()) } else { Err(CertificateError::UnknownIssuer.into()) }
    }

    /// For a certificate that rustls cannot judge. The others must come in order, and have no constraints to check.
    fn leads_to_a_root<'a>(&self, mut certificate: X509Certificate<'a>, others: &'a [CertificateDer]) -> bool {
        let mut issuers = others.iter().flat_map(parse).zip(0..);
        while !self.roots.iter().flat_map(parse).any(|root| has_issued(&root, &certificate)) {
            let Some((issuer, authorities_below)) = issuers.next() else { return false };
            let Ok(Some(constraints)) = issuer.basic_constraints() else { return false };
            let may_issue = constraints.value.ca
                && constraints.value.path_len_constraint.is_none_or(|most| authorities_below <= most)
                && matches!(issuer.name_constraints(), Ok(None));
            if !may_issue || !has_issued(&issuer, &certificate) {
                return false;
            }
            certificate = issuer;
        }
        true
    }
}

fn has_issued(issuer: &X509Certificate, certificate: &X509Certificate) -> bool {
    issuer.subject() == certificate.issuer()
        && issuer.validity().is_valid()
        && certificate.verify_signature(Some(issuer.public_key())).is_ok()
}

/// The common name counts only if there is no alternative name of the host's kind.
fn is_for_host(certificate: &X509Certificate, host: &str) -> bool {
    let ip = host.parse::<IpAddr>().ok();
    let alternatives = certificate.subject_alternative_name().ok().flatten();
    let mut has_name_of_its_kind = false;
    for name in alternatives.iter().flat_map(|names| &names.value.general_names) {
        let (is_of_its_kind, fits) = match (name, ip) {
            (GeneralName::DNSName(name), _) => (ip.is_none(), name_fits(name, host)),
            (GeneralName::IPAddress(octets), Some(IpAddr::V4(ip))) => (true, *octets == ip.octets()),
            (GeneralName::IPAddress(octets), Some(IpAddr::V6(ip))) => (true, *octets == ip.octets()),
            _ => (false, false),
        };
        if fits {
            return true;
        }
        has_name_of_its_kind |= is_of_its_kind;
    }
    let common_name = certificate.subject().iter_common_name().next().and_then(|name| name.as_str().ok());
    !has_name_of_its_kind && common_name.is_some_and(|name| name_fits(name, host))
}

fn name_fits(name: &str, host: &str) -> bool {
    match name.strip_prefix("*.").zip(host.split_once('.')) {
        Some((domain, (_, domain_of_host))) => domain.eq_ignore_ascii_case(domain_of_host),
        None => name.eq_ignore_ascii_case(host),
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        others: &[CertificateDer],
        host: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.check != Check::Nothing {
            self.verify_issuer(own, others, now)?;
        }
        if self.check == Check::IssuerAndName && !is_for_host(&parse(own)?, &host.to_str()) {
            return Err(CertificateError::NotValidForName.into());
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let certificate = parse(certificate)?;
        let key = &certificate.public_key().subject_public_key.data;
        let of_scheme = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let mut algorithms = of_scheme.flat_map(|(_, algorithms)| *algorithms);
        if !algorithms.any(|algorithm| algorithm.verify_signature(key, message, signed.signature()).is_ok()) {
            return Err(CertificateError::BadSignature.into());
        }
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let certificate = parse(certificate)?;
        verify_tls13_signature_with_raw_key(message, &certificate.public_key().raw.into(), signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
