//! The last steps of the **discovery** rule: a site's sitemaps, and the paths where feeds usually are.

use url::Url;

use crate::model::fault::ErrorCode;
use crate::model::records::SourceKind;
use crate::parse::page::Offer;
use crate::politeness::robots::Robots;
use crate::urls;

/// How many of the feeds that a page names, or of the sitemaps that robots.txt names, are tried.
pub const CANDIDATES: usize = 3;
const USUAL_PATHS: [&str; 6] = ["/feed", "/rss.xml", "/atom.xml", "/feed.xml", "/index.xml", "/rss"];
/// For a blog that lives in a folder of its site.
const USUAL_PATHS_IN_A_FOLDER: [&str; 6] = ["feed", "rss.xml", "index.xml", "/feed", "/rss.xml", "/atom.xml"];

pub fn is_named_like_news(url: &Url) -> bool {
    ["news", "haber"].iter().any(|word| url.path().to_lowercase().contains(word))
}

/// The sitemaps that a page's robots.txt names, with those that look like news first.
pub fn sitemaps(page: &Url, robots: &Robots) -> Vec<Offer> {
    let mut links: Vec<Url> = robots.sitemaps.iter().filter_map(|link| urls::resolve(page, link)).collect();
    links.sort_by_key(|url| !is_named_like_news(url));
    links.into_iter().map(|url| Offer { url: urls::bare(url), title: None, kind: SourceKind::Sitemap }).collect()
}

/// The URLs that `guess_feeds` tries. Nobody has subscribed to them, so every rule of robots.txt holds for them.
pub fn guesses(page: &Url, robots: &Robots) -> Vec<Url> {
    let is_folder = page.path() != "/" && page.path().ends_with('/');
    let paths = if is_folder { USUAL_PATHS_IN_A_FOLDER } else { USUAL_PATHS };
    let is_allowed = |url: &Url| robots.forbidding(url).is_none();
    paths
        .into_iter()
        .filter_map(|path| urls::resolve(page, path))
        .filter(|url| url != page && is_allowed(url))
        .collect()
}

/// Whether a guess that ended so says only that there is no feed at its path. Any other trouble ends the guessing.
pub fn is_wrong_guess(code: ErrorCode) -> bool {
    use ErrorCode::*;
    matches!(code, NotFound | Gone | NotASource | Forbidden | NeedsCredentials | Redirects | Robots)
}
