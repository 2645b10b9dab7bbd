//! Opening a connection: the name, the address guard, the proxy and TLS.

use std::cell::OnceCell;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use hickory_resolver::TokioResolver;
use hickory_resolver::config::LookupIpStrategy;
use ipnet::IpNet;
use kibar_core::config::Config;
use kibar_core::http::{Failure, basic_of};
use kibar_core::{limits, politeness::address};
use rustls::client::Resumption;
use rustls::crypto::ring::kx_group;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};
use tokio_rustls::TlsConnector;
use url::{Host, Url};

use crate::error::Error;

/// How long one address gets before the next is tried beside it (RFC 8305).
const HEAD_START: Duration = Duration::from_millis(250);
const ADDRESSES_TRIED: usize = 4;
const DNS_ANSWERS_CACHED: u64 = 100_000;
/// rustls keeps one server for each eight of these.
const TLS_SESSIONS_CACHED: usize = 32_768;

pub trait Connection: AsyncRead + AsyncWrite + Unpin {}
impl<T: AsyncRead + AsyncWrite + Unpin> Connection for T {}

pub struct Dialer {
    settings: kibar_core::config::Network,
    ipv4_only: bool,
    exempt: Vec<IpNet>,
    own_roots: RootCertStore,
    // Both take some milliseconds to set up, and most commands need neither.
    resolver: OnceCell<Result<TokioResolver, String>>,
    tls: OnceCell<TlsConnector>,
}

impl Dialer {
    pub fn new(config: &Config) -> Result<Self, Error> {
        let settings = config.network.clone();
        let mut own_roots = RootCertStore::empty();
        if let Some(path) = &settings.ca_file {
            let invalid = |cause: String| Error::Invalid(format!("network.ca_file: {}: {cause}", path.display()));
            let certificates = CertificateDer::pem_file_iter(path).map_err(|error| invalid(error.to_string()))?;
            if own_roots.add_parsable_certificates(certificates.flatten()).0 == 0 {
                return Err(invalid("it holds no certificate in PEM".into()));
            }
        }
        for (key, address) in [("bind", settings.bind), ("interactive_bind", settings.interactive_bind)] {
            if let Some(Err(error)) = address.map(|address| std::net::UdpSocket::bind((address, 0))) {
                return Err(Error::Invalid(format!("network.{key} is not an address of this machine: {error}")));
            }
        }
        let exempt = settings.allow_private.iter().map(|range| **range).collect();
        Ok(Self {
            settings,
            ipv4_only: config.policy.ipv4_only,
            exempt,
            own_roots,
            resolver: OnceCell::new(),
            tls: OnceCell::new(),
        })
    }

    /// The proxy that takes this URL's request as it is, without a tunnel.
    pub fn plain_proxy(&self, url: &Url) -> Option<&Url> {
        self.settings.proxy.as_deref().filter(|_| url.scheme() == "http")
    }

    /// A connection for a site's URL.
    pub async fn open(&self, url: &Url, is_interactive: bool) -> Result<Box<dyn Connection>, Failure> {
        let from = self.settings.interactive_bind.filter(|_| is_interactive).or(self.settings.bind);
        let mut addresses = self.resolve(url).await?;
        let is_allowed = |address: &SocketAddr| address::is_allowed(address.ip(), &self.exempt);
        let refused = addresses.iter().find(|address| !is_allowed(address)).map(SocketAddr::ip);
        // We connect to exactly the addresses that were checked. A plain proxy picks its own, so all must pass.
        addresses.retain(is_allowed);
        if let Some(ip) = refused.filter(|_| addresses.is_empty() || self.plain_proxy(url).is_some()) {
            return Err(Failure::Forbidden(format!(
                "{ip} is not a public address, and network.allow_private does not list it"
            )));
        }
        let stream = match self.settings.proxy.as_deref() {
            None => self.connect(addresses, from).await?,
            Some(proxy) => {
                let mut stream = self.connect(self.resolve(proxy).await?, from).await?;
                if self.plain_proxy(url).is_none() {
                    tunnel(&mut stream, proxy, addresses[0]).await?;
                }
                stream
            }
        };
        self.secure(stream, url).await
    }

    /// A connection to a server that the operator named, which needs neither the guard nor the proxy.
    pub async fn open_own(&self, url: &Url) -> Result<Box<dyn Connection>, Failure> {
        self.secure(self.connect(self.resolve(url).await?, None).await?, url).await
    }

    /// It gives up before the fetch would, so that a network which drops packets shows as one that cannot connect.
    async fn connect(&self, addresses: Vec<SocketAddr>, from: Option<IpAddr>) -> Result<TcpStream, Failure> {
        let first = tokio::time::timeout(self.settings.timeout.0 * 2 / 3, connect_to_any(addresses, from)).await;
        first.unwrap_or_else(|_| Err(Failure::Connect("the host does not respond (network.timeout)".into())))
    }

    async fn resolve(&self, url: &Url) -> Result<Vec<SocketAddr>, Failure> {
        let mut addresses: Vec<IpAddr> =
            match url.host().ok_or_else(|| Failure::Resolve("the URL has no host".into()))? {
                Host::Ipv4(address) => vec![address.into()],
                Host::Ipv6(address) => vec![IpAddr::from(address).to_canonical()],
                Host::Domain(name) => self.look_up(name.trim_end_matches('.')).await?,
            };
        addresses.retain(|address| address.is_ipv4() || !self.ipv4_only);
        if addresses.is_empty() {
            return Err(Failure::Forbidden("the host has no IPv4 address, and policy.ipv4_only is on".into()));
        }
        let port = url.port_or_known_default().unwrap_or_default();
        Ok(addresses.into_iter().map(|address| SocketAddr::new(address, port)).collect())
    }

    async fn look_up(&self, name: &str) -> Result<Vec<IpAddr>, Failure> {
        if let Some(address) = name.parse().ok().and_then(|name| self.settings.resolve.get(&name)) {
            return Ok(vec![*address]);
        }
        let resolver = self.resolver.get_or_init(|| {
            let mut builder = TokioResolver::builder_tokio().map_err(|error| error.to_string())?;
            let options = builder.options_mut();
            options.cache_size = DNS_ANSWERS_CACHED;
            options.ip_strategy =
                if self.ipv4_only { LookupIpStrategy::Ipv4Only } else { LookupIpStrategy::Ipv4thenIpv6 };
            builder.build().map_err(|error| error.to_string())
        });
        // With its final dot, a name is never completed with the machine's search domains.
        match resolver.as_ref().map_err(|error| Failure::Resolve(error.clone()))?.lookup_ip(format!("{name}.")).await {
            Ok(found) => Ok(found.iter().collect()),
            Err(error) if error.is_no_records_found() => Err(Failure::Resolve("there is no such name".into())),
            Err(error) => Err(Failure::Resolve(error.to_string())),
        }
    }

    async fn secure(&self, stream: TcpStream, url: &Url) -> Result<Box<dyn Connection>, Failure> {
        if url.scheme() != "https" {
            return Ok(Box::new(stream));
        }
        let connector = self.tls.get_or_init(|| {
            let mut roots = self.own_roots.clone();
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            #[expect(
                deprecated,
                reason = "ring lacks post-quantum key exchange, but the other provider is a fork of OpenSSL"
            )]
            let mut provider = rustls::crypto::ring::default_provider();
            // The default begins with P-384, which costs us and the site many times as much for each connection.
            provider.kx_groups = vec![kx_group::X25519, kx_group::SECP256R1, kx_group::SECP384R1];
            let builder = ClientConfig::builder_with_provider(provider.into());
            let builder = builder.with_safe_default_protocol_versions().expect("ring has these versions");
            let mut config = builder.with_root_certificates(roots).with_no_client_auth();
            config.alpn_protocols = vec![b"http/1.1".to_vec()];
            config.resumption = Resumption::in_memory_sessions(TLS_SESSIONS_CACHED);
            Arc::new(config).into()
        });
        let name = url.host_str().unwrap_or_default().trim_matches(['[', ']', '.']).to_owned();
        let name = ServerName::try_from(name).map_err(|error| Failure::Tls(error.to_string()))?;
        stream.set_nodelay(true).map_err(|error| Failure::Connect(error.to_string()))?;
        Ok(Box::new(connector.connect(name, stream).await.map_err(|error| Failure::Tls(error.to_string()))?))
    }
}

async fn connect_to_any(addresses: Vec<SocketAddr>, from: Option<IpAddr>) -> Result<TcpStream, Failure> {
    let attempt = async |(place, address): (u32, SocketAddr)| {
        if place > 0 {
            tokio::time::sleep(HEAD_START * place).await;
        }
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        from.map_or(Ok(()), |from| socket.bind(SocketAddr::new(from, 0)))?;
        socket.connect(address).await
    };
    let reachable = addresses.into_iter().filter(|to| from.is_none_or(|from| from.is_ipv4() == to.is_ipv4()));
    let mut attempts: FuturesUnordered<_> = (0..).zip(reachable.take(ADDRESSES_TRIED)).map(attempt).collect();
    let mut failure = Failure::Forbidden("the host has no address of the same family as network.bind".into());
    while let Some(attempt) = attempts.next().await {
        match attempt {
            Ok(stream) => return Ok(stream),
            Err(error) => failure = Failure::Connect(error.to_string()),
        }
    }
    Err(failure)
}

/// Asks the proxy for a tunnel to the address that was checked, so that it cannot resolve the name to another.
async fn tunnel(stream: &mut TcpStream, proxy: &Url, to: SocketAddr) -> Result<(), Failure> {
    let broken = |error: std::io::Error| Failure::Connect(format!("the proxy failed: {error}"));
    let credentials = basic_of(proxy).map(|basic| format!("Proxy-Authorization: {basic}\r\n")).unwrap_or_default();
    stream
        .write_all(format!("CONNECT {to} HTTP/1.1\r\nHost: {to}\r\n{credentials}\r\n").as_bytes())
        .await
        .map_err(broken)?;
    // The site says nothing before we do, so this cannot read past the proxy's answer.
    let mut answer = Vec::with_capacity(256);
    while !answer.ends_with(b"\r\n\r\n") && answer.len() < limits::HEAD_BYTES {
        if stream.read_buf(&mut answer).await.map_err(broken)? == 0 {
            break;
        }
    }
    match answer.get(9..12) {
        Some([b'2', ..]) => Ok(()),
        status => Err(Failure::Connect(format!(
            "the proxy answered {}",
            String::from_utf8_lossy(status.unwrap_or(b"nothing"))
        ))),
    }
}
