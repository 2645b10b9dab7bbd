//! Each operation once: its route, its parameters (which are also the command's flags), and its work.

use std::time::Duration;

use clap::Args;
use kibar_actors::views::*;
use kibar_actors::{
    Engine, EntryFilter, EntryOrder, Error, HostFilter, PrivateEntries, RefreshOptions, Result, SourceFilter,
    StoryFilter, StoryOrder, wall_clock,
};
use kibar_core::config::{Period, Role, Span, Zone};
use kibar_core::limits::API_PAGE;
use kibar_core::model::genre::Genre;
use kibar_core::model::journal::DayTotals;
use kibar_core::model::records::{Entry, Icon, SourceState, Story, Subscription};
use kibar_core::outcome::commands::Leaver;
use kibar_core::outcome::edit;
use kibar_core::outcome::editor::StoryEdit;
use kibar_core::outcome::input::credential_lines;
use kibar_core::parse::dates;
use kibar_core::politeness::publisher::{PublisherRequest, RequestKind};
use kibar_core::sources::subscribers::Naming;
use kibar_core::time::Time;
use kibar_core::urls;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::operation::{Method, Operation, Visitor, operations};
use super::parameters::given_ref;
use crate::web::bot::{self, Language};

pub fn page_size(limit: Option<usize>, default: usize) -> Result<usize> {
    let limit = limit.unwrap_or(default);
    if !(1..=API_PAGE).contains(&limit) {
        return Err(Error::Invalid(format!("`limit` must be from 1 to {API_PAGE}")));
    }
    Ok(limit)
}

const PAGE: usize = 100;

/// Reads a variant by its name in JSON.
fn variant<T: DeserializeOwned>(name: &str) -> std::result::Result<T, serde_json::Error> {
    serde_json::from_value(name.into())
}

fn interval_or_auto(text: &str) -> Result<Option<Duration>> {
    match text {
        "auto" => Ok(None),
        _ => text
            .parse()
            .map(|Span(interval)| Some(interval))
            .map_err(|why| Error::Invalid(format!("`interval`: {why}"))),
    }
}

/// Reads two flags of which one undoes the other. Each is given with its name.
fn switch((on, is_on): (&str, bool), (off, is_off): (&str, bool)) -> Result<Option<bool>> {
    if is_on && is_off {
        return Err(Error::Invalid(format!("give either `{on}` or `{off}`")));
    }
    Ok((is_on || is_off).then_some(is_on))
}

/// Reads a duration as that long ago, or else a date.
fn moment(name: &str, text: Option<String>) -> Result<Option<Time>> {
    let Some(text) = text else { return Ok(None) };
    let time = text.parse().ok().map(|Span(ago)| wall_clock() - ago).or_else(|| dates::parse(&text, Zone::UTC));
    let invalid = || Error::Invalid(format!("`{name}` must be a duration like 6h or 2d, or a date like 2024-03-05"));
    time.map(Some).ok_or_else(invalid)
}

fn leaver(reference: Option<String>, everyone: bool) -> Result<Leaver> {
    match (reference, everyone) {
        (Some(_), true) => Err(Error::Invalid("give either `ref` or `everyone`".into())),
        (Some(reference), false) => Ok(Leaver::Ref(reference)),
        (None, true) => Ok(Leaver::Everyone),
        (None, false) => Ok(Leaver::Operator),
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Tracing {
    /// The name of the host's actor.
    pub host: String,
    /// Whether its decisions are now logged.
    pub tracing: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Verified {
    /// Whether the store is sound.
    pub ok: bool,
    /// What is wrong, 100 things at most.
    pub problems: Vec<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct BotPage {
    /// The page, in English.
    pub html: String,
    /// The text of ips.json.
    pub addresses: String,
}

operations! {
    /// Show the node's counts and health
    Monitor Get "/v1/status" ShowStatus {} -> Status = |engine| engine.reads.status().await;

    /// List the sources
    Read Get "/v1/sources" ListSources {
        /// Only those in this state: new, active, failing, blocked, held, gone or paused
        #[arg(long, value_parser = variant::<SourceState>)]
        state: Option<SourceState>,
        /// Only those that are failing, blocked, held or gone, have a warning, or are on a paused host
        #[arg(long)] #[serde(default)]
        trouble: bool,
        /// Only those of this host; *.HOST takes in its subdomains
        #[arg(long)]
        host: Option<String>,
        /// Only those with this tag: the ref's own, or else the operator's
        #[arg(long)]
        tag: Option<String>,
        /// Only those whose URL or title holds this text
        #[arg(long)]
        search: Option<String>,
        /// Only this ref's, each with its subscription
        #[arg(long = "ref", value_name = "KEY")]
        #[serde(rename = "ref", default, deserialize_with = "given_ref", skip_serializing_if = "Option::is_none")]
        #[schemars(with = "String")]
        by: Option<String>,
        /// At most this many
        #[arg(long)]
        limit: Option<usize>,
        /// The `next` of the page before
        #[arg(skip)]
        after: Option<String>,
    } -> Paged<SourceView> = |engine| {
        let filter = SourceFilter { state, in_trouble: trouble, host, tag, search, reference: by, ..SourceFilter::default() };
        engine.reads.sources(filter, after, page_size(limit, PAGE)?).await
    };

    /// List the hosts, with their pauses, pace and robots.txt
    Admin Get "/v1/hosts" ListHosts {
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
        Some(host) => Ok(Paged::whole(vec![engine.reads.host(&host).await?])),
        None => engine.reads.hosts(HostFilter { in_trouble: trouble, ..Default::default() }, after, page_size(limit, PAGE)?).await,
    };

    /// Lift a host's pause and slowdown, and its sources' Retry-After
    Admin Post "/v1/hosts/reset" ResetHost {
        /// A host's name
        host: String,
    } -> HostView = |engine| engine.commands.reset_host(&host).await;

    /// List or search entries. Those of a source or a ref come newest first, and others with the latest change first
    Read Get "/v1/entries" ListEntries {
        /// Only those of this source, by its URL or id
        source: Option<String>,
        /// Only this ref's timeline: the entries of its subscriptions, without doubles
        #[arg(long = "ref", value_name = "KEY")]
        #[serde(rename = "ref", default, deserialize_with = "given_ref", skip_serializing_if = "Option::is_none")]
        #[schemars(with = "String")]
        by: Option<String>,
        /// Only those of sources with this tag: the ref's own, or else the operator's
        #[arg(long)]
        tag: Option<String>,
        /// Only those whose link or source is at this host; *.HOST takes in its subdomains
        #[arg(long)]
        host: Option<String>,
        /// Only those with all these words and "phrases" in their title, summary, author or content
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        search: Option<String>,
        /// Only those of this story
        #[arg(long, value_name = "ID")]
        story: Option<String>,
        /// Only those to which their publisher gives this category
        #[arg(long)]
        category: Option<String>,
        /// Only those by the author with this whole name
        #[arg(long, value_name = "NAME")]
        author: Option<String>,
        /// Only those of this genre: `opinion` or `live`
        #[arg(long, value_parser = variant::<Genre>)]
        genre: Option<Genre>,
        /// Only those published since then, like 6h, 2d or 2024-03-05
        #[arg(long, value_name = "WHEN")]
        since: Option<String>,
        /// Only those published until then
        #[arg(long, value_name = "WHEN")]
        until: Option<String>,
        /// `changed` (the latest change first), `published` (the newest first) or `relevance`
        #[arg(long, value_parser = variant::<EntryOrder>)]
        order: Option<EntryOrder>,
        /// Only the fullest entry of each article
        #[arg(long)] #[serde(default)]
        distinct: bool,
        /// Take in everyone's private entries
        #[arg(long)] #[serde(default)]
        private: bool,
        /// At most this many
        #[arg(long)]
        limit: Option<usize>,
        /// The `next` of the page before
        #[arg(skip)]
        after: Option<String>,
    } -> Paged<Entry> = |engine| {
        let filter = EntryFilter {
            source, reference: by, tag, host, search, story, category, author, genre, order,
            since: moment("since", since)?,
            until: moment("until", until)?,
            is_distinct: distinct,
            private: if private { PrivateEntries::Shown } else { PrivateEntries::IfNamed },
        };
        engine.reads.entries(filter, after, page_size(limit, PAGE)?).await
    };

    /// Take the whole article from an entry's page, and show it
    Subscribe Post "/v1/extract" Extract {
        /// The entry's id, or its article's URL
        entry: String,
        /// Only if the entry is in this ref's timeline
        #[arg(long = "ref", value_name = "KEY")]
        #[serde(rename = "ref", default, deserialize_with = "given_ref", skip_serializing_if = "Option::is_none")]
        #[schemars(with = "String")]
        by: Option<String>,
    } -> Entry = |engine| engine.commands.extract(&entry, by.as_deref()).await;

    /// List the stories with their briefs, newest first
    Read Get "/v1/stories" ListStories {
        /// Only those that this many sites cover
        #[arg(long)]
        min_sites: Option<usize>,
        /// Only those that have changed since then, like 6h, 2d or 2024-03-05
        #[arg(long, value_name = "WHEN")]
        since: Option<String>,
        /// Only those with an entry of a source to which the operator has given this tag
        #[arg(long)]
        tag: Option<String>,
        /// Only those with all these words and "phrases" in their title, their sites' headlines or their brief
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        search: Option<String>,
        /// `newest`, `coverage` (the most sites first) or `top` (the most and freshest independent reports first)
        #[arg(long, value_parser = variant::<StoryOrder>)]
        order: Option<StoryOrder>,
        /// At most this many
        #[arg(long)]
        limit: Option<usize>,
        /// The `next` of the page before
        #[arg(skip)]
        after: Option<String>,
    } -> Paged<Story> = |engine| {
        let filter = StoryFilter { min_sites, since: moment("since", since)?, tag, search, order: order.unwrap_or_default() };
        engine.reads.stories(filter, after, page_size(limit, PAGE)?).await
    };

    /// Show a story, or change it as its editor
    Admin Post "/v1/story" EditStory {
        /// Its id
        id: String,
        /// Give it this title; an empty one gives it a report's again
        #[arg(long, value_name = "TEXT")]
        title: Option<String>,
        /// Give out no brief for it
        #[arg(long)] #[serde(default)]
        hide_brief: bool,
        /// Give out its brief again
        #[arg(long)] #[serde(default)]
        show_brief: bool,
        /// Take this entry and its copies out of it; may be repeated
        #[arg(long, value_name = "ENTRY")] #[serde(default)]
        detach: Vec<String>,
        /// Merge this other story into it; may be repeated
        #[arg(long, value_name = "ID")] #[serde(default)]
        merge: Vec<String>,
        /// Undo all that editors have done to it
        #[arg(long)] #[serde(default)]
        reset: bool,
    } -> EditedStory = |engine| {
        let hides_brief = switch(("hide_brief", hide_brief), ("show_brief", show_brief))?;
        engine.commands.edit_story(id, StoryEdit { resets: reset, title, hides_brief, merge, detach }).await
    };

    /// Show what was sent to a host lately
    Admin Get "/v1/requests" ListRequests {
        /// A host; *.HOST takes in its subdomains
        host: String,
        /// Only as far back as this, like 2h or 7d
        #[arg(long, value_name = "DURATION")] #[schemars(with = "Option<String>")]
        since: Option<Span>,
    } -> Requests = |engine| engine.reads.requests(&host, since.map(|since| since.0)).await;

    /// What was sent to a host on each of the last 90 days
    Admin Get "/v1/requests/daily" ListDailyRequests {
        /// The host's name; `*.example.org` takes in all its subdomains
        host: String,
        /// Only as far back as this, like 30d
        #[schemars(with = "Option<String>")]
        since: Option<Span>,
    } -> Paged<DayTotals> = |engine| {
        engine.reads.daily_requests(&host, since.map(|since| since.0)).await.map(Paged::whole)
    };

    /// Say whether a source or page will be fetched, when, and which rule decides it
    Admin Get "/v1/why" Explain {
        /// A source's URL or id, or a page's URL
        url: String,
    } -> Why = |engine| engine.reads.why(&url);

    /// Give the verdict of a site's robots.txt on a URL
    Admin Get "/v1/robots" Robots {
        /// The URL to judge
        url: String,
        /// Another token than the bot's name
        agent: Option<String>,
        /// Read robots.txt again, and obey the new copy from now on
        #[serde(default)]
        fresh: bool,
    } -> RobotsVerdict = |engine| engine.commands.robots(&url, agent.as_deref(), fresh).await;

    /// Log every decision of one host's actor, on the running node
    Admin Post "/v1/trace" Trace {
        /// A host's name
        host: String,
        /// Stop tracing it
        #[arg(long)] #[serde(default)]
        off: bool,
    } -> Tracing = |engine| Ok(Tracing { host: engine.commands.trace(&host, !off)?, tracing: !off });

    /// Fetch a feed now and subscribe to it; given a web page, find its feed
    Subscribe Post "/v1/add" Add {
        /// The URL of a feed, a sitemap or a web page
        url: String,
        /// On whose behalf. A source is removed when its last subscriber leaves
        #[arg(long = "ref", value_name = "KEY")]
        #[serde(rename = "ref", default, deserialize_with = "given_ref", skip_serializing_if = "Option::is_none")]
        #[schemars(with = "String")]
        by: Option<String>,
        /// Your own title for it
        #[arg(long)]
        title: Option<String>,
        /// A tag for it; may be repeated
        #[arg(long = "tag", value_name = "TAG")] #[serde(default)]
        tags: Vec<String>,
        /// Keep its URL and credentials out of logs and exports
        #[arg(long)] #[serde(default)]
        private: bool,
        /// With `private`: lines of `Name: value`, `Bearer TOKEN` or `user:password`
        #[arg(skip)]
        auth: Option<String>,
    } -> Added = |engine| {
        let naming = Naming { title, tags, dropped_tags: Vec::new() };
        engine.commands.add(&url, credential_lines(private, auth.as_deref())?, naming, by).await
    };

    /// List the sources that a web page offers, best first, without subscribing
    Admin Post "/v1/discover" Discover {
        /// The URL of a feed or a web page
        url: String,
    } -> Paged<Offered> = |engine| engine.commands.discover(&url).await.map(Paged::whole);

    /// Change a source or a subscription; the source and its entries keep their ids
    Subscribe Post "/v1/edit" Edit {
        /// Its URL or id
        source: String,
        /// Change the title and tags of this ref's subscription
        #[arg(long = "ref", value_name = "KEY")]
        #[serde(rename = "ref", default, deserialize_with = "given_ref", skip_serializing_if = "Option::is_none")]
        #[schemars(with = "String")]
        by: Option<String>,
        /// Its new URL
        #[arg(long)]
        url: Option<String>,
        /// Its new credentials: lines of `Name: value`, `Bearer TOKEN` or `user:password`
        #[arg(skip)]
        auth: Option<String>,
        /// Your own title for it; an empty one takes that away
        #[arg(long)]
        title: Option<String>,
        /// A tag to add; may be repeated
        #[arg(long = "tag", value_name = "TAG")] #[serde(default)]
        tags: Vec<String>,
        /// A tag to take away; may be repeated
        #[arg(long = "untag", value_name = "TAG")] #[serde(default)]
        untags: Vec<String>,
        /// The time between its polls, like 2h, or `auto`; never less than policy.interval
        #[arg(long, value_name = "DURATION")]
        interval: Option<String>,
        /// Stop polling it, and keep its entries
        #[arg(long)] #[serde(default)]
        pause: bool,
        /// Poll it again
        #[arg(long)] #[serde(default)]
        resume: bool,
        /// Keep its URL out of logs and exports from now on; it may have one subscriber at most
        #[arg(long)] #[serde(default)]
        private: bool,
        /// Take the whole article from the page of each new entry; needs policy.full_text
        #[arg(long)] #[serde(default)]
        full_text: bool,
        /// Do that no longer
        #[arg(long)] #[serde(default)]
        no_full_text: bool,
    } -> SourceView = |engine| {
        let edit = edit::Edit {
            reference: by,
            naming: Naming { title, tags, dropped_tags: untags },
            url,
            auth,
            interval: interval.as_deref().map(interval_or_auto).transpose()?,
            is_paused: switch(("pause", pause), ("resume", resume))?,
            wants_full_text: switch(("full_text", full_text), ("no_full_text", no_full_text))?,
            makes_private: private,
        };
        engine.commands.edit(source, edit).await
    };

    /// Unsubscribe from a source and delete its entries
    Subscribe Post "/v1/remove" Remove {
        /// Its URL or id
        source: String,
        /// Drop only this ref; the source stays while it has another
        #[serde(rename = "ref", default, deserialize_with = "given_ref", skip_serializing_if = "Option::is_none")]
        #[schemars(with = "String")]
        by: Option<String>,
        /// Remove it although refs subscribe to it, and end their subscriptions
        #[serde(default)]
        everyone: bool,
    } -> Removed = |engine| engine.commands.remove(source, leaver(by, everyone)?).await;

    /// End all of one ref's subscriptions
    Subscribe Post "/v1/remove-all" RemoveAll {
        /// Whose subscriptions
        #[serde(rename = "ref")]
        by: String,
    } -> Paged<Removed> = |engine| engine.commands.remove_all(by).await.map(Paged::whole);

    /// Poll a source ahead of its host's other work, even if it is backed off or gone; or read an entry's page again
    Admin Post "/v1/refresh" Refresh {
        /// The URL or id of a source, or of an entry
        source: String,
        /// Fetch it without validators, and read every item anew
        #[arg(long)] #[serde(default)]
        full: bool,
        /// Answer when the poll is stored
        #[arg(long)] #[serde(default)]
        wait: bool,
    } -> Refreshed = |engine| {
        engine.commands.refresh_source_or_entry(source, RefreshOptions { is_full: full, waits: wait }).await
    };

    /// Vet a feed without subscribing to it
    Admin Post "/v1/check" Check {
        /// The feed's URL
        url: String,
        /// Keep its URL and credentials out of logs; implied by credentials given apart
        #[arg(long)] #[serde(default)]
        private: bool,
        /// Lines of `Name: value`, `Bearer TOKEN` or `user:password`
        #[arg(skip)]
        auth: Option<String>,
    } -> Checked = |engine| engine.commands.check(&url, credential_lines(private || auth.is_some(), auth.as_deref())?).await;

    /// Show a feed's newest entries without subscribing to it
    Admin Post "/v1/preview" Preview {
        /// The URL of a feed or a web page
        url: String,
    } -> Previewed = |engine| engine.commands.preview(&url).await;

    /// Show one source
    Read Get "/v1/sources/{id}" GetSource {
        /// Its id
        id: String,
    } -> SourceView = |engine| engine.reads.source(&id);

    /// Show one subscription
    Read Get "/v1/subscriptions/{id}" GetSubscription {
        /// Its id
        id: String,
    } -> Subscription = |engine| engine.reads.subscription(&id);

    /// Show one entry
    Read Get "/v1/entries/{id}" GetEntry {
        /// Its id
        id: String,
        /// Only if it is in this ref's timeline
        #[serde(rename = "ref", default, deserialize_with = "given_ref", skip_serializing_if = "Option::is_none")]
        #[schemars(with = "String")]
        by: Option<String>,
    } -> Entry = |engine| engine.reads.entry_for(&id, by.as_deref()).await;

    /// Show one icon
    Read Get "/v1/icons/{id}" GetIcon {
        /// Its id
        id: String,
    } -> Icon = |engine| Ok(engine.reads.icon(&id)?.into_record());

    /// Show one story
    Read Get "/v1/stories/{id}" GetStory {
        /// Its id
        id: String,
    } -> Story = |engine| engine.reads.story(&id);

    /// List the publishers' requests
    Admin Get "/v1/publishers" ListPublishers {} -> Paged<PublisherView> = |engine| Ok(Paged::whole(engine.reads.publishers()?));

    /// Never read this site
    Admin Post "/v1/publishers/block" Block {
        /// The site's name, which takes in its subdomains
        host: String,
        /// Also delete the site's entries, wherever they are listed
        #[arg(long)] #[serde(default)]
        purge: bool,
        /// Who asked, and how
        #[arg(long)]
        note: Option<String>,
    } -> Paged<SourceView> = |engine| engine.commands.apply_request(&host, PublisherRequest::Block, note, purge).await.map(Paged::whole);

    /// Come to this site less often
    Admin Post "/v1/publishers/slow" Slow {
        /// The site's name, which takes in its subdomains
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
        engine.commands.apply_request(&host, PublisherRequest::Slow { interval: Span(interval.0), gap }, note, false).await.map(Paged::whole)
    };

    /// Use only this feed of the site, and hold its other sources
    Admin Post "/v1/publishers/prefer" Prefer {
        /// The site's name, which takes in its subdomains
        host: String,
        /// The feed that its publisher prefers
        url: String,
        /// Who asked, and how
        #[arg(long)]
        note: Option<String>,
    } -> Paged<SourceView> = |engine| {
        let url = urls::typed(&url).map_err(Error::Invalid)?;
        engine.commands.apply_request(&host, PublisherRequest::Prefer { url }, note, false).await.map(Paged::whole)
    };

    /// Put this site's words into no brief, and give them to no model
    Admin Post "/v1/publishers/no-briefs" NoBriefs {
        /// The site's name, which takes in its subdomains
        host: String,
        /// Who asked, and how
        #[arg(long)]
        note: Option<String>,
    } -> Paged<SourceView> = |engine| {
        engine.commands.apply_request(&host, PublisherRequest::NoBriefs, note, false).await.map(Paged::whole)
    };

    /// Lift a site's requests
    Admin Post "/v1/publishers/clear" Clear {
        /// The site's name, which takes in its subdomains
        host: String,
        /// Only this one: block, slow, prefer or no-briefs
        #[arg(long, value_name = "KIND", value_parser = variant::<RequestKind>)]
        only: Option<RequestKind>,
        /// Why, for the log
        #[arg(long)]
        note: Option<String>,
    } -> Paged<SourceView> = |engine| engine.commands.clear_requests(&host, only, note).await.map(Paged::whole);

    /// Take down one article, from every source and story
    Admin Post "/v1/withdraw" Withdraw {
        /// Its URL, or the id of one of its entries
        article: String,
        /// Who asked, and how
        #[arg(long)]
        note: Option<String>,
        /// Let it be stored again
        #[arg(long)] #[serde(default)]
        undo: bool,
    } -> Withdrawn = |engine| {
        if undo { engine.commands.undo_withdrawal(&article).await } else { engine.commands.withdraw(&article, note).await }
    };

    /// Check the store's invariants
    Admin Post "/v1/verify" Verify {} -> Verified = |engine| {
        engine.reads.verify().await.map(|problems| Verified { ok: problems.is_empty(), problems })
    };

    /// Rewrite the store, to return its space and leave no trace of what was deleted
    Admin Post "/v1/compact" Compact {} -> Compacted = |engine| engine.commands.compact().await;

    /// Have the running node read its settings again
    Admin Post "/v1/reload" Reload {} -> Reloaded = |engine| engine.lifecycle.reload().await;

    /// Show the bot page's HTML, as `publish` writes it
    Admin Get "/v1/bot-page" ShowBotPage {} -> BotPage = |engine| {
        let config = engine.config();
        let html = bot::page(&config, engine.commands.text_remains().await?, "ips.json", Language::English);
        Ok(BotPage { html, addresses: bot::addresses(&config, wall_clock()) })
    };

    /// Show the node's effective settings, secrets hidden
    Admin Get "/v1/config" ShowConfig {} -> serde_json::Map<String, serde_json::Value> = |engine| {
        serde_json::to_value(engine.config().without_secrets()).and_then(serde_json::from_value).map_err(|error| Error::Invalid(error.to_string()))
    };
}

/// An operation whose reply may go on over several pages.
pub trait Listing: Operation + Clone {
    fn limit_mut(&mut self) -> &mut Option<usize>;

    fn after_mut(&mut self) -> &mut Option<String>;
}

macro_rules! listings {
    ($($name:ident),+) => {$(
        impl Listing for $name {
            fn limit_mut(&mut self) -> &mut Option<usize> {
                &mut self.limit
            }

            fn after_mut(&mut self) -> &mut Option<String> {
                &mut self.after
            }
        }
    )+};
}

listings!(ListSources, ListHosts, ListEntries, ListStories);
