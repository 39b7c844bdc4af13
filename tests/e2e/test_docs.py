"""The manual's links, words and examples are true."""

import re
from pathlib import Path

import gitea
import yaml
from harness import CULPRIT, ROOT, Result

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
TUTORIAL = ROOT / "docs/tutorial.md"
SOURCES = [*ROOT.glob("runner/**/*.[ch]"), *ROOT.glob("plugins/**/*.[ch]")]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        yield (page.parent / path).resolve() if path else page, anchor


def test_every_link_leads_somewhere():
    broken = [
        (page.name, target.name, anchor)
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_every_page_is_listed():
    indexes = [ROOT / "README.md", ROOT / "docs/contributing/README.md"]
    listed = {target for index in indexes for target, _ in links(index)}
    assert [page.name for page in PAGES[1:] if page not in listed] == []


def test_the_code_names_only_pages_that_exist():
    named = {path for file in SOURCES for path in re.findall(r"docs/[\w/]+\.md", file.read_text())}
    assert [path for path in named if not (ROOT / path).exists()] == []


def test_the_readmes_workflow_is_the_linted_recipe():
    (shown,) = blocks(ROOT / "README.md", "yaml")
    recipe = yaml.safe_load((ROOT / "configs/ci/github/pull-request.yml").read_text())
    assert yaml.safe_load(shown) | {"name": recipe["name"]} == recipe


def test_the_page_on_the_comment_quotes_real_messages():
    messages = re.sub(r'"\s+"', "", "".join(file.read_text() for file in SOURCES))
    rows = prose(ROOT / "docs/comment.md").split("\n## The lines under a failure")[1]
    cells = re.findall(r"^\| (?!It says|Line)([^|]+) \|", rows, re.MULTILINE)
    quoted = [words.removeprefix("suspect ") for cell in cells for words in cell.split("; ")]
    assert len(quoted) > 80
    assert [words for words in quoted if words not in messages] == []


def fill_in(step, values):
    for example, value in values.items():
        assert example in step
        step = step.replace(example, value)
    return step


def assert_the_demo_shows_each_kind_of_failure(demo):
    assert {name.split(".")[-1]: verdict for name, verdict in demo.verdicts.items()} == {
        "test_square_then_sigmoid": "new",
        "test_softplus_of_a_large_input": "broken-on-trunk",
        "test_launch_is_quick": "flaky",
    }
    masked = demo.tests["tests.test_fusion.FusionTest.test_square_then_sigmoid"]
    assert "half_x" not in masked["attempts"][0]["cause"]["message"]
    assert masked["cause"]["kind"] == "compile-error"
    assert "half_x" in masked["cause"]["message"]
    comment = demo.stdout.split("The comment for the pull request")[1]
    assert "half_x" in comment
    assert "reverting `minijit/codegen.py:6` makes" in comment


def assert_shows(text, excerpt):
    assert [line for line in excerpt.splitlines() if line.strip(" .") not in text] == [], text


def test_the_tutorial_leads_from_the_demo_to_a_comment_with_history(project):
    build, plain, run, repro, record, values, push, job, fix = blocks(TUTORIAL, "sh")
    terminal, comment = blocks(TUTORIAL, "text")

    def follow(folder, *steps):
        path = Path(project.env["HOME"], folder)
        script = "".join([f"cd '{path}'\n", *steps])
        done = project.call("bash", "-c", script, env={"CULPRIT": str(CULPRIT)})
        assert "Sanitizer" not in done.stderr, done.stderr
        return Result(done.returncode, done.stdout, done.stderr, path / "culprit-out")

    # The binary under test stands in for the one that the demo would build.
    clone = {"git clone https://github.com/OWNER/culprit": f"ln -s '{ROOT}'"}
    demo = follow(".", "set -e\n", fill_in(build, clone)).expect(0)
    demo.out = demo.out.parent / "minijit/culprit-out"
    assert_the_demo_shows_each_kind_of_failure(demo)
    assert "a kernel failed in the compile pool" in follow("minijit", plain).expect(1).output
    assert_shows(demo.output, terminal)
    assert run == "culprit run -- " + plain  # which is what the demo has just run
    assert "half_x" in follow("minijit", repro).expect(1).output
    assert_shows(follow("minijit", record).expect(0).output, "Trunk is failing\n1 flaky test")

    repo = gitea.server().new_repo()
    forge = {
        "https://git.example.org/you/minijit.git": repo.push_url,
        "https://git.example.org/api/v1": repo.gitea.api_url,
        "you/minijit": repo.name,
        "your-token": repo.gitea.token,
    }
    values = fill_in(values, forge)
    follow("minijit", values, push).expect(0)
    number = repo.open_pull("faster-sigmoid")
    follow("minijit", values, job).expect(1)
    (red,) = repo.comments(number)
    assert_shows(red["body"], comment)
    *commit, post = fix.splitlines(keepends=True)
    follow("job", *commit).expect(0)
    repo.wait_for_head(number, follow("job", "git rev-parse HEAD").stdout.strip())
    follow("job", values, post).expect(0)
    (green,) = repo.comments(number)
    assert green["id"] == red["id"]
    assert_shows(green["body"], "Can merge\n1 broken on trunk")
