//! When a stored story's brief is made anew, and the **no-briefs** rule: whose words may go into it.

use std::collections::BTreeSet;

use url::Url;

use crate::config::Config;
use crate::languages::Language;
use crate::model::entry::StoredEntry;
use crate::model::genre::Genre;
use crate::model::ids::EntryId;
use crate::model::records::BriefMethod;
use crate::state::rows::{ArticlePage, HostOrigin, StoredStory};
use crate::state::{Loaded, Tables, all};
use crate::stories::Report;
use crate::stories::brief::{self, SITES_FOR_A_BRIEF};
use crate::stories::coverage::Coverage;
use crate::urls;

/// What a model may be told of a story.
pub struct Material {
    pub reports: Vec<Report>,
    pub language: &'static Language,
    /// Whether a report is left out because its page, which may say `noai`, is still to be read.
    pub awaits_pages: bool,
    /// The reports before their outdated sentences were taken out.
    pub(super) originals: Vec<Report>,
}

/// Returns the entries whose words may go into no brief and to no model.
pub(super) fn refusing(state: &Tables, config: &Config, entries: &[&StoredEntry]) -> Loaded<BTreeSet<EntryId>> {
    let site_refuses = |url: &Url| {
        let robots = state.robots.get(&HostOrigin::of(url, config))?;
        Ok(robots.is_some_and(|copy| copy.rules.refuses_ai_input)
            || state.publishers.refuses_briefs(urls::host_name(url)))
    };
    let refuses = |entry: &StoredEntry| {
        let source = state.sources.get(&entry.id.source_id())?;
        let link = entry.link();
        let by_sites = all(link.iter().chain(source.map(|source| &source.url)).map(site_refuses))?;
        Ok(entry.refuses_ai || source.is_some_and(|source| source.reading.refuses_ai) || by_sites.contains(&true))
    };
    Ok(all(entries.iter().map(|entry| Ok(refuses(entry)?.then_some(entry.id))))?.into_iter().flatten().collect())
}

pub(super) fn has_refused_words(
    state: &Tables,
    config: &Config,
    story: &StoredStory,
    entries: &[&StoredEntry],
) -> Loaded<bool> {
    let quoted = Vec::from_iter(entries.iter().copied().filter(|entry| story.briefed_from.contains(&entry.id)));
    Ok(story.brief.is_some() && !refusing(state, config, &quoted)?.is_empty())
}

/// No bullet outlives the text that it came from. The brief is made anew, and the model is asked again.
pub(super) fn without_brief(story: StoredStory) -> StoredStory {
    StoredStory { brief: None, briefed_sites: 0, asked_sites: 0, briefed_from: Vec::new(), ..story }
}

/// Returns the story with the brief that it is to have now.
pub(super) fn keep_up(
    state: &Tables,
    config: &Config,
    mut story: StoredStory,
    entries: &[&StoredEntry],
    coverage: &Coverage,
) -> Loaded<StoredStory> {
    let sites = coverage.outlets.len();
    if sites < SITES_FOR_A_BRIEF {
        return Ok(without_brief(story));
    }
    let is_still_a_report =
        |id: &EntryId| entries.iter().any(|entry| entry.id == *id && entry.genre() != Some(Genre::Opinion));
    if story.brief.as_ref().is_some_and(|brief| coverage.outdates(brief))
        || !story.briefed_from.iter().all(is_still_a_report)
        || has_refused_words(state, config, &story, entries)?
    {
        story = without_brief(story);
    }
    let is_by_model = story.brief.as_ref().is_some_and(|brief| brief.method == BriefMethod::Model);
    if story.brief.is_none() || !is_by_model && brief::is_due(sites, story.briefed_sites) {
        let refusing = refusing(state, config, entries)?;
        let reports = coverage.material(|entry| !refusing.contains(&entry));
        story.brief = brief::extract(&reports, coverage.language);
        story.briefed_from = reports.iter().map(|report| report.entry).collect();
        story.briefed_sites = sites as u32;
    }
    Ok(story)
}

pub(super) fn material_for_model(state: &Tables, config: &Config, entries: &[&StoredEntry]) -> Loaded<Material> {
    let is_unread = |entry: &StoredEntry| {
        let Some(link) = entry.link() else { return Ok(false) };
        Ok(matches!(state.pages.get(&urls::page_key(&link))?, Some(ArticlePage::Waiting { rest: None, .. })))
    };
    let unread = all(entries.iter().map(|entry| Ok(is_unread(entry)?.then_some(entry.id))))?;
    let refusing = refusing(state, config, entries)?;
    let coverage = Coverage::of(entries);
    let mut reports = coverage.material(|entry| !refusing.contains(&entry));
    let awaits_pages = reports.extract_if(.., |report| unread.contains(&Some(report.entry))).count() > 0;
    let given = entries.iter().filter(|entry| reports.iter().any(|report| report.entry == entry.id));
    let originals = given.filter_map(|entry| Report::of(entry)).collect();
    Ok(Material { reports, language: coverage.language, awaits_pages, originals })
}
