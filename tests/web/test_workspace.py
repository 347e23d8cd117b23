"""A workspace's shell and services, and the settings that declare them."""

import json

import pytest
from playwright.sync_api import expect

from tests.harness import PYTHON, eventually
from tests.web.browser import button, card, check_small_screens, check_view
from tests.web.test_terminal import rows

SERVE = f"{PYTHON} -u -m http.server --bind 127.0.0.1 $PORT"


@pytest.mark.extended
def test_the_shell_is_shared_and_can_be_started_again(shepherd, visit):
    session = shepherd.reaches(shepherd.start(), "idle/ready")
    page, phone = (visit(f"/agents/{session['id']}/shell", size) for size in ("desk", "phone"))

    def run(command):
        expect(page.get_by_role("region", name="Shell")).to_have_attribute("aria-busy", "false")
        rows(page).click(force=True)
        page.keyboard.type(f"{command}\n")

    run("loaf=rye; echo $loaf-$(cat README.md)")
    expect(rows(phone)).to_contain_text("rye-Hello")
    run("exit")
    check_small_screens(phone, button(phone, "Start it again"))
    button(page, "Start it again").dblclick()
    expect(button(page, "Start it again")).to_have_count(0)
    run("echo new-$loaf-shell")
    button(phone, "Start it again").tap()
    expect(rows(phone)).to_contain_text("new--shell")
    assert shepherd.status(session) == "idle/ready"

    page.get_by_label("Show the agent's terminal beside the shell").check()
    agent, shell = (page.get_by_role("region", name=name) for name in ("Terminal", "Shell"))
    expect(agent).to_contain_text("Claude Code")
    expect(shell).to_contain_text("new--shell")
    assert agent.bounding_box()["x"] + agent.bounding_box()["width"] <= shell.bounding_box()["x"]


def test_services_start_after_consent_and_show_their_state_and_logs(shepherd, yard, visit):
    session = shepherd.reaches(shepherd.start(name="ann"), "idle/ready")
    page = visit(f"/agents/{session['id']}/services")
    expect(page.get_by_text("This repo has no services")).to_be_visible()
    table = f"[run]\nweb = '{SERVE}'\ncrash = 'echo \"<b>Oh no\"; exit 3'\n"
    yard.commit({".shepherd.toml": f"teardown = 'echo down'\n{table}"})
    page.reload()
    web, crash = (page.get_by_role("listitem", name=name) for name in ("web", "crash"))

    button(web, "Start web").dblclick()
    expect(card(page, "ann")).to_contain_text(f"web: {SERVE}")
    card(page, "ann").get_by_role("button", name="Yes").click()
    expect(web.get_by_role("status")).to_have_text(f"Running on port {session['port'] + 1}")
    expect(page.get_by_role("alert")).to_have_count(0)
    button(web, "Log").click()
    expect(web).to_contain_text("Serving HTTP")
    page.request.get(f"http://127.0.0.1:{session['port'] + 1}/README.md")
    expect(web).to_contain_text("GET /README.md")
    button(crash, "Start crash").click()
    expect(crash.get_by_role("status")).to_have_text("Failed with exit code 3")
    expect(crash).to_contain_text("<b>Oh no")
    check_view(page)
    check_small_screens(page)
    button(web, "Stop web").dblclick()
    expect(web.get_by_role("status")).to_have_text("Stopped")
    expect(page.get_by_role("link", name="Preview")).to_have_count(0)

    page.goto(f"/settings/repo?repo={yard.repo}")
    expect(page.get_by_text(SERVE)).to_be_visible()
    expect(page.get_by_label("Run command")).to_have_count(0)
    check_small_screens(page)

    yard.commit({".shepherd.toml": "setup = 'true'\nrun = 'echo up'\nteardown = 'echo down'\n"})
    shepherd.start(name="bob")
    page.goto("/")
    for command in ("echo up", "echo down"):
        expect(card(page, "bob")).to_contain_text(command)


def test_run_is_proposed_in_the_set_up_and_edited_in_the_settings(shepherd, visit):
    manifest = json.dumps({"scripts": {"dev": "vite"}})
    repo = shepherd.trusted_repo("shop", {"package.json": manifest})
    page = visit(f"/settings/repo?repo={repo}&setup=open")
    proposed = page.get_by_label("Command that starts the dev server")
    expect(proposed).to_have_value("npm run dev -- --port $PORT")
    proposed.fill("npm start")
    page.reload()
    button(page, "Write it untried").click()
    expect(page.get_by_role("status")).to_contain_text("Wrote .shepherd.toml")
    assert 'run = "npm start"' in (repo / ".shepherd.toml").read_text()

    page.get_by_label("Run command").fill("make serve")
    page.get_by_label("Teardown command").fill("make down")
    button(page, "Save").click()
    saved = {"run": "make serve", "teardown": "make down"}
    eventually(lambda: saved.items() <= shepherd.client.repo_config(repo).items())
