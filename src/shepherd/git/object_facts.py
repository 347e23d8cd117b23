"""Remembers git's answers about objects, which never change.

Sessions that start from one commit ask the same questions, until their work differs.
"""

import os
from pathlib import Path

from shepherd.git import git

_MAX_ANSWERS, _MAX_BYTES = 500, 4_000
_answers: dict[tuple[Path, tuple[str, ...]], bytes] = {}


async def output(repo: Path, *args: str) -> bytes:
    """Like `git.output`, for a command that names only whole object ids and changes nothing.

    An answer does not show that the objects are still there.
    """
    if (answer := _answers.get((repo, args))) is None:
        answer = await git.output(repo, *args)
        if len(answer) <= _MAX_BYTES:
            _answers[repo, args] = answer
            if len(_answers) > _MAX_ANSWERS:
                del _answers[next(iter(_answers))]
    return answer


async def text(repo: Path, *args: str) -> str:
    return os.fsdecode(await output(repo, *args)).removesuffix("\n")
