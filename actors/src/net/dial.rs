//! Opening a connection: the name, the address guard, the proxy and TLS.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use ipnet::IpNet;
use kibar_core::config::Config;
use kibar_core::http::Failure;
use kibar_core::politeness::address;
use tokio::net::{TcpSocket, TcpStream};
use url::{Host, Url};

use super::connection::Connection;
use super::resolve::{Family, Resolver};
use super::tls::Tls;
use super::transport::Request;
use super::{faults, proxy};
use crate::error::Error;

/// How long one address gets before the next is tried beside it (RFC 8305).
const HEAD_START: Duration = Duration::from_millis(250);
const ADDRESSES_TRIED: usize = 4;

pub struct Dialer {
    settings: kibar_core::config::Network,
    exempt: Vec<IpNet>,
    resolver: Resolver,
    tls: Tls,
}

impl Dialer {
    pub fn new(config: &Config) -> Result<Self, Error> {
        let settings = config.network.clone();
        for (key, address) in [("bind", settings.bind), ("interactive_bind", settings.interactive_bind)] {
            if let Some(Err(error)) = address.map(|address| std::net::UdpSocket::bind((address, 0))) {
                return Err(Error::Invalid(format!("network.{key} is not an address of this machine: {error}")));
            }
        }
        Ok(Self {
            exempt: settings.allow_private.iter().map(|range| **range).collect(),
            resolver: Resolver::of_the_system(),
            tls: Tls::new(settings.ca_file.as_deref())?,
            settings,
        })
    }

    /// The proxy that takes this URL's request as it is, without a tunnel.
    pub fn plain_proxy(&self, url: &Url) -> Option<&Url> {
        if url.scheme() == "http" { self.settings.proxy.as_deref() } else { None }
    }

    /// A connection for a site's URL.
    pub async fn open(&self, request: &Request) -> Result<Box<dyn Connection>, Failure> {
        let url = &request.url;
        let from = match self.settings.interactive_bind {
            Some(address) if request.is_interactive => Some(address),
            _ => self.settings.bind,
        };
        let family = |from: Option<IpAddr>| match from {
            Some(IpAddr::V6(_)) => Family::V6,
            None if !request.is_ipv4_only => Family::Any,
            _ => Family::V4,
        };
        let Some(proxy) = self.settings.proxy.as_deref() else {
            let addresses = self.allowed_addresses(url, family(from)).await?;
            return self.secure(self.connect(addresses, from).await?, url).await;
        };
        let addresses = self.allowed_addresses(url, family(None)).await?;
        let mut stream = self.connect_to_own(proxy, from, family(from)).await.map_err(proxy::unreachable)?;
        if self.plain_proxy(url).is_none() {
            proxy::tunnel(&mut stream, proxy, addresses[0]).await?;
        }
        self.secure(stream, url).await
    }

    /// A connection to a server that the operator named, which needs neither the guard nor the proxy.
    pub async fn open_own(&self, url: &Url) -> Result<Box<dyn Connection>, Failure> {
        self.secure(self.connect_to_own(url, None, Family::Any).await?, url).await
    }

    /// We connect to exactly the addresses that were checked. There is at least one.
    async fn allowed_addresses(&self, url: &Url, family: Family) -> Result<Vec<SocketAddr>, Failure> {
        let found = match self.fixed_address(url) {
            Ok(address) => vec![address],
            Err(name) => self.resolver.look_up(name.trim_end_matches('.'), family).await?,
        };
        let mut addresses = with_port(found, family, url)?;
        let is_allowed = |address: &SocketAddr| address::is_allowed(address.ip(), &self.exempt);
        let refused = addresses.iter().find(|address| !is_allowed(address)).map(SocketAddr::ip);
        addresses.retain(is_allowed);
        // A plain proxy picks its own address, so all must pass.
        if let Some(ip) = refused
            && (addresses.is_empty() || self.plain_proxy(url).is_some())
        {
            return Err(Failure::Forbidden(format!(
                "{ip} is not a public address, and network.allow_private does not list it"
            )));
        }
        Ok(addresses)
    }

    /// The operator's own servers are looked up as any program here would, search domains included.
    async fn connect_to_own(&self, url: &Url, from: Option<IpAddr>, family: Family) -> Result<TcpStream, Failure> {
        let found = match self.fixed_address(url) {
            Ok(address) => vec![address],
            Err(name) => {
                let found = tokio::net::lookup_host((name, 0)).await;
                found.map_err(|error| Failure::Resolve(error.to_string()))?.map(|address| address.ip()).collect()
            }
        };
        self.connect(with_port(found, family, url)?, from).await
    }

    /// The address that the URL or `network.resolve` gives, or else the name that is to be looked up.
    fn fixed_address<'a>(&self, url: &'a Url) -> Result<IpAddr, &'a str> {
        match url.host().unwrap_or(Host::Domain("")) {
            Host::Ipv4(address) => Ok(address.into()),
            Host::Ipv6(address) => Ok(IpAddr::from(address).to_canonical()),
            Host::Domain(name) => name.parse().ok().and_then(|it| self.settings.resolve.get(&it)).copied().ok_or(name),
        }
    }

    /// It gives up before the fetch would, so that a network which drops packets shows as one that cannot connect.
    async fn connect(&self, addresses: Vec<SocketAddr>, from: Option<IpAddr>) -> Result<TcpStream, Failure> {
        let first = tokio::time::timeout(self.settings.timeout.0 * 2 / 3, connect_to_any(addresses, from)).await;
        first.unwrap_or_else(|_| Err(Failure::Connect("the host does not respond (network.timeout)".into())))
    }

    async fn secure(&self, stream: TcpStream, url: &Url) -> Result<Box<dyn Connection>, Failure> {
        Ok(if url.scheme() == "https" { Box::new(self.tls.connect(stream, url).await?) } else { Box::new(stream) })
    }
}

/// The addresses of the family, of which there must be one.
fn with_port(addresses: Vec<IpAddr>, family: Family, url: &Url) -> Result<Vec<SocketAddr>, Failure> {
    let port = url.port_or_known_default().unwrap_or_default();
    let usable = addresses.into_iter().filter(|address| family.has(*address));
    let usable: Vec<SocketAddr> = usable.map(|address| SocketAddr::new(address, port)).collect();
    if usable.is_empty() { Err(Failure::WrongFamily(family.nothing_found().into())) } else { Ok(usable) }
}

async fn connect_to_any(addresses: Vec<SocketAddr>, from: Option<IpAddr>) -> Result<TcpStream, Failure> {
    let attempt = async |(place, address): (u32, SocketAddr)| {
        if place > 0 {
            tokio::time::sleep(HEAD_START * place).await;
        }
        let failure = |error| faults::of_connecting(&error, address);
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }.map_err(failure)?;
        if let Some(from) = from {
            let unbound = |error| Failure::Own(format!("cannot send from {from}: {error}"));
            socket.bind(SocketAddr::new(from, 0)).map_err(unbound)?;
        }
        socket.connect(address).await.map_err(failure)
    };
    let mut attempts: FuturesUnordered<_> = (0..).zip(addresses).take(ADDRESSES_TRIED).map(attempt).collect();
    let mut failure = Failure::Connect("the host has no address".into());
    while let Some(attempt) = attempts.next().await {
        match attempt {
            Ok(stream) => return Ok(stream),
            // An address that we could not try might have answered.
            Err(_) if failure.is_own() => {}
            Err(latest) => failure = latest,
        }
    }
    Err(failure)
}
