"""How the dashboard is served and packed."""

import re
import shutil
import subprocess
import sys
import tarfile
import zipfile

import pytest

from tests.harness import ROOT
from tests.web.browser import first_load


def test_files_are_served_to_anyone_under_a_strict_policy(shepherd):
    def get(path, **headers):
        return shepherd.http("GET", path, token=None, headers=headers)

    page = get("/agents/some-id/timeline")
    policy = page.headers["content-security-policy"].split("; ")
    assert {"default-src 'none'", "script-src 'self'", "frame-ancestors 'none'"} < set(policy)
    assert (page.text, page.headers["cache-control"]) == (get("/").text, "no-cache")
    assert get("/", **{"If-None-Match": page.headers["etag"]}).status_code == 304

    script = get(re.search(r'src="(/assets/[^"]+)"', page.text)[1])
    assert script.headers["content-encoding"] == "gzip"
    assert "immutable" in script.headers["cache-control"]
    for missing in ("/assets/old.js", "/.sources", "/%2e%2e/settings.py", "/assets/%00"):
        assert get(missing).status_code == 404


def test_the_first_load_is_small_and_the_page_can_be_installed(shepherd, visit):
    page = visit()

    sizes = first_load(page)
    assert all(url.startswith(shepherd.client.url) and "Terminal" not in url for url in sizes)
    assert 50_000 < sum(sizes.values()) <= 150_000
    faults = page.context.new_cdp_session(page).send("Page.getInstallabilityErrors")
    assert {fault["errorId"] for fault in faults["installabilityErrors"]} <= {"in-incognito"}

    shepherd.crash()
    page.reload()
    assert page.get_by_role("heading").inner_text() == "Shepherd is out of reach"


@pytest.mark.slow
def test_an_sdist_carries_the_dashboard_and_without_it_the_build_asks_for_npm(tmp_path):
    def build(folder, target, **options):
        argv = [sys.executable, "-m", "hatchling", "build", "-t", target, "-d", tmp_path]
        return subprocess.run(argv, cwd=folder, capture_output=True, text=True, **options)

    build(ROOT, "sdist", check=True)
    with tarfile.open(next(tmp_path.glob("*.tar.gz"))) as sdist:
        assert not [name for name in sdist.getnames() if "node_modules" in name]
        sdist.extractall(tmp_path / "unpacked", filter="data")
    [source] = (tmp_path / "unpacked").iterdir()
    no_npm = {"PATH": str(tmp_path)}

    build(source, "wheel", env=no_npm, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert "shepherd/web_files/index.html" in wheel.namelist()

    shutil.rmtree(source / "src/shepherd/web_files")
    assert "Install Node.js" in build(source, "wheel", env=no_npm).stderr
