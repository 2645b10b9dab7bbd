//! The servers that `storage.url` names, and how each is connected to.

use std::net::IpAddr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use kibar_core::config::DatabaseUrl;
use tokio_postgres::Config;
use tokio_postgres::config::{SslMode, TargetSessionAttrs};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::connection::Connection;
use super::parameters::{Parameters, password_in, refusal};
use super::tls::Tls;
use crate::error::{Error, Result};

const CONNECT_WITHIN: Duration = Duration::from_secs(5);
const USUAL_SOCKET_FOLDER: &str = "/var/run/postgresql";
const USUAL_PORT: u16 = 5432;

pub struct Servers {
    /// Each with its name for messages.
    configs: Vec<(String, Config)>,
    tls: MakeRustlsConnect,
    connect_within: Duration,
    /// It is tried first, so that one that drops packets delays only one connection.
    last_used: AtomicUsize,
}

struct Address {
    /// A name, an IP address, or the folder of a socket.
    host: String,
    /// Where to connect, if not to what `host` resolves to.
    ip: Option<IpAddr>,
    port: u16,
}

impl Servers {
    pub fn at(url: &DatabaseUrl) -> Result<Self> {
        Self::with(Parameters::of(url, |name| std::env::var(name).ok()))
    }

    fn with(mut parameters: Parameters) -> Result<Self> {
        let addresses = Address::take_all(&mut parameters)?;
        let tls = Tls::take(&mut parameters, addresses.iter().all(Address::is_on_this_machine))?;
        let connect_within = match parameters.take("connect_timeout").map(|seconds| seconds.parse::<i32>()) {
            Some(Err(_)) => return Err(refusal("connect_timeout must be a number of seconds")),
            Some(Ok(seconds @ 1..)) => Duration::from_secs(seconds as u64),
            _ => CONNECT_WITHIN,
        };
        let password_file = parameters.take("passfile");
        let mut shared = parameters.into_config()?;
        shared.target_session_attrs(TargetSessionAttrs::ReadWrite);
        let config_of = |address: &Address| {
            let mut config = shared.clone();
            config.host(&address.host).port(address.port);
            config.ssl_mode(if address.is_socket() { SslMode::Disable } else { tls.mode });
            if let Some(ip) = address.ip {
                config.hostaddr(ip);
            }
            if config.get_password().is_none()
                && let Some(password) = password_file.as_ref().and_then(|file| address.password_in(file, &config))
            {
                config.password(password);
            }
            (format!("{}:{}", address.host, address.port), config)
        };
        let configs = addresses.iter().map(config_of).collect();
        Ok(Self { configs, tls: tls.connector, connect_within, last_used: AtomicUsize::default() })
    }

    /// Connects to the first that answers and takes writes.
    pub fn connect(&self) -> Result<Connection> {
        let first = self.last_used.load(Ordering::Relaxed);
        let mut causes = Vec::new();
        for place in (first..self.configs.len()).chain(0..first) {
            let (name, config) = &self.configs[place];
            match Connection::open(config, self.tls.clone(), self.connect_within) {
                Ok(connection) => {
                    self.last_used.store(place, Ordering::Relaxed);
                    return Ok(connection);
                }
                Err(cause) => causes.push(format!("{name}: {cause}")),
            }
        }
        Err(Error::Away(causes.join("; ")))
    }
}

impl Address {
    fn take_all(parameters: &mut Parameters) -> Result<Vec<Self>> {
        let [hosts, ips, ports] = ["host", "hostaddr", "port"].map(|keyword| parameters.take_list(keyword));
        let count = hosts.len().max(ips.len()).max(1);
        if ![0, 1, count].contains(&ports.len()) {
            return Err(refusal("it must have one port, or one for each host"));
        }
        let at = |list: &[String], place: usize| list.get(place).filter(|value| !value.is_empty()).cloned();
        let address = |place: usize| {
            let ip = at(&ips, place);
            let port = at(&ports, if ports.len() == 1 { 0 } else { place });
            Ok(Self {
                host: at(&hosts, place).or(ip.clone()).unwrap_or(USUAL_SOCKET_FOLDER.into()),
                ip: ip.map(|ip| ip.parse()).transpose().map_err(|_| refusal("hostaddr must be an IP address"))?,
                port: port.map_or(Ok(USUAL_PORT), |port| port.parse()).map_err(|_| refusal("port must be a number"))?,
            })
        };
        (0..count).map(address).collect()
    }

    fn is_socket(&self) -> bool {
        self.ip.is_none() && self.host.starts_with('/')
    }

    fn is_on_this_machine(&self) -> bool {
        match self.ip.or(self.host.parse().ok()) {
            Some(ip) => ip.is_loopback(),
            None => self.is_socket() || self.host == "localhost",
        }
    }

    fn password_in(&self, file: &str, config: &Config) -> Option<String> {
        let host = if self.host == USUAL_SOCKET_FOLDER { "localhost" } else { &self.host };
        let user = config.get_user().map(String::from).or_else(|| std::env::var("USER").ok()).unwrap_or_default();
        password_in(file, [host, &self.port.to_string(), config.get_dbname().unwrap_or(&user), &user])
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn servers(url: &str, variables: &[(&str, &str)]) -> Result<Servers> {
        let variable = |name: &str| variables.iter().find(|(it, _)| *it == name).map(|(_, value)| value.to_string());
        Servers::with(Parameters::of(&url.parse().unwrap(), variable))
    }

    #[test]
    fn the_url_wins_over_the_variables_and_those_over_the_password_file() {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        writeln!(file, "# Production\nb:7:*:u:of\\:b\n*:*:db:*:of others").unwrap();
        let passfile = ("PGPASSFILE", file.path().to_str().unwrap());
        let passwords = |url: &str, variables: &[(&str, &str)]| {
            let configs = servers(url, variables).unwrap().configs.into_iter();
            let text = |config: &Config| String::from_utf8_lossy(config.get_password().unwrap()).into_owned();
            Vec::from_iter(configs.map(|(name, config)| format!("{name} {}", text(&config))))
        };
        assert_eq!(passwords("postgres://u@a,b:7/db", &[passfile]), ["a:5432 of others", "b:7 of:b"]);
        assert_eq!(passwords("postgres://u@a/db", &[passfile, ("PGPASSWORD", "it's"), ("PGPORT", "9")]), ["a:9 it's"]);
        assert_eq!(passwords("postgres://u:own@/db", &[("PGPASSWORD", "x")]), ["/var/run/postgresql:5432 own"]);
    }

    #[test]
    fn what_is_not_supported_is_refused_by_name() {
        for pair in ["sslcrl=a", "service=a", "client_encoding=LATIN5", "target_session_attrs=standby", "sslmode=on"] {
            let Err(Error::BadUrl(why)) = servers(&format!("postgres://localhost/db?{pair}"), &[]) else {
                panic!("{pair} was accepted")
            };
            assert!(why.contains(pair.split_once('=').unwrap().0), "{why}");
        }
    }

    #[test]
    fn a_server_on_another_machine_needs_tls_by_default() {
        let mode = |url: &str| servers(url, &[]).unwrap().configs[0].1.get_ssl_mode();
        assert_eq!(mode("postgres://db.example/db"), SslMode::Require);
        assert_eq!(mode("postgres://localhost/db?hostaddr=192.0.2.1"), SslMode::Require);
        assert_eq!(mode("postgres://localhost/db"), SslMode::Disable);
    }
}
