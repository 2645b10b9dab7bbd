//! What the operator is told of a host or a platform that is **crowded**.

use std::collections::BTreeMap;
use std::time::Duration;

use super::platform::platform_of;
use super::turns::Backlog;
use crate::config::Config;
use crate::time::Time;

/// Whose pace is too slow for its sources. Both a platform and hosts that are `shared` have names like `*.name`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Crowded {
    Host,
    Platform,
}

impl Crowded {
    /// `None` unless the backlog is long enough to count as trouble.
    pub fn advice(self, name: &str, backlog: &Backlog, now: Time) -> Option<String> {
        let until = backlog.crowded_until().if_after(now)?;
        Some(self.is_behind(name, until.since(now)))
    }

    fn is_behind(self, name: &str, behind: Duration) -> String {
        let settings = match self {
            Self::Host => "`feed_gap` and `page_gap`, or raise `parallel`,",
            Self::Platform => "`platform_gap`",
        };
        format!(
            "{name} is {:.0} min behind, since it has more sources than its pace allows; remove some, or with the site's \
             leave lower {settings} in its [hosts] table",
            behind.as_secs_f64() / 60.0
        )
    }
}

/// Returns advice for each host and platform that the first polls of so many new sources put over an interval behind.
pub fn for_import(sources_by_host: &BTreeMap<String, u32>, config: &Config) -> Vec<String> {
    let mut needed = BTreeMap::<(String, Crowded), (Duration, Duration)>::new();
    for (host, &count) in sources_by_host {
        let policy = config.policy_of_host(host);
        let mut add = |key, time| needed.entry(key).or_insert((Duration::ZERO, policy.interval.0)).0 += time;
        let gap = policy.feed_gap.0.max(policy.page_gap.0);
        add((config.owner(host), Crowded::Host), gap * count / config.parallel_for(host) as u32);
        if let Some(platform) = platform_of(host).filter(|platform| platform != host) {
            // Each host needs one more request, for its robots.txt.
            add((format!("*.{platform}"), Crowded::Platform), policy.platform_gap.0 * (count + 1));
        }
    }
    needed.retain(|_, (time, interval)| time > interval);
    needed.into_iter().map(|((name, crowded), (time, _))| crowded.is_behind(&name, time)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn crowded_imports_name_the_hosts_and_platforms_that_fall_behind() {
        let mut sources = BTreeMap::from([("big.test".to_owned(), 1800), ("small.test".to_owned(), 900)]);
        sources.extend((0..6000).map(|n| (format!("blog{n}.stack.test"), 1)));
        let advice = for_import(&sources, &Config::default());
        let starts = Vec::from_iter(advice.iter().map(|text| text.split(',').next().unwrap()));
        assert_eq!(starts, ["*.stack.test is 20 min behind", "big.test is 30 min behind"]);
    }

    #[test]
    fn crowded_shared_hosts_are_advised_as_one_host() {
        let config = Config::parse("[hosts.'*.blogs.test']\nshared = true").unwrap();
        let sources = BTreeMap::from_iter((0..1500).map(|n| (format!("blog{n}.blogs.test"), 1)));
        let [advice] = &for_import(&sources, &config)[..] else { panic!("one piece of advice") };
        assert!(advice.starts_with("*.blogs.test is 25 min behind") && advice.contains("`feed_gap`"), "{advice}");
    }
}
