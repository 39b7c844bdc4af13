"""Recording trunk, judging from the record, and the commands that query it."""

import re
import sqlite3

import browser
import pytest
from harness import PYTEST
from repositories import clone, seed

SUITE = """
    import pytest
    def test_same(): pass
    def test_broken(): assert 1 + 1 == 3
    def test_regressed(): assert {regressed}
    def test_fixed(): assert {fixed}
    def test_disabled(): {disabled}
    def test_{renamed}(): pass
"""
WRONG = "AssertionError: wrong sum"


def test_a_change_is_judged_from_the_record_alone_in_another_checkout(project, tmp_path):
    flags = ["--history", tmp_path / "a folder/trunk é.db", "--suite", "unit", "--", *PYTEST]
    project.write("test_a.py", SUITE.format(regressed=1, fixed=0, disabled="pass", renamed="old"))
    project.commit()
    project.run("--record", *flags).expect(1)
    recorded = flags[1].read_bytes()
    copy = clone(project, "copy")
    skip = "pytest.skip()"
    copy.write("test_a.py", SUITE.format(regressed=0, fixed=1, disabled=skip, renamed="new"))
    copy.commit(branch="topic")

    result = copy.run(*flags).expect(1)
    assert result.verdicts == {
        "test_a.py::test_broken": "broken-on-trunk",
        "test_a.py::test_regressed": "new",
    }
    assert {item["name"]: item["kind"] for item in result.report["differences"]} == {
        "test_a.py::test_fixed": "fixed",
        "test_a.py::test_disabled": "now-skipped",
        "test_a.py::test_old": "vanished",
    }
    failed = [result.tests[name] for name in result.verdicts]
    touched = [(test["file_edited"], test["cause_on_changed_line"]) for test in failed]
    assert touched == [(True, False), (True, True)]
    assert flags[1].read_bytes() == recorded


def test_imported_results_are_evidence(project, tmp_path):
    project.write("test_a.py", SUITE.format(regressed=1, fixed=1, disabled="pass", renamed="old"))
    project.commit()
    project.call(*PYTEST, f"--junitxml={tmp_path}/native.xml")
    project.culprit("history", "import", "--suite", "unit", tmp_path / "native.xml").expect(0)
    project.write("test_a.py", SUITE.format(regressed=0, fixed=1, disabled="pass", renamed="old"))
    project.commit(branch="topic")
    assert project.run("--suite", "unit", "--", *PYTEST).verdicts == {
        "test_a.py::test_broken": "broken-on-trunk",
        "test_a.py::test_regressed": "new",
    }
    assert "is not on main" in seed(project, {"a": None}).expect(2).stderr


def test_an_ancestor_stands_in_only_by_choice(project):
    project.write("check", "#!/bin/sh\n", executable=True)
    project.commit()
    project.run("--record", "--", "./check").expect(0)
    project.commit("never recorded")
    project.write("check", f"#!/bin/sh\necho {WRONG}; exit 1\n")
    project.commit(branch="topic")
    assert list(project.run("--", "./check").verdicts.values()) == ["uncompared"]
    project.configure(nearest_ancestor=True)
    assert list(project.run("--", "./check").verdicts.values()) == ["new"]


def make_newer(path):
    database = sqlite3.connect(path)
    database.execute("PRAGMA user_version = 99")
    database.close()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.write_bytes(b"x"), "is corrupt"),
        (lambda path: path.write_bytes(b"not a database " * 99), "is corrupt"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "is corrupt"),
        (lambda path: path.write_bytes(path.read_bytes()[:8192].ljust(49152, b"?")), "is corrupt"),
        (make_newer, "upgrade culprit"),
    ],
)
def test_a_bad_history_is_named_and_left_alone(project, damage, message):
    project.commit()
    project.run("--record", "--suite", "unit", "--", "true").expect(0)
    path = project.path / ".culprit/history.db"
    damage(path)
    damaged = path.read_bytes()
    project.commit("next")
    result = project.run("--suite", "unit", "--", "false").expect(1)
    assert list(result.verdicts.values()) == ["uncompared"]
    for said in (
        result,
        project.run("--record", "--", "true").expect(3),
        project.culprit("history", "flaky").expect(3),
        seed(project, {"a": None}).expect(3),
    ):
        assert message in " ".join(said.output.split())
    assert path.read_bytes() == damaged


HOSTILE = "</script><img src=x onerror=alert(1)> ##vso[task.complete] é"


@pytest.fixture
def trunk(project):
    """Eight commits, imported newest first. Gives their ids, oldest first."""
    outcomes = {"flaky": "pfppfppp", "broken": "pppppfff", "mended": "pffppppp", HOSTILE: "p" * 8}
    commits = [project.commit(f"step {number}") for number in range(8)]
    for number in reversed(range(8)):
        results = {name: WRONG if row[number] == "f" else None for name, row in outcomes.items()}
        seed(project, results, "--commit", commits[number]).expect(0)
    return commits


def test_flaky_show_and_bisect(project, trunk):
    flaky = project.culprit("history", "flaky").expect(0).stdout
    assert re.search(r"1 flaky test .*25\.0% +2 +8 +2 +flaky\n +" + WRONG, flaky, re.DOTALL)

    shown = project.culprit("history", "show", "broken").expect(0).stdout
    assert "failed 3 of 8 runs" in shown
    assert re.findall(r"(\w{12}) .* failed 1 of 1", shown) == [id[:12] for id in trunk[:4:-1]]
    assert "##vso[" not in project.culprit("history", "show", "*img*").expect(0).stdout
    assert "did you mean broken?" in project.culprit("history", "show", "brokn").expect(2).stderr

    assert f"at commit {trunk[5][:12]} (step 5)" in project.culprit("bisect", "broken").stdout
    assert f"passes again since {trunk[3][:12]}" in project.culprit("bisect", "mended").stdout
    assert "has not failed" in project.culprit("bisect", HOSTILE).expect(0).stdout


def test_bad_input_is_refused(project, tmp_path):
    project.commit()
    assert "there is no history" in project.culprit("history", "flaky").expect(2).stderr
    assert "name a test" in project.culprit("bisect").expect(2).stderr
    assert "no test" in seed(project, {}).expect(2).stderr
    assert "nowhere names no commit" in seed(project, {}, "--commit", "nowhere").expect(2).stderr
    cut = project.write("cut.xml", "<testsuite><testcase name='a'/><testc")
    assert "cut.xml" in project.culprit("history", "import", cut).expect(2).stderr
    assert not (project.path / ".culprit").exists()


def test_the_printed_bisection_finds_the_commit(project):
    project.write(".gitignore", "tests/check\n")
    project.configure(build="cd tests && cp check.in check && chmod +x check")
    commits = []
    for number in range(6):
        project.write("tests/check.in", f"#!/bin/sh\nexit {int(number >= 2)}\n")
        if number == 3:
            project.git("rm", "-qf", "tests/check.in")
        commits.append(project.commit(f"step {number}"))
        if number in (0, 5):
            project.call("sh", "-c", "cd tests && cp check.in check && chmod +x check")
            result = project.run("--record", "--", project.path / "tests/check", cwd="tests")
    (name,) = result.verdicts
    advice = project.culprit("bisect", name).expect(0).stdout
    assert f"in the range {commits[0][:12]}..{commits[5][:12]}" in advice
    done = project.call("sh", "-ec", "\n".join(re.findall("git bisect .*", advice)))
    found = re.search(f"{commits[2]} is the first (bad|'bad') commit", done.stdout)
    assert found, done.stdout + done.stderr


def test_the_page(project, trunk):
    project.culprit("history", "page", "--out", "site/trunk.html").expect(0)
    with browser.open_page(project.path / "site/trunk.html", "#test=flaky") as page:
        assert "failed 2 of 8 runs (25%)" in page.inner_text("main")
        page.keyboard.press("Escape")
        page.wait_for_selector(".matrix")
        names = page.locator(".matrix a")
        assert names.all_inner_texts() == ["broken", "flaky", "mended", HOSTILE]
        assert "25%" in page.get_by_role("region", name="Flakiest tests").inner_text()
        assert page.get_by_role("img", name="failed in 3 of 8 commits").count() == 1

        page.keyboard.press("/")
        page.keyboard.type("BROK")
        assert names.all_inner_texts() == ["broken"]
        names.first.press("Enter")
        page.wait_for_selector("#test:focus")
        assert page.url.endswith("test=broken")
        assert trunk[5][:10] in page.get_by_role("row").nth(1).inner_text()

        background = "getComputedStyle(document.body).backgroundColor"
        light = page.evaluate(background)
        page.emulate_media(color_scheme="dark")
        assert page.evaluate(background) != light
