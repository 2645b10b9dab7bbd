//! Site icons: one search for all the feeds of a site, and one stored copy of each image.

use kibar_core::model::ids::{IconId, SourceId};
use kibar_core::model::job::{Job, Kind, Outcome, Task, Urgency};
use kibar_core::model::records::{DeleteReason, Icon, RecordType};
use kibar_core::model::rule::{Rule, Wait};
use kibar_core::sources::icon::{self, ICON_REMEMBERED};
use kibar_core::sources::source::Source;
use kibar_core::time::Time;
use url::Url;

use super::txn::Txn;
use crate::error::Result;
use crate::messages::{Fetched, Parsed};
use crate::store::values::{Change, IconUse, SiteIcon, Timer};
use crate::store::{Read, keys};

impl Txn<'_> {
    /// After a good poll: takes the site's icon if that is known, and otherwise has it looked for.
    pub(super) fn want_icon(&mut self, source: &mut Source, urgency: Urgency) -> Result<()> {
        if source.icon_known_until > self.now || !self.node.config.policy_for(&source.url).icons {
            return Ok(());
        }
        let (site, candidates) = icon::candidates(source);
        match self.get(&keys::site_icon(&site))? {
            Some(SiteIcon::Known { icon, until }) => self.give_icon(source, icon, until),
            Some(SiteIcon::Looking { sources, .. }) if sources.contains(&source.id) => Ok(()),
            Some(SiteIcon::Looking { untried, mut sources }) => {
                sources.push(source.id);
                self.put(keys::site_icon(&site), &SiteIcon::Looking { untried, sources })
            }
            None => self.look(&site, candidates, vec![source.id], urgency),
        }
    }

    fn look(&mut self, site: &str, mut untried: Vec<Url>, sources: Vec<SourceId>, urgency: Urgency) -> Result<()> {
        let job = Job::new(Task::Icon(site.into()), Kind::Icon, untried.remove(0), Wait::new(self.now, Rule::Icons));
        self.enqueue(&Job { urgency, ..job })?;
        self.put(keys::site_icon(site), &SiteIcon::Looking { untried, sources })
    }

    pub(super) fn conclude_icon(&mut self, site: &str, fetched: &mut Fetched) -> Result<()> {
        let Some(SiteIcon::Looking { untried, sources }) = self.get(&keys::site_icon(site))? else { return Ok(()) };
        let icon = match (std::mem::take(&mut fetched.parsed), &fetched.outcome) {
            (Parsed::Icon(icon), _) => Some(self.keep_icon(icon)?),
            // Nothing was learnt, so the next good poll asks again.
            (_, Outcome::Denied(denial))
                if denial.rule == Rule::Scope || denial.rule == Rule::RobotsUnreachable && untried.is_empty() =>
            {
                self.delete(keys::site_icon(site));
                return Ok(());
            }
            _ if !untried.is_empty() => return self.look(site, untried, sources, fetched.job.urgency),
            _ => None,
        };
        let until = self.now + ICON_REMEMBERED;
        for source in sources {
            self.update_source(source, |txn, source| txn.give_icon(source, icon, until))?;
        }
        self.set_timer(until, Timer::ForgetIcon(site.into()))?;
        self.put(keys::site_icon(site), &SiteIcon::Known { icon, until })
    }

    /// Stores the image unless it is there already, and holds it for its site.
    fn keep_icon(&mut self, icon: Icon) -> Result<IconId> {
        let id = icon.id;
        if self.get(&keys::icon(id))?.is_none() {
            let seq = self.append(Change::Icon(icon));
            self.meta.counts.icons += 1;
            self.put(keys::icon(id), &IconUse { seq, holders: 0 })?;
        }
        self.hold_icon(id).map(|()| id)
    }

    /// A search that found nothing leaves a source the icon that it had.
    fn give_icon(&mut self, source: &mut Source, icon: Option<IconId>, until: Time) -> Result<()> {
        source.icon_known_until = until;
        let Some(icon) = icon else { return Ok(()) };
        self.hold_icon(icon)?;
        source.icon.replace(icon).map_or(Ok(()), |old| self.release_icon(old, DeleteReason::Expired))
    }

    fn hold_icon(&mut self, id: IconId) -> Result<()> {
        let Some(used) = self.get(&keys::icon(id))? else { return Ok(()) };
        self.put(keys::icon(id), &IconUse { holders: used.holders + 1, ..used })
    }

    pub(super) fn release_icon(&mut self, id: IconId, reason: DeleteReason) -> Result<()> {
        match self.get(&keys::icon(id))? {
            Some(used) if used.holders > 1 => self.put(keys::icon(id), &IconUse { holders: used.holders - 1, ..used }),
            Some(used) => {
                self.meta.counts.icons -= 1;
                self.delete(keys::icon(id));
                self.bury(used.seq, id, RecordType::Icon, reason).map(drop)
            }
            None => Ok(()),
        }
    }

    pub(super) fn forget_site_icon(&mut self, site: &str) -> Result<()> {
        let Some(SiteIcon::Known { icon, .. }) = self.get(&keys::site_icon(site))? else { return Ok(()) };
        self.delete(keys::site_icon(site));
        icon.map_or(Ok(()), |icon| self.release_icon(icon, DeleteReason::Expired))
    }
}
