"""Previews of a real Vite app, and what a hostile page in one cannot do."""

import json
import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from shepherd.demo.scripted_model import bash
from tests.harness import ROOT, eventually
from tests.web.browser import button, check_small_screens, check_view, new_page, sign_in
from tests.web.tls_proxy import tls_proxy

MODULES = (ROOT / "web/node_modules").resolve()
APP = {
    ".gitignore": "node_modules\n.vite\n*.log\n",
    "index.html": """<!doctype html><html lang="en"><title>Bakery</title>
        <meta name="viewport" content="width=device-width">
        <h1></h1><input aria-label="Order"><script type="module" src="/main.js"></script>""",
    "main.js": 'document.querySelector("h1").textContent = "Bread";\nimport.meta.hot.accept();\n',
    "public/classic.js": "window.hasRun = true;\n",
    # The dev server lets any origin read it, so only Shepherd's guards are in the way.
    "vite.config.mjs": """
        const echo = (request, reply) =>
            reply.setHeader("Set-Cookie", "cart=1").end(JSON.stringify(request.headers));
        const configureServer = (server) => void server.middlewares.use("/echo", echo);
        export default { server: { cors: true }, plugins: [{ name: "echo", configureServer }] };""",
}
ECHO = "() => fetch('/echo').then((response) => response.json())"
FETCH = """([url, options]) => fetch(url, { credentials: "include", ...options })
    .then((response) => response.type === "opaque" ? "opaque" : response.status, () => "refused")"""
SOCKET = """(url) => new Promise((resolve) => {
    const protocols = url.endsWith("/events") ? [] : ["vite-ping"];
    const socket = new WebSocket(url.replace("http", "ws"), protocols);
    socket.onopen = () => resolve("open");
    socket.onerror = () => resolve("refused");
})"""
EMBED = """([tag, src]) => new Promise((resolve) => {
    const [onload, onerror] = [() => resolve("loaded"), () => resolve("refused")];
    document.body.append(Object.assign(document.createElement(tag), { src, onload, onerror }));
})"""
POST_FORM = """(action) => {
    const form = Object.assign(document.createElement("form"), { action, method: "post" });
    document.body.appendChild(form).submit();
}"""


def edit(old, new):
    return f"sed -i s/{old}/{new}/ main.js"


@pytest.fixture
def agents(stage):
    """Start agents by name and profile. Each puts its name in the heading of its own Vite app."""
    node = shutil.which("node")
    stage.allow_all_commands()
    stage.serve(SHEPHERD_SANDBOX_MOUNTS=f"{MODULES},{node}")
    repo = stage.trusted_repo("bakery", APP)
    run = f"{node} {MODULES}/vite/bin/vite.js --host 127.0.0.1 --port $PORT"
    stage.client.set_repo_config(repo, {"run": run})

    def start(**profiles):
        sessions = [
            stage.start_in(profile, bash(edit("Bread", name)), repo=repo, name=name)
            for name, profile in profiles.items()
        ]
        for session in sessions:
            stage.reaches(session, "done/finished")
            stage.client.start_service(session["id"], "run")
        eventually(lambda: all(stage.client.previews(each["id"]) for each in sessions))
        return [stage.fresh(session) for session in sessions]

    return start


def open_in_tab(within, session):
    page = getattr(within, "page", within)
    with page.context.expect_page() as opened:
        within.get_by_role("link", name=f"Preview :{session['listening'][0]}").first.click()
    expect(opened.value.get_by_role("heading", name=session["name"])).to_be_visible()
    return opened.value


def origin_of(page):
    return f"http://{urlsplit(page.url).netloc}"


@pytest.mark.extended
def test_each_agents_preview_hot_reloads_in_a_tab_and_in_the_frame(stage, agents, visit):
    rye, spelt = agents(rye="trusted", spelt="autonomous")
    desk, phone = visit(), visit("/agents", "phone")
    tabs = [open_in_tab(desk.get_by_role("region", name="Ready for review"), rye)]
    tabs.append(open_in_tab(phone, spelt))
    assert [tab.evaluate("opener") for tab in tabs] == [None, None]
    check_small_screens(phone)

    desk.goto(f"/agents/{rye['id']}/changes")
    button(desk, "Show the preview").click()
    phone.goto(f"/agents/{spelt['id']}")
    phone.get_by_role("link", name="Show with the diff").tap()
    frames = [page.frame_locator("iframe") for page in (desk, phone)]
    shown = {"rye": (tabs[0], frames[0]), "spelt": (tabs[1], frames[1])}
    for name, views in shown.items():
        for view in views:
            expect(view.get_by_role("heading")).to_have_text(name)
            view.get_by_label("Order").fill("Two loaves")
    expect(desk.get_by_role("region", name="main.js")).to_be_in_viewport()

    for session in (rye, spelt):
        name = session["name"]
        stage.run_in(session, edit(name, f"more-{name}"))
        for view in shown[name]:
            expect(view.get_by_role("heading")).to_have_text(f"more-{name}")
            expect(view.get_by_label("Order")).to_have_value("Two loaves")  # It has not reloaded.

    button(desk, "Reload the preview").click()
    expect(frames[0].get_by_label("Order")).to_have_value("")
    expect(frames[0].get_by_role("heading")).to_have_text("more-rye")
    check_small_screens(phone, button(phone, "Close the preview"))
    button(phone, "Close the preview").tap()
    expect(phone.get_by_role("region", name="main.js")).to_be_visible()
    check_small_screens(phone, button(phone, "Show the preview"))

    stage.client.stop_service(rye["id"], "run")
    phone.goto(f"/preview/{rye['id']}/{rye['listening'][0]}")
    expect(phone.get_by_role("alert")).to_contain_text("Nothing listens on port")
    check_view(phone)


def test_a_page_in_a_preview_gets_past_no_guard(stage, agents, browser):
    """The hostile page is a trusted agent's, since no policy limits what that one may try."""
    hostile, other = agents(hostile="trusted", other="autonomous")
    page, stranger = (new_page(browser, stage.client) for _ in range(2))
    with page.context, stranger.context:
        sign_in(page, stage.client)
        victim, tab = open_in_tab(page, other), open_in_tab(page, hostile)
        api, own, theirs = stage.client.url, origin_of(tab), origin_of(victim)

        # These work on the page's own origin, so each refusal below is a guard's.
        assert tab.evaluate(FETCH, [f"{own}/main.js"]) == 200
        assert tab.evaluate(SOCKET, own) == victim.evaluate(SOCKET, theirs) == "open"
        assert tab.evaluate(EMBED, ["script", f"{own}/classic.js"]) == "loaded"

        stop = f"{api}/api/sessions/{other['id']}/services/run/stop"
        assert tab.evaluate(FETCH, [f"{api}/api/sessions"]) == "refused"
        tab.evaluate(FETCH, [stop, {"method": "POST", "mode": "no-cors"}])
        assert tab.evaluate(SOCKET, f"{api}/events") == "refused"

        assert tab.evaluate(FETCH, [f"{theirs}/main.js"]) == "refused"
        assert tab.evaluate(SOCKET, theirs) == "refused"
        assert tab.evaluate(EMBED, ["script", f"{theirs}/classic.js"]) == "refused"
        assert victim.evaluate(FETCH, [f"{own}/main.js"]) == "refused"
        for url in (theirs, api):
            tab.evaluate(EMBED, ["iframe", url])
        expect(tab.frame_locator("iframe >> nth=0").get_by_text("not signed in")).to_be_visible()
        blocked = "chrome-error://chromewebdata/"
        eventually(lambda: tab.frames[2].evaluate("location.href"), equals=blocked)

        assert tab.evaluate("[document.cookie, localStorage.length]") == ["", 0]
        tab.evaluate("document.cookie = 'app=kept'")
        received = tab.evaluate(ECHO)
        assert received["cookie"] == "app=kept"
        assert page.evaluate("localStorage['shepherd:device-key']") not in json.dumps(received)
        # The dev server's own port gets the host's cookies, but the API wants the key as well.
        direct = page.context.new_page().goto(f"http://127.0.0.1:{hostile['listening'][0]}/echo")
        stolen = {"Cookie": direct.json()["cookie"]}
        assert stage.http("GET", "/api/sessions", token=None, headers=stolen).status_code == 401
        assert "preview" not in stolen["Cookie"]
        # Nor does it get the other preview's cookie under any name that its page knows.
        for host in ("localhost", urlsplit(own).hostname):
            seen = direct.frame.goto(f"http://{host}:{hostile['listening'][0]}/echo").json()
            assert not any(cookie["value"] in str(seen) for cookie in page.context.cookies(theirs))
        assert len(page.context.cookies(theirs)) == 1

        register = "navigator.serviceWorker.register('/classic.js').then(() => '', String)"
        assert "403" in tab.evaluate(register)

        with tab.expect_response(stop) as posted:
            tab.evaluate(POST_FORM, stop)
        assert posted.value.status == 403
        assert stage.client.services(other["id"])[0]["state"] == "running"

        changes = f"{api}/agents/{hostile['id']}/changes?preview={hostile['listening'][0]}"
        page.goto(changes)
        heading = page.frame_locator("iframe").get_by_role("heading", name="hostile")
        heading.click()  # After a click, a frame without a sandbox may navigate its parent.
        for attempt in ("top.location = location.href", "top.localStorage.length"):
            name = heading.evaluate(
                f"() => {{ try {{ {attempt} }} catch (e) {{ return e.name }} }}"
            )
            assert name == "SecurityError"
        assert page.url == changes
        heading.evaluate(ECHO)
        assert "cart=1" in heading.evaluate(ECHO)["cookie"]  # An app's cookies work in the frame.

        used = page.locator("iframe").get_attribute("src")
        assert [stranger.goto(url).status for url in (own, used)] == [401, 401]
        stranger.goto(f"/preview/{hostile['id']}/{hostile['listening'][0]}")
        expect(stranger.get_by_role("heading")).to_contain_text("Sign in")

        with page.expect_console_message(lambda message: "frame-src" in message.text):
            heading.evaluate("(_, url) => { location = url }", f"{api}/api/health")

        page.add_init_script("Object.defineProperty(navigator, 'vendor', { value: 'Apple' })")
        page.reload()
        expect(page.get_by_role("alert")).to_contain_text('"http://127.0.0.1:{port}"')


@pytest.mark.extended
def test_an_https_dashboard_says_what_to_set_for_an_http_preview(stage, agents, visit):
    [rye] = agents(rye="trusted")
    [port] = rye["listening"]
    with tls_proxy(stage.client.url, stage.folder) as url:
        page = visit(url, signed_in=False, ignore_https_errors=True, service_workers="block")
        sign_in(page, stage.client, f"{url}/preview/{rye['id']}/{port}")
        advice = 'preview_url = "https://127.0.0.1:{port}"'
        expect(page.get_by_role("alert")).to_contain_text(advice)
        page.goto(f"{url}/agents/{rye['id']}/changes?preview={port}")
        expect(page.get_by_role("alert")).to_contain_text(advice)
        expect(page.locator("iframe")).to_have_count(0)
        page.close()
