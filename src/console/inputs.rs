//! The inputs of a form that acts. After a mistake they hold what was typed, and the one at fault shows why.

use maud::{Markup, html};

use super::form::{Form, Mistake};
use super::widgets;
use super::wording::sentence;

#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    /// What was sent, if this form has been and is shown again.
    pub sent: Option<(&'a Form, &'a Mistake)>,
}

impl<'a> Inputs<'a> {
    fn value(self, name: &str, initial: &'a str) -> &'a str {
        self.sent.map_or(initial, |(form, _)| form.text(name))
    }

    fn error(self, name: &str) -> Option<&'a str> {
        let (_, mistake) = self.sent?;
        (mistake.field == Some(name)).then_some(&mistake.message)
    }

    fn labelled(self, label: &str, name: &str, input: Markup) -> Markup {
        html! { label { (label) (input) @if let Some(error) = self.error(name) { span.bad.long { (sentence(error)) } } } }
    }

    fn line(self, label: &str, name: &str, initial: &'a str, is_required: bool) -> Markup {
        let is_wrong = self.error(name).is_some();
        let value = self.value(name, initial);
        let input = html! { input name=(name) value=(value) required[is_required] autofocus[is_wrong] aria-invalid=[is_wrong.then_some("true")]; };
        self.labelled(label, name, input)
    }

    pub fn text(self, label: &str, name: &str, initial: &'a str) -> Markup {
        self.line(label, name, initial, false)
    }

    pub fn required(self, label: &str, name: &str, initial: &'a str) -> Markup {
        self.line(label, name, initial, true)
    }

    pub fn lines(self, label: &str, name: &str, initial: &'a str) -> Markup {
        let is_wrong = self.error(name).is_some();
        let input = html! {
            textarea name=(name) rows="2" autocomplete="off" autofocus[is_wrong] aria-invalid=[is_wrong.then_some("true")] { (self.value(name, initial)) }
        };
        self.labelled(label, name, input)
    }

    pub fn file(self, label: &str, name: &str) -> Markup {
        self.labelled(label, name, html! { input type="file" name=(name) required; })
    }

    pub fn checkbox(self, label: &str, name: &str, is_checked: bool) -> Markup {
        widgets::checkbox(label, name, self.sent.map_or(is_checked, |(form, _)| form.has(name)))
    }

    /// Each option is a value and its words.
    pub fn choice(self, label: &str, name: &str, options: &[(&str, &str)]) -> Markup {
        let chosen = self.value(name, "");
        let input = html! { select name=(name) { @for (value, words) in options { option value=(value) selected[*value == chosen] { (words) } } } };
        self.labelled(label, name, input)
    }

    /// Notes what a field held when the form was first shown, for [`Form::changed`].
    pub fn was(self, name: &str, initial: &'a str) -> Markup {
        let name = format!("was-{name}");
        html! { input type="hidden" name=(name) value=(self.value(&name, initial)); }
    }

    pub fn was_checked(self, name: &str, is_checked: bool) -> Markup {
        self.was(name, if is_checked { "yes" } else { "" })
    }
}
