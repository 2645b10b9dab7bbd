//! What a story's entries add up to: its sites, and the reports near its centre, which give its title and its brief.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::cluster::{Cluster, Wording};
use super::names::Names;
use super::report::Report;
use super::{brief, figures};
use crate::model::entry::StoredEntry;
use crate::model::ids::ArticleKey;
use crate::model::records::Outlet;
use crate::time::Time;

/// The centre is found among this many reports, the latest of each site.
const REPORTS_READ: usize = 24;
/// A report is near the centre if it is at least this typical, as a share of the most typical one.
const NEAR_THE_CENTRE: f32 = 0.5;
/// It must also disagree with the others' names by less than this.
const MOST_DISAGREEMENT: f32 = 0.5;

pub struct Coverage {
    pub articles: usize,
    /// One for each site.
    pub outlets: Vec<Outlet>,
    /// Those near the centre, the most typical first.
    pub reports: Vec<Report>,
    pub image: Option<String>,
}

impl Coverage {
    /// `entries` are in the order in which they joined the story.
    pub fn of(entries: &[&StoredEntry]) -> Self {
        let articles = one_of_each_article(entries);
        let latest = latest_of_each_site(&articles);
        let mut latest_first = Vec::from_iter(latest.iter().rev().map(|(entry, _)| *entry));
        latest_first.sort_by_key(|entry| Reverse(entry.first_seen));
        latest_first.truncate(REPORTS_READ);
        let reports = near_the_centre(latest_first.iter().filter_map(|entry| Report::of(entry)).collect());
        let reports = corrected_first(reports, &latest_first);
        let central = reports.iter().filter_map(|report| entries.iter().find(|entry| entry.id == report.entry));
        let image = central.chain(entries).find_map(|entry| entry.fields.image.clone());
        let outlets = latest.into_iter().map(|(_, outlet)| outlet).collect();
        Self { articles: articles.len(), outlets, reports, image }
    }
}

/// The sites keep the order in which they joined. A site may publish a correction under a new link or guid.
fn latest_of_each_site<'a>(articles: &[&'a StoredEntry]) -> Vec<(&'a StoredEntry, Outlet)> {
    let mut places = HashMap::<String, usize>::new();
    let mut chosen: Vec<(&StoredEntry, Outlet)> = Vec::new();
    for &entry in articles {
        let Some(outlet) = entry.outlet() else { continue };
        let place = *places.entry(outlet.name.clone()).or_insert(chosen.len());
        match chosen.get_mut(place) {
            Some(earlier) if lateness(entry) > lateness(earlier.0) => *earlier = (entry, outlet),
            Some(_) => {}
            None => chosen.push((entry, outlet)),
        }
    }
    chosen
}

fn lateness(entry: &StoredEntry) -> (Time, Time) {
    (last_worded(entry), entry.date())
}

fn last_worded(entry: &StoredEntry) -> Time {
    entry.edited.unwrap_or(entry.first_seen)
}

/// Sites correct a figure one after another. Older reports that still give another figure than the latest correction
/// are left out, or go last if a brief cannot do without them.
fn corrected_first(reports: Vec<Report>, entries: &[&StoredEntry]) -> Vec<Report> {
    let entry_of = |report: &Report| entries.iter().find(|entry| entry.id == report.entry);
    let edits = reports.iter().filter_map(|report| Some((entry_of(report)?.edited?, report.title.clone())));
    let Some((corrected_at, corrected_title)) = edits.max() else { return reports };
    let is_outdated = |report: &Report| {
        entry_of(report).is_some_and(|entry| last_worded(entry) < corrected_at)
            && figures::are_in_conflict(&report.title, &corrected_title)
    };
    let (outdated, mut current): (Vec<Report>, Vec<Report>) = reports.into_iter().partition(is_outdated);
    if brief::extract(&current).is_none() {
        current.extend(outdated);
    }
    current
}

/// A site may correct one copy and not another, or list the correction under a new guid in the same feed.
fn stands_for_its_article(entry: &StoredEntry, rather_than: &StoredEntry) -> bool {
    if entry.id.source == rather_than.id.source && entry.fields.title != rather_than.fields.title {
        return last_worded(entry) > last_worded(rather_than);
    }
    (entry.edited, entry.fullness()) > (rather_than.edited, rather_than.fullness())
}

fn one_of_each_article<'a>(entries: &[&'a StoredEntry]) -> Vec<&'a StoredEntry> {
    let mut places = HashMap::<ArticleKey, usize>::new();
    let mut chosen: Vec<&StoredEntry> = Vec::new();
    for &entry in entries {
        let place = *places.entry(entry.article_key()).or_insert(chosen.len());
        match chosen.get_mut(place) {
            Some(copy) if stands_for_its_article(entry, copy) => *copy = entry,
            Some(_) => {}
            None => chosen.push(entry),
        }
    }
    chosen
}

fn near_the_centre(latest_first: Vec<Report>) -> Vec<Report> {
    if latest_first.len() < 3 {
        return latest_first.into_iter().rev().collect();
    }
    let mut names = Names::default();
    let mut clusters = Vec::new();
    for report in &latest_first {
        let wording = Wording::of(&report.title, report.summary.as_deref());
        wording.teach(&mut names);
        clusters.push(Cluster::of(&wording));
    }
    let whole = clusters.iter().fold(Cluster::default(), |sum, cluster| sum.with(cluster));
    let vectors = Vec::from_iter(clusters.iter().map(|cluster| cluster.vector(|_| 1.0)));
    let mut ranked: Vec<(f32, Report)> = Vec::new();
    for (place, report) in latest_first.into_iter().enumerate().rev() {
        let others = vectors.iter().enumerate().filter(|(other, _)| *other != place);
        let typicality = others.flat_map(|(_, other)| vectors[place].shared(other)).map(|(_, part)| part).sum();
        if whole.without(&clusters[place]).disagreement(&clusters[place], &names) < MOST_DISAGREEMENT {
            ranked.push((typicality, report));
        }
    }
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let least = ranked.first().map_or(0.0, |(typicality, _)| typicality * NEAR_THE_CENTRE);
    ranked.into_iter().filter(|(typicality, _)| *typicality >= least).map(|(_, report)| report).collect()
}
