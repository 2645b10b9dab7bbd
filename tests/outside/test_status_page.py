"""The status page in headless Chromium."""

import html
import os
import re
import subprocess


def rendered(url, profile):
    quiet = [
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        *["--no-sandbox"] * (os.geteuid() == 0),
    ]
    command = ["chromium", "--headless", *quiet, f"--user-data-dir={profile}", "--dump-dom", url]
    return subprocess.run(command, check=True, capture_output=True, text=True, timeout=90).stdout


def test_the_link_opens_the_page_and_a_sites_markup_stays_text(node, site, tmp_path):
    markup = f"<img src={site.url}/loaded><script>document.title='ran'</script>"
    site.routes["/feed"] = (200, {}, f"<html><title>{html.escape(markup)}</title></html>")
    node.start("", f"{site.url}/feed")
    node.await_log("source failing")
    link = node.rows("status")[0]["page"]
    overview = rendered(link, tmp_path / "profile")
    assert "<title>Kibar</title>" in overview and "&lt;img src=" in overview and "<img" not in overview

    host_link = html.unescape(re.search(r'href="(/\?key=[^"]*host=[^"]*)"', overview)[1])
    host_page = rendered(f"http://{node.api}{host_link}", tmp_path / "profile")
    assert "source-backoff" in host_page and host_page.count("<circle") == 2
    assert [path for path, _ in site.requests] == ["/robots.txt", "/feed"]
