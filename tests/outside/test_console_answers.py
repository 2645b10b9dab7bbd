"""The console explains things as the engine does."""

from driving import DESK, Console
from playwright.sync_api import expect


def open_when_polled(browser, node):
    node.until(lambda: all(source["state"] != "new" for source in node.rows("sources")))
    console = Console(browser, node, DESK)
    console.sign_in()
    return console


def test_an_unreachable_robots_txt_is_the_one_verdict_and_raises_the_alarm(browser, node, site):
    site.routes["/robots.txt"] = (500, {}, "")
    node.start("", site.feed("/a"), site.feed("/b"), policy='profile = "aggregator",')
    console = open_when_polled(browser, node)
    console.sees("This needs attention: 2 sources are blocked")
    console.search("s1")
    console.sees("Nothing is fetched")
    console.sees(node.rows("why", "s1")[0]["reason"])
    console.lacks("Allowed")


def test_a_host_shows_the_pace_that_we_keep_and_its_source_a_time(browser, node, site):
    site.routes["/robots.txt"] = (200, {}, "User-agent: *\nCrawl-delay: 600")
    node.start("", site.feed("/a"))
    node.until(lambda: node.rows("hosts", "127.0.0.2")[0]["crawl_delay"])
    console = Console(browser, node, DESK)
    console.sign_in()
    console.click("Sources")
    expect(console.page.locator("td[data-column='Next poll']")).to_contain_text("in ")
    console.click("Hosts")
    console.click("127.0.0.2")
    console.sees("we leave 1m (robots.txt asks for 10m, which policy.feed_delay_cap caps)")


def test_trouble_is_named_and_its_links_lead_to_just_those_sources(browser, node, site):
    site.routes["/robots.txt"] = (200, {}, "User-agent: Kibar\nDisallow: /closed")
    site.routes["/moved"] = (302, {"Location": "/lost"}, "")
    old = "<item><title>Old</title><pubDate>Tue, 05 Mar 2019 10:00:00 GMT</pubDate></item>"
    site.routes["/broken"] = (200, {}, f"<rss><channel><title>Broken</title>{old}<item><title>Cut")
    node.start("", *(site.url + path for path in ["/moved", "/closed1", "/closed2", "/broken"]))
    console = open_when_polled(browser, node)
    console.click("2 sources are blocked")
    expect(console.page.locator("tbody tr")).to_have_count(2)
    console.search("s1")
    console.sees(f"after a redirect to {site.url}/lost")
    expect(console.page.get_by_role("row").filter(has_text="/lost")).to_contain_text("404")

    warning = node.rows("sources")[3]["warnings"][0]
    console.click("Overview")
    console.click(f"1 source has the warning {warning}")
    expect(console.page.locator("tbody tr")).to_have_count(1)
    console.click("Broken")
    console.sees(f"warning {warning}")


def test_a_site_is_found_with_all_its_hosts_and_has_a_page_for_its_publisher(browser, node, site):
    names = ["spor.news.test", "kent.news.test", "other.test"]
    addresses = ", ".join(f'"{name}" = "127.0.0.2"' for name in names)
    node.start(f"network.resolve = {{ {addresses} }}", *(site.feed("/a").replace("127.0.0.2", name) for name in names))
    console = open_when_polled(browser, node)
    node.call("publisher", "slow", "news.test", "--interval", "2h", "--note", "a rude letter")
    console.click("Hosts")
    console.fill("Name", "kent")
    console.click("Filter")
    expect(console.page.locator("tbody tr")).to_have_count(1)
    console.search("https://www.news.test/never/stored")
    console.sees("No entry has this link")
    console.click("news.test")
    console.sees("a rude letter")
    console.click("A copy to send to the publisher")
    for words in ["spor.news.test", "kent.news.test", "Poll once in 2h"]:
        console.sees(words)
    expect(console.page.locator("td[data-column='Requests']")).to_have_text("4")
    for words in ["other.test", "a rude letter"]:
        console.lacks(words)
    assert console.page.locator("a").count() == 0


def test_a_journal_says_when_it_is_cut(browser, node, site):
    (node.folder / "list.txt").write_text("\n".join(f"{site.url}/{number}" for number in range(700)))
    site.routes.update({f"/{number}": (302, {"Location": f"/lost{number}"}, "") for number in range(700)})
    node.start("", "list.txt")
    console = open_when_polled(browser, node)
    console.page.goto("/console/site?name=127.0.0.2")
    console.sees("The journal is cut")
