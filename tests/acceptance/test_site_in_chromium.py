"""The site in a real browser."""

import random
import re
import shutil

import pytest

pytest.importorskip("fastapi")
pytest.importorskip("playwright")

from browsing import HOSTILE, site_in
from harness import outcomes
from playwright.sync_api import expect, sync_playwright

QUIET = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture(scope="module")
def site(browser, tmp_path_factory):
    with site_in(tmp_path_factory.mktemp("site")) as site:
        yield site


@pytest.fixture
def visit(browser, site):
    """Opens a page as ada. No page may log an error, open a dialog or ask another host."""
    faults = []

    def visit(path, **options):
        page = browser.new_page(base_url=site.base, **options)
        page.on("console", lambda said: said.type == "error" and faults.append(said.text))
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog), dialog.dismiss()))
        page.on("request", lambda asked: asked.url.startswith(site.base) or faults.append(asked))
        page.goto(site.link())
        page.goto(path)
        return page

    yield visit
    for context in browser.contexts:
        context.close()
    assert faults == []


def test_an_approver_picks_a_rival_by_keyboard_while_the_inbox_changes(site, visit):
    first = site.conflict("Switch after the health check.")
    page = visit(f"/cases/{first['case']}")
    page.keyboard.press("2")
    page.keyboard.press("Enter")  # nothing is chosen yet
    page.keyboard.type("ajust 1 reason")

    other = site.conflict()["case"]
    expect(page.locator(f"#to-{other}")).to_be_visible()
    expect(page.get_by_label("Reason")).to_be_focused()
    expect(page.get_by_role("radio", name="2. alice")).to_be_checked()

    changed = site.rival(first["scope"], "bob", "Switch before the health check.")["case"]
    expect(page.locator("#case")).to_contain_text("has changed since it was shown")
    expect(page.get_by_role("button", name="Approve")).to_be_disabled()
    page.keyboard.press("Escape")
    page.keyboard.press("j")
    page.wait_for_url(f"**/{changed}")
    expect(page.get_by_label("Reason")).to_have_value("just 1 reason")
    expect(page.locator(".differs", has_text="description").locator("mark")).to_have_text(
        ["after", "before"]
    )
    expect(page.get_by_role("img", name="95% interval 44% to 100%")).to_have_count(3)

    page.keyboard.type("3a")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text(f"Approved {changed}")
    assert site.decisions(first["case"]) == []
    assert site.decisions(changed) == [("ada", "approve", "just 1 reason")]

    page.goto(f"/knowledge/{first['kb_id']}")
    expect(page.get_by_role("img", name="Success over time")).to_be_visible()
    for said in ("v3 by bob active", "Approved by ada: just 1 reason", "Verdict: pass", "I-2"):
        expect(page.get_by_role("main")).to_contain_text(said)
    page.get_by_role("link", name="v2").click()
    expect(page.locator(".trail").first).to_contain_text("Passed over for a rival by ada")


def test_a_case_is_rejected_without_javascript(site, visit):
    case = site.conflict()["case"]
    page = visit(f"/cases/{case}", java_script_enabled=False)
    page.get_by_label("Reason").fill("neither is clear")
    page.get_by_role("button", name="Reject all").click()
    expect(page.get_by_role("status")).to_contain_text(f"Rejected {case}")
    assert site.decisions(case) == [("ada", "reject", "neither is clear")]


def test_users_text_stays_text_and_fits_a_phone_in_the_dark(site, visit):
    name = HOSTILE + "w" * 200
    rival = site.conflict(name, name)
    site.run("learn", site.file({"intent_id": "x", "status": HOSTILE}, {"status": name}))
    site.learn(outcomes(3, "failure", scope=HOSTILE, error={"message": "<img src=x>"}, goal=name))
    page = visit("/", viewport={"width": 340, "height": 700}, color_scheme="dark")
    searched = "/knowledge?status=all&q=%22%3E%3Cimg+src%3Dx%3E"
    for path in (f"/cases/{rival['case']}", f"/knowledge/{rival['kb_id']}", searched, "/status"):
        page.goto(path)
        page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
        shown = page.inner_text("main")
        assert "<img src=x" in shown and "\u202e" not in shown, path
        assert page.locator("main img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 340, path
    background = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert max(map(int, re.findall(r"\d+", background))) < 50


def test_an_estimator_and_a_routing_heuristic_are_plotted_against_their_incumbents(site, visit):
    dice = random.Random(1)
    site.learn(
        {"intent_id": f"t{n}", "model": model, "cost": cost, "status": status}
        for n in range(100)
        for model, cost, rate in (("strong", 1, 0.9), ("cheap", 0.02, 0.8), ("nano", 0.01, 0.1))
        for status in ["success" if dice.random() < rate else "failure"]
    )
    page = visit("/")
    for kind, title in (("estimator", "Reliability"), ("routing heuristic", "against cost")):
        page.locator("#waiting .kind", has_text=kind).click()
        plot = page.get_by_role("img", name=title)
        expect(plot.locator(".ours circle").first).to_be_visible()
        expect(plot.locator(".theirs rect").first).to_be_visible()
    ours, theirs = (plot.locator(mark).bounding_box() for mark in (".ours circle", ".theirs rect"))
    assert ours["x"] < theirs["x"] and ours["y"] < theirs["y"]
