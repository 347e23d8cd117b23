"""An agent whose set-up command has failed."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.sandbox.test_network import FETCH, PYTHON
from tests.web.browser import button, card, check_small_screens, check_view


@pytest.mark.extended
def test_allowing_the_last_refused_host_runs_the_setup_again(shepherd, visit, website):
    hosts = [website("127.0.0.2").authority for _ in range(2)]
    repo = shepherd.trusted_repo("bakery", {"fetch.py": FETCH})
    fetches = "; ".join(f"{PYTHON} fetch.py plain {host}" for host in hosts)
    setup = f"({fetches}) > fetched; ! grep 403 fetched"
    shepherd.client.update_repo_config(repo, {"setup": setup})
    page = visit(size="phone")
    session = shepherd.start_in("autonomous", repo=repo, name="boxed")
    cards = card(page, "boxed")

    expect(cards).to_contain_text(["set-up failed"] * 2)
    expect(button(page, "Allow and run set-up again")).to_have_count(0)
    button(cards.first, "Allow for this session").tap()
    expect(cards).to_have_count(1)
    check_small_screens(page)
    button(cards, "Allow and run set-up again").tap()

    shepherd.reaches(session, "idle/ready")
    assert Path(session["worktreePath"], "fetched").read_text().split() == ["canary"] * 2
    expect(cards).to_have_count(0)


@pytest.mark.extended
def test_a_failed_setup_needs_you_until_it_is_run_again_or_skipped(shepherd, visit):
    repo = shepherd.trusted_repo("bakery", {"oven/notes.txt": "Hot\n"})
    log = shepherd.repo.parent / "runs"
    shepherd.client.update_repo_config(repo, {"setup": f"echo run >> {log}; exit $(wc -l < {log})"})
    page = visit("/new")
    page.get_by_label("Repo", exact=True).fill(str(repo / "oven"))
    page.get_by_label("Name").fill("baker")
    button(page, "Start agent").click()
    shown, header = card(page, "baker"), page.locator(".agent-header")

    expect(shown).to_contain_text("failed with exit code 1.")
    expect(page.locator(".details")).to_contain_text("Sub-folderoven")
    for code, place in enumerate((header, page.get_by_role("region", name="Last screen")), 2):
        button(place, "Run set-up again").click()
        expect(shown).to_contain_text(f"failed with exit code {code}.")

    page.get_by_role("link", name="Conversation").click()
    check_small_screens(page, button(header, "Run set-up again"))
    page.get_by_role("link", name="Needs you").click()
    check_view(page)
    button(shown, "Resume without set-up").click()
    shepherd.reaches(shepherd.client.find("baker"), "idle/ready")
    expect(shown).to_have_count(0)
    assert log.read_text().split() == ["run"] * 3
