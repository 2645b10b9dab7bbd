//! From a name to its addresses, and whether a failure to get them is the site's or ours.

use std::net::IpAddr;
use std::sync::OnceLock;
use std::time::Duration;

use hickory_resolver::config::{LookupIpStrategy, ResolverConfig, ResolverOpts};
use hickory_resolver::net::NetError;
use hickory_resolver::net::runtime::TokioRuntimeProvider;
use hickory_resolver::proto::rr::RecordType;
use hickory_resolver::{TokioResolver, system_conf};
use kibar_core::http::Failure;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::faults::is_own;

const ANSWERS_CACHED: u64 = 100_000;
/// For so long, one test of the resolver speaks for all the lookups that fail.
const TEST_HOLDS: Duration = Duration::from_secs(2);

/// The addresses that are of use.
#[derive(Clone, Copy, PartialEq)]
pub enum Family {
    V4,
    V6,
    Any,
}

type ReadSettings = Box<dyn Fn() -> Result<(ResolverConfig, ResolverOpts), String> + Send + Sync>;

pub struct Resolver {
    read_settings: ReadSettings,
    /// One for each [`Family`]. Setting one up takes some milliseconds, and most commands need none.
    by_family: [OnceLock<TokioResolver>; 3],
    /// Without a cache.
    tester: OnceLock<TokioResolver>,
    /// When the resolver was last tested, and whether it worked. It is locked during a test.
    last_test: Mutex<Option<(Instant, bool)>>,
}

impl Resolver {
    pub fn of_the_system() -> Self {
        Self::new(Box::new(|| system_conf::read_system_conf().map_err(|error| error.to_string())))
    }

    fn new(read_settings: ReadSettings) -> Self {
        Self { read_settings, by_family: Default::default(), tester: OnceLock::new(), last_test: None.into() }
    }

    /// A failure to set it up is not remembered, since it may come of a passing lack of descriptors.
    fn set_up<'a>(
        &self,
        cell: &'a OnceLock<TokioResolver>,
        adjust: impl FnOnce(&mut ResolverOpts),
    ) -> Result<&'a TokioResolver, Failure> {
        if let Some(resolver) = cell.get() {
            return Ok(resolver);
        }
        let unusable = |cause: String| Failure::Own(format!("the resolver cannot be set up from resolv.conf: {cause}"));
        let (config, mut options) = (self.read_settings)().map_err(unusable)?;
        adjust(&mut options);
        let builder = TokioResolver::builder_with_config(config, TokioRuntimeProvider::default());
        let resolver = builder.with_options(options).build().map_err(|error| unusable(error.to_string()))?;
        Ok(cell.get_or_init(|| resolver))
    }

    pub async fn look_up(&self, name: &str, family: Family) -> Result<Vec<IpAddr>, Failure> {
        let resolver = self.set_up(&self.by_family[family as usize], |options| {
            options.cache_size = ANSWERS_CACHED;
            options.ip_strategy = match family {
                Family::V4 => LookupIpStrategy::Ipv4Only,
                Family::V6 => LookupIpStrategy::Ipv6Only,
                Family::Any => LookupIpStrategy::Ipv4thenIpv6,
            };
        })?;
        // With its final dot, a name is never completed with the machine's search domains.
        let error = match resolver.lookup_ip(format!("{name}.")).await {
            Ok(found) => return Ok(found.iter().collect()),
            Err(error) => error,
        };
        Err(match &error {
            _ if error.is_nx_domain() => Failure::Resolve("there is no such name".into()),
            _ if error.is_no_records_found() => Failure::Resolve(family.nothing_found().into()),
            NetError::Io(cause) if is_own(cause) => Failure::Own(cause.to_string()),
            _ if self.is_working().await? => Failure::Resolve(format!("its name servers fail ({error})")),
            _ => Failure::Own(format!("the resolver in resolv.conf does not work ({error})")),
        })
    }

    /// A site's broken name servers look just like a broken resolver, so this asks for what no site can break.
    async fn is_working(&self) -> Result<bool, Failure> {
        let mut last_test = self.last_test.lock().await;
        if let Some((_, is_working)) = last_test.filter(|(at, _)| at.elapsed() < TEST_HOLDS) {
            return Ok(is_working);
        }
        let tester = self.set_up(&self.tester, |options| {
            options.cache_size = 0;
            options.attempts = 0;
            options.timeout = options.timeout.min(TEST_HOLDS);
        })?;
        let is_working = tester.lookup(".", RecordType::NS).await.map_or_else(|it| it.is_no_records_found(), |_| true);
        *last_test = Some((Instant::now(), is_working));
        Ok(is_working)
    }
}

impl Family {
    pub fn has(self, address: IpAddr) -> bool {
        self == Self::Any || (self == Self::V4) == address.is_ipv4()
    }

    pub fn nothing_found(self) -> &'static str {
        match self {
            Self::V4 => "it has no IPv4 address, which policy.ipv4_only or network.bind asks for",
            Self::V6 => "it has no IPv6 address, which network.bind asks for",
            Self::Any => "it has no address",
        }
    }
}

#[cfg(test)]
mod tests {
    use std::net::{Ipv4Addr, Ipv6Addr, UdpSocket};
    use std::sync::atomic::{AtomicBool, Ordering};

    use hickory_resolver::config::NameServerConfig;
    use hickory_resolver::proto::op::{Message, ResponseCode};
    use hickory_resolver::proto::rr::{RData, Record};

    use super::*;

    /// A resolver on loopback that knows `both.example.org`, fails for other names, and answers `root` for the root.
    fn settings(root: ResponseCode) -> (ResolverConfig, ResolverOpts) {
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        let mut server = NameServerConfig::udp(Ipv4Addr::LOCALHOST.into());
        server.connections[0].port = socket.local_addr().unwrap().port();
        std::thread::spawn(move || {
            let mut buffer = [0; 512];
            while let Ok((length, client)) = socket.recv_from(&mut buffer) {
                let mut message = Message::from_vec(&buffer[..length]).unwrap().into_response();
                let query = message.queries[0].clone();
                let address = match query.query_type {
                    RecordType::A => RData::A(Ipv4Addr::LOCALHOST.into()),
                    _ => RData::AAAA(Ipv6Addr::LOCALHOST.into()),
                };
                match query.name.to_string().as_str() {
                    "both.example.org." => message.answers.push(Record::from_rdata(query.name, 60, address)),
                    "." => message.metadata.response_code = root,
                    _ => message.metadata.response_code = ResponseCode::ServFail,
                }
                socket.send_to(&message.to_vec().unwrap(), client).unwrap();
            }
        });
        (ResolverConfig::from_name_servers(vec![server]), ResolverOpts::default())
    }

    fn look_up(resolver: &Resolver, name: &str, family: Family) -> Result<Vec<IpAddr>, Failure> {
        actix::System::new().block_on(resolver.look_up(name, family))
    }

    fn resolver(root: ResponseCode) -> Resolver {
        Resolver::new(Box::new(move || Ok(settings(root))))
    }

    #[test]
    fn a_name_is_resolved_in_the_family_that_is_asked_for() {
        let found = |family| look_up(&resolver(ResponseCode::NoError), "both.example.org", family).unwrap();
        assert_eq!(found(Family::V6), [Ipv6Addr::LOCALHOST]);
        assert_eq!(found(Family::Any), [Ipv4Addr::LOCALHOST]);
    }

    #[test]
    fn own_fault_is_a_resolver_that_fails_for_every_name_and_not_one_that_fails_for_a_site() {
        let is_own = |root| look_up(&resolver(root), "lame.example.org", Family::Any).unwrap_err().is_own();
        assert_eq!([ResponseCode::NoError, ResponseCode::ServFail].map(is_own), [false, true]);
    }

    #[test]
    fn a_failure_to_set_the_resolver_up_is_ours_and_is_not_remembered() {
        let is_short = AtomicBool::new(true);
        let read = move || {
            if is_short.swap(false, Ordering::Relaxed) {
                Err("too many files".into())
            } else {
                Ok(settings(ResponseCode::NoError))
            }
        };
        let resolver = Resolver::new(Box::new(read));
        assert!(look_up(&resolver, "both.example.org", Family::Any).unwrap_err().is_own());
        assert_eq!(look_up(&resolver, "both.example.org", Family::Any).unwrap(), [Ipv4Addr::LOCALHOST]);
    }
}
