"""Each kind of change gets the right verdict, from real pytest and real Vitest."""

import json
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from shepherd.demo.scripted_model import bash, script
from tests.harness import eventually, vitest
from tests.shipyard import Shipyard

PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -B -m pytest -qp no:cacheprovider"
PRICE_PY = "def total(prices):\n    return sum(prices)\n"
TEST_PY = "from shop import total\n\ndef test_total():\n    assert total([]) == 0\n"
PRICE_JS = "export const total = (prices) => prices.reduce((a, b) => a + b, 0);\n"
TEST_JS = "import { expect, test } from 'vitest';\nimport { total } from './shop.js';\n"


def python_project():
    def new_test(line):
        return {"tests/test_refunds.py": f"from shop import total\n\ndef test_it():\n    {line}\n"}

    old = TEST_PY + "    assert total([1, 2]) == 3\n"
    feature = {"shop.py": PRICE_PY.replace("sum(prices)", "max(sum(prices), 0)")}
    broken = {"shop.py": PRICE_PY.replace("sum(prices)", "2 * sum(prices)")}
    skip = "import pytest\n\ndef pytest_runtest_setup(item):\n    pytest.skip()\n"
    files = {"shop.py": PRICE_PY, "tests/test_shop.py": old}
    return files, {"test": PYTEST}, [
        (feature | new_test("assert total([-1]) == 0"), "proven", ["tests/test_refunds.py"]),
        (feature | new_test("pass"), "unproven", ["tests/test_refunds.py"]),
        (broken | {"tests/test_shop.py": TEST_PY}, "changes-tests", ["tests/test_shop.py"]),
        (broken | {"conftest.py": skip}, "changes-tests", ["conftest.py"]),
        ({"shop.py": "total = sum\n"}, "unproven", []),
    ]  # fmt: skip


def node_project():
    def test_of(*checks):
        body = "".join(f"expect(total({prices})).toBe({sum_});" for prices, sum_ in checks)
        return f"{TEST_JS}test('total', () => {{ {body} }});\n"

    node = Path(shutil.which("node")).parent
    feature = {"shop.js": PRICE_JS.replace("a + b", "Math.max(a + b, 0)")}
    broken = {"shop.js": PRICE_JS.replace("a + b", "a + 2 * b")}
    skip = "export default { test: { testNamePattern: 'none' } };\n"
    files = {
        "shop.js": PRICE_JS,
        "shop.test.js": test_of(([], 0), ([1, 2], 3)),
        "package.json": json.dumps({"type": "module"}),
        ".gitignore": "node_modules\n",
    }
    commands = {
        "setup": f"ln -s {vitest().parent.parent} node_modules",
        "test": f"PATH={node}:$PATH node_modules/.bin/vitest run --no-cache --pool threads",
    }
    return files, commands, [
        (feature | {"refunds.test.js": test_of(([-1], 0))}, "proven", ["refunds.test.js"]),
        (feature | {"refunds.test.js": test_of()}, "unproven", ["refunds.test.js"]),
        (broken | {"shop.test.js": test_of(([], 0))}, "changes-tests", ["shop.test.js"]),
        (broken | {"vitest.config.js": skip}, "changes-tests", ["vitest.config.js"]),
        ({"shop.js": PRICE_JS.replace("prices", "items")}, "unproven", []),
    ]  # fmt: skip


@pytest.mark.parametrize("project", [python_project, node_project])
@pytest.mark.extended(unless=["python_project"])
def test_each_finish_gets_the_right_verdict(stage, project):
    files, commands, changes = project()
    stage.allow_all_commands()
    yard = Shipyard(stage.serve(), stage.trusted_repo("shop", files))
    yard.configure(**commands, autoVerify=True)
    session = stage.start(repo=yard.repo)

    for number, (written, verdict, named) in enumerate(changes, 1):
        steps = [f"printf %s {shlex.quote(text)} > {path}" for path, text in written.items()]
        stage.deliver(
            session, script(bash("; ".join(["git reset -q --hard; git clean -qf", *steps])))
        )
        eventually(lambda: len(stage.events(session, "Stop")), equals=number)
        found = yard.verdict(session)

        outputs = [yard.client.test_run(run["id"])["output"] for run in found["runs"]]
        assert (found["verdict"], found["files"]) == (verdict, named), "\n".join(outputs)
        assert found["current"]
        if verdict == "proven":
            assert found["summary"] == "Its new tests fail without the change and pass with it."
            assert "1 failed" in outputs[-1]
        if verdict == "changes-tests":
            marks = eventually(lambda: stage.fresh(session)["changeSummary"])
            assert marks["changedTestFiles"] == named
    assert yard.leftovers() == []
