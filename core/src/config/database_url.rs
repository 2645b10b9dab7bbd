//! `storage.url`, read as libpq reads a connection URI. That may list several hosts or none, so it is no web URL.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::values::as_string;

const HOW_TO_WRITE: &str = "this must be a URL like \"postgres://user:password@host/database\"; \
                            in the password, write @ as %40, / as %2F, ? as %3F and # as %23";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DatabaseUrl {
    written: String,
    shown: String,
    parameters: BTreeMap<String, String>,
}

impl DatabaseUrl {
    /// All that it says, under libpq's keywords. `host` and `port` are lists with commas.
    pub fn parameters(&self) -> &BTreeMap<String, String> {
        &self.parameters
    }

    pub(super) fn without_secrets(&self) -> Self {
        Self { written: self.shown.clone(), shown: self.shown.clone(), parameters: BTreeMap::new() }
    }
}

impl FromStr for DatabaseUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::read(text.trim()).ok_or(HOW_TO_WRITE)
    }
}

impl DatabaseUrl {
    fn read(text: &str) -> Option<Self> {
        let (scheme, rest) = text.split_once("://").filter(|(it, _)| matches!(*it, "postgres" | "postgresql"))?;
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, database) = rest.split_once('/').unwrap_or((rest, ""));
        let (login, servers) = authority.split_once('@').unwrap_or(("", authority));
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        // With a stray @ or /, a part of the password would be taken for the host or the database, and then be shown.
        if servers.contains('@') || database.contains('@') || text.contains('#') {
            return None;
        }
        let (hosts, ports): (Vec<_>, Vec<_>) = servers.split(',').map(host_and_port).collect::<Option<_>>()?;
        let hosts = hosts.join(",");
        let ports = if ports.iter().all(|port| port.is_empty()) { String::new() } else { ports.join(",") };
        let mut pairs =
            vec![("user", user), ("password", password), ("host", &hosts), ("port", &ports), ("dbname", database)];
        for pair in query.split('&').filter(|pair| !pair.is_empty() && *pair != "hidden") {
            pairs.push(pair.split_once('=').filter(|(keyword, _)| !keyword.contains('@'))?);
        }
        let decoded = |text: &str| Some(percent_decode_str(text).decode_utf8().ok()?.into_owned());
        let given = pairs.into_iter().filter(|(_, value)| !value.is_empty());
        let parameters = given.map(|(keyword, value)| decoded(keyword).zip(decoded(value))).collect::<Option<_>>()?;
        let shown_login = if login.is_empty() { "" } else { "hidden@" };
        let shown_query = if query.is_empty() { "" } else { "?hidden" };
        let shown = format!("{scheme}://{shown_login}{servers}/{database}{shown_query}");
        Some(Self { written: text.into(), shown, parameters })
    }
}

fn host_and_port(server: &str) -> Option<(&str, &str)> {
    let (host, port) = match server.strip_prefix('[') {
        Some(address) => address.split_once(']').map(|(host, port)| (host, port.trim_start_matches(':')))?,
        None => server.split_once(':').unwrap_or((server, "")),
    };
    (port.is_empty() || port.parse::<u16>().is_ok()).then_some((host, port))
}

impl fmt::Display for DatabaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.written)
    }
}

as_string!(DatabaseUrl);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_read_as_libpq_reads_it_and_shown_without_secrets() {
        for (written, parameters, shown) in [
            (
                "postgres://u:p%40+@h1:5432,[::1]/db",
                "dbname=db host=h1,::1 password=p@+ port=5432, user=u",
                "postgres://hidden@h1:5432,[::1]/db",
            ),
            (
                "postgresql://u@/db?host=/run/pg&port=7&user=a@b",
                "dbname=db host=/run/pg port=7 user=a@b",
                "postgresql://hidden@/db?hidden",
            ),
            ("postgres://%2Frun%2Fpg/db", "dbname=db host=/run/pg", "postgres://%2Frun%2Fpg/db"),
        ] {
            let url: DatabaseUrl = written.parse().unwrap();
            let read = Vec::from_iter(url.parameters().iter().map(|(keyword, value)| format!("{keyword}={value}")));
            assert_eq!(read.join(" "), parameters);
            assert_eq!(url.without_secrets(), shown.parse::<DatabaseUrl>().unwrap().without_secrets());
            assert_eq!(url.without_secrets().to_string(), shown);
        }
    }

    #[test]
    fn a_password_that_could_pass_for_another_part_is_refused() {
        for password in ["p@ss", "12/34", "12?34", "pa?s=s", "12#34", "a/b"] {
            assert!(format!("postgres://me:{password}@db/kibar").parse::<DatabaseUrl>().is_err(), "{password}");
        }
    }
}
