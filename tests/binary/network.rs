use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread;

use crate::node::{BINARY, Node};
use crate::site::{Site, answer, rss};

fn gzip(data: impl AsRef<[u8]>) -> Vec<u8> {
    let mut packed = Vec::new();
    flate2::read::GzEncoder::new(data.as_ref(), flate2::Compression::fast()).read_to_end(&mut packed).unwrap();
    packed
}

const SECURE: &str = "network.resolve = { 'secure.test' = '127.0.0.1' }";

#[test]
fn https_needs_a_trusted_certificate_and_no_close_notify() {
    let (site, certificate) = Site::secure();
    let url = site.serve("/feed", format!("HTTP/1.1 200 OK\r\n\r\n{}", rss(&["Secure"])));
    assert!(Node::new(SECURE).exits(1, &format!("add {url}")).1.contains("TLS failed"));
    let node = Node::new(&format!("{SECURE}\nnetwork.ca_file = 'ca.pem'"));
    node.write("ca.pem", certificate);
    node.run(&format!("run --once {url}"));
    assert_eq!(node.titles(), ["Secure"]);
}

#[test]
fn https_offers_the_cheapest_key_exchange_first() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://secure.test:{}/feed", listener.local_addr().unwrap().port());
    let first_offer = thread::spawn(move || {
        let mut client = listener.accept().unwrap().0;
        let mut acceptor = rustls::server::Acceptor::default();
        while acceptor.read_tls(&mut client).unwrap() > 0 {
            if let Ok(Some(hello)) = acceptor.accept() {
                return hello.client_hello().named_groups().map(|groups| groups[0]);
            }
        }
        None
    });
    Node::new(SECURE).exits(1, &format!("check {url}"));
    assert_eq!(first_offer.join().unwrap(), Some(rustls::NamedGroup::X25519));
}

#[test]
fn answers_that_awc_alone_would_misread_give_their_entries() {
    let site = Site::new();
    let node = Node::new("");
    let body = |name: &str| rss(&[name]);
    let sized = |name: &str, head: &str| {
        format!("{head}Content-Length: {}\r\n\r\n{}", body(name).len(), body(name)).into_bytes()
    };
    let members = [gzip(&body("members")[..20]), gzip(&body("members")[20..]), b"\r\n".to_vec()].concat();
    let cases = [
        (
            "chunked",
            format!(
                "HTTP/1.1 200 OK\r\nContent-Length: 3\r\nTransfer-Encoding: Chunked\r\n\r\n{:x}\r\n{}\r\n0\r\n\r\n",
                body("chunked").len(),
                body("chunked")
            )
            .into(),
        ),
        ("early", sized("early", "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 OK\r\n")),
        ("folded", sized("folded", "HTTP/1.1 200\nContent-Type: text/xml;\r\n charset=utf-8\r\nBad Name : x\r\n")),
        ("many", sized("many", &format!("HTTP/1.1 200 OK\r\n{}", "Set-Cookie: a=b\r\n".repeat(200)))),
        ("members", answer("200 OK", "Content-Encoding: x-gzip\r\n", members)),
        ("twice", sized("twice", &format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n", body("twice").len()))),
        ("unframed", format!("HTTP/1.1 200 OK\r\n\r\n{}", body("unframed")).into()),
    ];
    let urls: Vec<_> = cases.iter().map(|(name, answer)| site.serve(&format!("/{name}"), answer.clone())).collect();
    node.run(&format!("run --once {}", urls.join(" ")));
    assert_eq!(node.titles(), cases.map(|(name, _)| name));
}

#[test]
fn broken_and_oversized_answers_fail_with_their_cause() {
    let site = Site::new();
    let node = Node::new("network.max_feed_size = '100KB'");
    let feed = rss(&["Cut"]);
    for (answer, words) in [
        (format!("HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n{feed}").into(), "breaks off"),
        (
            format!("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n{:x}\r\n{feed}\r\n", feed.len()).into(),
            "breaks off",
        ),
        (answer("200 OK", "Content-Length: 1\r\n", &feed), "two different lengths"),
        (answer("200 OK", &"X: y\r\n".repeat(600), &feed), "over 512 headers"),
        (answer("200 OK", "Content-Encoding: br\r\n", &feed), "did not ask for"),
        (
            answer("200 OK", "Content-Encoding: gzip\r\n", gzip(format!("<rss>{}", " ".repeat(200_000)))),
            "limit of 100KB",
        ),
        (answer("302 Found", "Location: file:///etc/hostname\r\n", ""), "no http(s) URL"),
        (b"SSH-2.0\r\n".to_vec(), "not HTTP"),
        (b"HTTP/1.1 028\n\n".to_vec(), "not HTTP"),
    ] {
        let error = node.exits(1, &format!("check {}", site.serve("/feed", answer))).1;
        assert!(error.contains(words), "{error}");
        node.run("hosts 127.0.0.1 --reset");
    }
}

#[test]
fn a_request_is_well_formed_and_a_304s_body_is_never_read() {
    let site = Site::new();
    let node = Node::new("network.bind = '127.0.0.7'\nnetwork.interactive_bind = '127.0.0.8'");
    site.serve("/a/%C5%9F?q=[1|%60]", answer("200 OK", "ETag: \"ş\"\r\n", rss(&["One"])));
    node.run(&format!("add {}", site.serve("/a/old", answer("302 Found", "Location: ş?q=[1|`]\r\n", ""))));
    site.serve(
        "/a/%C5%9F?q=[1|%60]",
        "HTTP/1.1 304 Not Modified\r\nContent-Encoding: gzip\r\nContent-Length: 99\r\n\r\n",
    );
    node.run("run --once --now");
    let [first, second] = site.heads("?q=").try_into().unwrap();
    assert!(first.starts_with("127.0.0.8 get") && second.starts_with("127.0.0.7 get"), "{first}");
    assert!(
        second.contains("if-none-match: \"ş\"\r\n") && second.contains(&format!("host: {}\r\n", site.address)),
        "{second}"
    );
    assert!(!second.contains("connection: close") && !second.contains("content-length"), "{second}");
    assert_eq!(node.rows("sources")[0]["last_status"], 304);
}

#[test]
fn the_address_guard_holds_for_names_spellings_redirects_and_urls_from_sites() {
    let site = Site::new();
    let inside = Site::start("127.0.0.2", None);
    let node = Node::new("network.resolve = { 'inside.test' = '127.0.0.2' }\n[hosts.'127.0.0.2']\npages = 'new'");
    let port = inside.address.port();
    let target = inside.feed("/feed", &["Secret"]);
    site.serve("/robots.txt", answer("302 Found", &format!("Location: {target}\r\n"), ""));
    let mut urls = ["inside.test", "127.2", "0x7f000002", "[::ffff:127.0.0.2]"]
        .map(|host| format!("http://{host}:{port}/feed"))
        .to_vec();
    urls.push(site.serve("/hop", answer("302 Found", &format!("Location: {target}\r\n"), "")));
    urls.push(site.serve("/page", answer("200 OK", "", format!("<rss><item><link>{target}</link></item></rss>"))));
    urls.push(site.serve(
        "/index",
        answer("200 OK", "", format!("<sitemapindex><sitemap><loc>{target}</loc></sitemap></sitemapindex>")),
    ));
    node.run(&format!("run --once {}", urls.join(" ")));
    assert!(inside.heads("").is_empty());
    let errors = node.column("sources --state failing", "last_error");
    assert!(errors.len() == 4 && errors.iter().all(|error| error.contains("network.allow_private")), "{errors:?}");
}

#[test]
fn a_plain_proxy_gets_whole_urls_and_never_a_private_one() {
    let proxy = Site::start("127.0.0.3", None);
    proxy.serve("http://secure.test:81/feed", answer("200 OK", "", rss(&["Proxied"])));
    let node = Node::new(&format!("{SECURE}\nnetwork.proxy = 'http://me:hush@{}'", proxy.address));
    node.run("run --once http://secure.test:81/feed http://127.0.0.2:81/inside");
    assert_eq!(node.titles(), ["Proxied"]);
    assert_eq!((proxy.heads("").len(), proxy.heads("proxy-authorization: basic").len()), (2, 2));
    assert!(!node.run("config").contains("hush"));
}

#[test]
fn https_goes_through_a_tunnel_to_the_address_that_was_checked() {
    let (site, certificate) = Site::secure();
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let node = Node::new(&format!(
        "{SECURE}\nnetwork.ca_file = 'ca.pem'\nnetwork.proxy = 'http://{}'",
        proxy.local_addr().unwrap()
    ));
    node.write("ca.pem", certificate);
    let address = site.address;
    let tunnels = thread::spawn(move || {
        let tunnel = |client: io::Result<TcpStream>| {
            let mut client = client.unwrap();
            let mut request = [0; 1000];
            let mut server = TcpStream::connect(address).unwrap();
            let length = client.read(&mut request).unwrap();
            client.write_all(b"HTTP/1.1 200 Connected\r\n\r\n").unwrap();
            let mut from = client.try_clone().unwrap();
            let mut to = server.try_clone().unwrap();
            thread::spawn(move || io::copy(&mut from, &mut to));
            let _ = (io::copy(&mut server, &mut client), client.shutdown(Shutdown::Write));
            String::from_utf8_lossy(&request[..length]).into_owned()
        };
        Vec::from_iter(proxy.incoming().take(2).map(tunnel))
    });
    node.run(&format!("add {}", site.feed("/feed", &["Tunnelled"])));
    assert!(tunnels.join().unwrap().iter().all(|request| request.starts_with(&format!("CONNECT {address} "))));
}

#[test]
fn user_agent_follows_host_and_a_sources_accept_ends_with_html_and_anything() {
    let site = Site::new();
    Node::new("").run(&format!("check {}", site.feed("/feed", &["One"])));
    let head = site.heads("/feed").remove(0);
    let lines: Vec<&str> = head.lines().collect();
    assert!(lines[1].starts_with("host: ") && lines[2].starts_with("user-agent: "), "{head}");
    assert!(lines[3].ends_with("text/html;q=0.2, */*;q=0.1"), "{head}");
}

#[test]
fn a_tls_failure_names_its_remedy() {
    let (site, _) = Site::secure();
    let node = Node::new(SECURE);
    let mut other = rcgen::CertificateParams::default();
    other.distinguished_name.push(rcgen::DnType::CommonName, "Another authority");
    node.write("roots.pem", other.self_signed(&rcgen::KeyPair::generate().unwrap()).unwrap().pem());
    node.write("none.pem", "");
    let error = |url: &str, roots: &str| {
        let output = node.command(BINARY).env("SSL_CERT_FILE", roots).args(["check", url]).output().unwrap();
        String::from_utf8(output.stderr).unwrap()
    };
    assert!(error(&site.url, "none.pem").contains("no system root certificates"));
    assert!(error(&site.url, "roots.pem").contains("leaves out an intermediate certificate"));

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}/feed", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let handshake_failure = [21, 3, 3, 0, 2, 2, 40];
            let _ = (client.read(&mut [0; 4096]), client.write_all(&handshake_failure));
        }
    });
    assert!(error(&url, "roots.pem").contains("share no cipher or TLS version"));
}

#[test]
fn own_fault_is_a_proxy_that_wants_credentials_or_is_down() {
    let proxy = Site::start("127.0.0.3", None);
    proxy.serve("http://secure.test/robots.txt", answer("407 Proxy Authentication Required", "", ""));
    for (address, words) in [(proxy.address.to_string(), "HTTP 407"), ("127.0.0.3:1".into(), "cannot be reached")] {
        let node = Node::new(&format!("{SECURE}\nnetwork.proxy = 'http://{address}'"));
        let error = node.exits(1, "add http://secure.test/feed").1;
        assert!(error.contains(words) && error.contains("not the site's"), "{error}");
        assert_eq!(node.rows("hosts")[0]["robots"], serde_json::json!([]));
    }
}

#[test]
fn own_fault_is_not_a_proxy_that_refuses_one_site() {
    let proxy = Site::start("127.0.0.3", None);
    proxy.serve("http://secure.test/feed", answer("407 Proxy Authentication Required", "", ""));
    let node = Node::new(&format!("{SECURE}\nnetwork.proxy = 'http://{}'", proxy.address));
    node.run("run --once http://secure.test/feed");
    assert_eq!(node.column("sources", "last_error"), ["cannot connect: the proxy refuses this site (HTTP 407)"]);
}

#[test]
fn own_fault_does_not_arise_from_a_low_limit_on_descriptors() {
    let node = Node::new("");
    let sites: Vec<Site> = (1..=80).map(|n| Site::start(&format!("127.0.1.{n}"), None)).collect();
    node.write("config.toml", node.read("config.toml").replace("['127.0.0.1']", "['127.0.1.0/24']"));
    node.write("list.txt", Vec::from_iter(sites.iter().map(|site| site.feed("/feed", &["One"]))).join("\n"));
    let run =
        node.command("/bin/sh").args(["-c", "ulimit -n 64; exec \"$0\" run --once list.txt", BINARY]).output().unwrap();
    assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stderr));
    assert_eq!(node.column("sources", "state"), ["active"; 80]);
}

#[test]
fn a_model_endpoints_own_words_reach_the_log() {
    for status in ["400 Bad Request", "200 OK"] {
        let site = Site::new();
        let refusal = answer(status, "", r#"{"error": {"message": "No such model"}}"#);
        let endpoint = site.serve("/v1/chat/completions", refusal);
        let node = Node::new(&format!("stories.enabled = true\nstories.endpoint = '{endpoint}'"));
        let item =
            |n| format!("<item><title>Storm halts harbour ferries</title><link>http://site{n}.test/1</link></item>");
        let feed = format!("<rss><channel>{}</channel></rss>", [1, 2, 3].map(item).concat());
        let (_, log) = node.exits(0, &format!("run --once {}", site.serve("/feed", answer("200 OK", "", feed))));
        assert!(log.contains(&format!("HTTP {}: No such model", &status[..3])), "{log}");
    }
}

#[test]
fn challenge_headers_reach_the_rules_from_a_real_connection() {
    let site = Site::new();
    for header in ["cf-mitigated: challenge", "X-Amzn-Waf-Action: captcha"] {
        let url = site.serve("/feed", format!("HTTP/1.1 202 Accepted\r\n{header}\r\n\r\n{}", rss(&["Trap"])));
        assert!(Node::new("").exits(1, &format!("add {url}")).1.contains("bot challenge"), "{header}");
    }
}
