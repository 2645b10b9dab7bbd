//! What the console's forms do. Each is one of the API's operations.

use kibar_actors::views::ImportStatus;
use kibar_actors::{Error, ImportOptions, Result};
use kibar_core::parse::list;
use kibar_core::parse::list::ListLimit;
use kibar_core::text::counted;
use kibar_core::urls;
use maud::html;

use super::form::Form;
use super::frame::Page;
use super::sources;
use super::visit::{ROWS, Visit};
use super::widgets::{self, optional};
use crate::api::operation::Operation;
use crate::api::operations as api;

pub async fn act(visit: &Visit, form: &Form) -> Result<Page> {
    let engine = &visit.engine;
    let action = form.text("action");
    if let Some(question) = question(visit, form)?
        && !form.has("confirmed")
    {
        return Ok(ask(visit, form, question));
    }
    let source = form.text("source").to_owned();
    let to_source = |id: &str, done| Page::redirect(visit.link("source", &[("id", id), ("done", done)]));
    let to_publishers = || Page::redirect(visit.link("publishers", &[("done", action)]));
    Ok(match action {
        "add" => add(visit, form).await?,
        "import" => import(visit, form).await?,
        "refresh" => {
            api::Refresh { source: source.clone(), full: false, wait: false }.run(engine).await?;
            to_source(&source, action)
        }
        "edit" | "pause" | "resume" => {
            edit(visit, form)?.run(engine).await?;
            to_source(&source, action)
        }
        "remove" if api::Remove { source: source.clone(), by: None, everyone: true }.run(engine).await?.removed => {
            Page::redirect(visit.link("sources", &[("done", "removed")]))
        }
        "remove" => to_source(&source, "kept"),
        "reset" => {
            let host = api::ResetHost { host: form.text("host").into() }.run(engine).await?.host;
            Page::redirect(visit.link("host", &[("name", &host), ("done", action)]))
        }
        "publisher" => apply_request(visit, form).await?,
        "clear" => {
            api::Clear { host: form.text("host").into(), only: None, note: None }.run(engine).await?;
            to_publishers()
        }
        "withdraw" => withdraw(visit, form).await?,
        "undo" => {
            api::Withdraw { article: form.text("article").into(), note: None, undo: true }.run(engine).await?;
            to_publishers()
        }
        _ => return Err(Error::Invalid("there is no such action".into())),
    })
}

/// What to ask before an action that deletes, or that lifts what a site has asked for.
fn question(visit: &Visit, form: &Form) -> Result<Option<String>> {
    let site = || urls::typed_host(form.text("host")).map_err(Error::Invalid);
    let records = &visit.engine.reads;
    let article = form.text("article");
    Ok(Some(match form.text("action") {
        "remove" => {
            let view = records.source(form.text("source"))?;
            let refs = (!view.refs.is_empty())
                .then(|| format!(" That ends {}.", counted(view.refs.len(), "subscription", "subscriptions")));
            format!("Remove “{}” and delete all its entries?{}", sources::title(&view.record), refs.unwrap_or_default())
        }
        "publisher" if form.text("request") == "purge" => {
            format!("Block {} with its subdomains, and delete all its entries? That cannot be undone.", site()?)
        }
        "withdraw" => {
            let name = records.entry(article).map_or(article.into(), |entry| super::entries::title(&entry));
            format!("Delete “{name}” from every source and story, and keep it out?")
        }
        "undo" => format!("Let {article} be stored again?"),
        "clear" => format!("Lift all that the publisher of {} has asked for?", site()?),
        "reset" => format!("{} has refused our requests or was down. Send to it again now?", site()?),
        _ => return Ok(None),
    }))
}

fn ask(visit: &Visit, form: &Form, question: String) -> Page {
    let fields = form.fields().filter(|(name, _)| !["form-token", "action"].contains(name));
    let fields = Vec::from_iter(fields.chain([("confirmed", "yes")]));
    let back = match (form.get("source"), form.get("host")) {
        (Some(id), _) => visit.link_to("source", id),
        (_, Some(host)) => visit.link("host", &[("name", &host)]),
        _ => visit.link("publishers", &[]),
    };
    let body = html! {
        p.card.verdict.long { (question) }
        .row { (visit.form(form.text("action"), &fields, html! { button.danger { "Yes, do it" } })) a.button href=(back) { "No" } }
    };
    Page::new("none", "Are you sure?", body)
}

async fn add(visit: &Visit, form: &Form) -> Result<Page> {
    let auth = form.get("auth");
    let private = form.has("private") || auth.is_some();
    let add = api::Add {
        url: form.text("url").into(),
        by: None,
        title: form.get("title"),
        tags: form.lines("tags"),
        private,
        auth,
    };
    let added = add.run(&visit.engine).await?;
    let id = added.source.id.to_string();
    if added.others.is_empty() {
        return Ok(Page::redirect(visit.link("source", &[("id", &id), ("done", "added")])));
    }
    let body = html! {
        p.card.good role="status" { a href=(visit.link_to("source", id)) { (sources::title(&added.source)) } " is subscribed." }
        h2 { "The page also offers" }
        (widgets::table(["URL", "Title", ""], &added.others, |offer| {
            [html! { span.long { (offer.url) } }, optional(&offer.title), visit.button("Add", "add", &[("url", &offer.url)])]
        }))
    };
    Ok(Page::new("sources", "Added", body))
}

async fn import(visit: &Visit, form: &Form) -> Result<Page> {
    let bytes = form.bytes("file");
    let file = actix_web::web::block(move || list::read(&bytes, ListLimit::UPLOAD))
        .await
        .map_err(|_| Error::Stopping)?
        .map_err(Error::Invalid)?;
    let (lines, listed): (Vec<usize>, Vec<_>) = file.lines.into_iter().unzip();
    let answers = visit.engine.commands.import(listed, ImportOptions::default()).await?;
    let count = |status| answers.iter().filter(|answer| answer.status == status).count();
    let rejected =
        Vec::from_iter(lines.iter().zip(&answers).filter(|(_, answer)| answer.status == ImportStatus::Rejected));
    let body = html! {
        p.card.verdict role="status" { (count(ImportStatus::Added)) " added, " (count(ImportStatus::Known)) " known, " (rejected.len()) " rejected." }
        @for note in &file.notes { p.card.warn { (widgets::sentence(note)) } }
        @if !rejected.is_empty() {
            (widgets::table(["Line", "URL", "Why"], &rejected[..rejected.len().min(ROWS)], |(line, answer)| {
                [html! { (line) }, html! { span.long { (answer.url) } }, optional(&answer.error)]
            }))
        }
        @if rejected.len() > ROWS { p { "These are the first " (ROWS) ". " code { "kibar import --json" } " names them all." } }
        p { a href=(visit.link("sources", &[])) { "See the sources" } }
    };
    Ok(Page::new("sources", "Imported", body))
}

fn edit(visit: &Visit, form: &Form) -> Result<api::Edit> {
    let action = form.text("action");
    let mut edit = api::Edit {
        full_text: false,
        no_full_text: false,
        source: form.text("source").into(),
        by: None,
        url: form.get("url"),
        auth: form.get("auth"),
        title: None,
        tags: Vec::new(),
        untags: Vec::new(),
        interval: None,
        pause: action == "pause",
        resume: action == "resume",
        private: false,
    };
    if action == "edit" {
        let before = visit.engine.reads.source(&edit.source)?;
        let tags = form.lines("tags");
        let interval = form.get("interval").unwrap_or("auto".into());
        edit.title = Some(form.text("title").into());
        edit.untags = before.record.tags.iter().filter(|tag| !tags.contains(tag)).cloned().collect();
        edit.tags = tags.into_iter().filter(|tag| !before.record.tags.contains(tag)).collect();
        edit.interval = Some(interval).filter(|interval| interval != before.interval.as_deref().unwrap_or("auto"));
    }
    Ok(edit)
}

fn parsed<T: std::str::FromStr<Err = String>>(name: &str, text: &str) -> Result<T> {
    text.parse().map_err(|why| Error::Invalid(format!("the {name}: {why}")))
}

async fn apply_request(visit: &Visit, form: &Form) -> Result<Page> {
    let engine = &visit.engine;
    let host = form.text("host").to_owned();
    let site = urls::typed_host(&host).map_err(Error::Invalid)?;
    let note = form.get("note");
    let affected = match form.text("request") {
        "slow" => {
            let gap = form.get("gap").map(|gap| parsed("gap", &gap)).transpose()?;
            api::Slow { host, interval: parsed("interval", form.text("interval"))?, gap, note }.run(engine).await?
        }
        "prefer" => api::Prefer { host, url: form.text("url").into(), note }.run(engine).await?,
        request @ ("block" | "purge") => api::Block { host, purge: request == "purge", note }.run(engine).await?,
        _ => return Err(Error::Invalid("there is no such request".into())),
    };
    let count = affected.items.len();
    let body = html! {
        p.card.verdict role="status" {
            "It holds for all of " (widgets::host_link(visit, &site)) ", "
            @if count == 0 { "but no source belongs to that site, so check the name." } @else { "which has " (counted(count, "source", "sources")) "." }
        }
        (sources::table(visit, &affected.items[..count.min(ROWS)]))
        @if count > ROWS { p.faint { "These are the first " (ROWS) "." } }
    };
    Ok(Page::new("publishers", "The request is applied", body))
}

async fn withdraw(visit: &Visit, form: &Form) -> Result<Page> {
    let withdraw = api::Withdraw { article: form.text("article").into(), note: form.get("note"), undo: false };
    let count = withdraw.run(&visit.engine).await?.entries.len();
    let body = html! {
        p.card.verdict role="status" {
            @if count == 0 { "No entry is of this article, so check the URL." } @else { "Withdrew " (counted(count, "entry", "entries")) "." }
            " The article will not be stored again."
        }
        p { a href=(visit.link("publishers", &[])) { "See all requests" } }
    };
    Ok(Page::new("publishers", "Withdrawn", body))
}
