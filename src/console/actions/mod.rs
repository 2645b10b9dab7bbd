//! What the console's forms do.
//!
//! Every form goes the same way. It is checked first. What is wide or final is asked about, with how much it touches.
//! Then the browser is sent on to a page: to the result, to the question, or back to the form with its mistake. So a
//! reload never acts again.

mod articles;
mod publishers;
mod sources;

use kibar_actors::{Error, Result};
use maud::{Markup, Render, html};

use super::form::{Form, Mistake};
use super::frame::Page;
use super::sessions::Note;
use super::visit::{Visit, own_page_or_overview};

/// How far a form without a mistake has come.
enum Step {
    Ask(String),
    /// With the page that is to show the result.
    Done(String, Markup),
}

type Acted = Result<Step, Mistake>;

fn done(link: String, result: impl Render) -> Acted {
    Ok(Step::Done(link, html! { p.card.good { (result) } }))
}

fn is_confirmed(form: &Form) -> bool {
    form.has("confirmed")
}

/// The page that a form was sent from.
fn origin(form: &Form) -> String {
    own_page_or_overview(form.text("from")).into()
}

/// Returns where the browser is to go, and what that page is to show.
pub async fn act(visit: &Visit, form: &Form) -> (String, Note) {
    let acted = match form.text("action") {
        "add" => sources::add(visit, form).await,
        "import" => sources::import(visit, form).await,
        "refresh" => sources::refresh(visit, form).await,
        "edit" => sources::edit(visit, form).await,
        "pause" | "resume" => sources::pause_or_resume(visit, form).await,
        "remove" => sources::remove(visit, form).await,
        "reset" => publishers::reset_host(visit, form).await,
        "publisher" => publishers::apply(visit, form).await,
        "clear" => publishers::clear(visit, form).await,
        "withdraw" => articles::withdraw(visit, form).await,
        "undo" => articles::undo_withdrawal(visit, form).await,
        "extract" => articles::extract(visit, form).await,
        "reread" => articles::reread(visit, form).await,
        "story" | "detach" | "merge" | "reset-story" => articles::edit_story(visit, form).await,
        _ => Err(Error::Invalid("there is no such action".into()).into()),
    };
    match acted {
        Ok(Step::Done(link, result)) => (link, Note::Done(result)),
        Ok(Step::Ask(question)) => (visit.link("confirm", &[]), Note::Question(form.typed_part(), question)),
        Err(mistake) => (origin(form), Note::Mistaken(form.typed_part(), mistake)),
    }
}

/// The page that asks before a form is carried out.
pub fn question(visit: &Visit) -> Result<Page> {
    let Some(Note::Question(form, question)) = &visit.note else {
        return Err(Error::NotFound("this question is no longer open; send its form again".into()));
    };
    let fields = Vec::from_iter(form.fields().filter(|(name, _)| *name != "form-token").chain([("confirmed", "yes")]));
    let body = html! {
        p.card.verdict.long { (question) }
        .row { (visit.post(&fields, html! { button.danger { "Yes, do it" } })) a.button href=(origin(form)) { "No" } }
    };
    Ok(Page::new("none", "Are you sure?", body))
}
