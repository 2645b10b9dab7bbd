"""The console's forms keep what was typed, change only what was changed, and ask before anything wide."""

import pytest
from driving import DESK, Console
from playwright.sync_api import expect


@pytest.fixture
def console(browser, node, site):
    feeds = [site.feed("/a", "Post").replace("127.0.0.2", name) for name in ["site.test", "other.test"]]
    node.start('network.resolve = { "site.test" = "127.0.0.2", "other.test" = "127.0.0.2" }', *feeds)
    node.until(lambda: len(node.rows("entries")) == 2)
    console = Console(browser, node, DESK)
    console.sign_in()
    return console


def states(node):
    return [source["state"] for source in node.rows("sources")]


def send_request(console, site, request, **fields):
    console.click("Publishers")
    console.unfold("Apply a publisher's request")
    console.fill("Site, with", site)
    console.page.get_by_label("The publisher asks").select_option(request)
    for name, value in fields.items():
        console.page.locator(f"[name={name}]").first.fill(value)
    console.click("Apply")


def test_a_mistake_is_shown_at_its_field_with_all_that_was_typed(console, node, site):
    send_request(console, "site.test", "slow", interval="soon", note="the editor, by mail")
    expect(console.page.locator("[aria-invalid]")).to_have_value("soon")
    expect(console.page.locator("[aria-invalid]")).to_be_focused()
    expect(console.page.get_by_label("Who asked").first).to_have_value("the editor, by mail")

    send_request(console, "site.test", "prefer", url=f"http://site.test:{site.server_port}/mistyped")
    expect(console.page.locator("label:has([aria-invalid])")).to_contain_text("HTTP 404")
    expect(console.page.get_by_label("The publisher asks")).to_have_value("prefer")
    assert states(node) == ["active", "active"]

    console.unfold("Take an article down")
    console.fill("The article's URL", "not a url")
    console.click("Withdraw…")
    expect(console.page.locator("[aria-invalid]")).to_have_value("not a url")


def test_a_reload_shows_the_result_and_sends_nothing_again(console, tmp_path):
    (tmp_path / "list.txt").write_text("http://127.0.0.2:9/feed")
    console.page.goto("/console/add")
    console.page.get_by_label("An OPML file").set_input_files(tmp_path / "list.txt")
    console.click("Import")
    console.sees("1 added, 0 known")
    assert console.page.reload().request.method == "GET"
    console.sees("1 added, 0 known")


def test_two_tabs_keep_each_others_changes(console, node):
    second = console.page.context.new_page()
    for page in [console.page, second]:
        page.goto("/console/source?id=s1")
        page.locator("summary", has_text="Edit").click()
    for page, label, value in [(console.page, "Your own title", "Daily"), (second, "Tags", "Local")]:
        page.get_by_label(label).fill(value)
        page.get_by_role("button", name="Save").click()
        expect(page.locator("main")).to_contain_text("saved")
    source = node.rows("sources")[0]
    assert (source["label"], source["tags"]) == ("Daily", ["Local"])


def test_a_block_is_asked_about_with_its_count_and_cleared_alone(console, node):
    send_request(console, "test", "block")
    console.sees("an ending that many sites share. Block test with its subdomains? That stops 2 sources")
    console.click("No")
    assert states(node) == ["active", "active"]

    node.call("publisher", "slow", "site.test", "--interval", "2h")
    send_request(console, "site.test", "purge", note="by letter")
    console.click("Yes, do it")
    console.page.get_by_role("row").filter(has_text="Poll once in 2h").get_by_role("button").click()
    console.click("Yes, do it")
    console.lacks("Poll once in")
    expect(console.page.get_by_role("row").filter(has_text="by letter")).to_contain_text("delete its entries")

    console.search("s1")
    console.click("Pause")
    expect(console.page.locator(".verdict .state")).to_have_text(["blocked", "paused"])
    console.click("Resume")
    console.sees("The source is resumed")


def test_the_cookie_is_worthless_after_signing_out(console):
    cookies = console.page.context.cookies()
    console.click("Sign out")
    console.sees("Sign in to Kibar")
    console.page.context.add_cookies(cookies)
    console.page.goto("/console/sources")
    console.sees("Sign in to Kibar")
