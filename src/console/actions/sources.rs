//! The forms about sources.

use kibar_actors::views::ImportStatus;
use kibar_actors::{Error, ImportOptions};
use kibar_core::config::Span;
use kibar_core::outcome::commands::Leaver;
use kibar_core::outcome::edit::Edit;
use kibar_core::outcome::input::credential_lines;
use kibar_core::parse::list::{self, ListLimit};
use kibar_core::sources::subscribers::Naming;
use kibar_core::text::counted;
use kibar_core::urls;
use maud::html;

use super::{Acted, Step, done, is_confirmed};
use crate::console::form::{AtField, Form};
use crate::console::sources::title;
use crate::console::visit::{ROWS, Visit};
use crate::console::widgets::{self, optional};
use crate::console::wording::sentence;

fn its_page(visit: &Visit, form: &Form) -> String {
    visit.link_to("source", form.text("source"))
}

pub async fn add(visit: &Visit, form: &Form) -> Acted {
    let auth = form.get("auth");
    let private =
        credential_lines(form.has("private") || auth.is_some(), auth.as_deref()).map_err(Error::from).at("auth")?;
    let naming = Naming { title: form.get("title"), tags: form.lines("tags"), dropped_tags: Vec::new() };
    let added = visit.engine.commands.add(form.text("url"), private, naming, None).await.at("url")?;
    let result = html! {
        p.card.good { "The source is subscribed." }
        @if !added.others.is_empty() {
            h2 { "The page also offers" }
            (widgets::table(["URL", "Title", ""], &added.others, |offer| {
                let fields = [("action", "add"), ("from", "/console/add"), ("url", &offer.url)];
                [html! { span.long { (offer.url) } }, optional(&offer.title), visit.post(&fields, html! { button { "Add" } })]
            }))
        }
    };
    Ok(Step::Done(visit.link_to("source", added.source.id), result))
}

pub async fn import(visit: &Visit, form: &Form) -> Acted {
    let bytes = form.bytes("file");
    let reading = actix_web::web::block(move || list::read(&bytes, ListLimit::UPLOAD));
    let file = reading.await.map_err(|_| Error::Stopping)?.at("file")?;
    let (lines, listed): (Vec<usize>, Vec<_>) = file.lines.into_iter().unzip();
    let answers = visit.engine.commands.import(listed, ImportOptions::default()).await.at("file")?;
    let count = |status| answers.iter().filter(|answer| answer.status == status).count();
    let rejected =
        Vec::from_iter(lines.iter().zip(&answers).filter(|(_, answer)| answer.status == ImportStatus::Rejected));
    let result = html! {
        p.card.verdict { (count(ImportStatus::Added)) " added, " (count(ImportStatus::Known)) " known, " (rejected.len()) " rejected." }
        @for note in &file.notes { p.card.warn { (sentence(note)) } }
        @if !rejected.is_empty() {
            (widgets::table(["Line", "URL", "Why"], &rejected[..rejected.len().min(ROWS)], |(line, answer)| {
                [html! { (line) }, html! { span.long { (answer.url) } }, optional(&answer.error)]
            }))
        }
        @if rejected.len() > ROWS { p { "These are the first " (ROWS) ". " code { "kibar import --json" } " names them all." } }
    };
    Ok(Step::Done(visit.link("sources", &[]), result))
}

pub async fn refresh(visit: &Visit, form: &Form) -> Acted {
    visit.engine.commands.refresh(form.text("source").into(), Default::default()).await?;
    done(its_page(visit, form), "It will be polled as soon as its host allows, unless a rule forbids that.")
}

pub async fn edit(visit: &Visit, form: &Form) -> Acted {
    let interval = match form.changed("interval").as_deref() {
        None => None,
        Some("" | "auto") => Some(None),
        Some(typed) => Some(Some(typed.parse::<Span>().at("interval")?.0)),
    };
    let url = form.get("url");
    url.as_deref().map(urls::typed).transpose().at("url")?;
    let missing_from = |name: &str, other: &str| {
        let others = form.lines(other);
        Vec::from_iter(form.lines(name).into_iter().filter(|tag| !others.contains(tag)))
    };
    let naming = Naming {
        title: form.changed("title"),
        tags: missing_from("tags", "was-tags"),
        dropped_tags: missing_from("was-tags", "tags"),
    };
    let wants_full_text = form.changed("full-text").map(|value| !value.is_empty());
    let edit = Edit { naming, interval, url, auth: form.get("auth"), wants_full_text, ..Edit::default() };
    let edited = visit.engine.commands.edit(form.text("source").into(), edit).await;
    match ["url", "auth"].into_iter().find(|name| form.has(name)) {
        Some(field) => edited.at(field)?,
        None => edited?,
    };
    done(its_page(visit, form), "The changes are saved.")
}

pub async fn pause_or_resume(visit: &Visit, form: &Form) -> Acted {
    let pauses = form.text("action") == "pause";
    visit.engine.commands.edit(form.text("source").into(), Edit { is_paused: Some(pauses), ..Edit::default() }).await?;
    done(its_page(visit, form), if pauses { "The source is paused." } else { "The source is resumed." })
}

pub async fn remove(visit: &Visit, form: &Form) -> Acted {
    let engine = &visit.engine;
    let view = engine.reads.source(form.text("source"))?;
    if !is_confirmed(form) {
        let entries = counted(engine.reads.count_entries(view.record.id).await?, "entry", "entries");
        let subscriptions = counted(view.refs.len(), "subscription", "subscriptions");
        return Ok(Step::Ask(format!(
            "Remove “{}”? That deletes {entries} and ends {subscriptions}.",
            title(&view.record)
        )));
    }
    if engine.commands.remove(form.text("source").into(), Leaver::Everyone).await?.removed {
        return done(visit.link("sources", &[]), "The source and its entries are removed.");
    }
    let kept = "Its subscriptions have ended. It stays while other sources are held in its favour, or its publisher prefers it.";
    done(its_page(visit, form), kept)
}
