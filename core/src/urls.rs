//! URLs as people type them and as sites publish them.

use std::borrow::Cow;

use url::{Position, Url};

use crate::limits::{BASE_BYTES, URL_BYTES};
use crate::text::digest;

/// The **host** rule: the lower-case name less a leading `www.`, whatever the scheme and port.
pub fn host_name(url: &Url) -> &str {
    let name = url.host_str().unwrap_or_default().trim_end_matches('.');
    name.strip_prefix("www.").filter(|rest| rest.contains('.')).unwrap_or(name)
}

/// A name as its owner spells it, if that differs from its punycode.
pub fn in_unicode(name: &str) -> Option<String> {
    name.contains("xn--").then(|| url::quirks::domain_to_unicode(name)).filter(|name| !name.is_empty())
}

/// Whether `name` is `site` or one of its subdomains.
pub fn is_within(name: &str, site: &str) -> bool {
    name.strip_suffix(site).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

/// The name and each site that it lies within, like `a.news.test`, `news.test` and `test`.
pub fn sites_of(name: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(name), |name| Some(name.split_once('.')?.1))
}

/// The name in a pattern like `*.site`. A plain name stays as it is.
pub fn without_wildcard(pattern: &str) -> &str {
    pattern.trim_start_matches("*.")
}

/// The actors that own a name under some `shared` setting or other: its own, and those of the sites above it.
pub fn possible_owners(name: &str) -> impl Iterator<Item = String> {
    sites_of(name).map(|site| format!("*.{site}")).chain([name.to_owned()])
}

/// Whether a host is the one that `pattern` names, or with `*.site` lies within that site.
pub fn fits(host: &str, pattern: &str) -> bool {
    pattern.strip_prefix("*.").map_or(pattern == host, |site| is_within(host, site))
}

/// The registrable domain of a name, like `news.com.tr` for `spor.news.com.tr`, and whether
/// its suffix is a real one. This is the one call into the suffix list, which is slow to compile at each use.
#[inline(never)]
pub(crate) fn registrable(name: &str) -> Option<(&str, bool)> {
    let domain = psl::domain(name.as_bytes())?;
    Some((name.get(name.len() - domain.as_bytes().len()..)?, domain.suffix().is_known()))
}

/// Whether a name is more than an ending like `com` or `com.tr`.
pub fn is_one_site(name: &str) -> bool {
    name.starts_with('[') || crate::sites::is_within_one_shard(&format!("*.{name}"))
}

/// The domain that a URL's site has registered, or its address.
pub(crate) fn owners_domain(url: &Url) -> &str {
    let host = host_name(url);
    url.domain().and_then(|_| registrable(host)).map_or(host, |(domain, _)| domain)
}

/// The scheme, name and port, which is what a robots.txt speaks for.
pub fn origin(url: &Url) -> String {
    [url.scheme(), "://", &url[Position::BeforeHost..Position::AfterPort]].concat()
}

/// Whether two URLs differ in no more than their scheme and `www.`.
pub(crate) fn is_same_place(a: &Url, b: &Url) -> bool {
    host_name(a) == host_name(b) && a[Position::AfterHost..] == b[Position::AfterHost..]
}

/// Whether the credentials for one URL may go to another: within their origin, or from http to https on their host.
pub fn keeps_credentials(from: &Url, to: &Url) -> bool {
    let is_upgrade = from.scheme() == "http" && to.scheme() == "https" && host_name(from) == host_name(to);
    is_upgrade || from.origin() == to.origin()
}

/// The URL with this path on the same origin.
pub fn on_origin(url: &Url, path: &str) -> Url {
    let mut url = bare(url.clone());
    url.set_path(path);
    url.set_query(None);
    url
}

/// The URL without the parts that are never sent: credentials and the fragment.
pub fn bare(mut url: Url) -> Url {
    url.set_fragment(None);
    // These fail only for a URL without a host, which has no credentials either.
    let _ = (url.set_password(None), url.set_username(""));
    url
}

/// The URL as logs, the journal and exports may show it.
pub fn shown(url: &Url, private: bool) -> String {
    if private { format!("{}/[private]", origin(url)) } else { url.to_string() }
}

/// A link from a site, made absolute, if it is a web address within the limit.
pub fn resolve(base: &Url, link: &str) -> Option<Url> {
    let link = link.trim();
    if link.is_empty() || link.len() > URL_BYTES {
        return None;
    }
    let with_scheme = match link.strip_prefix("feed:") {
        Some(_) => typed(link).ok(),
        None => link.starts_with("www.").then(|| base.join(&format!("//{link}")).ok()).flatten(),
    };
    with_scheme.or_else(|| base.join(link).ok()).filter(|url| is_web(url) && url.as_str().len() <= URL_BYTES)
}

/// As [`resolve`], but a link that is absolute already stays as it is written, which spares parsing it.
pub(crate) fn absolute<'a>(base: &Url, link: &'a str) -> Option<Cow<'a, str>> {
    if has_web_scheme(link) && link.len() <= URL_BYTES && !link.contains(|c: char| c.is_ascii_whitespace()) {
        return Some(link.into());
    }
    resolve(base, link).map(|url| String::from(url).into())
}

/// Whether text begins with `http://` or `https://`, in any case.
pub(crate) fn has_web_scheme(text: &str) -> bool {
    ["http://", "https://"].iter().any(|start| text.get(..start.len()).is_some_and(|it| it.eq_ignore_ascii_case(start)))
}

/// The URL as a base for links. Every relative link grows by its base, so a long one counts as its origin.
pub(crate) fn as_base(url: &Url) -> Url {
    if url.as_str().len() > BASE_BYTES { on_origin(url, "/") } else { bare(url.clone()) }
}

fn is_web(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

/// A URL as a person gives it: `feed://` is understood, and no scheme means HTTPS. Credentials stay in it.
pub fn typed(text: &str) -> Result<Url, String> {
    let text = text.trim().trim_matches(['"', '\'', '<', '>']);
    if text.len() > URL_BYTES {
        return Err(format!("the URL is longer than {URL_BYTES} bytes"));
    }
    if text.contains(char::is_whitespace) {
        return Err("this is not a URL: it holds a space, which a URL writes as %20".into());
    }
    let after = |prefix: &str| text.get(..prefix.len())?.eq_ignore_ascii_case(prefix).then(|| &text[prefix.len()..]);
    let has_scheme = |text: &str| text.split(['?', '#']).next().is_some_and(|start| start.contains("://"));
    let spelled = match after("feed://").or_else(|| after("feed:")) {
        Some(rest) if has_scheme(rest) => rest.to_owned(),
        Some(rest) => format!("http://{rest}"),
        None if has_scheme(text) => text.to_owned(),
        None => {
            let rest = text.strip_prefix("//").unwrap_or(text);
            let authority = rest.split(['/', '?']).next().unwrap_or_default();
            let named = authority.trim_matches('.').contains('.') || authority.starts_with("localhost");
            if !(named || authority.starts_with('[')) || authority.contains('@') {
                return Err("this is not a URL; write it like https://example.com/feed".into());
            }
            format!("{}://{rest}", if authority.ends_with(":80") { "http" } else { "https" })
        }
    };
    let mut url = Url::parse(&spelled).map_err(|error| format!("this is not a URL: {error}"))?;
    if !is_web(&url) {
        return Err(format!("only http and https are fetched, not {}", url.scheme()));
    }
    url.set_fragment(None);
    Ok(url)
}

/// A host as a person names it: in any case or script, with `www.`, or as a whole URL.
pub fn typed_host(text: &str) -> Result<String, String> {
    let (wildcard, name) = text.trim().strip_prefix("*.").map_or(("", text.trim()), |name| ("*.", name));
    let url = Url::parse(&if name.contains("://") { name.to_owned() } else { format!("http://{name}") }).ok();
    let name =
        url.as_ref().map(host_name).filter(|name| !name.is_empty() && !name.contains('*') && !name.starts_with('.'));
    name.map(|name| format!("{wildcard}{name}")).ok_or_else(|| format!("{text:?} is not a host name"))
}

fn has_extension(url: &str, extensions: &str) -> bool {
    let extension = url.split(['?', '#']).next().and_then(|path| path.rsplit('.').next()).unwrap_or_default();
    extensions.split(' ').any(|known| known.eq_ignore_ascii_case(extension))
}

pub(crate) fn is_named_like_sound_or_video(url: &str) -> bool {
    has_extension(url, "mp3 mp4 m4a m4v mov ogg opus webm flv swf m3u8")
}

pub(crate) fn is_named_like_a_flash_player(url: &str) -> bool {
    has_extension(url, "swf")
}

pub(crate) fn is_named_like_a_picture(url: &str) -> bool {
    has_extension(url, "jpg jpeg png gif webp avif")
}

pub(crate) fn is_named_like_a_feed(url: &Url) -> bool {
    let file = url.path().trim_end_matches('/').rsplit('/').next().unwrap_or_default();
    has_extension(file, "xml rss atom rdf feed rss2")
        || url.query_pairs().any(|(name, _)| name == "feed")
        || host_name(url).ends_with(".feedburner.com")
}

pub fn is_home_page(url: &Url) -> bool {
    url.path() == "/" && url.query().is_none()
}

pub(crate) fn is_tracking(parameter: &str) -> bool {
    const PREFIXES: [&str; 7] = ["utm_", "mtm_", "pk_", "mc_", "at_", "ns_", "wt_"];
    const NAMES: [&str; 17] = [
        "fbclid", "gclid", "dclid", "gbraid", "wbraid", "msclkid", "yclid", "twclid", "igshid", "xtor", "ocid",
        "cmpid", "ncid", "mkt_tok", "_hsenc", "_hsmi", "_ga",
    ];
    let parameter = parameter.to_ascii_lowercase();
    let (name, value) = parameter.split_once('=').unwrap_or((&parameter, ""));
    NAMES.contains(&name)
        || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || matches!(name, "ref" | "source" | "src" | "from") && (value.starts_with("rss") || value == "feed")
}

fn key(url: &Url, fragment: Option<&str>) -> u64 {
    let mut key = format!("{}{}", host_name(url), &url[Position::AfterHost..Position::AfterPath]);
    let parameters = url.query().unwrap_or_default().split('&').chain(fragment);
    for parameter in parameters.filter(|parameter| !parameter.is_empty() && !is_tracking(parameter)) {
        key.extend(["&", parameter]);
    }
    digest(key)
}

/// Equal for two links to one article, whatever their scheme, `www.` and tracking parameters.
pub(crate) fn link_key(url: &Url) -> u64 {
    key(url, url.fragment())
}

/// As [`link_key`], but equal for all the anchors of one page.
pub fn page_key(url: &Url) -> u64 {
    key(url, None)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(text: &str) -> Url {
        Url::parse(text).unwrap()
    }

    #[test]
    fn host_is_the_name_less_www_in_punycode() {
        assert_eq!(host_name(&url("https://WWW.Örnek.test.:8443/a")), "xn--rnek-4qa.test");
        assert_eq!(typed_host("WWW.Örnek.test").unwrap(), "xn--rnek-4qa.test");
        assert!(is_within("a.news.test", "news.test") && !is_within("fakenews.test", "news.test"));
    }

    #[test]
    fn typed_urls_are_completed_or_refused() {
        for (given, meant) in [
            ("feed://a.test/rss", "http://a.test/rss"),
            ("FEED:https://a.test/rss", "https://a.test/rss"),
            (" a.test:8080/rss?u=http://b.test#x ", "https://a.test:8080/rss?u=http://b.test"),
            ("\"HTTP://A.test/ş\"", "http://a.test/%C5%9F"),
        ] {
            assert_eq!(typed(given).unwrap().as_str(), meant);
        }
        for given in ["", "my feeds", "word", "ftp://a.test/", "file:///etc/passwd", "mailto:a@b.test", "./list.txt"] {
            assert!(typed(given).is_err(), "{given}");
        }
    }

    #[test]
    fn link_keys_ignore_tracking_and_keep_what_names_the_article() {
        let key = |text| link_key(&url(text));
        assert_eq!(key("http://www.a.test/p?id=1&utm_source=x&fbclid=9#xtor=RSS"), key("https://a.test/p?id=1"));
        assert_ne!(key("http://a.test/p?id=1"), key("http://a.test/p?id=2"));
        assert_ne!(key("http://a.test/log#v1"), key("http://a.test/log#v2"));
    }
}
