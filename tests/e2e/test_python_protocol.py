"""The Python agent against docs/contributing/agents.md, with this file as the runner."""

import json
import os
import select
import signal
import subprocess
import sys

import pytest
from harness import PYTEST, ROOT

AGENT = ROOT / "plugins/agents/python"
STAMP = "0123456789abcdef"


class Pipes:
    def __init__(self, folder):
        folder.mkdir()
        self.channel, self.control = str(folder / "channel"), str(folder / "control")
        os.mkfifo(self.channel)
        os.mkfifo(self.control)
        self.reader = os.open(self.channel, os.O_RDWR)
        self.writer = os.open(self.control, os.O_RDWR)
        self.pending = self.output = b""

    def send(self, command, **members):
        os.write(self.writer, json.dumps({"command": command, **members}).encode() + b"\n")

    def read_more(self):
        assert select.select([self.reader], [], [], 60)[0], self.output + self.pending
        self.pending += os.read(self.reader, 65536)

    def event(self):
        payload, mark = b"", b"+"
        while mark == b"+":
            text, found, frame = self.pending.partition(b"\x1e" + STAMP.encode())
            if not found or len(frame) < 27 or len(frame) < 27 + int(frame[22:26], 16):
                self.read_more()
                continue
            end = 27 + int(frame[22:26], 16)
            payload, mark, self.pending = payload + frame[27:end], frame[26:27], frame[end:]
            self.output += text
        return json.loads(payload)

    def expect(self, *names):
        events = [self.event() for _ in names]
        assert [event["event"] for event in events] == list(names), (events, self.output)
        return events[-1]

    def run(self, number, name):
        self.send("run", id=number, name=name, occurrence=0, position=number)


@pytest.fixture
def start(project, tmp_path):
    started = []

    def start(*argv):
        pipes = Pipes(tmp_path / "server")
        env = project.env | {
            "CULPRIT_CHANNEL": pipes.channel,
            "CULPRIT_CONTROL": pipes.control,
            "CULPRIT_STAMP": STAMP,
            "CULPRIT_SCRATCH": str(tmp_path),
            "PYTHONPATH": str(AGENT),
            "PYTEST_ADDOPTS": "-p culprit_agent.pytest_plugin",
        }
        started.append(subprocess.Popen(argv, cwd=project.path, env=env, stdin=subprocess.DEVNULL))
        return pipes, started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


def test_a_fork_asks_for_the_next_test_before_it_ends_the_last(project, start, tmp_path):
    project.write(
        "test_a.py",
        """
        def test_one():
            print("said", end="")

        def test_two():
            assert "x" * 9000 is None, "y" * 9000
        """,
    )
    server, process = start(*PYTEST)
    assert server.expect("hello", "ready")["forkable"]
    server.send("list")
    assert server.expect("listed")["tests"] == [
        ["test_a.py::test_one", str(project.path / "test_a.py"), 1, None, False],
        ["test_a.py::test_two", str(project.path / "test_a.py"), 4, None, False],
    ]
    fork = Pipes(tmp_path / "fork")
    server.send("fork", id=7, channel=fork.channel, stamp=STAMP, control=fork.control, env=[])
    forked = server.expect("ready", "forked")
    assert forked["id"] == 7
    assert os.getpgid(forked["pid"]) == forked["pid"]

    fork.send("serve", first_pass=True)
    fork.expect("hello", "want")
    fork.run(0, "test_a.py::test_one")
    fork.expect("start", "want")
    fork.run(1, "test_a.py::test_two")
    assert fork.expect("end")["ending"] == "passed"
    assert fork.output == b"said"
    fork.expect("start", "want")
    fork.run(2, "test_a.py::test_gone")
    assert "y" * 9000 in fork.expect("end")["text"]
    assert fork.expect("start", "end")["ending"] == "absent"
    fork.expect("want")
    fork.send("stop")
    fork.expect("done")
    assert fork.output == b"said"

    server.send("stop")
    server.expect("done")
    assert process.wait(60) == 0


def test_a_signal_gives_the_stacks_of_a_running_unittest(project, start):
    project.write(
        "test_a.py",
        """
        import sys, unittest

        class Slow(unittest.TestCase):
            def test_waits(self):
                print("waiting")
                open(sys.argv[0] + ".gate").read()

        unittest.main()
        """,
    )
    os.mkfifo(project.path / "test_a.py.gate")
    pipes, process = start(sys.executable, AGENT / "launch_unittest.py", "test_a.py")
    pipes.send("serve", first_pass=True)
    pipes.expect("hello", "ready", "want")
    pipes.run(0, "__main__.Slow.test_waits")
    pipes.expect("start")
    with open(project.path / "test_a.py.gate", "w"):
        process.send_signal(signal.SIGRTMIN + 4)
        while b"in test_waits" not in pipes.pending:
            pipes.read_more()
    assert pipes.expect("end")["ending"] == "passed"
    pipes.send("stop")
    pipes.expect("want", "done")
    assert process.wait(60) == 0
