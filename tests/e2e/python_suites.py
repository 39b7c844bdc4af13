"""What the tests of the Python frameworks share."""

import sys
import xml.etree.ElementTree as ElementTree

UNITTEST = [sys.executable, "-m", "unittest"]
# Put at the top of a module, this leaves a line in `imports` each time that it is imported.
COUNT_IMPORTS = 'open("imports", "a").write("imported\\n")\n'
# Each test waits for a second worker, so that the run is parallel however the machine is loaded.
MEET = """
    import glob, os, time, pytest

    @pytest.fixture(scope="session", autouse=True)
    def meet():
        open(f"worker.{os.getpid()}", "w").close()
        deadline = time.time() + 30
        while len(glob.glob("worker.*")) < 2 and time.time() < deadline:
            time.sleep(0.01)
"""


def first_pass_only(project):
    """For tests that need statuses alone, and need not pay for reruns."""
    project.configure(reruns=False)


def lines(project, name):
    return (project.path / name).read_text().splitlines()


def junit_outcomes(path):
    """For each case, the tags of its children that decide how it ended."""
    deciding = ("failure", "error", "skipped")
    return sorted(
        (case.get("classname"), case.get("name"), [c.tag for c in case if c.tag in deciding])
        for case in ElementTree.parse(path).iter("testcase")
    )


def logs(result):
    return "".join(path.read_text(errors="replace") for path in (result.out / "logs").iterdir())


def short_statuses(result):
    return {name.rpartition("::")[2]: status for name, status in result.statuses.items()}
