//! The parameters of a connection, from where libpq takes them: the URL, the `PG` variables, and the password file.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use kibar_core::config::DatabaseUrl;

use crate::error::{Error, Result, with_causes};

/// Those from `PGSERVICE` on are not supported. They are read in order to be refused, since they guard or steer a connection.
const VARIABLES: [(&str, &str); 23] = [
    ("PGHOST", "host"),
    ("PGHOSTADDR", "hostaddr"),
    ("PGPORT", "port"),
    ("PGDATABASE", "dbname"),
    ("PGUSER", "user"),
    ("PGPASSWORD", "password"),
    ("PGPASSFILE", "passfile"),
    ("PGOPTIONS", "options"),
    ("PGAPPNAME", "application_name"),
    ("PGCONNECT_TIMEOUT", "connect_timeout"),
    ("PGCHANNELBINDING", "channel_binding"),
    ("PGSSLMODE", "sslmode"),
    ("PGSSLROOTCERT", "sslrootcert"),
    ("PGSSLCERT", "sslcert"),
    ("PGSSLKEY", "sslkey"),
    ("PGGSSENCMODE", "gssencmode"),
    ("PGSERVICE", "service"),
    ("PGREQUIRESSL", "requiressl"),
    ("PGREQUIREAUTH", "require_auth"),
    ("PGREQUIREPEER", "requirepeer"),
    ("PGSSLCRL", "sslcrl"),
    ("PGSSLCRLDIR", "sslcrldir"),
    ("PGSSLMINPROTOCOLVERSION", "ssl_min_protocol_version"),
];

/// The files that count without being named, if they are in the home folder.
const USUAL_FILES: [(&str, &str); 4] = [
    ("passfile", ".pgpass"),
    ("sslrootcert", ".postgresql/root.crt"),
    ("sslcert", ".postgresql/postgresql.crt"),
    ("sslkey", ".postgresql/postgresql.key"),
];

/// The keywords that change nothing with these values. Only a server that takes writes is ever used.
const WITHOUT_EFFECT: [(&str, &[&str]); 8] = [
    ("client_encoding", &["utf8", "utf-8", "unicode", "auto"]),
    ("gssencmode", &["disable", "prefer"]),
    ("load_balance_hosts", &["disable", "random"]),
    ("requiressl", &["0"]),
    ("ssl_min_protocol_version", &["tlsv1", "tlsv1.1", "tlsv1.2"]),
    ("sslcompression", &["0"]),
    ("sslsni", &["1"]),
    ("target_session_attrs", &["any", "read-write", "primary"]),
];

/// The keywords that the driver reads as libpq does, each with the driver's name for it.
const FOR_DRIVER: [(&str, &str); 13] = [
    ("user", "user"),
    ("password", "password"),
    ("dbname", "dbname"),
    ("options", "options"),
    ("application_name", "application_name"),
    ("channel_binding", "channel_binding"),
    ("sslnegotiation", "sslnegotiation"),
    ("tcp_user_timeout", "tcp_user_timeout"),
    ("keepalives", "keepalives"),
    ("keepalives_idle", "keepalives_idle"),
    ("keepalives_interval", "keepalives_interval"),
    ("keepalives_count", "keepalives_retries"),
    ("keepalives_retries", "keepalives_retries"),
];

pub fn refusal(why: impl std::fmt::Display) -> Error {
    Error::BadUrl(why.to_string())
}

/// Each is taken out as it is used, so that those that nothing uses can be refused.
pub struct Parameters(BTreeMap<String, String>);

impl Parameters {
    pub fn of(url: &DatabaseUrl, variable: impl Fn(&str) -> Option<String>) -> Self {
        let mut parameters = url.parameters().clone();
        for (name, keyword) in VARIABLES {
            if let Some(value) = variable(name).filter(|value| !value.is_empty()) {
                parameters.entry(keyword.into()).or_insert(value);
            }
        }
        for (keyword, file) in USUAL_FILES {
            if let Some(path) = variable("HOME").map(|home| PathBuf::from(home).join(file)).filter(|it| it.exists()) {
                parameters.entry(keyword.into()).or_insert(path.display().to_string());
            }
        }
        let name = parameters.remove("fallback_application_name").unwrap_or("kibar".into());
        parameters.entry("application_name".into()).or_insert(name);
        Self(parameters)
    }

    pub fn take(&mut self, keyword: &str) -> Option<String> {
        self.0.remove(keyword)
    }

    pub fn take_list(&mut self, keyword: &str) -> Vec<String> {
        self.take(keyword).map_or_else(Vec::new, |list| list.split(',').map(String::from).collect())
    }

    /// Gives the driver all that are left, and refuses one that it does not know.
    pub fn into_config(self) -> Result<tokio_postgres::Config> {
        let mut text = String::new();
        for (keyword, value) in self.0 {
            if let Some((_, name)) = FOR_DRIVER.iter().find(|(known, _)| *known == keyword) {
                text += &format!("{name}='{}' ", value.replace('\\', r"\\").replace('\'', r"\'"));
                continue;
            }
            match WITHOUT_EFFECT.iter().find(|(known, _)| *known == keyword) {
                Some((_, values)) if values.contains(&value.to_lowercase().as_str()) => {}
                Some((_, values)) => return Err(refusal(format!("{keyword} must be {}", values.join(" or ")))),
                None => {
                    return Err(refusal(format!(
                        "the parameter {keyword:?} is not supported, in the URL or as a variable"
                    )));
                }
            }
        }
        text.parse().map_err(|error| refusal(with_causes(&error)))
    }
}

/// The password that a file like `.pgpass` has for a host, a port, a database and a user.
pub fn password_in(file: &str, wanted: [&str; 4]) -> Option<String> {
    if fs::metadata(file).ok()?.permissions().mode() & 0o077 != 0 {
        log::warn!(file; "other users can read this password file, so it is not used; give it the mode 0600");
        return None;
    }
    let fits = |fields: &Vec<String>| fields.iter().zip(wanted).all(|(field, wanted)| field == "*" || field == wanted);
    fs::read_to_string(file).ok()?.lines().map(fields_of).filter(fits).find_map(|fields| fields.into_iter().nth(4))
}

/// Colons separate the fields, unless a backslash stands before them.
fn fields_of(line: &str) -> Vec<String> {
    let mut fields = Vec::new();
    let mut field = String::new();
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        match character {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.extend(characters.next()),
            _ => field.push(character),
        }
    }
    fields.push(field);
    fields
}
