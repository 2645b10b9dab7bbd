//! Seeded sites that publish, stall, redirect, refuse, change their robots.txt and go down.

use std::time::Duration;

use fastrand::Rng;
use kibar_core::time::{DAY, HOUR, MINUTE, Time};

use crate::tests::web::{Reply, feed, page};

/// A feed lists this many of its latest posts.
pub const WINDOW: usize = 20;
/// This site has more feeds than its gap leaves room for.
pub const CROWDED: usize = 1;

/// Every second site is on one of two platforms.
pub fn platform_of(site: usize) -> Option<usize> {
    site.is_multiple_of(2).then_some(site / 2 % 2)
}

pub fn host_of(site: usize) -> String {
    platform_of(site).map_or(format!("{site}.test"), |platform| format!("{site}.platform{platform}.test"))
}

/// What is wrong with a feed for good.
#[derive(Clone, Copy, PartialEq)]
pub enum Defect {
    Broken,
    /// It is private, and its site refuses that one user.
    Refused,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RobotsFile {
    Missing,
    Delay(u64),
    NoPages,
    NoCrawlers,
    NotKibar,
}

#[derive(Clone, Copy, PartialEq)]
enum Trouble {
    Down,
    Stall,
    Garbage,
    /// Its feeds break off halfway, under their usual ETag.
    Cut,
    Empty,
    BrokenRobots,
    Status(u16, Option<u64>),
}

/// How a feed makes its posts hard to tell apart, or hard to ask for conditionally.
#[derive(Clone, Copy, PartialEq)]
enum Quirk {
    /// It lists only its latest post, always at one link.
    LatestLink,
    /// It lists each post twice, under guids that keep changing.
    ListsTwice,
    /// Its headlines and links change with each new post.
    Rewrites,
    /// It matches its Last-Modified, but never its ETag.
    Apache,
}

pub struct Feed {
    pub posts: Vec<Time>,
    /// It is served by the next site, behind this status.
    moved: Option<u16>,
    pub gone_at: Option<Time>,
    is_sitemap: bool,
    quirk: Option<Quirk>,
    pub defect: Option<Defect>,
}

pub struct Site {
    pub feeds: Vec<Feed>,
    /// Each from its time on.
    robots: Vec<(Time, RobotsFile)>,
    troubles: Vec<(Time, Time, Trouble)>,
}

pub struct Sites(pub Vec<Site>);

/// An answer, with what a site's own log could say of it.
pub struct Answer {
    pub reply: Reply,
    pub robots: Option<RobotsFile>,
    /// The site, the feed and the posts in its body.
    pub posts: Option<(usize, usize, std::ops::Range<usize>)>,
    pub is_cut: bool,
    /// Whether a temporary redirect has led here.
    pub is_temporary: bool,
}

/// What a request says about the copy that the node has.
#[derive(Clone, Copy)]
pub struct Conditions<'a> {
    pub etag: Option<&'a str>,
    pub date: Option<&'a str>,
}

impl Answer {
    fn plain(reply: Reply) -> Self {
        Self { reply, robots: None, posts: None, is_cut: false, is_temporary: false }
    }
}

impl Feed {
    /// Post number `n` of `count`. Its description is its true address, whatever its link is.
    fn item(&self, address: &str, n: usize, count: usize) -> String {
        let date = self.posts[n];
        let item = |guid: String, title: String, link: &str| {
            format!(
                "<item>{guid}<title>{title}</title><link>{link}</link><pubDate>{date}</pubDate><description>{address}</description></item>"
            )
        };
        let guid = |number: usize| format!("<guid>{n}#{number}</guid>");
        let folder = address.rsplit_once('/').unwrap().0;
        match self.quirk {
            _ if self.is_sitemap => format!("<url><loc>{address}</loc><lastmod>{date}</lastmod></url>"),
            Some(Quirk::LatestLink) => item(guid(0), n.to_string(), &format!("{folder}/latest")),
            Some(Quirk::ListsTwice) => {
                [count, count + 1].map(|place| item(guid(place), n.to_string(), address)).concat()
            }
            Some(Quirk::Rewrites) if date.secs() % 86_400 > 0 => {
                item(String::new(), format!("{n}, as of {count}"), &format!("{folder}/{count}/{n}"))
            }
            _ => item(String::new(), n.to_string(), address),
        }
    }
}

pub fn moment(random: &mut Rng, from: Time, to: Time) -> Time {
    from + to.since(from).mul_f64(random.f64())
}

impl Site {
    /// A healthy site with one feed.
    pub fn calm(posts: Vec<Time>) -> Self {
        Self {
            feeds: vec![Feed { posts, moved: None, gone_at: None, is_sitemap: false, quirk: None, defect: None }],
            robots: Vec::new(),
            troubles: Vec::new(),
        }
    }

    /// A site that posts and misbehaves between `start` and `end`.
    fn random(random: &mut Rng, feeds: usize, start: Time, end: Time) -> Self {
        let days = end.since(start).div_duration_f64(DAY);
        let feeds = (0..feeds).map(|_| {
            let count = (days * 0.2 * 100_f64.powf(random.f64())) as usize;
            let mut posts: Vec<_> = (0..count).map(|_| moment(random, start, end)).collect();
            // Some begin with a burst, which is more than a round has room for.
            posts.extend((0..if random.u8(..8) == 0 { WINDOW } else { 0 }).map(|_| start));
            posts.sort();
            let moved = [Some(301), Some(302)].get(random.usize(..20)).copied().flatten();
            Feed {
                posts,
                moved,
                gone_at: (random.u8(..30) == 0).then(|| moment(random, start, end)),
                is_sitemap: random.u8(..8) == 0,
                quirk: [Quirk::LatestLink, Quirk::ListsTwice, Quirk::Rewrites, Quirk::Apache]
                    .get(random.usize(..10))
                    .copied(),
                defect: [Defect::Broken, Defect::Broken, Defect::Refused].get(random.usize(..20)).copied(),
            }
        });
        let feeds = feeds.collect();
        let files = [
            RobotsFile::Missing,
            RobotsFile::Delay(5),
            RobotsFile::Delay(120),
            RobotsFile::NoPages,
            RobotsFile::NoCrawlers,
            RobotsFile::NotKibar,
        ];
        let mut robots: Vec<_> = (0..random.u8(..4))
            .map(|n| (if n == 0 { start } else { moment(random, start, end) }, files[random.usize(..6)]))
            .collect();
        robots.sort_by_key(|(at, _)| *at);
        let troubles = (0..random.usize(..=days as usize / 3 + 2)).map(|_| {
            let retry_after = random.bool().then(|| random.u64(1..7200));
            let statuses = [500, 429, 503, 403]
                .map(|status| Trouble::Status(status, if matches!(status, 429 | 503) { retry_after } else { None }));
            let others =
                [Trouble::Down, Trouble::Stall, Trouble::Garbage, Trouble::BrokenRobots, Trouble::Cut, Trouble::Empty];
            let kinds = [&others[..], &statuses].concat();
            let from = moment(random, start, end);
            (from, moment(random, from + MINUTE, from + 20 * HOUR).min(end), kinds[random.usize(..kinds.len())])
        });
        Self { feeds, robots, troubles: troubles.collect() }
    }

    pub fn robots_at(&self, now: Time) -> RobotsFile {
        self.robots.iter().rfind(|(from, _)| *from <= now).map_or(RobotsFile::Missing, |(_, file)| *file)
    }
}

impl Sites {
    /// Most sites have one feed, and a few have many. Each platform is down once, and refuses everything once.
    pub fn random(random: &mut Rng, count: usize, start: Time, end: Time) -> Self {
        let mut outage = |trouble| {
            let from = moment(random, start, end);
            (from, moment(random, from, from + 6 * HOUR).min(end), trouble)
        };
        let outages = [(); 2].map(|()| [Trouble::Down, Trouble::Status(429, None)].map(&mut outage));
        let sites = (0..count).map(|number| {
            let feeds = if number == CROWDED { 12 } else { random.f64().max(0.001).powf(-0.55) as usize };
            let mut site = Site::random(random, feeds, start, end);
            site.troubles.extend(platform_of(number).into_iter().flat_map(|platform| outages[platform]));
            if number == CROWDED {
                site.troubles.clear();
                site.robots.clear();
            }
            site
        });
        Self(sites.collect())
    }

    /// Leaves the feeds' defects as the only trouble, and gives the first site many of them.
    pub fn with_defects_alone(mut self) -> Self {
        let quiet = |defect| Feed { defect, ..Site::calm(Vec::new()).feeds.remove(0) };
        self.0[0]
            .feeds
            .extend([Some(Defect::Broken); 8].into_iter().chain([Some(Defect::Refused), None, None]).map(quiet));
        for site in &mut self.0 {
            site.troubles.clear();
            site.robots.clear();
        }
        self
    }

    /// Each feed with its URL.
    pub fn feeds(&self) -> impl Iterator<Item = (String, &Feed)> {
        (0..).zip(&self.0).flat_map(|(site, this)| {
            (0..).zip(&this.feeds).map(move |(n, feed)| {
                let file = match feed.defect {
                    Some(Defect::Refused) => "private/rss",
                    _ if feed.is_sitemap => "sitemap.xml",
                    _ => "rss",
                };
                (format!("http://{}/feed/{site}/{n}/{file}", host_of(site)), feed)
            })
        })
    }

    /// The sites that a poll of this feed passes through.
    pub fn route(&self, site: usize, feed: usize) -> impl Iterator<Item = usize> {
        [Some(site), self.0[site].feeds[feed].moved.map(|_| (site + 1) % self.0.len())].into_iter().flatten()
    }

    pub fn answer(&self, site: usize, path: &str, conditions: Conditions, now: Time) -> Answer {
        let plain = Answer::plain;
        let parts: Vec<_> = path.split('/').skip(1).collect();
        let trouble = self.0[site]
            .troubles
            .iter()
            .find(|(from, to, _)| (*from..*to).contains(&now))
            .map(|(.., trouble)| *trouble);
        match (trouble, &parts[..]) {
            (Some(Trouble::Down), _) => plain(Reply::down()),
            (Some(Trouble::Stall), _) => plain(Reply::status(0).taking(HOUR)),
            (Some(Trouble::BrokenRobots), ["robots.txt"]) => plain(Reply::status(500)),
            (_, ["robots.txt"]) => {
                let file = self.0[site].robots_at(now);
                let reply = match file {
                    RobotsFile::Missing => Reply::status(404),
                    RobotsFile::Delay(seconds) => Reply::ok(format!(
                        "User-agent: *\nCrawl-delay: {seconds}\nUser-agent: Other\nCrawl-delay: 600000"
                    )),
                    RobotsFile::NoPages => Reply::ok("User-agent: *\nDisallow: /post/"),
                    RobotsFile::NoCrawlers => Reply::ok("User-agent: *\nDisallow: /"),
                    RobotsFile::NotKibar => Reply::ok("User-agent: *\nAllow: /\n\nUser-agent: KIBAR\nDisallow: /"),
                };
                Answer { robots: Some(file), ..plain(reply) }
            }
            (_, [.., "private", _]) => plain(Reply::status(429).with("retry-after", 20 * 3600)),
            (Some(Trouble::Status(status, None)), _) => plain(Reply::status(status)),
            (Some(Trouble::Status(status, Some(seconds))), _) => {
                plain(Reply::status(status).with("retry-after", seconds))
            }
            (Some(Trouble::Garbage), ["feed", ..]) => plain(page("<title>Just a moment</title>")),
            (_, ["feed", owner, number, _]) => {
                let (owner, number) = (owner.parse::<usize>().unwrap(), number.parse::<usize>().unwrap());
                let this = &self.0[owner].feeds[number];
                let answer = match this.moved {
                    _ if this.defect == Some(Defect::Broken) => plain(Reply::status(500)),
                    Some(status) if site == owner => {
                        plain(Reply::redirect(status, &format!("http://{}{path}", host_of((site + 1) % self.0.len()))))
                    }
                    _ if this.gone_at.is_some_and(|at| at <= now) => plain(Reply::status(410)),
                    _ if trouble == Some(Trouble::Empty) && !this.is_sitemap => {
                        Answer { posts: Some((owner, number, 0..0)), ..plain(feed("").with("etag", "empty")) }
                    }
                    _ => self.poll((owner, number), conditions, trouble == Some(Trouble::Cut), now),
                };
                Answer { is_temporary: this.moved == Some(302), ..answer }
            }
            (_, ["post", .., number]) if !number.ends_with('7') => {
                plain(page("<meta property='og:image' content='/a.jpg'>").taking(Duration::from_millis(700)))
            }
            (_, ["favicon.ico"]) if site.is_multiple_of(2) => plain(Reply::ok(*b"GIF89a\x01\0\x01\0")),
            _ => plain(Reply::status(404)),
        }
    }

    fn poll(&self, (owner, number): (usize, usize), conditions: Conditions, may_cut: bool, now: Time) -> Answer {
        let this = &self.0[owner].feeds[number];
        let count = this.posts.partition_point(|at| *at <= now);
        let version = count.to_string();
        let is_apache = this.quirk == Some(Quirk::Apache);
        if conditions.etag.or(conditions.date) == Some(&version) {
            return Answer::plain(Reply::status(304));
        }
        let window = if this.quirk == Some(Quirk::LatestLink) && !this.is_sitemap { 1 } else { WINDOW };
        let mut listed = count.saturating_sub(window)..count;
        // A post that is rewritten in a document that breaks off may double, which the rule prefers to a loss.
        let is_cut = may_cut && listed.len() > 1 && this.quirk != Some(Quirk::Rewrites);
        if is_cut {
            listed.end -= listed.len() / 2;
        }
        let address = |n| format!("http://{}/post/{number}/{n}", host_of(owner));
        let items: String = listed.clone().map(|n| this.item(&address(n), n, count)).collect();
        let archive = "<url><loc>/archive</loc><lastmod>1999-01-01</lastmod></url>";
        let mut reply =
            if this.is_sitemap { Reply::ok(format!("<urlset>{archive}{items}</urlset>")) } else { feed(&items) };
        if is_cut {
            reply.body.truncate(reply.body.len() - 4);
        }
        let reply = if is_apache {
            reply.with("etag", format!("{count}-gzip")).with("last-modified", count)
        } else {
            reply.with("etag", count)
        };
        Answer { posts: Some((owner, number, listed)), is_cut, ..Answer::plain(reply) }
    }
}
