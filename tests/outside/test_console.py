"""An operator's day in the console, in headless Chromium."""

import html

import pytest
from driving import DESK, PHONE, Console
from playwright.sync_api import expect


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
    console.fill("URL of a feed", site.feed("/" + "long" * 40, "Iğdır", "Second"))
    console.click("Add")
    console.sees("It will be fetched in")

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
    console.sees("and touches 2 sources")
    console.click("127.0.0.2")
    console.sees("What we send to")
    console.sees("the editor, by mail")
    console.click("Clear…")
    console.click("Yes, do it")
    console.sees("request is cleared")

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
    console.sees("line 2 (Disallow: /feed) is meant for every bot, and does not stop a subscribed feed")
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
    node.until(lambda: any(story["sites"] == 3 for story in node.rows("stories")))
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


def test_an_editor_changes_a_story(browser, node, site):
    headlines = ["Storm halts harbour ferries"] * 3 + ["Museum reopens with dinosaurs"] * 2
    feeds = [site.feed(f"/{n}", title).replace("127.0.0.2", f"s{n}.test") for n, title in enumerate(headlines)]
    addresses = ", ".join(f'"s{n}.test" = "127.0.0.2"' for n in range(5))
    node.start(f"stories.enabled = true\nnetwork.resolve = {{ {addresses} }}", *feeds)
    node.until(lambda: sorted(story["sites"] for story in node.rows("stories")) == [2, 3])
    storm, museum = node.rows("stories", "--order", "coverage")
    console = Console(browser, node, DESK)
    console.sign_in()
    console.search(storm["id"])
    console.unfold("Edit")
    console.fill("Your own title", "Storm day")
    console.page.get_by_label("Hide its brief").check()
    console.click("Save")
    console.sees("An editor has hidden its brief")
    console.click("Detach")
    console.sees("2 sites, 2 entries")
    console.unfold("Merge another")
    console.fill("That story's id", museum["id"])
    console.click("Merge…")
    console.sees("with its 2 entries")
    console.click("Yes, do it")
    console.sees("4 sites")
    assert [story["title"] for story in node.rows("stories")] == ["Storm day"]
    console.click("Undo all edits…")
    console.click("Yes, do it")
    console.sees("3 sites, 3 entries")


def test_a_read_token_looks_and_a_phone_or_a_keyboard_reads_everything(browser, node, site):
    text = html.escape("<p>A line of a long article.</p>" * 200)
    item = f"<item><title>Long</title><link>/long</link><description>{text}</description></item>"
    site.routes["/feed"] = (200, {}, f"<rss><channel><title>Daily Ferry</title>{item}</channel></rss>")
    node.start('api.tokens.app = { token = "looker", role = "read" }', f"{site.url}/feed", site.feed("/other", "Short"))
    node.until(lambda: len(node.rows("entries")) == 2)
    console = Console(browser, node, PHONE)
    console.sign_in("looker")
    expect(console.page.locator("header")).to_contain_text("app (read)")
    assert console.page.locator(".axis small").first.bounding_box()["height"] >= 12

    console.click("Entries")
    console.fill("Source", "ferry")
    console.click("Filter")
    console.lacks("Short")
    expect(console.page.locator("tbody time")).to_contain_text("UTC")
    console.click("Long")
    assert console.page.locator("main form").count() == 0
    console.page.get_by_role("link", name="Load pictures").focus()
    console.page.keyboard.press("Tab")
    console.page.keyboard.press("PageDown")
    node.until(lambda: console.page.frames[1].evaluate("scrollY") > 0)


def test_a_whole_article_is_taken_and_shown(browser, node, site):
    paragraphs = "<p>The ferry left the harbour at dawn, with its crew, its cargo and a hundred passengers.</p>" * 12
    site.routes["/Ferry"] = (200, {"Content-Type": "text/html"}, f"<html><body><article>{paragraphs}</article></body>")
    node.start("", site.feed("/feed", "Ferry"), policy="full_text = true,")
    node.until(lambda: node.rows("entries"))
    console = Console(browser, node, DESK)
    console.sign_in()
    console.sees("api.token")
    console.search(f"{site.url}/Ferry")
    console.click("Ferry")
    console.click("Take the whole article")
    expect(console.page.frame_locator("iframe").locator("body")).to_contain_text("left the harbour")
