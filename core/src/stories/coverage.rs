//! What a story's entries add up to: its sites, and the reports near its centre, which give its title and its brief.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use super::cluster::{Cluster, Wording};
use super::headlines::{is_bait, sentences};
use super::latest::Latest;
use super::names::Names;
use super::report::Report;
use super::reprints;
use crate::languages::Language;
use crate::model::entry::StoredEntry;
use crate::model::ids::{ArticleKey, EntryId};
use crate::model::records::{Brief, Outlet};
use crate::time::Time;

/// The centre is found among this many reports, the latest of each site.
const REPORTS_READ: usize = 24;
/// The counts are taken from this many, the latest first.
const REPORTS_COUNTED: usize = 100;
/// A report is near the centre if it is at least this typical, as a share of the most typical one.
const NEAR_THE_CENTRE: f32 = 0.5;
/// It must also disagree with the others' names by less than this.
const MOST_DISAGREEMENT: f32 = 0.5;
/// A story takes another title only if that one's report is this many times as typical.
const CLEARLY_MORE_TYPICAL: f32 = 1.3;

pub struct Coverage {
    pub articles: usize,
    /// One for each site.
    pub outlets: Vec<Outlet>,
    /// How many of the sites wrote their own text.
    pub own_texts: usize,
    pub started: Time,
    /// Greater for more, and for fresher, reports.
    pub heat: Time,
    pub image: Option<String>,
    pub language: &'static Language,
    /// The most typical first.
    ranked: Vec<Ranked>,
    latest: Latest,
}

struct Ranked {
    report: Report,
    typicality: f32,
    is_central: bool,
}

impl Coverage {
    /// `entries` are in the order in which they joined the story.
    pub fn of(entries: &[&StoredEntry]) -> Self {
        let mut articles = one_of_each_article(entries);
        let (of_sites, outlets): (Vec<&StoredEntry>, Vec<Outlet>) = latest_of_each_site(&articles).into_iter().unzip();
        let printings = reprints::first_printings(&of_sites);

        articles.reverse();
        articles.sort_by_key(|entry| Reverse(lateness(entry)));
        let mut reports = Vec::from_iter(articles.iter().filter_map(|entry| Report::of(entry)).take(REPORTS_COUNTED));
        let latest = Latest::of(&reports);
        let mut sites = HashSet::new();
        reports.retain(|report| sites.len() < REPORTS_READ && sites.insert(report.site.clone()));
        let language = Language::of(
            &String::from_iter(reports.iter().map(|report| report.text() + "\n")),
            reports.iter().find_map(|report| report.language.as_deref()),
        );
        let mut ranked = by_typicality(reports);
        for Ranked { report, is_central, .. } in &mut ranked {
            *is_central |= latest.is_given_by(&report.text(), language);
        }
        let central = ranked.iter().filter(|it| it.is_central);
        let central = central.filter_map(|it| entries.iter().find(|entry| entry.id == it.report.entry));
        let vouched = entries.iter().filter(|entry| !entry.lister.is_stranger());
        Self {
            articles: articles.len(),
            outlets,
            own_texts: printings.len(),
            started: vouched.clone().chain(&articles).map(|entry| entry.date()).min().unwrap_or_default(),
            heat: reprints::heat(&printings),
            image: central.chain(vouched).find_map(|entry| entry.fields.image.clone()),
            language,
            ranked,
            latest,
        }
    }

    /// The title under the **latest** rule, for a story that has had this one so far.
    pub fn title(&self, so_far: Option<&str>) -> Option<String> {
        let fitness = |it: &Ranked| {
            let title = &it.report.title;
            let is_current = !self.latest.outdates(title, self.language);
            let gives_latest = self.latest.is_given_by(title, self.language);
            (is_current, it.is_central, gives_latest, !it.report.is_live && !is_bait(title))
        };
        let best = self.ranked.iter().rev().max_by_key(|it| fitness(it))?;
        let is_good_enough = |kept: &&Ranked| {
            fitness(kept) == fitness(best) && kept.typicality * CLEARLY_MORE_TYPICAL >= best.typicality
        };
        let kept = self.ranked.iter().filter(|it| Some(it.report.title.as_str()) == so_far).find(is_good_enough);
        Some(kept.unwrap_or(best).report.title.clone())
    }

    /// What a brief may be made from: the reports near the centre, the most typical first, without the sentences whose
    /// counts no longer stand. One whose title has such a count is left with an empty title.
    pub fn material(&self, is_allowed: impl Fn(EntryId) -> bool) -> Vec<Report> {
        let is_outdated = |text: &str| self.latest.outdates(text, self.language);
        let usable = self.ranked.iter().filter(|it| it.is_central && is_allowed(it.report.entry));
        let mut reports = Vec::from_iter(usable.map(|it| it.report.clone()));
        for report in &mut reports {
            if is_outdated(&report.title) {
                report.title.clear();
            }
            if let Some(summary) = report.summary.as_mut().filter(|summary| is_outdated(summary)) {
                *summary = Vec::from_iter(sentences(summary).filter(|sentence| !is_outdated(sentence))).join(" ");
            }
        }
        reports.retain(|report| !report.text().trim().is_empty());
        reports
    }

    pub fn outdates(&self, brief: &Brief) -> bool {
        brief.bullets.iter().any(|bullet| self.latest.outdates(bullet, self.language))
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

/// A site may correct one copy and not another, or list the correction under a new guid in the same feed.
fn stands_for_its_article(entry: &StoredEntry, rather_than: &StoredEntry) -> bool {
    if entry.lister.is_stranger() != rather_than.lister.is_stranger() {
        return rather_than.lister.is_stranger();
    }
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

/// Of equals, the earlier comes first.
fn by_typicality(latest_first: Vec<Report>) -> Vec<Ranked> {
    if latest_first.len() < 3 {
        return latest_first
            .into_iter()
            .rev()
            .map(|report| Ranked { report, typicality: 1.0, is_central: true })
            .collect();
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
    let mut ranked = Vec::new();
    for (place, report) in latest_first.into_iter().enumerate().rev() {
        let others = vectors.iter().enumerate().filter(|(other, _)| *other != place);
        let typicality = others.flat_map(|(_, other)| vectors[place].shared(other)).map(|(_, part)| part).sum();
        let is_central = whole.without(&clusters[place]).disagreement(&clusters[place], &names) < MOST_DISAGREEMENT;
        ranked.push(Ranked { report, typicality, is_central });
    }
    ranked.sort_by(|a, b| b.typicality.total_cmp(&a.typicality));
    let least = ranked.iter().find(|it| it.is_central).map_or(0.0, |it| it.typicality * NEAR_THE_CENTRE);
    ranked.iter_mut().for_each(|it| it.is_central &= it.typicality >= least);
    ranked
}
