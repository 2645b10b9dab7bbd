//! The README and the docs say what the program does.

use serde_json::Value;

use crate::node::Node;
use crate::site::Site;

fn doc(name: &str) -> String {
    std::fs::read_to_string(format!("{}/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

#[test]
fn the_readmes_commands_work() {
    let site = Site::new();
    let node = Node::new("");
    let readme = doc("README.md");
    let url = site.feed("/feed.xml", &["One"]);
    node.write("feeds.opml", format!("<opml><body><outline xmlUrl='{url}'/></body></opml>"));
    let lines =
        readme.lines().filter_map(|line| line.strip_prefix("cargo run --release -- ").or(line.strip_prefix("kibar ")));
    let lines: Vec<_> =
        lines.map(|line| line.split(" #").next().unwrap().trim()).filter(|line| *line != "demo").collect();
    assert!(lines.len() >= 5);
    for line in lines {
        let words: Vec<_> =
            line.split(' ').map(|word| if word.starts_with("https://") { &url } else { word }).collect();
        if line == "run" { drop(node.start("")) } else { drop(node.run(&words.join(" "))) }
    }
    assert_eq!(node.titles(), ["One"]);
}

#[test]
fn every_command_flag_setting_and_route_is_in_the_manual() {
    let node = Node::new("");
    let commands = doc("docs/commands.md");
    let listed = |line: &str| -> Vec<String> {
        let help = node.run(line);
        let lines = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
        lines
            .filter_map(|line| line.split_whitespace().next())
            .filter(|name| *name != "help")
            .map(String::from)
            .collect()
    };
    for command in
        listed("--help").into_iter().chain(listed("publisher --help").iter().map(|name| format!("publisher {name}")))
    {
        assert!(commands.contains(&format!("`{command}")), "{command}");
        let help = node.run(&format!("{command} --help"));
        for flag in help.split_whitespace().filter(|word| word.starts_with("--") && *word != "--help") {
            assert!(commands.contains(flag), "{command} {flag}");
        }
    }
    let settings = doc("config.toml");
    let policy = doc("docs/policy.md");
    for (section, keys) in node.rows("config")[0].as_object().unwrap() {
        for key in keys.as_object().unwrap().keys() {
            assert!(
                (settings.contains(&format!("{key} = ")) || settings.contains(&format!("[{section}.{key}.")))
                    && (section != "policy" || policy.contains(&format!("`{key}"))),
                "{section}.{key}"
            );
        }
    }
    let description = node.start("").ask("GET /v1/openapi.json", "").1;
    let description: Value = serde_json::from_str(description.split_once("\r\n\r\n").unwrap().1).unwrap();
    for path in description["paths"].as_object().unwrap().keys() {
        assert!(doc("docs/api.md").contains(&format!("{path}`")), "{path}");
    }
}
