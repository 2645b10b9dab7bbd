//! The forms about entries and stories.

use kibar_core::outcome::editor::StoryEdit;
use kibar_core::text::counted;

use super::{Acted, Step, done, is_confirmed, origin};
use crate::console::form::{AtField, Form};
use crate::console::visit::Visit;
use crate::console::{entries, stories};

pub async fn withdraw(visit: &Visit, form: &Form) -> Acted {
    let engine = &visit.engine;
    let article = form.text("article");
    if !is_confirmed(form) {
        let entries = counted(engine.commands.check_withdrawal(article).await.at("article")?, "entry", "entries");
        let name = engine.reads.entry(article).map_or(article.into(), |entry| entries::title(&entry));
        return Ok(Step::Ask(format!(
            "Delete “{name}” from every source and story, and keep it out? Its link has {entries}."
        )));
    }
    let result = match engine.commands.withdraw(article, form.get("note")).await.at("article")?.entries.len() {
        0 => "No entry is of this article, so check the URL.".into(),
        count => format!("Withdrew {}.", counted(count, "entry", "entries")),
    };
    done(visit.link("publishers", &[]), format!("{result} The article will not be stored again."))
}

pub async fn undo_withdrawal(visit: &Visit, form: &Form) -> Acted {
    let article = form.text("article");
    if !is_confirmed(form) {
        return Ok(Step::Ask(format!("Let {article} be stored again?")));
    }
    visit.engine.commands.undo_withdrawal(article).await?;
    done(origin(form), "The article returns with the next poll of a source that lists it.")
}

pub async fn extract(visit: &Visit, form: &Form) -> Acted {
    visit.engine.commands.extract(form.text("entry"), None).await?;
    done(origin(form), "The whole article is taken.")
}

pub async fn reread(visit: &Visit, form: &Form) -> Acted {
    visit.engine.commands.refresh_entry(form.text("entry")).await?;
    done(origin(form), "Its page is read again.")
}

pub async fn edit_story(visit: &Visit, form: &Form) -> Acted {
    let engine = &visit.engine;
    let id = form.text("story");
    let edit = StoryEdit {
        resets: form.text("action") == "reset-story",
        title: form.changed("title"),
        hides_brief: form.changed("hide-brief").map(|value| !value.is_empty()),
        merge: Vec::from_iter(form.get("other")),
        detach: Vec::from_iter(form.get("entry")),
    };
    if let Some(other) = edit.merge.first()
        && !is_confirmed(form)
    {
        let other = engine.reads.story(other).at("other")?;
        let entries = counted(other.entries.len(), "entry", "entries");
        return Ok(Step::Ask(format!("Merge “{}”, with its {entries}, into this story?", stories::title(&other))));
    }
    if edit.resets && !is_confirmed(form) {
        return Ok(Step::Ask("Undo all that editors have done to this story?".into()));
    }
    let field = if edit.merge.is_empty() { "title" } else { "other" };
    match engine.commands.edit_story(id.into(), edit).await.at(field)?.story {
        Some(_) => done(visit.link_to("story", id), "The story is changed."),
        None => {
            done(visit.link("stories", &[]), "Fewer than two of its articles are left, so it is no story any more.")
        }
    }
}
