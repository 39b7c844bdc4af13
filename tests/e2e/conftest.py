import os
from collections import Counter

import pytest
from harness import ROOT, Project


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project", tmp_path / "home")


@pytest.fixture
def libgit2_leaks(monkeypatch):
    """For repositories with extensions. Only the slow unwinder sees that a leak is libgit2's."""
    suppressions = ROOT / "tests/e2e/libgit2.supp"
    monkeypatch.setenv("ASAN_OPTIONS", "fast_unwind_on_malloc=0")
    monkeypatch.setenv("LSAN_OPTIONS", f"suppressions='{suppressions}':print_suppressions=0")


def pytest_collection_modifyitems(items):
    """A worker takes a whole file, and none should be left alone with a long one at the end."""
    sizes = Counter(item.path for item in items)
    builds = ("test_install.py", "test_fuzz.py")
    items.sort(key=lambda item: (item.path.name not in builds, -sizes[item.path], item.path))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """In CI a missing tool must not pass for a green run."""
    report = yield
    if report.skipped and os.environ.get("CI") and item.path.name != "test_real_gpu.py":
        report.outcome = "failed"
        report.longrepr = f"only GPU tests may skip in CI: {report.longrepr}"
    return report
