use rustix::process::Signal;
use serde_json::Value;

use crate::node::{Node, TOKEN, until};
use crate::site::{Site, answer};

#[test]
fn the_demo_shows_each_sample_site() {
    let shown = Node::new("").run("demo");
    for words in [
        "after crawl-delay",
        "304",
        "rule retry-after",
        "forbids it to Kibar",
        "/foto/lodos.jpg",
        "Çarşıda ışık & müzik",
        "One story from",
        "Icons: 1.",
    ] {
        assert!(shown.contains(words), "{words} is not in {shown}");
    }
}

#[test]
fn a_bad_line_is_named_and_loses_nothing_else() {
    let node = Node::new("");
    node.write(
        "list.txt",
        "\u{feff}# mine\r\nfeed://a.test/rss\r\nnot a url\r\nhttps://me:hush@b.test/\r\nhttp://a.test/rss\r\n",
    );
    let (out, errors) = node.exits(0, "import list.txt");
    assert_eq!(out, "1 added, 1 known, 2 rejected.\n");
    assert!(
        errors.contains("list.txt:3: not a url: this is not a URL")
            && errors.contains("list.txt:4:")
            && !errors.contains("hush"),
        "{errors}"
    );
    assert!(node.exits(2, "run --once lsit.txt").1.contains("no such file"));
}

#[test]
fn bad_settings_exit_2_and_say_what_to_do() {
    let signed = "public.url = 'https://bot.test'\nbot.signing_keys";
    for (settings, words) in [
        ("storage.kep = '1d'", "config.toml, line 8 (storage.kep): unknown field `kep`"),
        ("network.ca_file = 'config.toml'", "network.ca_file"),
        (&format!("{signed} = ['none.key']"), "kibar keygen"),
        (&format!("{signed} = ['config.toml']"), "not an Ed25519 private key"),
    ] {
        let error = Node::new(settings).exits(2, "run --once").1;
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn the_settings_read_the_same_however_they_were_saved_and_print_without_secrets() {
    let node = Node::new("bot.contact = 'Örnek Yazı İşleri'");
    let text = node.read("config.toml");
    let shown = node.run("config");
    assert!(shown.contains("Örnek Yazı İşleri") && !shown.contains(TOKEN));
    let saved = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for file in [
        saved.clone().into_bytes(),
        saved.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        shown.clone().into_bytes(),
    ] {
        node.write("config.toml", file);
        assert_eq!(node.run("config"), shown);
    }
}

#[test]
fn commands_answer_the_same_with_and_without_a_running_node() {
    let site = Site::new();
    let node = Node::new("");
    let url = site.feed("/feed", &["One", "Two"]);
    node.run(&format!("add {url} --tag Haber"));
    let lines = [
        "sources",
        "hosts",
        "entries s1",
        "why s1",
        "requests 127.0.0.1",
        "export",
        "export --format opml",
        "verify",
        "publisher list",
    ];
    let failures = [(1, "remove s9"), (2, "add ftp://a.test/"), (1, "export --since c1-1-0")];
    let ask_all = || {
        (
            lines.map(|line| node.run(line)),
            failures.map(|(code, line)| node.exits(code, line)),
            node.run(&format!("robots {url}")),
        )
    };
    let alone = ask_all();
    let running = node.start("");
    assert_eq!(ask_all(), alone);
    assert!(node.exits(1, "run --once").1.contains("already running"));
    running.stop(Signal::INT);
}

#[test]
fn the_log_alone_tells_why_a_host_is_silent_even_after_a_restart() {
    let site = Site::new();
    let node = Node::new("");
    let url = site.serve("/feed", answer("429 Too Many Requests", "Retry-After: 7200\r\n", ""));
    let log = node.exits(0, &format!("run --once --trace-host 127.0.0.1 {url}")).1;
    for event in [
        "sends host=127.0.0.1 kind=robots",
        "read robots.txt host=127.0.0.1",
        "status=429",
        "paused host=127.0.0.1 rule=refusal until=",
    ] {
        assert!(log.contains(event), "{event} is not in {log}");
    }
    let log = node.exits(0, "run --once --log-format json").1;
    let mut events = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    assert!(
        events.any(|line| line["event"] == "stalled" && line["host"] == "127.0.0.1" && line["rule"] == "refusal"),
        "{log}"
    );
}

#[test]
fn a_sites_markup_stays_text_in_the_log_on_the_terminal_and_on_the_page() {
    let site = Site::new();
    let node = Node::new("");
    let title = "&lt;script&gt;x()&#27;[31m&#x9b;&#x202e;&#10;FORGED";
    let urls = [
        site.serve("/page", answer("200 OK", "", format!("<html><title>{title}</title>"))),
        site.feed("/feed", &[title]),
    ];
    let running = node.start(&urls.join(" "));
    until("poll", || node.titles().len() == 1 && node.read("log").contains("failing"));
    let shown = [node.read("log"), node.run("sources"), node.run("entries")].concat();
    assert!(
        !shown.contains(['\u{1b}', '\u{9b}', '\u{202e}']) && !shown.contains("\nFORGED") && shown.contains("FORGED"),
        "{shown}"
    );
    for view in ["/", "/?host=127.0.0.1", "/?q=%22%3E%3Cscript%3E"] {
        let page = running.ask(&format!("GET {view}"), "").1;
        assert!(page.contains("&lt;script&gt;") && !page.contains("<script"), "{page}");
    }
}
