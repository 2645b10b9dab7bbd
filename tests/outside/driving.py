"""The console in a browser. SCREENSHOTS names a folder for pictures of each page."""

import os

from playwright.sync_api import expect

PHONE = {"viewport": {"width": 375, "height": 700}, "color_scheme": "dark"}
DESK = {"viewport": {"width": 1200, "height": 800}}


class Console:
    def __init__(self, browser, node, screen, origin=None):
        context = browser.new_context(base_url=origin or f"http://{node.api}", ignore_https_errors=True, **screen)
        self.page = context.new_page()
        self.width = screen["viewport"]["width"]

    def sign_in(self, token="test"):
        """By the keyboard alone."""
        self.page.goto("/")
        expect(self.page.get_by_label("Token")).to_be_focused()
        self.page.keyboard.type(f"{token}\n")
        self.sees("Overview")

    def sees(self, words):
        expect(self.page.locator("main")).to_contain_text(words)
        assert self.page.evaluate("document.documentElement.scrollWidth") <= self.width, self.page.url
        if folder := os.environ.get("SCREENSHOTS"):
            self.page.screenshot(path=f"{folder}/{self.width}-{''.join(filter(str.isalnum, words))}.png", full_page=True)

    def lacks(self, words):
        expect(self.page.locator("main")).not_to_contain_text(words)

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
