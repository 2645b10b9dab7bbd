//! What both languages of the bot page tell of.

use std::time::Duration;

use kibar_core::config::{Config, Policy};
use kibar_core::politeness::signing::DIRECTORY_PATH;
use kibar_core::urls;
use maud::{Markup, html};

pub struct Facts<'a> {
    pub config: &'a Config,
    pub policy: &'a Policy,
    /// The most that is asked of any site.
    pub boldest: Policy,
    /// Whether some host's table sets a quicker pace than the policy.
    pub has_quicker_hosts: bool,
    pub text_remains: bool,
    pub name: &'a str,
    pub user_agent: Markup,
    pub block: Markup,
    pub slow: Markup,
    pub contact: Option<Markup>,
    pub directory: Option<Markup>,
    pub addresses: Option<Markup>,
}

impl<'a> Facts<'a> {
    pub fn of(config: &'a Config, text_remains: bool, addresses: &str) -> Self {
        let bot = &config.bot;
        let name = config.bot.name.as_str();
        let contact = bot.contact.as_ref().map(|contact| {
            let is_address = contact.contains('@') && !contact.contains([' ', ':']);
            let link = if is_address {
                Some(format!("mailto:{contact}"))
            } else {
                contact.starts_with("http").then(|| contact.clone())
            };
            html! { @if let Some(link) = link { a href=(link) { (contact) } } @else { (contact) } }
        });
        let directory = match &config.public.url {
            Some(url) if !bot.signing_keys.is_empty() => Some(urls::on_origin(url, DIRECTORY_PATH)),
            _ => None,
        };
        let boldest = config.most_demanding_policy();
        let pace = |policy: &Policy| (policy.interval, policy.feed_gap, policy.page_gap, policy.pages_per_round);
        Self {
            has_quicker_hosts: pace(&boldest) != pace(&config.policy),
            boldest,
            text_remains,
            config,
            policy: &config.policy,
            name,
            user_agent: html! { pre { (bot.user_agent()) } },
            block: html! { pre { "User-agent: " (name) "\nDisallow: /" } },
            slow: html! { pre { "User-agent: " (name) "\nCrawl-delay: 30\nAllow: /" } },
            contact,
            directory: directory.map(|url| html! { a href=(url) { code { (url) } } }),
            addresses: (!bot.addresses.is_empty()).then(|| {
                html! {
                    @for range in &bot.addresses { code { (range) } ", " } a href=(addresses) { "ips.json" }
                }
            }),
        }
    }
}

/// A duration in the largest of days, hours, minutes and seconds that it is a whole number of, and that unit's place.
pub fn in_units(span: Duration) -> (f64, usize) {
    let seconds = span.as_secs_f64();
    let mut units = [86_400.0, 3600.0, 60.0].into_iter().enumerate();
    units
        .find(|(_, size)| seconds >= *size && seconds % size == 0.0)
        .map_or((seconds, 3), |(unit, size)| (seconds / size, unit))
}
