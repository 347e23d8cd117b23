"""No type checker reads the benchmarks, so this notices when a change renames what they import."""

from importlib import import_module

from tests.harness import ROOT


def test_each_benchmark_can_be_imported():
    names = [path.stem for path in (ROOT / "benchmarks").glob("[a-z]*.py")]
    assert "ingest" in names
    for name in names:
        assert import_module(f"benchmarks.{name}").__doc__  # It states the method.
