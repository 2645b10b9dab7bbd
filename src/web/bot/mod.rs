//! The bot page and ips.json. They are made from the effective settings and the rules' own constants, so that the
//! public promise cannot drift from the behaviour.

mod english;
mod facts;
mod turkish;

use facts::Facts;
use kibar_core::config::Config;
use kibar_core::time::Time;
use maud::html;
use serde_json::json;

use super::layout;

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    English,
    Turkish,
}

impl Language {
    pub fn of(tag: &str) -> Option<Self> {
        [Self::English, Self::Turkish].into_iter().find(|language| language.tag().eq_ignore_ascii_case(tag))
    }

    pub fn tag(self) -> &'static str {
        match self {
            Self::English => "en",
            Self::Turkish => "tr",
        }
    }
}

/// The page has both languages, with `first` on top. `addresses` is the link to ips.json from where it is served, and
/// `text_remains` says whether the store holds articles' text.
pub fn page(config: &Config, text_remains: bool, addresses: &str, first: Language) -> String {
    let facts = Facts::of(config, text_remains, addresses);
    let mut texts = [(Language::English, english::text(&facts)), (Language::Turkish, turkish::text(&facts))];
    texts.sort_by_key(|(language, _)| *language != first);
    let body =
        html! { @for (language, text) in texts { article id=(language.tag()) lang=(language.tag()) { (text) } } };
    layout::document(&config.bot.name, first.tag(), body)
}

pub fn addresses(config: &Config, now: Time) -> String {
    let family = |is_ipv4| if is_ipv4 { "ipv4Prefix" } else { "ipv6Prefix" };
    let prefixes =
        config.bot.addresses.iter().map(|range| json!({family(range.addr().is_ipv4()): range.trunc().to_string()}));
    format!("{:#}\n", json!({"creationTime": now, "prefixes": prefixes.collect::<Vec<_>>()}))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The English text and the Turkish one.
    fn texts(settings: &str) -> [String; 2] {
        let page = page(&Config::parse(settings).unwrap(), false, "ips.json", Language::English);
        let (english, turkish) = page.split_once("<article id=\"tr\"").unwrap();
        [english.into(), turkish.into()]
    }

    #[test]
    fn each_policy_setting_shows_on_the_bot_page_in_both_languages() {
        let changes = [
            ("interval", "'20m'", "20 minutes", "20 dakika"),
            ("max_interval", "'9h'", "9 hours", "9 saat"),
            ("feed_gap", "'7s'", "7 seconds", "7 saniye"),
            ("page_gap", "'500ms'", "0.5 seconds", "0,5 saniye"),
            ("platform_gap", "'250ms'", "0.25 seconds", "0,25 saniye"),
            ("pages", "'never'", "never read article pages", "hiç okumayız"),
            ("head_only", "true", "head ends", "başlık bölümü"),
            ("pages_per_round", "37", "37 pages", "37 sayfa"),
            ("icons", "false", "do not fetch icons", "simgesi indirmeyiz"),
            ("store_content", "false", "300 characters", "300 karakter"),
            ("full_text", "true", "whole page", "sayfanın tamamını"),
            ("robots_for_feeds", "'all'", "feeds included", "akışlar dâhil"),
            ("robots_unreachable", "'deny'", "fetch nothing", "hiçbir şey indirmeyiz"),
            ("feed_delay_cap", "'95s'", "95 seconds", "95 saniye"),
            ("quick_add", "false", "same rules", "aynı kurallara"),
            ("slow_on_403", "true", "A 403 for a feed", "verilen 403"),
            ("private_sources", "false", "never log in", "oturum açmayız"),
            ("ipv4_only", "true", "IPv4 only", "yalnızca IPv4"),
            ("sitemap_window", "'5d'", "5 days", "5 gün"),
            ("guess_feeds", "true", "usual paths", "olağan yolu"),
        ];
        let settings = serde_json::to_value(Config::default().policy).unwrap();
        // These two make no difference to a publisher.
        let shown = settings.as_object().unwrap().keys().filter(|name| !["profile", "zone"].contains(&name.as_str()));
        assert_eq!(shown.count(), changes.len(), "a setting is not tested");
        for (setting, value, english, turkish) in changes {
            let before = texts("");
            let after = texts(&format!("policy.{setting} = {value}"));
            for (language, words) in [english, turkish].into_iter().enumerate() {
                assert!(after[language].contains(words) && !before[language].contains(words), "{setting}: {words}");
            }
        }
    }

    #[test]
    fn a_host_table_that_asks_more_of_a_site_shows() {
        let [english, turkish] =
            texts("policy.pages = 'never'\nhosts.'a.test' = { interval = '2m', feed_gap = '0s', pages = 'new' }");
        assert!(english.contains("once in 2 minutes") && english.contains("0 seconds between two feeds"), "{english}");
        assert!(turkish.contains("2 dakika") && !english.contains("never read article pages"));
        assert!(!texts("hosts.'a.test'.interval = '2h'")[0].contains("set by hand"));
    }

    #[test]
    fn stored_text_is_admitted_while_it_remains() {
        let config = Config::parse("policy.profile = 'aggregator'").unwrap();
        let [clean, remains] = [false, true].map(|remains| page(&config, remains, "ips.json", Language::English));
        assert!(clean.contains("never store") && !remains.contains("never store") && remains.contains("still hold"));
    }

    #[test]
    fn the_snippet_that_slows_us_stays_a_group_of_its_own() {
        let config = Config::default();
        let snippet = Facts::of(&config, false, "").slow.into_string().replace("<pre>", "").replace("</pre>", "");
        let file = format!("{snippet}\nUser-agent: BadBot\nDisallow: /");
        let robots = kibar_core::politeness::robots::Robots::parse(file.as_bytes(), "Kibar");
        assert_eq!(robots.crawl_delay.unwrap().as_secs(), 30);
        assert!(robots.deciding(&"http://a.test/feed".parse().unwrap()).is_none_or(|rule| rule.allow));
    }

    #[test]
    fn no_briefs_is_explained_in_both_languages() {
        assert!(
            texts("stories.enabled = true").iter().all(|text| text.contains("ai-input=no") && text.contains("noai"))
        );
    }

    #[test]
    fn no_training_is_promised_only_when_the_operator_says_so() {
        assert!(
            texts("bot.no_ai_training = true")[0].contains("used to train") && !texts("")[0].contains("used to train")
        );
    }

    #[test]
    fn the_operators_text_stays_text() {
        assert!(texts("bot.contact = '<b>desk</b>'")[0].contains("&lt;b&gt;desk"));
    }
}
