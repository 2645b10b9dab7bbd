"""An operator's day in the console, in headless Chromium. SCREENSHOTS names a folder for pictures of each page."""

import html
import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
PHONE = {"viewport": {"width": 375, "height": 700}, "color_scheme": "dark"}
DESK = {"viewport": {"width": 1200, "height": 800}}


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


class Console:
    def __init__(self, browser, node, screen):
        self.page = browser.new_context(base_url=f"http://{node.api}", **screen).new_page()
        self.width = screen["viewport"]["width"]

    def sign_in(self):
        """By the keyboard alone."""
        self.page.goto("/")
        expect(self.page.get_by_label("Token")).to_be_focused()
        self.page.keyboard.type("test\n")
        self.sees("Overview")

    def sees(self, words):
        expect(self.page.locator("main")).to_contain_text(words)
        assert self.page.evaluate("document.documentElement.scrollWidth") <= self.width, self.page.url
        if folder := os.environ.get("SCREENSHOTS"):
            self.page.screenshot(path=f"{folder}/{self.width}-{''.join(filter(str.isalnum, words))}.png", full_page=True)

    def click(self, name):
        role = self.page.get_by_role
        role("link", name=name, exact=True).or_(role("button", name=name, exact=True)).first.click()

    def fill(self, label, value):
        self.page.get_by_label(label).first.fill(value)

    def unfold(self, title):
        self.page.locator("summary", has_text=title).press("Enter")

    def search(self, words):
        self.page.get_by_label("Search", exact=True).fill(words)
        self.page.keyboard.press("Enter")


@pytest.mark.parametrize("screen", [DESK, PHONE], ids=["desk", "phone"])
def test_an_operators_day(browser, node, site, screen, tmp_path):
    node.start("")
    console = Console(browser, node, screen)
    console.sign_in()
    console.sees("All is well")

    console.click("add some")
    console.fill("URL of a feed", site.url + "/missing")
    console.click("Add")
    console.sees("HTTP 404")
    console.page.go_back()
    console.fill("URL of a feed", site.feed("/" + "long" * 40, "Iğdır", "Second"))
    console.click("Add")
    console.sees("Its last poll went well")

    console.unfold("Edit")
    console.fill("Your own title", "Daily")
    console.fill("Tags", "News\nLocal")
    console.fill("Interval", "2h")
    console.click("Save")
    console.sees("The changes are saved")
    [source] = node.rows("sources")
    assert [source["label"], source["tags"], source["interval"]] == ["Daily", ["News", "Local"], "2h"]
    console.click("Pause")
    console.sees("until it is resumed")
    console.click("Resume")
    console.click("Refresh")
    console.sees("as soon as its host allows")

    console.search("IGDIR")
    console.sees("Search for")
    console.click("Iğdır")
    console.unfold("Take this article down")
    console.click("Withdraw…")
    console.sees("Delete “Iğdır”")
    assert len(node.rows("entries")) == 2
    console.click("Yes, do it")
    console.sees("Withdrew 1 entry")

    site.routes["/busy"] = (429, {"Retry-After": "7200"}, "")
    opml = f"<opml><body><outline xmlUrl='{site.url}/busy'/><outline xmlUrl='ftp://a.test/'/></body></opml>"
    (tmp_path / "feeds.opml").write_text(opml)
    console.page.goto("/console/add")
    console.page.get_by_label("An OPML file").set_input_files(tmp_path / "feeds.opml")
    console.click("Import")
    console.sees("1 added, 0 known, 1 rejected")
    node.await_log("source failing")
    console.click("Overview")
    console.sees("1 source is failing and 1 host is paused")
    expect(console.page.get_by_role("row").filter(has_text="Daily")).to_contain_text("host paused")

    console.click("127.0.0.2")
    console.sees("Nothing is sent")
    console.click("Lift the pause and slowdown…")
    console.click("Yes, do it")
    console.sees("not paused")
    console.unfold("Apply a publisher's request")
    console.fill("the interval", "6h")
    console.fill("Who asked", "the editor, by mail")
    console.click("Apply")
    console.sees("which has 2 sources")
    console.click("127.0.0.2")
    console.sees("the editor, by mail")
    console.click("Clear…")
    console.click("Yes, do it")
    console.sees("requests are cleared")

    console.search(source["id"])
    console.click("Remove…")
    console.click("Yes, do it")
    console.sees("are removed")
    assert len(node.rows("sources")) == 1
    console.click("Sign out")
    console.page.goto("/console/sources")
    console.sees("Sign in to Kibar")


def test_the_link_only_looks_and_a_sites_markup_runs_and_loads_nothing_until_asked(browser, node, site):
    markup = html.escape(f"<p>Inside<img src='{site.url}/picture' onerror='alert(1)'><script>alert(1)</script>")
    item = f"<item><title>Post</title><link>/1</link><description>{markup}</description></item>"
    site.routes["/feed"] = (200, {}, f"<rss><channel><title>Sample</title>{item}</channel></rss>")
    site.routes["/page"] = (200, {}, f"<html><title>{markup}</title></html>")
    site.routes["/robots.txt"] = (200, {}, "User-agent: *\nDisallow: /feed")
    node.start("", f"{site.url}/feed", f"{site.url}/page")
    node.until(lambda: all(source["last_poll"] for source in node.rows("sources")))
    console = Console(browser, node, DESK)
    console.page.goto("/?key=wrong")
    console.sees("The key in this link is wrong")
    console.page.goto(node.rows("status")[0]["page"])
    console.sees("<p>Inside<img")
    console.click("Sources")
    console.click("Sample")
    console.sees("Disallowed by the * group: line 2")
    assert console.page.locator("form[method=post]").count() == 0

    console.click("Post")
    expect(console.page.frame_locator("iframe").locator("p")).to_have_text("Inside")
    console.page.wait_for_load_state("networkidle")
    console.sees("Nothing is loaded")
    assert "allow-scripts" not in console.page.locator("iframe").get_attribute("sandbox")
    assert "/picture" not in dict(site.requests)
    console.click("Load pictures and media")
    console.page.locator("iframe").scroll_into_view_if_needed()
    node.until(lambda: "/picture" in dict(site.requests))
    assert "Referer" not in dict(site.requests)["/picture"]


def test_lists_page_and_search_finds_names_sites_and_stories(browser, node, site):
    titles = [f"Post{number}" for number in range(60)]
    names = ["xn--rnek-4qa.test", "spor.b.test", "c.test"]
    feeds = [site.feed("/many", *titles)]
    for number, (name, more) in enumerate(zip(names, ["today", "as winds rise", "say pilots"], strict=True)):
        feeds.append(site.feed(f"/{number}", f"Storm halts harbour ferries {more}").replace("127.0.0.2", name))
    addresses = ", ".join(f'"{name}" = "127.0.0.2"' for name in names)
    node.start(f"stories.enabled = true\nnetwork.resolve = {{ {addresses} }}", *feeds)
    node.until(lambda: any(story["brief"] for story in node.rows("stories")))
    console = Console(browser, node, PHONE)
    console.sign_in()
    console.click("Entries")
    expect(console.page.locator("tbody tr")).to_have_count(50)
    console.click("Next page")
    expect(console.page.locator("tbody tr")).to_have_count(13)
    for words, found in [("Örnek.test", "örnek.test (xn--"), ("örnek", "xn--rnek"), ("*.b.test", "as winds rise")]:
        console.search(words)
        console.sees(found)
    console.click("Stories")
    console.page.get_by_role("link", name="Storm halts").first.click()
    console.sees("3 sites, 3 entries")
