"""Photographs the demo for the README. Run it with `scripts/screenshots`."""

from playwright.sync_api import expect

from shepherd.demo import sample
from shepherd.demo.scripted_model import bash, script
from tests.harness import ROOT, Shepherd, gate
from tests.web.browser import chromium, new_page, sign_in

IMAGES = ROOT / "docs" / "images"
_PRICES = 'PRICES = {"rye": 420, "sourdough": 550}  # In cents.\n'
WORK = {
    "bulk-discount": {
        "bakery/prices.py": f"{_PRICES}BULK_FROM = 10\n\n\ndef total(order):\n"
        "    cents = sum(PRICES[loaf] * count for loaf, count in order.items())\n"
        "    if sum(order.values()) >= BULK_FROM:\n        return cents * 0.9\n    return cents\n",
        "test_prices.py": "from bakery.prices import total\n\n\n"
        'def test_ten_loaves_cost_less():\n    assert total({"rye": 10}) == 3780\n',
    },
    "unknown-loaves": {
        "bakery/prices.py": f"{_PRICES}\n\ndef total(order):\n"
        "    return sum(PRICES.get(loaf, 0) * count for loaf, count in order.items())\n"
    },
    "write-usage": {"README.md": "# Bakery\n\nTakes orders for bread. Call `place`.\n"},
    "check-orders": {"bakery/checks.py": "def is_valid(order):\n    return bool(order)\n"},
}


def main():
    with Shepherd() as shepherd, chromium() as browser:
        client = shepherd.serve().client
        short = {"viewport": {"width": 1280, "height": 600}}
        desk = sign_in(new_page(browser, client, **short), client)
        phone = sign_in(new_page(browser, client, "phone", color_scheme="dark"), client)

        def photograph(page, name):
            assert str(shepherd.folder) not in page.locator("body").inner_text()
            page.mouse.move(0, 0)
            page.screenshot(path=IMAGES / f"{name}.png")
            print(f"docs/images/{name}.png")

        repo = sample.create_repo(shepherd)
        for name, prompt in sample.TASKS.items():
            client.create_session(repo, prompt, name=name, permission_mode="manual")
        expect(desk.get_by_role("article")).to_have_count(sample.REQUESTS)
        desk.get_by_text("Finished", exact=True).first.wait_for()
        desk.get_by_text("2 sub-agents").wait_for()
        photograph(desk, "needs-you")
        photograph(phone, "phone")

        desk.emulate_media(color_scheme="dark")
        desk.get_by_role("link", name="audit").click()
        desk.get_by_role("link", name="Sub-agents").click()
        expect(desk.locator(".bar.live")).to_have_count(1)
        photograph(desk, "sub-agents")
        desk.get_by_role("link", name="Timeline").click()
        desk.locator(".step").first.wait_for()
        photograph(desk, "timeline")

        desk.emulate_media(color_scheme="light")
        desk.set_viewport_size({"width": 1280, "height": 720})
        for session in client.sessions():
            client.archive(session["id"])
        ship(shepherd, repo, desk, photograph)


def ship(shepherd, repo, page, photograph):
    shepherd.allow_all_commands()
    client = shepherd.client
    test = f"{gate('test')}; python3 -B -c 'import bakery.prices'"
    client.call("PUT", f"/api/repo-config?repo={repo}", {"test": test})
    started = {}
    for name, files in WORK.items():
        writes = [bash(f"cat > {path} <<'END'\n{text}END") for path, text in files.items()]
        steps = script(*writes, {"say": "That is done."})
        started[name] = shepherd.start(prompt=f"Go. {steps}", repo=repo, name=name)
    for session in started.values():
        shepherd.reaches(session, "done/finished")

    page.goto(f"/agents/{started['bulk-discount']['id']}/changes")
    page.locator(".hljs-keyword").first.wait_for()
    page.get_by_role("button", name="Added line 8").click()
    page.keyboard.type("Round here, so that a total stays in whole cents.")
    page.keyboard.press("Escape")
    page.get_by_text("Collides with").wait_for()
    page.get_by_role("heading", level=1).click()
    photograph(page, "changes")

    for name in ("write-usage", "check-orders"):
        client.call("POST", f"/api/sessions/{started[name]['id']}/land")
    page.get_by_role("link", name="Merge queue").click()
    page.get_by_text("1 ahead of it.").wait_for()
    page.get_by_text("Testing", exact=True).wait_for()
    photograph(page, "merge-queue")


if __name__ == "__main__":
    main()
