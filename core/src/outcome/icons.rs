//! Icons: one search for all the feeds that declare an icon or share a site, and one stored copy of each image.

use url::Url;

use super::context::Context;
use super::queue::{enqueue, set_timer};
use super::result::{JobResult, Parsed};
use super::sources;
use crate::model::ids::{IconId, SourceId};
use crate::model::job::{Job, Kind, Outcome, Task, Urgency};
use crate::model::records::{DeleteReason, RecordType};
use crate::model::rule::{Rule, Wait};
use crate::sources::icon::{self, ICON_REMEMBERED, Search, StoredIcon};
use crate::sources::source::Source;
use crate::state::rows::{SiteIcon, StoredDeletion, Timer};
use crate::state::{Loaded, WritesIcons, WritesSources, all};
use crate::time::Time;

/// After a good poll: takes the source's icon if that is known, and otherwise has it looked for.
pub(super) fn want_icon(
    state: &mut impl WritesIcons,
    context: &Context,
    source: &mut Source,
    urgency: Urgency,
) -> Loaded<()> {
    if source.about.icon_known_until > context.now || !context.config.policy_for(&source.url).icons {
        return Ok(());
    }
    let mut fruitless_until = Vec::new();
    for Search { key, urls } in icon::searches(source) {
        match state.site_icons.cloned(&key)? {
            Some(SiteIcon::Known { icon: None, until }) => {
                fruitless_until.push(until);
                continue;
            }
            Some(SiteIcon::Known { icon: Some(icon), until }) => give_icon(state, context, source, icon, until)?,
            Some(SiteIcon::Looking { sources, .. }) if sources.contains(&source.id) => {}
            Some(SiteIcon::Looking { untried, mut sources }) => {
                sources.push(source.id);
                state.site_icons_mut().put(key, SiteIcon::Looking { untried, sources });
            }
            None => try_next(state, context, key, urls, vec![source.id], urgency),
        }
        return Ok(());
    }
    // Searches that found nothing leave a source the icon that it had.
    source.about.icon_known_until = fruitless_until.into_iter().min().unwrap_or_default();
    Ok(())
}

fn try_next(
    state: &mut impl WritesIcons,
    context: &Context,
    site: String,
    mut untried: Vec<Url>,
    sources: Vec<SourceId>,
    urgency: Urgency,
) {
    let job = Job::new(Task::Icon(site.clone()), Kind::Icon, untried.remove(0), Wait::new(context.now, Rule::Icons));
    enqueue(state, context, Job { urgency, ..job });
    state.site_icons_mut().put(site, SiteIcon::Looking { untried, sources });
}

pub(super) fn conclude_icon(
    state: &mut (impl WritesIcons + WritesSources),
    context: &Context,
    site: &String,
    result: &JobResult,
) -> Loaded<()> {
    let Some(SiteIcon::Looking { untried, sources }) = state.site_icons.cloned(site)? else { return Ok(()) };
    let urgency = result.job.urgency;
    let icon = match (&result.parsed, &result.outcome) {
        (Parsed::Icon(icon), _) => Some(keep_icon(state, icon)?),
        // Nothing was learnt, so the next good poll asks again.
        (_, Outcome::Denied(denial))
            if denial.rule == Rule::Scope || denial.rule == Rule::RobotsUnreachable && untried.is_empty() =>
        {
            state.site_icons_mut().delete(site.clone());
            return Ok(());
        }
        _ if !untried.is_empty() => {
            try_next(state, context, site.clone(), untried, sources, urgency);
            return Ok(());
        }
        _ => None,
    };
    let until = context.now + ICON_REMEMBERED;
    set_timer(state, until, Timer::ForgetIcon(site.clone()));
    state.site_icons_mut().put(site.clone(), SiteIcon::Known { icon, until });
    all(sources
        .iter()
        .map(|&id| sources::update(state, id, |state, source| want_icon(state, context, source, urgency))))
    .map(drop)
}

/// Stores the image unless it is there already, and holds it for its site.
fn keep_icon(state: &mut impl WritesIcons, icon: &StoredIcon) -> Loaded<IconId> {
    let holders = state.icon_holders.cloned(&icon.id)?.unwrap_or(0);
    if holders == 0 {
        state.icons_mut().put(icon.id, icon.clone());
    }
    state.icon_holders_mut().put(icon.id, holders + 1);
    Ok(icon.id)
}

fn give_icon(
    state: &mut impl WritesIcons,
    context: &Context,
    source: &mut Source,
    icon: IconId,
    until: Time,
) -> Loaded<()> {
    if let Some(holders) = state.icon_holders.cloned(&icon)? {
        state.icon_holders_mut().put(icon, holders + 1);
    }
    source.about.icon_known_until = until;
    release_icon(state, context, source.about.icon.replace(icon), DeleteReason::Expired)
}

/// The icon of a source's earlier place must not stand for its new one.
pub(super) fn drop_icon(state: &mut impl WritesIcons, context: &Context, source: &mut Source) -> Loaded<()> {
    source.about.icon_known_until = Time::default();
    release_icon(state, context, source.about.icon.take(), DeleteReason::Expired)
}

pub(super) fn release_icon(
    state: &mut impl WritesIcons,
    context: &Context,
    icon: Option<IconId>,
    reason: DeleteReason,
) -> Loaded<()> {
    let Some(id) = icon else { return Ok(()) };
    match state.icon_holders.cloned(&id)? {
        Some(holders) if holders > 1 => state.icon_holders_mut().put(id, holders - 1),
        Some(_) => {
            state.icon_holders_mut().delete(id);
            state.icons_mut().delete(id);
            state.effects().record_deletion(StoredDeletion::new(id, RecordType::Icon, reason), context.now);
        }
        None => {}
    }
    Ok(())
}

pub(super) fn forget_site_icon(state: &mut impl WritesIcons, context: &Context, site: &String) -> Loaded<()> {
    let Some(&SiteIcon::Known { icon, .. }) = state.site_icons.get(site)? else { return Ok(()) };
    state.site_icons_mut().delete(site.clone());
    release_icon(state, context, icon, DeleteReason::Expired)
}
