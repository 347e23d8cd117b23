"""What the page makes of a cluster. Its answers are staged here; tests/cluster has the real one."""

import re

import pytest
from playwright.sync_api import expect

from tests.web.browser import button, check_view
from tests.web.test_changes import file, finished

AWAY = "node-1 is out of reach, so this may be old news."
HOSTS = [
    {"name": "local", "kind": "local", "ready": True, "sessions": 0, "note": None},
    {"name": "node-1", "kind": "nomad", "ready": False, "sessions": 1, "note": "It is down."},
]


@pytest.mark.extended
def test_nodes_are_named_chosen_and_missed(shepherd, visit):
    session = finished(shepherd, {}, "echo 1 > late.txt")
    late = shepherd.client.diff(session["id"])["head"]
    shepherd.run_in(session, "rm late.txt")
    page = visit("/new", service_workers="block")
    page.locator(".recent").wait_for()
    expect(page.get_by_role("combobox", name="Host")).to_have_count(0)

    def on_a_node(route):
        placed = {"host": "nomad", "node": "node-1", "statusNote": AWAY, "leftBehind": [late]}
        route.fulfill(json=[found | placed for found in route.fetch().json()])

    page.route(re.compile(r"/api/sessions\?"), on_a_node)
    page.route("**/api/hosts", lambda route: route.fulfill(json=HOSTS))
    page.route("**/api/sessions", lambda route: route.fulfill(status=409, json={"error": "Full"}))
    page.route_web_socket(re.compile("/pty/"), lambda socket: socket.close(code=1013))
    page.reload()
    page.get_by_role("combobox", name="Host").select_option("The cluster")
    page.get_by_label("Memory in MB").fill("4096")
    page.get_by_label("Constraints").fill("meta.gpu = true\n\n node.class = big")
    page.locator(".recent").wait_for()
    with page.expect_request("**/api/sessions") as sent:
        button(page, "Start agent").click()
    wanted = {"memoryMb": 4096, "constraints": ["meta.gpu = true", "node.class = big"]}
    assert sent.value.post_data_json.items() >= (wanted | {"host": "nomad"}).items()

    page.get_by_role("link", name="Settings").click()
    expect(page.get_by_role("region", name="Hosts")).to_contain_text("1 agentNot readyIt is down.")
    page.get_by_role("link", name="All agents").click()
    expect(page.get_by_role("listitem")).to_contain_text(AWAY)
    check_view(page)
    page.get_by_role("link", name="node-1").click()
    expect(page.get_by_text(AWAY)).to_be_visible()
    expect(page.get_by_text("Its terminal is out of reach")).to_be_visible()
    page.get_by_role("link", name=late[:8]).click()
    expect(file(page, "late.txt")).to_be_visible()
    expect(button(page, "Land on main")).to_have_count(0)
    assert shepherd.fresh(session)["seen"] is None
