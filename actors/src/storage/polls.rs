//! What a poll, or a hub's delivery, does to its source.

use kibar_core::http::{Head, Validators};
use kibar_core::model::ids::SourceId;
use kibar_core::model::job::Outcome;
use kibar_core::model::records::SourceKind;
use kibar_core::model::rule::Rule;
use kibar_core::parse::Document;
use kibar_core::sources::identity::ROOT;
use kibar_core::sources::source::{Polled, Source};
use kibar_core::time::Time;

use super::entries::{Intake, Listing};
use super::txn::Txn;
use crate::error::Result;
use crate::messages::{Fetched, Parsed};
use crate::node::locked;
use crate::store::{Read, keys};

impl Txn<'_> {
    /// Returns when the source is due next.
    pub fn conclude_poll(&mut self, id: SourceId, fetched: &mut Fetched) -> Result<Option<Time>> {
        let Some(before) = self.get(&keys::source(id))? else { return Ok(None) };
        let (node, mut source, mut intake) = (self.node, before.clone(), None);
        let (publishers, policy) = (node.store.publishers(), node.config.policy_for(&source.url));
        let now = fetched.trip.as_ref().map_or(self.now, |trip| trip.ended);
        let refusals = &fetched.trip.as_ref().map(|trip| trip.state.backoff.host.clone()).unwrap_or_default();
        let polled = Polled {
            policy: &policy,
            now,
            wall: self.wall,
            round_began: node.round_began(),
            refusals,
            jitter: node.jitter(),
        };
        let (cause, parsed) = (fetched.cause_if_bad(), std::mem::take(&mut fetched.parsed));
        if let Some(document) = parsed.document()
            && let Some(denial) = node.denial_of_sitemap(&fetched.job.hop.url, document)?
        {
            (source.kind, fetched.outcome) = (Some(SourceKind::Sitemap), Outcome::Denied(denial));
        }
        source.apply_publisher_requests(&publishers);
        match (&fetched.outcome, cause) {
            _ if source.stopped().is_some() => {}
            (Outcome::Postponed(wait), _) if fetched.trip.is_some() => source.postpone(*wait),
            (Outcome::Postponed(_), _) => {}
            (Outcome::Denied(denial), _) => source.denied(denial.clone(), &policy, now),
            (Outcome::Answered(response), None) if before.last_good_poll.is_some() || parsed.document().is_some() => {
                let head = &response.head;
                intake = self.read_answer(&mut source, head, parsed)?;
                let fresh_for = head.freshness(self.wall).unwrap_or_default();
                if let Some(url) = source.succeeded(&fetched.job.hop, head.status, fresh_for, polled) {
                    self.move_source(&mut source, url)?;
                }
                source.apply_publisher_requests(&publishers);
                if source.stopped().is_none() {
                    self.want_icon(&mut source, fetched.job.urgency)?;
                    self.want_hub(&mut source)?;
                }
            }
            (_, cause) => {
                source.failed(cause.unwrap_or_else(|| fetched.cause()), fetched.status(), fetched.retry_after(), polled)
            }
        }
        if !matches!(fetched.outcome, Outcome::Postponed(_)) {
            let mut stats = locked(&node.stats);
            stats.polls += 1;
            stats.failed_polls += u64::from(source.state().is_trouble());
        }
        if source.stopped().is_some() {
            self.leave_hub(&mut source)?;
        }
        if fetched.status() == Some(410) {
            // If it comes back, it must be read whole to list its entries again.
            source.validators = Validators::default();
            self.forget_children(id, |_| true)?;
            self.unlist(&mut source, |_| true)?;
        }
        if source != before {
            self.save_source(Some(&before), &mut source)?;
        }
        intake.map_or(Ok(()), |intake| self.write_intake(&source, intake))?;
        Ok(source.due(&publishers).map(|due| due.until))
    }

    fn read_answer(&mut self, source: &mut Source, head: &Head, parsed: Parsed) -> Result<Option<Intake>> {
        let Parsed::Document(mut document, digest) = parsed else {
            match parsed {
                Parsed::Unchanged => source.validators = Validators::of(head, source.validators.body_digest),
                _ => source.validators.refresh(head),
            }
            return self.ask_children(source).map(|()| None);
        };
        source.kind = Some(document.kind);
        source.title = document.title.take().or(source.title.take());
        if let Some(url) = document.site_url.take() {
            source.set_site(url);
        }
        (source.declared_icon, source.hints) = (document.icon.take().map(String::from), document.hints.clone());
        source.hub =
            document.hub.take().map(|hub| (hub.into(), document.topic.take().unwrap_or(source.url.clone()).into()));
        // Only now may it turn out to be the feed of a site that has asked not to be read.
        source.apply_publisher_requests(&self.node.store.publishers());
        if source.stopped().is_some() {
            return Ok(None);
        }
        source.validators = Validators::of(head, digest);
        let listing = Listing { document: ROOT, is_whole: !document.is_partial() };
        let Document { kind, items, children, .. } = *document;
        Ok(Some(match kind {
            SourceKind::Feed => self.take_in(source, items, listing, |_| true)?,
            SourceKind::Sitemap => self.take_in_sitemap(source, items, children, listing)?,
        }))
    }

    /// A delivery adds and edits, and says nothing about the entries that it leaves out.
    pub(super) fn conclude_delivery(&mut self, id: SourceId, fetched: &mut Fetched) -> Result<()> {
        let Some(before) = self.get(&keys::source(id))?.filter(|source| source.stopped().is_none()) else {
            return Ok(());
        };
        let (host, cause) = (self.node.config.owner_of(&before.url), fetched.cause());
        let document = match std::mem::take(&mut fetched.parsed) {
            Parsed::Document(document, _) if document.kind == SourceKind::Feed => document,
            _ => {
                log::info!(host, source:% = id, rule:% = Rule::Websub, error = cause; "delivery dropped");
                return Ok(());
            }
        };
        let mut source = before.clone();
        let intake =
            self.take_in(&mut source, document.items, Listing { document: ROOT, is_whole: false }, |_| true)?;
        self.save_source(Some(&before), &mut source)?;
        self.write_intake(&source, intake)
    }
}
