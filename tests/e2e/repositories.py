"""Repositories with a trunk, and ways to put results into their history."""

import json
from xml.sax.saxutils import escape, quoteattr

from harness import Project


def clone(project, name, *flags, source=None):
    """A clone beside the project. Its origin is a bare copy, as a forge's would be."""
    parent = project.path.parent
    if not source:
        bare = parent / "origin.git"
        if not bare.exists():
            project.git("clone", "-q", "--mirror", ".", bare)
            project.git("-C", bare, "symbolic-ref", "HEAD", "refs/heads/main")
            project.git("-C", bare, "config", "uploadpack.allowFilter", "true")
        source = bare.as_uri()
    project.git("clone", "-q", *flags, source, parent / name)
    return Project(parent / name, project.env["HOME"])


def pull_request(project, head, base="main"):
    """The variables of a GitHub job, whose addresses lead nowhere."""
    event = project.path.parent / "event.json"
    pull = {"number": 7, "head": {"sha": head}, "base": {"ref": base}}
    event.write_text(json.dumps({"pull_request": pull}))
    return github_job("http://127.0.0.1:1", "dev/repo") | {
        "GITHUB_EVENT_NAME": "pull_request",
        "GITHUB_EVENT_PATH": str(event),
        "GITHUB_REF": "refs/pull/7/merge",
        "GITHUB_BASE_REF": base,
    }


def github_job(server, repository):
    return {
        "GITHUB_ACTIONS": "true",
        "GITHUB_EVENT_NAME": "push",
        "GITHUB_REF": "refs/heads/main",
        "GITHUB_SERVER_URL": server,
        "GITHUB_API_URL": f"{server}/api/v3",
        "GITHUB_REPOSITORY": repository,
    }


def seed(project, results, *flags):
    """Imports one commit's results: a name maps to None for a pass, or to a failure's message."""
    cases = "".join(
        f"<testcase name={quoteattr(name)} time='0.5'>"
        + (f"<failure>{escape(message)}</failure>" if message else "")
        + "</testcase>"
        for name, message in results.items()
    )
    file = project.path.parent / f"{project.path.name}.xml"
    file.write_text(f"<testsuite name='unit'>{cases}</testsuite>")
    return project.culprit("history", "import", "--platform", "cpu", *flags, file)


def branch_off(project):
    """Commits what is there as trunk, and starts a change that is still empty."""
    project.commit("trunk")
    project.commit(branch="change")
