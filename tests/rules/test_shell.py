"""What the rule matcher believes of a command, against what bash really runs."""

import os
import random
import shutil
import subprocess

import pytest

from shepherd.domain import rule_matching, rule_offers, rule_patterns
from shepherd.domain.actions import Action
from shepherd.domain.shell import literal_commands

# Each program is a function that only logs its words. No other program can be found.
PRELUDE = r"""
log() { builtin printf '%s\037' "$@" $'\036' >> "$LOG"; }
for name in ok other; do eval "$name() { log $name \"\$@\"; return \$STATUS; }"; done
command_not_found_handle() { log "$@"; }
"""
PLAIN = ["a", "-q", "--k=v", "x/y.py", "'a b'", '"c d"', "é", "HEAD~1", r"a\;b", "''", "a'b'\"c\""]
ODD = [
    ";", "&&", "||", "|", "&", "|&", "\n", "\\\n", " \\\n ", "\r", "\t", "\v", "\xa0", "\u2028",
    "other", "$(other)", "`other`", "<(other)", ">(other)", "${x:=$(other)}", "$HOME", "$'\\n'",
    "$((1))", '"$(other)"', '"`other`"', "'$(other)'", r'"\$x"', r'"\\"', r'"\""', "\\", "'", '"',
    "> made", ">>made", "2>&1", "2>/dev/null", ">/dev/null", "&>made", "<<E\nE", "<<<a", "2>&1 a",
    "X=1", "~", "a=~", "a:~/b", "*", "?", "[ab]", "{a,b}", "{", "}", "(", ")", "!", "=", "==", "=~",
    ";;", "if", "then", "fi", "time", "1", "2", "-", "\\ ", "a\\\nb", '"a\nb"', "'\n'",
    "^", "%", "@", "#",
]  # fmt: skip


def scripts(seed, count):
    rng = random.Random(seed)
    for _ in range(count):
        parts = [rng.choice(["ok", "ok", "ok", "ok", "other", *rng.sample(ODD, 1)])]
        for _ in range(rng.randint(0, 5)):
            joint = rng.choice([" && ok", "; ok", " | ok", "\nok", " || ok"])
            piece = rng.choice([*rng.sample(PLAIN, 4), *rng.sample(ODD, 3), joint])
            parts += [rng.choice([" ", " ", " ", ""]), piece]
        yield "".join(parts)


@pytest.fixture
def run_in_bash(tmp_path):
    """Return a function that gives the commands that a script runs, whether they fail or not."""
    folder, log = tmp_path / "folder", tmp_path / "log"
    folder.mkdir()
    (folder / "a").touch()
    both = PRELUDE + 'for STATUS in 0 1; do (eval "$1"; wait); done'

    def run(script):
        log.write_text("")
        env = {"PATH": os.devnull, "HOME": "/nonexistent", "LOG": str(log), "LC_ALL": "C.UTF-8"}
        argv = [shutil.which("bash"), "--norc", "-c", both, "bash", script]
        subprocess.run(argv, cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True)
        assert os.listdir(folder) == ["a"], script  # noqa: PTH208
        records = log.read_bytes().decode().split("\x1e\x1f")[:-1]
        return {tuple(record.split("\x1f")[:-1]) for record in records}

    return run


def command(script):
    return Action(tool="bash", root="/work", folder="/work", command=script)


@pytest.mark.parametrize("seed", range(2))
def test_bash_runs_only_the_words_that_an_allowed_command_was_read_as(run_in_bash, seed):
    patterns = [rule_patterns.parse("Bash(ok * 2>&1 2>/dev/null >/dev/null)")]
    allowed = {s for s in scripts(seed, 900) if rule_matching.allowing(patterns, command(s))}

    assert 100 < len(allowed) < 800
    for script in sorted(allowed):
        ran, read = run_in_bash(script), {each.words for each in literal_commands(script)}
        assert {words[0] for words in ran} == {"ok"}, script
        assert ran == read, script


def test_an_offered_pattern_allows_the_request_that_it_was_offered_for():
    offers = {script: rule_offers.offered(command(script)) for script in scripts(2, 1_000)}

    assert sum(map(bool, offers.values())) > 200
    for script, texts in offers.items():
        patterns = [*map(rule_patterns.parse, texts)]
        assert not texts or rule_matching.allowing(patterns, command(script)), script
        assert not rule_matching.allowing(patterns, command(f"{script}\nnever")), script
