"""The page in headless Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert chromium, "These tests need Chromium on PATH (Debian: apt-get install chromium)."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser, scene):
    page, errors, elsewhere = browser.new_page(base_url=scene.github.url), [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: request.url.startswith(scene.github.url) or elsewhere.append(request.url))
    yield page
    page.close()
    assert (errors, elsewhere) == ([], [])


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_a_person_opens_labels_and_replies_while_the_page_keeps_up(page, scene):
    page.goto("/")
    page.get_by_role("link", name="New issue").click()
    page.get_by_label("Title").fill("Expire tokens")
    page.get_by_label("Description").fill("<details><summary>Why</summary>They last for ever.</details>")
    press(page, "Open issue")
    page.get_by_text("Why").click()
    reply = page.get_by_label("Comment")
    reply.fill("1. 30 min")
    page.get_by_label("Label").fill("trueloop")
    press(page, "Add")
    expect(page.locator(".event")).to_contain_text("added trueloop")

    reply.focus()
    scene.bot.post("/issues/1/comments", json={"body": "How long? <!-- marker -->"})
    expect(page.locator("#timeline")).to_contain_text("How long?")
    page.keyboard.type("utes")

    expect(page.get_by_text("They last for ever.")).to_be_visible()
    assert "marker" not in page.content()
    press(page, "Comment")
    expect(page.locator("#timeline ol")).to_have_text("30 minutes")
    expect(reply).to_have_value("")
    assert scene.heard() == ["issues.opened", "issues.labeled", "issue_comment.created", "issue_comment.created"]


def test_a_refused_form_says_why_and_keeps_its_text(page, scene):
    scene.maintainer.open_issue("Totals")
    page.goto("/acme/shop/issues/1")
    press(page, "outsider")
    expect(page.get_by_role("button", name="outsider")).to_have_attribute("aria-pressed", "true")

    page.get_by_label("Label").fill("trueloop")
    press(page, "Add")

    expect(page.get_by_role("alert")).to_have_text("Must have triage access to acme/shop.")
    expect(page.get_by_label("Label")).to_have_value("trueloop")
    assert scene.maintainer.issue(1)["labels"] == []


def test_a_person_presses_a_button_answers_a_review_and_merges(page, scene):
    sha = scene.pull()["head"]["sha"]
    scene.outsider.review(1, comments=[{"path": "cart.py", "line": 3, "body": "Why?"}])
    button = {"label": "Allow", "identifier": "allow", "description": "Accept this change"}
    scene.bot.post("/check-runs", json={"name": "guard", "head_sha": sha, "conclusion": "failure", "actions": [button]})
    scene.heard()

    page.goto("/acme/shop/pull/1/checks")
    with page.expect_response("**/runs/*"):
        press(page, "Allow")
    assert scene.heard() == ["check_run.requested_action"]
    page.get_by_role("link", name="Files changed").click()
    expect(page.locator("tr.added")).to_contain_text("+line three")
    page.get_by_role("link", name="Conversation").click()
    page.get_by_label("Reply").fill("It reads better.")
    press(page, "Reply")
    expect(page.locator(".discussion")).to_contain_text("It reads better.")
    page.get_by_label("Comment").fill("Half a thought")
    press(page, "Merge pull request")

    expect(page.locator(".state")).to_contain_text("Merged")
    expect(page.get_by_label("Comment")).to_have_value("Half a thought")
    assert "line three" in scene.maintainer.read("cart.py")
