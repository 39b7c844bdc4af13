"""The manual and the completion scripts, through the real man, bash and zsh."""

import os
import pty
import re
import select
import subprocess

import pytest
from harness import ROOT


def help_pages(project, *name):
    """(name, options, examples) of each command, as --help gives them."""
    text = project.culprit(*name, "--help").expect(0).stdout
    options = re.findall(r"^  (?:-\w, )?(--[\w-]+)", text.partition("\nOptions:")[2], re.M)
    examples = [line.strip() for line in text.partition("\nExamples:\n")[2].splitlines()]
    yield " ".join(("culprit", *name)), set(options) - {"--help"}, examples
    listed = text.partition("\nCommands:\n")[2].partition("\n\n")[0]
    for sub in re.findall(r"^  (\w+)", listed, re.M):
        yield from help_pages(project, *name, sub)


def test_the_man_page_has_all_that_help_has(project):
    source = project.culprit("manual").expect(0).stdout
    env = {"MANWIDTH": "400", "LANG": "C.UTF-8"}
    shown = project.call("man", "--warnings=w", "-l", "-", input=source, env=env)
    assert (shown.returncode, shown.stderr) == (0, "")
    opening, *rest = re.split(r"^   (culprit .*)\n", shown.stdout, flags=re.M)
    sections = {"culprit": opening} | dict(zip(rest[::2], rest[1::2]))
    pages = list(help_pages(project))
    assert list(sections) == [name for name, _, _ in pages]
    assert "culprit history push" in sections
    for name, options, examples in pages:
        assert examples, name
        assert [text for text in (*options, *examples) if text not in sections[name]] == []


def test_the_reference_page_is_current(project):
    printed = project.culprit("manual", "--markdown").expect(0).stdout
    hint = "run: build/culprit manual --markdown > docs/commands.md"
    assert printed == (ROOT / "docs/commands.md").read_text(), hint


# What is typed before Tab, and the line afterwards.
COMPLETIONS = {
    "culprit ex": "culprit explain",
    "culprit history fl": "culprit history flaky",
    "culprit run --no-r": "culprit run --no-reruns",
    "culprit history page --comm": "culprit history page --commits",
    "culprit run --sanitize ra": "culprit run --sanitize racecheck",
    "culprit run --sanitize=me": "culprit run --sanitize=memcheck",
    "culprit run --framework cat": "culprit run --framework catch2",
    "culprit post --forge gitl": "culprit post --forge gitlab",
    "culprit run -j a": "culprit run -j auto",
    "culprit run --out res": "culprit run --out results",
    "culprit run --config my": r"culprit run --config my\ settings.json",
    "culprit run --timeout my": "culprit run --timeout my",
    "culprit post res": "culprit post results",
    "culprit explain residue": "culprit explain residue.log",
    "culprit completion z": "culprit completion zsh",
    "culprit run --post -- ./uni": "culprit run --post -- ./unit_tests",
    "culprit run -- ./unit_tests --no-r": "culprit run -- ./unit_tests --no-r",
}
# Control-T prints the line that is being edited, and empties it.
BASH = """
    show() { printf '\\n<<%s>>\\n' "$READLINE_LINE"; READLINE_LINE=; }
    bind -x '"\\C-t": show'
    source <(culprit completion bash)
"""
ZSH = """
    show() { printf '\\n<<%s>>\\n' "$BUFFER"; BUFFER=; }
    zle -N show; bindkey -e; bindkey '^T' show
    autoload compinit
"""
SHELLS = {
    "bash": BASH,
    "zsh sourced": ZSH + "compinit -u -D; source <(culprit completion zsh)",
    "zsh installed": ZSH + "culprit completion zsh > ~/_culprit; fpath+=(~); compinit -u -D",
}


def read_until(terminal, pattern):
    seen = ""
    while not (found := re.search(pattern, seen)):
        assert select.select([terminal], [], [], 60)[0], seen
        seen += os.read(terminal, 65536).decode(errors="replace")
    return found


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_in_a_real_shell(project, shell):
    for name in ("results/report.json", "residue.log", "my settings.json"):
        project.write(name, "")
    project.write("unit_tests", "", executable=True)
    start = project.write("../home/.zshrc", SHELLS[shell] + "\nPS1=ready:\n")
    words = ["bash", "--rcfile", start, "-i"] if shell == "bash" else ["zsh", "-d", "-i"]
    terminal, other_end = pty.openpty()
    process = subprocess.Popen(
        ["setsid", "--ctty", *words],
        cwd=project.path,
        env=project.env | {"TERM": "xterm"},
        **dict.fromkeys(("stdin", "stdout", "stderr"), other_end),
    )
    completed = {}
    try:
        read_until(terminal, "ready:")
        for typed in COMPLETIONS:
            os.write(terminal, f"{typed}\t\x14".encode())
            pattern = r"(?s)<<(.*?)>>.*ready:" if shell == "bash" else r"<<(.*?)>>"
            completed[typed] = read_until(terminal, pattern)[1].rstrip(" /=")
    finally:
        process.kill()
        process.wait()
        os.close(terminal)
        os.close(other_end)
    assert completed == COMPLETIONS


@pytest.mark.parametrize("words", [["completion"], ["completion", "fish"], ["manual", "run"]])
def test_bad_usage_prints_no_script(project, words):
    result = project.culprit(*words).expect(2)
    assert result.stdout == ""
    assert result.stderr.count("\n") == 1
