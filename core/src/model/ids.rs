//! Record ids and export cursors: numbers in the store, opaque strings outside it.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Defines a tuple of numbers that is spelled as a prefix and hexadecimal parts joined by `-`.
macro_rules! id {
    ($(#[$doc:meta])* $name:ident, $what:literal, $prefix:literal, $($part:ident: $type:ty),+) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name { $(pub $part: $type),+ }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}{}", $prefix, [$(format!("{:x}", self.$part)),+].join("-"))
            }
        }

        impl FromStr for $name {
            type Err = String;
            fn from_str(text: &str) -> Result<Self, String> {
                let read = || {
                    let mut parts = text.strip_prefix($prefix)?.split('-');
                    let id = Self { $($part: <$type>::from_str_radix(parts.next()?, 16).ok()?),+ };
                    parts.next().is_none().then_some(id)
                };
                read().ok_or_else(|| format!("{text:?} is not {}", $what))
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                if to.is_human_readable() { to.collect_str(self) } else { ($(self.$part,)+).serialize(to) }
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                if from.is_human_readable() {
                    return String::deserialize(from)?.parse().map_err(de::Error::custom);
                }
                let ($($part,)+) = Deserialize::deserialize(from)?;
                Ok(Self { $($part),+ })
            }
        }

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({"type": "string"})
            }
        }
    };
}

id!(SourceId, "a source's id", "s", number: u64);
id!(EntryId, "an entry's id", "e", source: u64, number: u64);
id!(
    /// The start of the SHA-256 of the icon's bytes.
    IconId, "an icon's id", "i", hash: u128
);
id!(SubscriptionId, "a subscription's id", "u", source: u64, number: u64);
id!(
    /// Equal for the copies of one article.
    ArticleKey, "an article's key", "a", hash: u64
);
id!(StoryId, "a story's id", "t", number: u64);
id!(
    /// A consumer's place among the changes. `floor` is the newest change when it began to read: it never saw a
    /// record that was deleted before then, so it does not miss those deletions once they are forgotten.
    Cursor, "a cursor", "c", epoch: u64, seq: u64, floor: u64
);

impl SourceId {
    pub fn subscription(self, number: u64) -> SubscriptionId {
        SubscriptionId { source: self.number, number }
    }

    pub fn entry(self, number: u64) -> EntryId {
        EntryId { source: self.number, number }
    }
}

impl SubscriptionId {
    pub fn source_id(self) -> SourceId {
        SourceId { number: self.source }
    }
}

impl EntryId {
    /// The key of an article, or of a takedown, that is this one entry alone.
    pub(crate) fn digest(self) -> u64 {
        crate::text::digest(self.to_string())
    }

    pub fn source_id(self) -> SourceId {
        SourceId { number: self.source }
    }
}
