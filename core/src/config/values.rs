//! The kinds of value that settings have. Each checks itself as it is read, so that an error names its line.

use std::fmt;
use std::net::IpAddr;
use std::ops::Deref;
use std::str::FromStr;
use std::time::Duration;

use bytesize::ByteSize;
use chrono::{FixedOffset, NaiveDateTime, TimeZone};
use encoding_rs::Encoding;
use ipnet::IpNet;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use url::Url;

use crate::time::days;
use crate::urls;

/// Reads and writes a type as the string that `FromStr` and `Display` give.
macro_rules! as_string {
    ($($type:ty),+) => {$(
        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                String::deserialize(from)?.parse().map_err(de::Error::custom)
            }
        }
    )+};
}

pub(super) use as_string;

/// Defines a wrapper whose content has passed `$check`.
macro_rules! checked {
    ($(#[$doc:meta])* $name:ident($type:ty), $check:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub struct $name($type);

        impl FromStr for $name {
            type Err = String;
            fn from_str(text: &str) -> Result<Self, String> {
                let check: fn(&str) -> Result<$type, String> = $check;
                check(text).map(Self)
            }
        }

        impl Deref for $name {
            type Target = $type;
            fn deref(&self) -> &$type {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        as_string!($name);
    };
}

as_string!(Span, Period, Cap, Size, Zone, Charset);

/// A length of time, written like `90s`, `15m` or `7d`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span(pub Duration);

impl FromStr for Span {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        // To humantime a capital M is a month, which nobody who types `15M` here means.
        match humantime::parse_duration(text.to_lowercase().trim()) {
            Ok(span) if span <= days(36_500) => Ok(Self(span)),
            Ok(_) => Err(format!("{text:?} is longer than 100 years")),
            Err(_) => Err(format!("{text:?} is not a duration; write it like \"90s\", \"15m\" or \"7d\"")),
        }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let millis = self.0.as_millis();
        let units = [(86_400_000, "d"), (3_600_000, "h"), (60_000, "m"), (1000, "s"), (1, "ms")];
        let fits = units.into_iter().find(|(size, _)| millis >= *size && millis.is_multiple_of(*size));
        let (size, unit) = fits.unwrap_or((1000, "s"));
        write!(f, "{}{unit}", millis / size)
    }
}

/// A [`Span`] that is not zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Period(pub Duration);

impl FromStr for Period {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let Span(span) = text.parse()?;
        if span.as_millis() == 0 { Err("this duration must be above zero".into()) } else { Ok(Self(span)) }
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Span(self.0).fmt(f)
    }
}

/// A [`Span`], or `none`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cap(pub Option<Duration>);

impl FromStr for Cap {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        Ok(Self(if text == "none" { None } else { Some(text.parse::<Span>()?.0) }))
    }
}

impl fmt::Display for Cap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some(span) => Span(span).fmt(f),
            None => f.write_str("none"),
        }
    }
}

/// A number of bytes, written like `20MB`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size(pub u64);

impl FromStr for Size {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let size = text.parse::<ByteSize>().map_err(|_| format!("{text:?} is not a size; write it like \"20MB\""))?;
        Ok(Self(size.0))
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [(1_000_000_000, "GB"), (1_000_000, "MB"), (1 << 20, "MiB"), (1000, "KB"), (1 << 10, "KiB")];
        let fits = units.into_iter().find(|(size, _)| self.0 >= *size && self.0.is_multiple_of(*size));
        let (size, unit) = fits.unwrap_or((1, "B"));
        write!(f, "{}{unit}", self.0 / size)
    }
}

/// The zone in which a host means its zoneless dates.
#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub struct Zone {
    offset: Offset,
    /// Whether it also stands in for a zone that a date names, which some sites get wrong.
    pub is_forced: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Hash)]
enum Offset {
    Named(chrono_tz::Tz),
    Fixed(FixedOffset),
}

impl Zone {
    pub const UTC: Self = Self { offset: Offset::Named(chrono_tz::UTC), is_forced: false };

    pub(super) fn forced(self, is_forced: bool) -> Self {
        Self { is_forced, ..self }
    }

    pub(crate) fn timestamp(self, local: NaiveDateTime) -> i64 {
        let exact = match self.offset {
            Offset::Named(zone) => zone.from_local_datetime(&local).earliest().map(|time| time.timestamp()),
            Offset::Fixed(offset) => offset.from_local_datetime(&local).earliest().map(|time| time.timestamp()),
        };
        // An hour that summer time skips is read with the offset of the hour before.
        exact.unwrap_or_else(|| self.timestamp(local - chrono::TimeDelta::hours(1)) + 3600)
    }
}

impl FromStr for Zone {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let offset = text.parse().map(Offset::Named).ok().or_else(|| text.parse().map(Offset::Fixed).ok());
        offset
            .map(|offset| Self { offset, is_forced: false })
            .ok_or_else(|| format!("{text:?} is not a zone; write it like \"Europe/Istanbul\" or \"+03:00\""))
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.offset {
            Offset::Named(zone) => zone.fmt(f),
            Offset::Fixed(offset) => offset.fmt(f),
        }
    }
}

/// The encoding in which a host really writes, whatever it says.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Charset(pub &'static Encoding);

impl FromStr for Charset {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let encoding = Encoding::for_label_no_replacement(text.as_bytes());
        encoding.map(Self).ok_or_else(|| format!("{text:?} is not an encoding; write it like \"windows-1254\""))
    }
}

impl fmt::Display for Charset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.name())
    }
}

fn made_of(text: &str, allowed: fn(char) -> bool, otherwise: &str) -> Result<String, String> {
    if !text.is_empty() && text.chars().all(allowed) { Ok(text.into()) } else { Err(otherwise.into()) }
}

checked!(BotName(String), |text| made_of(
    text,
    crate::text::is_token_char,
    "the bot's name is its robots.txt token, so it may hold only the letters A to Z, - and _"
));
checked!(BotVersion(String), |text| made_of(
    text,
    |c| c.is_ascii_alphanumeric() || ".-_+".contains(c),
    "the version may hold only letters, digits and . - _ +"
));
checked!(Token(String), |text| made_of(text, |c| c.is_ascii_graphic(), "a token is printable ASCII without spaces"));
checked!(
    /// A host's name, or `*.name` for it and its subdomains.
    HostPattern(String),
    urls::typed_host
);
checked!(DomainName(String), |text| {
    let name = url::Host::parse(text.trim_end_matches('.')).map_err(|_| format!("{text:?} is not a host name"))?;
    Ok(name.to_string())
});
checked!(WebUrl(Url), |text| {
    (Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https")))
        .ok_or_else(|| "this must be a whole http or https URL".into())
});
checked!(ProxyUrl(Url), |text| {
    (Url::parse(text).ok().filter(|url| url.scheme() == "http"))
        .ok_or_else(|| "the proxy must be given like \"http://proxy.example:3128\"".into())
});
checked!(
    /// A CIDR range, or one address.
    Range(IpNet),
    |text| {
        (text.parse().ok().or_else(|| text.parse::<IpAddr>().map(IpNet::from).ok()))
            .ok_or_else(|| format!("{text:?} is not an address or a range like \"192.0.2.0/24\""))
    }
);
