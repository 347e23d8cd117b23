"""A longer run, guided by coverage, after `pip install atheris`:

python -m tests.fuzz.guided screen -max_total_time=60

An input that fails or takes over two seconds is printed, and kept in the folder that it names.
"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["shepherd", "urllib", "ipaddress", "textwrap"]):
    from tests.fuzz.targets import TARGETS

target, folder = TARGETS[sys.argv[1]], Path(tempfile.mkdtemp(prefix="shepherd-fuzz-"))
(corpus := folder / "corpus").mkdir()
seeds = [frame.replace("@@", piece).encode() for frame in target.frames for piece in target.pieces]
for number, seed in enumerate([*seeds, *target.samples()]):
    (corpus / str(number)).write_bytes(seed)
spelt = ("".join(f"\\x{byte:02x}" for byte in piece.encode()) for piece in target.pieces)
(folder / "words").write_text("".join(f'"{word}"\n' for word in spelt))
flags = [f"-dict={folder}/words", f"-artifact_prefix={folder}/", "-timeout=2", *sys.argv[2:]]
atheris.Setup([sys.argv[0], str(corpus), *flags], target.check)
atheris.Fuzz()
