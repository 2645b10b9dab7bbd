//! The bot page in English.

use std::time::Duration;

use kibar_core::config::{Pages, RobotsForFeeds, RobotsUnreachable};
use kibar_core::limits::{ARTICLE_PAGE_BYTES, PAGE_BYTES, SHORT_SUMMARY_CHARS};
use kibar_core::politeness::host::backoff::LONGEST_PERSONAL_PAUSE;
use kibar_core::politeness::host::backoff::*;
use kibar_core::politeness::platform::{LONGEST_PLATFORM_PAUSE, REFUSING_HOSTS};
use kibar_core::politeness::robots::{LONGEST_DELAY, ROBOTS_LIFETIME, ROBOTS_RETRY};
use kibar_core::politeness::source_backoff::SOURCE_BACKOFF;
use kibar_core::sources::icon::ICON_REMEMBERED;
use kibar_core::sources::page::FAILURE_REMEMBERED;
use maud::{Markup, html};

use super::facts::{Facts, in_units};

fn span(span: Duration) -> String {
    let (count, unit) = in_units(span);
    format!("{count} {}{}", ["day", "hour", "minute", "second"][unit], if count == 1.0 { "" } else { "s" })
}

pub fn text(facts: &Facts) -> Markup {
    let Facts { config, policy, boldest, name, .. } = *facts;
    html! {
        header { h1 { "About " (name) } a href="#tr" lang="tr" { "Türkçe" } }
        p { "You have probably found this name in your server's log:" }
        (facts.user_agent)
        p { (name) " checks the feeds and news sitemaps that sites publish, so that readers hear of new articles. "
            "It does not roam your site, and it follows no link in an article." }

        h2 { "To block us, or slow us down" }
        p { "These two lines in your robots.txt stop everything, feeds too, within " (span(ROBOTS_LIFETIME)) ":" }
        (facts.block)
        p { "To ask for more time between requests:" }
        (facts.slow)
        p { "A group that names us takes the place of your " code { "*" } " group, so repeat there any Disallow lines that should hold for us." }
        @if let Some(contact) = &facts.contact {
            p { "Or write to " (contact) ". We can stop reading your site at once, come less often, use only the feed "
                "that you prefer, or delete what we hold." }
        }

        h2 { "What we fetch" }
        ul {
            li { "Your robots.txt, and the feeds and sitemaps that someone has subscribed to." }
            li { "A page or feed whose address a person gives us, to find its feeds or to look at one before subscribing." }
            li { "From a sitemap we take only what is dated within the last " (span(policy.sitemap_window.0))
                 " or is new since our last visit, never your archive." }
            li { @match boldest.pages {
                Pages::Never if policy.full_text => "We read no article page of our own accord.",
                Pages::Never => "We never read article pages.",
                Pages::MissingImage => "An article's page, once, if the feed gives no image or title for it.",
                Pages::New => "The page of each new article, once, for its title, description, image and author.",
            } @if boldest.pages != Pages::Never {
                @if boldest.head_only { " We hang up where the page's head ends." }
                @else { " We hang up when we have found the image, or after " (PAGE_BYTES / 1_000_000) " MB." }
                " We do not download the image itself. A robots meta tag or X-Robots-Tag with noindex, none, nosnippet, "
                "max-snippet:0, noimageindex or max-image-preview:none limits what we take from the page."
            } }
            @if policy.full_text {
                li { "An article's whole page, up to " (ARTICLE_PAGE_BYTES / 1_000_000) " MB, when a reader asks for its text, or for "
                     "each new article of a feed that is marked for that. We keep that text, unless the page says noindex or noarchive." }
            }
            li { @if boldest.icons { "Your site's icon, once in " (span(ICON_REMEMBERED)) "." } @else { "We do not fetch icons." } }
            li { @if policy.private_sources { "A feed behind a password, only with the credentials that its own subscriber gave us." }
                 @else { "We never log in." } " We send no cookies." }
            @if policy.guess_feeds { li { "When a person adds your site and it names no feed, we try up to six usual paths, such as /feed." } }
            @if config.websub.enabled { li { "If your feed names a WebSub hub, we subscribe there and poll less." } }
        }

        h2 { "What we keep" }
        p { "Each article's title, link, date, author and image address, and "
            @if policy.store_content { "the text that your feed carries. " }
            @else { "a summary of at most " (SHORT_SUMMARY_CHARS) " characters. "
                @if facts.text_remains { "We store no new articles' text, but still hold some from an earlier time. " }
                @else { "We never store the article's text. " } }
            "It is deleted once it is " (span(config.storage.keep.0)) " old and your feed no longer lists it." }
        @if config.stories.enabled {
            p { "We group headlines about one event, and give a three-point brief with links to its sources."
                @if config.stories.endpoint.is_some() { " A language model is given the titles and summaries to write it." } }
            p { "To keep your words out of briefs and away from any model, put " code { "Content-Signal: ai-input=no" }
                " in your robots.txt, put " code { "noai" } " in a robots meta tag or an X-Robots-Tag header, or write to us. "
                "You are still listed, and linked, among a story's sources." }
        }
        @if config.bot.no_ai_training { p { "Nothing that we read is used to train AI models." } }

        h2 { "How often" }
        ul {
            li { "A feed is checked at most once in " (span(policy.interval.0))
                 @if policy.max_interval > policy.interval { ", and a quiet one as seldom as once in " (span(policy.max_interval.0)) }
                 ". We send back your ETag and Last-Modified, so an unchanged feed costs you a 304." }
            li { "A person can ask for one feed to be checked sooner, or fetched whole. That request keeps the gaps below, and any wait that you have asked for." }
            li { "One request at a time. We leave " (span(policy.page_gap.0)) " after any answer, and "
                 (span(policy.feed_gap.0)) " between two feeds." }
            @if config.most_parallel() > 1 {
                li { "A few sites have allowed us up to " (config.most_parallel()) " requests at a time, each with those gaps. "
                     "A Crawl-delay or a refusal brings that back to one." }
            }
            li { "Requests to different hosts under one domain start at least " (span(boldest.platform_gap.0)) " apart." }
            @if boldest.pages != Pages::Never { li { "At most " (policy.pages_per_round) " pages in " (span(policy.interval.0)) "." } }
            li { @if policy.quick_add {
                "When a person adds a feed and is waiting, those few requests skip Crawl-delay, and the icon is fetched "
                "unless a group that names us forbids it."
            } @else { "Adding a new feed follows the same rules." } }
            @if facts.has_quicker_hosts {
                li { "A few sites have a quicker pace, set by hand. At its quickest, that is a feed once in " (span(boldest.interval.0)) ", "
                     (span(boldest.page_gap.0)) " after any answer, " (span(boldest.feed_gap.0)) " between two feeds, and "
                     (boldest.pages_per_round) " pages in that time." }
            }
        }

        h2 { "How we back off" }
        ul {
            li { "A 429 pauses all our requests to you for your Retry-After (" (span(LONGEST_PAUSE)) " at most), or else for "
                 (span(REFUSAL_PAUSE.first)) ", doubling to " (span(REFUSAL_PAUSE.cap)) ". We also slow down, by up to "
                 (1 << MOST_DOUBLINGS) " times." }
            li { "If the 429 is for one person's private feed, or for an address that a person has only typed in, that address waits. "
                 "The rest pauses for " (span(LONGEST_PERSONAL_PAUSE)) " at most." }
            li { "When " (REFUSING_HOSTS) " hosts under one domain, and half of its answers, say 429, we pause and slow the whole domain, for "
                 (span(LONGEST_PLATFORM_PAUSE)) " at most at a time." }
            @if policy.slow_on_403 { li { "A 403 for a feed counts as a 429. One for a page pauses and slows our page requests." } }
            li { "On a 429 or 503, we keep Retry-After for that feed for up to " (span(LONGEST_RETRY_AFTER)) "." }
            li { "A failing feed waits " (span(SOURCE_BACKOFF.first)) ", doubling to " (span(SOURCE_BACKOFF.cap)) ". A 410 ends our visits to it." }
            li { "When " (DOWN_AFTER) " of your feeds fail in a row, we pause for " (span(DOWN_PAUSE.first)) ", doubling to " (span(DOWN_PAUSE.cap)) "." }
            @if boldest.pages != Pages::Never { li { "A missing page is left alone for " (span(FAILURE_REMEMBERED)) "." } }
        }

        h2 { "How we read robots.txt" }
        ul {
            li { "As RFC 9309 says. Groups that name " code { (name) } " apply, and otherwise the " code { "*" } " group." }
            li { @match policy.robots_for_feeds {
                RobotsForFeeds::All => "Those rules cover all that we fetch, feeds included.",
                RobotsForFeeds::Named => "The * group covers pages, sitemaps and icons. It does not stop a feed, because a person subscribed to it. A group that names us does.",
            } }
            li { "We obey Crawl-delay and Request-rate up to " (span(LONGEST_DELAY)) "."
                 @if let Some(cap) = policy.feed_delay_cap.0 { " Feeds wait at most " (span(cap)) " of it." } }
            li { @match policy.robots_unreachable {
                RobotsUnreachable::Allow => "While robots.txt cannot be reached, we go by the last copy that we have.",
                RobotsUnreachable::Deny => "While robots.txt cannot be reached, we fetch nothing.",
            } " We ask for it again after " (span(ROBOTS_RETRY.first)) ", doubling to " (span(ROBOTS_RETRY.cap)) "." }
        }

        h2 { "How to know that it is us" }
        ul {
            li { @if let Some(directory) = &facts.directory { "Every request is signed (Web Bot Auth, RFC 9421). Our keys are at " (directory) "." }
                 @else { "Our requests are not signed." } }
            @if let Some(addresses) = &facts.addresses { li { "They come from these addresses: " (addresses) "." } }
            li { @if policy.ipv4_only { "We connect over IPv4 only." } @else { "We connect over IPv4 or IPv6." } }
        }
    }
}
