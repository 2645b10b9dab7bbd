//! Each operation once: its route, its parameters (which are also the command's flags), and its work.

use clap::Args;
use kibar_actors::views::*;
use kibar_actors::{Engine, Error, Result, SourceFilter};
use kibar_core::config::{Period, Span};
use kibar_core::limits::API_PAGE;
use kibar_core::model::job::Sent;
use kibar_core::model::records::{Entry, SourceState, Story};
use kibar_core::parse::list::Listed;
use kibar_core::politeness::publisher::PublisherRequest;
use kibar_core::urls;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// A GET takes its parameters in the query, and a POST as JSON.
#[derive(PartialEq)]
pub enum Method {
    Get,
    Post,
}

pub trait Operation: Serialize + DeserializeOwned + JsonSchema + 'static {
    const METHOD: Method;
    const PATH: &str;
    type Reply: Serialize + DeserializeOwned + JsonSchema;

    async fn run(self, engine: &Engine) -> Result<Self::Reply>;
}

/// Something that is done for every operation, like adding its route.
pub trait Visitor {
    fn visit<O: Operation>(&mut self);
}

macro_rules! operations {
    ($(
        $(#[$doc:meta])*
        $method:ident $path:literal $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty,)* }
        -> $reply:ty = |$engine:ident| $work:expr;
    )+) => {
        $(
            $(#[$doc])*
            #[derive(Clone, Args, Serialize, Deserialize, JsonSchema)]
            #[serde(deny_unknown_fields)]
            #[group(skip)]
            pub struct $name { $($(#[$field_doc])* pub $field: $type,)* }

            impl Operation for $name {
                const METHOD: Method = Method::$method;
                const PATH: &str = $path;
                type Reply = $reply;

                async fn run(self, $engine: &Engine) -> Result<$reply> {
                    let Self { $($field,)* } = self;
                    $work
                }
            }
        )+

        pub fn visit_all(visitor: &mut impl Visitor) {
            $(visitor.visit::<$name>();)+
        }
    };
}

pub fn page_size(limit: Option<usize>, default: usize) -> Result<usize> {
    let limit = Some(limit.unwrap_or(default)).filter(|limit| (1..=API_PAGE).contains(limit));
    limit.ok_or_else(|| Error::Invalid(format!("`limit` must be from 1 to {API_PAGE}")))
}

const PAGE: usize = 100;

fn state(name: &str) -> std::result::Result<SourceState, serde_json::Error> {
    serde_json::from_value(name.into())
}

/// A list that fits in one page.
fn whole<T>(items: Vec<T>) -> Paged<T> {
    Paged { items, next: None }
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Tracing {
    pub host: String,
    pub tracing: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Verified {
    pub ok: bool,
    pub problems: Vec<String>,
}

operations! {
    /// Show the node's counts and health
    Get "/v1/status" ShowStatus {} -> Status = |engine| engine.health.status().await;

    /// List the sources
    Get "/v1/sources" ListSources {
        /// Only those in this state: new, active, failing, blocked, held or gone
        #[arg(long, value_parser = state)]
        state: Option<SourceState>,
        /// Only those that are failing, blocked, held or gone, or have a warning
        #[arg(long)] #[serde(default)]
        trouble: bool,
        /// Only those of this host; *.HOST takes in its subdomains
        #[arg(long)]
        host: Option<String>,
        /// Only those with this tag
        #[arg(long)]
        tag: Option<String>,
        /// Only those whose URL or title holds this text
        #[arg(long)]
        search: Option<String>,
        /// At most this many
        #[arg(long)]
        limit: Option<usize>,
        /// The `next` of the page before
        #[arg(skip)]
        after: Option<String>,
    } -> Paged<SourceView> = |engine| {
        engine.listings.sources(SourceFilter { state, in_trouble: trouble, host, tag, search }, after, page_size(limit, PAGE)?).await
    };

    /// List the hosts, with their pauses, pace and robots.txt
    Get "/v1/hosts" ListHosts {
        /// Only this host
        host: Option<String>,
        /// Only those that are paused or slowed
        #[arg(long)] #[serde(default)]
        trouble: bool,
        /// At most this many
        #[arg(long)]
        limit: Option<usize>,
        /// The `next` of the page before
        #[arg(skip)]
        after: Option<String>,
    } -> Paged<HostView> = |engine| match host {
        Some(host) => Ok(whole(vec![engine.hosts.get(&host).await?])),
        None => engine.hosts.list(trouble, after, page_size(limit, PAGE)?).await,
    };

    /// Lift a host's pause and slowdown, and its sources' Retry-After
    Post "/v1/hosts/reset" ResetHost { host: String, } -> HostView = |engine| engine.hosts.reset(&host).await;

    /// List entries: one source's with the newest first, or all with the latest change first
    Get "/v1/entries" ListEntries {
        /// Only those of this source, by its URL or id
        source: Option<String>,
        /// At most this many
        #[arg(long)]
        limit: Option<usize>,
        /// The `next` of the page before
        #[arg(skip)]
        after: Option<String>,
    } -> Paged<Entry> = |engine| engine.listings.entries(source, after, page_size(limit, PAGE)?).await;

    /// List the stories with their briefs, newest first
    Get "/v1/stories" ListStories {
        /// Only those that this many sites cover
        #[arg(long)]
        min_sites: Option<usize>,
        /// At most this many
        #[arg(long)]
        limit: Option<usize>,
        /// The `next` of the page before
        #[arg(skip)]
        after: Option<String>,
    } -> Paged<Story> = |engine| engine.listings.stories(min_sites.unwrap_or(0), after, page_size(limit, PAGE)?).await;

    /// Show what was sent to a host lately
    Get "/v1/requests" ListRequests {
        host: String,
        /// Only as far back as this, like 2h or 7d
        #[arg(long, value_name = "DURATION")] #[schemars(with = "Option<String>")]
        since: Option<Span>,
    } -> Paged<Sent> = |engine| engine.hosts.requests(&host, since.map(|since| since.0)).map(whole);

    /// Say whether a source or page will be fetched, when, and which rule decides it
    Get "/v1/why" Explain {
        /// A source's URL or id, or a page's URL
        url: String,
    } -> Why = |engine| engine.explainer.why(&url);

    /// Give the verdict of a site's robots.txt on a URL
    Get "/v1/robots" Robots {
        url: String,
        /// Another token than the bot's name
        agent: Option<String>,
        /// Read robots.txt again, and obey the new copy from now on
        #[serde(default)]
        fresh: bool,
    } -> RobotsVerdict = |engine| engine.inquiries.robots(&url, agent.as_deref(), fresh).await;

    /// Log every decision of one host's actor, on the running node
    Post "/v1/trace" Trace {
        host: String,
        /// Stop tracing it
        #[arg(long)] #[serde(default)]
        off: bool,
    } -> Tracing = |engine| Ok(Tracing { host: engine.hosts.trace(&host, !off)?, tracing: !off });

    /// Subscribe to sources without fetching them
    Post "/v1/import" Import {
        #[arg(skip)]
        sources: Vec<Listed>,
        /// On whose behalf
        #[serde(rename = "ref")]
        by: Option<String>,
    } -> Paged<Imported> = |engine| {
        page_size(Some(sources.len().max(1)), 0).map_err(|_| Error::Invalid(format!("an import has at most {API_PAGE} sources")))?;
        engine.subscriptions.import(sources, by).await.map(whole)
    };

    /// Fetch a feed now and subscribe to it; given a web page, find its feed
    Post "/v1/add" Add {
        url: String,
        /// On whose behalf: a source goes when its last ref does
        #[arg(long = "ref", value_name = "KEY")] #[serde(rename = "ref")]
        by: Option<String>,
        /// A tag for it; may be repeated
        #[arg(long = "tag", value_name = "TAG")] #[serde(default)]
        tags: Vec<String>,
        /// Keep its URL and credentials out of logs and exports
        #[arg(long)] #[serde(default)]
        private: bool,
        /// With `private`: lines of `Name: value`, `Bearer TOKEN` or `user:password`
        #[arg(skip)]
        auth: Option<String>,
    } -> Added = |engine| match (private, auth) {
        (false, Some(_)) => Err(Error::Invalid("`auth` needs `private`".into())),
        (_, auth) => engine.inquiries.add(&url, private.then(|| auth.unwrap_or_default()), tags, by).await,
    };

    /// Unsubscribe from a source and delete its entries
    Post "/v1/remove" Remove {
        /// Its URL or id
        source: String,
        /// Drop only this ref; the source stays while it has another
        #[arg(long = "ref", value_name = "KEY")] #[serde(rename = "ref")]
        by: Option<String>,
    } -> Removed = |engine| engine.subscriptions.remove(source, by).await;

    /// Poll a source at its host's next turn, even if it is backed off or gone
    Post "/v1/refresh" Refresh {
        /// Its URL or id
        source: String,
        /// Fetch it without validators, and read every item anew
        #[arg(long)] #[serde(default)]
        full: bool,
    } -> SourceView = |engine| engine.subscriptions.refresh(source, full).await;

    /// Vet a feed without subscribing to it
    Post "/v1/check" Check { url: String, } -> Checked = |engine| engine.inquiries.check(&url).await;

    /// Show a feed's newest entries without subscribing to it
    Post "/v1/preview" Preview { url: String, } -> Paged<Entry> = |engine| engine.inquiries.preview(&url).await.map(whole);

    /// List the publishers' requests
    Get "/v1/publishers" ListPublishers {} -> Paged<PublisherView> = |engine| Ok(whole(engine.publishers.list()));

    /// Never read this site
    Post "/v1/publishers/block" Block {
        host: String,
        /// Also delete the site's entries
        #[arg(long)] #[serde(default)]
        purge: bool,
        /// Who asked, and how
        #[arg(long)]
        note: Option<String>,
    } -> Paged<SourceView> = |engine| engine.publishers.apply(&host, PublisherRequest::Block, note, purge).await.map(whole);

    /// Come to this site less often
    Post "/v1/publishers/slow" Slow {
        host: String,
        /// The shortest time between polls of a source
        #[arg(long, value_name = "DURATION")] #[schemars(with = "String")]
        interval: Period,
        /// The shortest time between any two requests
        #[arg(long, value_name = "DURATION")] #[schemars(with = "Option<String>")]
        gap: Option<Span>,
        /// Who asked, and how
        #[arg(long)]
        note: Option<String>,
    } -> Paged<SourceView> = |engine| {
        engine.publishers.apply(&host, PublisherRequest::Slow { interval: Span(interval.0), gap }, note, false).await.map(whole)
    };

    /// Use only this feed of the site, and hold its other sources
    Post "/v1/publishers/prefer" Prefer {
        host: String,
        url: String,
        /// Who asked, and how
        #[arg(long)]
        note: Option<String>,
    } -> Paged<SourceView> = |engine| {
        let url = urls::typed(&url).map_err(Error::Invalid)?;
        engine.publishers.apply(&host, PublisherRequest::Prefer { url }, note, false).await.map(whole)
    };

    /// Lift all of a site's requests
    Post "/v1/publishers/clear" Clear {
        host: String,
        /// Why, for the log
        #[arg(long)]
        note: Option<String>,
    } -> Paged<SourceView> = |engine| engine.publishers.clear(&host, note).await.map(whole);

    /// Check the store's invariants
    Post "/v1/verify" Verify {} -> Verified = |engine| {
        engine.maintenance.verify().await.map(|problems| Verified { ok: problems.is_empty(), problems })
    };

    /// Show the node's effective settings, secrets hidden
    Get "/v1/config" ShowConfig {} -> serde_json::Value = |engine| {
        serde_json::to_value(engine.config().without_secrets()).map_err(|error| Error::Invalid(error.to_string()))
    };
}

/// An operation whose reply may go on over several pages.
pub trait Listing: Operation + Clone {
    /// Its `limit` and `after`.
    fn paging(&mut self) -> (&mut Option<usize>, &mut Option<String>);
}

macro_rules! listings {
    ($($name:ident),+) => {$(
        impl Listing for $name {
            fn paging(&mut self) -> (&mut Option<usize>, &mut Option<String>) {
                (&mut self.limit, &mut self.after)
            }
        }
    )+};
}

listings!(ListSources, ListHosts, ListEntries, ListStories);
