//! What a page says in schema.org's JSON-LD.

use serde_json::Value;

use crate::model::genre::Genre;

/// More nodes than this are not looked at.
const NODES: usize = 200;

pub struct LinkedData {
    blocks: Vec<Value>,
}

/// A value, or the members of the list that stands in its place.
fn members(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().take(NODES)
}

fn says_something(value: &Value) -> bool {
    members(value).any(|member| !member.is_null() && member != "")
}

fn has_type(node: &Value, endings: &[&str]) -> bool {
    members(&node["@type"]).filter_map(Value::as_str).any(|name| endings.iter().any(|ending| name.ends_with(ending)))
}

fn is_organisation(node: &Value) -> bool {
    has_type(node, &["Organization", "Corporation", "WebSite"]) && !has_type(node, &["Person"])
}

impl LinkedData {
    pub fn of(blocks: &[&str]) -> Self {
        let parse = |block: &&str| {
            // Many pages have raw line breaks in their strings, or wrap the block in a comment.
            let json =
                block[block.find(['{', '['].as_slice())?..].trim_start_matches("[CDATA[").replace(|c| c < ' ', " ");
            let start = json.find(['{', '['])?;
            serde_json::Deserializer::from_str(&json[start..]).into_iter().next()?.ok()
        };
        Self { blocks: blocks.iter().filter_map(parse).collect() }
    }

    fn nodes(&self) -> impl Iterator<Item = &Value> {
        let tops = self.blocks.iter().flat_map(members);
        let nodes =
            tops.flat_map(|top| std::iter::once(top).chain(members(&top["@graph"])).chain(members(&top["mainEntity"])));
        nodes.filter(|node| node.is_object()).take(NODES)
    }

    /// The values of a property of the article, or else of the page. A reference gives the node that it names.
    fn values<'a>(&'a self, property: &'a str) -> impl Iterator<Item = &'a Value> {
        let kinds: [&[&str]; 2] = [&["Article", "Posting", "Report", "Review", "Recipe", "VideoObject"], &["Page"]];
        let of_kind = |kind: &'a [&'a str]| self.nodes().filter(move |node| has_type(node, kind));
        let found = kinds.into_iter().flat_map(of_kind).map(|node| &node[property]).find(|value| says_something(value));
        // Some templates put a list of authors inside another list.
        found.into_iter().flat_map(members).flat_map(members).flat_map(members).take(NODES).map(|value| {
            let id = if value["name"].is_null() { value["@id"].as_str() } else { None };
            id.and_then(|id| self.nodes().find(|node| node["@id"] == id)).unwrap_or(value)
        })
    }

    pub fn texts<'a>(&'a self, property: &'a str) -> impl Iterator<Item = &'a str> {
        self.values(property).filter_map(Value::as_str)
    }

    pub fn genre(&self) -> Option<Genre> {
        if self.nodes().any(|node| has_type(node, &["OpinionNewsArticle"])) {
            return Some(Genre::Opinion);
        }
        self.nodes().any(|node| has_type(node, &["LiveBlogPosting"])).then_some(Genre::Live)
    }

    pub fn images(&self) -> impl Iterator<Item = &str> {
        self.values("image")
            .filter_map(|image| image.as_str().or(image["url"].as_str()).or(image["contentUrl"].as_str()))
    }

    /// Each with the address of their page.
    pub fn people(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        let people = self.values("author").filter(|author| !is_organisation(author));
        people.filter_map(|author| Some((author.as_str().or(author["name"].as_str())?, author["url"].as_str())))
    }

    pub fn site_names(&self) -> impl Iterator<Item = &str> {
        let publishers = self.values("publisher").filter(|publisher| !has_type(publisher, &["Person"]));
        let organisations = self.nodes().chain(self.values("author")).filter(|node| is_organisation(node));
        publishers.chain(organisations).filter_map(|node| node["name"].as_str())
    }
}
