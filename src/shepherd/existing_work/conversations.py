"""Finds the Claude Code conversations that the user has had in a repo's checkouts."""

import asyncio
from collections.abc import Mapping, Sequence
from pathlib import Path

from shepherd.domain.errors import BadInput
from shepherd.domain.text import one_line, well_formed
from shepherd.git import git
from shepherd.providers import features
from shepherd.providers import registry as providers
from shepherd.providers.hook_parts import Summary

LATEST = "latest"
_MAX_LISTED = 100


def config_dir(env: Mapping[str, str]) -> Path:
    return features.transcripts_of(providers.default()).config_dir(env)


async def listed(config: Path, checkouts: Sequence[Path], id_prefix: str = "") -> list[Summary]:
    """List the latest conversations first."""
    transcripts = features.transcripts_of(providers.default())
    found: dict[str, Summary] = {}
    is_in_repo: dict[str, bool] = {}
    for path in await asyncio.to_thread(transcripts.candidates, config, checkouts):
        if len(found) == _MAX_LISTED:
            break
        is_wanted = path.stem.startswith(id_prefix) and path.stem not in found
        if is_wanted and (summary := await asyncio.to_thread(transcripts.summarise, path)):
            if summary.folder not in is_in_repo:
                is_in_repo[summary.folder] = await _is_in(Path(summary.folder), checkouts)
            if is_in_repo[summary.folder]:
                found[summary.id] = summary
    return sorted(found.values(), key=lambda summary: -summary.updated_at)


async def find(config: Path, checkouts: Sequence[Path], wanted: str) -> Summary:
    """``wanted`` is an id, the start of one, or `latest`."""
    found = await listed(config, checkouts, "" if wanted == LATEST else wanted.lower())
    if not found:
        which = "" if wanted == LATEST else f" `{one_line(wanted)}`"
        raise BadInput(
            f"{config} has no conversation{which} of this repo. List them with "
            "`shepherd new --continue`, or set CLAUDE_CONFIG_DIR if yours are elsewhere."
        )
    if len(found) > 1 and wanted != LATEST:
        raise BadInput(f"`{wanted}` starts the ids of {len(found)} conversations. Give more of it.")
    return found[0]


def spellings(checkouts: Sequence[Path], shell: Mapping[str, str]) -> tuple[str, ...]:
    """List the ways in which a conversation may name these folders."""
    names = list(map(str, checkouts))
    if home := shell.get("HOME"):
        below = [c.relative_to(Path(home).resolve()) for c in _within(checkouts, Path(home))]
        names += [f"{start}/{path}" for path in below for start in ("~", "$HOME", home)]
    if (here := Path(shell.get("PWD", ""))).is_absolute():  # It may lead through a symlink.
        names += [str(path) for path in (here, *here.parents) if path.resolve() in checkouts]
    return tuple(name for name in dict.fromkeys(names) if well_formed(name) == name)


def _within(checkouts: Sequence[Path], folder: Path) -> list[Path]:
    return [checkout for checkout in checkouts if folder.resolve() in checkout.parents]


async def _is_in(folder: Path, checkouts: Sequence[Path]) -> bool:
    """A folder inside a checkout may belong to another repo, such as a submodule."""
    if not any(folder.is_relative_to(checkout) for checkout in checkouts):
        return False
    top = await git.ask(folder, "rev-parse", "--show-toplevel")
    return top is not None and Path(top) in checkouts
