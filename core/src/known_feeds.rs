//! The feeds of sites whose pages do not name them, or that would rather not be asked for a page.

use url::Url;

use crate::urls;

/// A host, the form of a page's address there, and that of its feed. `{}` stands for a name.
const KNOWN_FEEDS: [(&str, &str, &str); 6] = [
    ("youtube.com", "/channel/{}", "https://www.youtube.com/feeds/videos.xml?channel_id={}"),
    ("youtube.com", "/user/{}", "https://www.youtube.com/feeds/videos.xml?user={}"),
    ("youtube.com", "/playlist?list={}", "https://www.youtube.com/feeds/videos.xml?playlist_id={}"),
    ("reddit.com", "/r/{}", "https://www.reddit.com/r/{}/.rss"),
    ("reddit.com", "/user/{}", "https://www.reddit.com/user/{}/.rss"),
    ("github.com", "/{}/{}", "https://github.com/{}/{}/releases.atom"),
];

/// These may follow a page's address without making it another's.
const TABS: [&str; 6] = ["/videos", "/featured", "/playlists", "/streams", "/releases", ".git"];
/// At GitHub, these are not the owners of repositories.
const NO_NAMES: [&str; 7] = ["orgs", "topics", "collections", "sponsors", "marketplace", "settings", "features"];

/// What a person has pasted, or the address of its feed if that is known.
pub fn feed_or_same(pasted: &str) -> String {
    feed_of(pasted).unwrap_or_else(|| pasted.into())
}

pub fn feed_of(pasted: &str) -> Option<String> {
    if let Some((name, server)) = pasted.trim().strip_prefix('@').and_then(|account| account.split_once('@')) {
        return (is_name(name) && is_name(server)).then(|| format!("https://{server}/@{name}.rss"));
    }
    let page = urls::typed(pasted).ok().filter(|page| page.username().is_empty())?;
    let host = urls::host_name(&page);
    let host = ["m.", "old.", "music."].iter().find_map(|start| host.strip_prefix(start)).unwrap_or(host);
    KNOWN_FEEDS.iter().filter(|(known, ..)| *known == host).find_map(|(_, form, feed)| {
        let names = names_in(&page, form).filter(|names| names.iter().all(|name| is_name(name)))?;
        let is_feed_already = urls::is_named_like_a_feed(&page);
        let fill = |feed: String, name: &String| feed.replacen("{}", name, 1);
        (!is_feed_already && !NO_NAMES.contains(&names[0].as_str())).then(|| names.iter().fold(feed.to_string(), fill))
    })
}

fn names_in(page: &Url, form: &str) -> Option<Vec<String>> {
    let path = page.path().trim_end_matches('/');
    if let Some((wanted_path, parameter)) = form.strip_suffix("={}").and_then(|form| form.split_once('?')) {
        if path != wanted_path {
            return None;
        }
        let (_, name) = page.query_pairs().find(|(key, _)| key == parameter)?;
        return Some(vec![name.into()]);
    }
    let wanted = Vec::from_iter(form.split('/'));
    let paths = TABS.iter().filter_map(|tab| path.strip_suffix(tab)).chain([path]);
    let parts = paths.map(|path| Vec::from_iter(path.split('/'))).find(|parts| parts.len() == wanted.len())?;
    let pairs = || wanted.iter().zip(&parts);
    let fits = pairs().all(|(wanted, part)| *wanted == "{}" || wanted == part);
    fits.then(|| pairs().filter(|(wanted, _)| **wanted == "{}").map(|(_, name)| name.to_string()).collect())
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || matches!(c, '-' | '_' | '.' | '+'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pasted_page_stands_for_its_known_feed() {
        for (pasted, feed) in [
            ("m.youtube.com/channel/UC1/videos?si=x", "https://www.youtube.com/feeds/videos.xml?channel_id=UC1"),
            ("https://www.youtube.com/user/vapur/", "https://www.youtube.com/feeds/videos.xml?user=vapur"),
            ("youtube.com/playlist?si=x&list=PL-1", "https://www.youtube.com/feeds/videos.xml?playlist_id=PL-1"),
            ("https://old.reddit.com/r/rust/", "https://www.reddit.com/r/rust/.rss"),
            ("github.com/ada/ferry.js.git", "https://github.com/ada/ferry.js/releases.atom"),
            ("github.com/ada/videos", "https://github.com/ada/videos/releases.atom"),
            (" @ada@social.test", "https://social.test/@ada.rss"),
        ] {
            assert_eq!(feed_of(pasted).as_deref(), Some(feed), "{pasted}");
        }
        for other in [
            "reddit.com/r/rust.rss",
            "github.com/ada/ferry/commits.atom",
            "github.com/topics/rust",
            "notyoutube.com/channel/UC1",
            "@ada@evil.test/x",
        ] {
            assert_eq!(feed_of(other), None, "{other}");
        }
    }
}
