"""report.html, and the comment as Gitea renders it, in Chromium."""

import browser
import gitea
import pytest
from journals import HOSTILE, hostile_run, typical_run
from playwright.sync_api import expect

FAULT = "tests/test_gather.py::test_gather[129]"
expect.set_options(timeout=30000)


@pytest.fixture(scope="module")
def chromium():
    with browser.chromium() as started:
        yield started


@pytest.fixture
def typical_page(project):
    first = typical_run(project.path / "a").write()
    second = typical_run(project.path / "b", "NVIDIA A100", faulty=False).write()
    return project.culprit("report", first, second).out / "report.html"


def test_causes_come_first_and_a_test_has_its_attempts_side_by_side(chromium, typical_page):
    with browser.open_page(typical_page, within=chromium) as page:
        expect(page.locator("h1")).to_contain_text("Cannot merge: 5 new failures")
        expect(page.locator(".cause[open] h3")).to_contain_text(["gather_rows", "Compile error"])
        page.get_by_role("link", name=FAULT).click()
        first, rerun = page.locator(".attempt").nth(0), page.locator(".attempt").nth(1)
        expect(first).to_contain_text("gathering")
        expect(rerun).to_contain_text("blocking launches")
        assert first.bounding_box()["y"] == rerun.bounding_box()["y"]
        expect(page.locator(".timeline i")).to_have_count(30)
        page.reload()
        expect(page.locator("h2.mono")).to_have_text(FAULT)
        page.get_by_role("link", name="Time", exact=True).click()
        expect(page.locator("tbody tr").first).to_contain_text("test_shapes[27]")


def test_search_and_filters_work_by_keyboard_and_live_in_the_address(chromium, typical_page):
    with browser.open_page(typical_page, within=chromium) as page:
        page.keyboard.press("/")
        page.keyboard.type("WARP_max")
        expect(page.locator("tbody tr")).to_have_count(2)
        for key in ("Enter", "j", "Enter"):
            page.keyboard.press(key)
        expect(page.locator(".cause")).to_contain_text("NVIDIA A100")
        page.keyboard.press("Escape")
        expect(page.get_by_role("searchbox")).to_have_value("WARP_max")
        expect(page.locator("tbody a").nth(1)).to_be_focused()
        page.get_by_role("searchbox").fill("")
        page.get_by_label("Filter by verdict").select_option("passed")
        page.get_by_label("Filter by suite").select_option("kernels")
        page.get_by_label("Filter by gpu").select_option("NVIDIA A100")
        page.reload()
        expect(page.get_by_role("status")).to_have_text("120 of 251 tests")
        page.get_by_role("button", name="Show more").click()
        expect(page.locator("tbody tr")).to_have_count(120)


def test_the_theme_follows_the_system_until_it_is_switched(chromium, typical_page):
    with browser.open_page(typical_page, within=chromium, color_scheme="dark") as page:
        expect(page.locator("body")).to_have_css("background-color", "rgb(15, 18, 23)")
        page.get_by_role("button", name="Light").click()
        expect(page.locator("body")).to_have_css("background-color", "rgb(246, 247, 249)")


def test_verdicts_differ_in_colour_and_every_view_fits_a_phone(chromium, typical_page):
    phone = {"width": 390, "height": 844}
    with browser.open_page(typical_page, within=chromium, viewport=phone) as page:
        badges = page.locator(".cause > summary .badge")
        shown = badges.evaluate_all("all => all.map(b => [b.innerText, getComputedStyle(b).color])")
        assert len(dict(shown)) == len({colour for _, colour in shown}) == 3
        for key in "4312":
            page.keyboard.press(key)
            assert page.evaluate("document.documentElement.scrollWidth") == phone["width"]
        assert page.locator("td.name").first.bounding_box()["width"] > 300


def test_hostile_text_stays_text_on_the_page(chromium, project):
    result = project.culprit("report", hostile_run(project.path / "in").write())
    with browser.open_page(result.out / "report.html", within=chromium) as page:
        page.get_by_role("link", name=HOSTILE, exact=True).click()
        expect(page.locator("h2.mono")).to_have_text(HOSTILE)
        expect(page.locator(".log").first).to_contain_text("red\\x01\\x00\\xff\\xfe<!--")
        for key in "1234":
            page.keyboard.press(key)
            expect(page.locator("main")).to_contain_text("<img src=x")
            assert (
                page.locator("img, a[href^='javascript'], a[href*='://']:not([href^='#'])").count()
                == 0
            )


def test_hostile_text_stays_text_in_a_comment_on_gitea(chromium, project):
    repo = gitea.server().new_repo()
    issue = repo.api("POST", "/issues", {"title": "what #1 refers to"})
    summary = project.culprit("report", hostile_run(project.path / "in").write()).summary
    control = repo.api("POST", f"/issues/{issue['number']}/comments", {"body": "@dev #1"})
    comment = repo.api("POST", f"/issues/{issue['number']}/comments", {"body": summary})
    page = chromium.new_page(java_script_enabled=False)
    page.goto(issue["html_url"])
    assert page.locator(f"#issuecomment-{control['id']} .render-content a").count() == 2
    body = page.locator(f"#issuecomment-{comment['id']} .render-content")
    assert body.locator("a[href]:not(.anchor), img, script, em, table, li .emoji").count() == 0
    assert body.locator("details").count() == 2
    assert HOSTILE in body.locator("li code").all_text_contents()
    assert "b" not in body.locator("strong").all_text_contents()
    assert body.locator("h4").count() == 2
    page.close()
