import ast
import inspect
import re

from shepherd.domain.session import SessionRecord
from tests.harness import ROOT

SOURCE = ROOT / "src/shepherd"


def owners():
    groups = re.findall(
        r"# Written only by `(\w+)`:\n((?:.+\n)+)", inspect.getsource(SessionRecord)
    )
    return {
        field: package
        for package, lines in groups
        for field in re.findall(r"^    (\w+):", lines, re.MULTILINE)
    }


def test_no_package_writes_a_field_that_another_feature_owns():
    owner_of, writes = owners(), set()
    for file in SOURCE.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            is_write = isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
            if is_write and node.attr in owner_of and ast.unparse(node.value).endswith("session"):
                writes.add((node.attr, file.relative_to(SOURCE).parts[0]))
    assert writes == set(owner_of.items())
