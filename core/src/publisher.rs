//! The **publisher** rule: what publishers have asked of the operator.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::config::Span;
use crate::rule::{Denial, Rule};
use crate::time::Time;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Wish {
    Block,
    Slow {
        #[schemars(with = "String")]
        interval: Span,
        #[schemars(with = "Option<String>")]
        gap: Option<Span>,
    },
    Prefer {
        #[schemars(with = "String")]
        url: Url,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub wish: Wish,
    pub at: Time,
    pub note: Option<String>,
}

/// The standing requests of each site. A site may have one of each kind.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Publishers(BTreeMap<String, Vec<Request>>);

impl Publishers {
    pub fn set(&mut self, site: &str, request: Request) {
        let requests = self.0.entry(site.to_owned()).or_default();
        requests.retain(|old| std::mem::discriminant(&old.wish) != std::mem::discriminant(&request.wish));
        requests.push(request);
    }

    /// Whether there was anything to clear.
    pub fn clear(&mut self, site: &str) -> bool {
        self.0.remove(site).is_some()
    }

    pub fn all(&self) -> impl Iterator<Item = (&str, &Request)> {
        self.0.iter().flat_map(|(site, requests)| requests.iter().map(move |request| (site.as_str(), request)))
    }

    /// The wishes of every site that `host` lies in.
    pub(crate) fn wishes<'a>(&'a self, host: &'a str) -> impl Iterator<Item = (&'a str, &'a Wish)> {
        let sites = std::iter::successors(Some(host), |name| Some(name.split_once('.')?.1));
        sites.flat_map(|site| self.0.get(site).into_iter().flatten().map(move |request| (site, &request.wish)))
    }

    pub fn block(&self, host: &str) -> Option<Denial> {
        let (site, _) = self.wishes(host).find(|(_, wish)| **wish == Wish::Block)?;
        Some(Denial::new(Rule::Publisher, format!("the publisher of {site} asked us not to read it"), None))
    }

    /// The shortest interval and the shortest gap that the publishers of `host` allow.
    pub(crate) fn pace(&self, host: &str) -> (Duration, Duration) {
        self.wishes(host).fold(Default::default(), |pace, (_, wish)| match wish {
            Wish::Slow { interval, gap } => (pace.0.max(interval.0), pace.1.max(gap.unwrap_or_default().0)),
            _ => pace,
        })
    }
}
