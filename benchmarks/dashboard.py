"""How soon a request is on screen, what the terminal socket adds to an echo, and the first load.

- Hook to card painted: 200 rounds in headless Chromium with software rendering, up to Element
  Timing's `renderTime`. The page lists 100 external sessions.

- Echo: 200 keys through the WebSocket and through a direct `tmux attach`, on one pane. xterm.js is
  not included. The run with `cat` in place of Claude Code leaves only the transport.

- First load: the bytes as sent, including the font. xterm.js loads on demand, and the service
  worker is not counted.
"""

import fcntl
import os
import random
import select
import socket
import statistics
import struct
import subprocess
import termios
import time
from contextlib import contextmanager
from urllib.parse import urlsplit

import httpx
from websockets.client import ClientProtocol
from websockets.frames import Frame
from websockets.uri import parse_uri

from benchmarks.parts import figures
from shepherd.system.tmux import Tmux
from tests.harness import Shepherd, eventually
from tests.web.browser import chromium, first_load, new_page, sign_in

SESSIONS = 100
CARDS = 200
BLOCKS, ECHOES_IN_A_BLOCK = 5, 40
COLS, ROWS = 120, 40

# Element Timing reports when the frame that holds a card's command was presented.
WATCH_PAINTS = """() => {
  let report;
  window.expectPaint = () => { window.painted = new Promise((resolve) => { report = resolve; }); };
  const mark = () => document.querySelector(".card pre")?.setAttribute("elementtiming", "card");
  new MutationObserver(mark).observe(document.body, { childList: true, subtree: true });
  const note = (list) => report(performance.timeOrigin + list.getEntries()[0].renderTime);
  new PerformanceObserver(note).observe({ type: "element" });
}"""


def hook_to_card(shepherd, page):
    sessions = [shepherd.client.create_external_session() for _ in range(SESSIONS)]
    page.locator(".agent-row").nth(SESSIONS - 1).wait_for(state="attached")
    page.evaluate(WATCH_PAINTS)
    hook = {"session_id": "conversation", "tool_name": "Bash", "tool_input": {"command": "make"}}
    seconds = []
    with httpx.Client(headers=shepherd.client.headers, trust_env=False) as http:
        for number in range(CARDS):
            url = f"{shepherd.client.url}/api/sessions/{sessions[number % SESSIONS]['id']}/hooks"
            page.evaluate("expectPaint()")
            time.sleep(random.uniform(0.1, 0.15))  # Out of step with the screen's frames.
            posted_at = time.time()
            http.post(url, json=hook | {"hook_event_name": "PermissionRequest"}).raise_for_status()
            seconds.append(page.evaluate("painted") / 1000 - posted_at)
            http.post(url, json=hook | {"hook_event_name": "PostToolUse"}).raise_for_status()
            page.locator(".card").wait_for(state="detached")
    return seconds


@contextmanager
def attached_directly(shepherd, session):
    master, slave = os.openpty()
    fcntl.ioctl(master, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLS, 0, 0))
    argv = Tmux(shepherd.home.path).argv("attach-session", "-t", session["id"])
    env = shepherd.env | {"TERM": "xterm-256color"}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), slave)
    with subprocess.Popen(argv, cwd=shepherd.home.path, env=env, **streams) as tmux:
        try:
            yield master, lambda key: os.write(master, key), lambda: os.read(master, 65_536)
        finally:
            tmux.kill()
            os.close(master)
            os.close(slave)


@contextmanager
def attached_by_socket(shepherd, session):
    """Speak WebSocket on a bare socket, so that no client thread is part of the figure."""
    address = urlsplit(shepherd.client.url)
    url = f"ws://{address.netloc}/pty/{session['id']}?cols={COLS}&rows={ROWS}"
    protocol = ClientProtocol(parse_uri(url))
    with socket.create_connection((address.hostname, address.port)) as link:
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

        def write(key):
            protocol.send_binary(key)
            link.sendall(b"".join(protocol.data_to_send()))

        def read():
            protocol.receive_data(link.recv(65_536))
            return b"".join(e.data for e in protocol.events_received() if isinstance(e, Frame))

        request = protocol.connect()
        request.headers.update(shepherd.client.headers)
        protocol.send_request(request)
        link.sendall(b"".join(protocol.data_to_send()))
        yield link, write, read


def echoes(viewer):
    readable, write, read = viewer

    def drain(quiet_s):
        while select.select([readable], [], [], quiet_s)[0]:
            read()

    drain(1)
    key, seconds = "ж".encode(), []
    for _ in range(ECHOES_IN_A_BLOCK):
        seen, began = b"", time.perf_counter()
        write(key)
        while key not in seen:
            seen += read()
        seconds.append(time.perf_counter() - began)
        write(b"\x7f")
        drain(0.06)
    return seconds


def compare_echoes(shepherd, session, program):
    direct, by_socket = [], []
    for _ in range(BLOCKS):
        for attach, seconds in ((attached_directly, direct), (attached_by_socket, by_socket)):
            with attach(shepherd, session) as viewer:
                seconds += echoes(viewer)
            eventually(lambda: shepherd.tmux("list-clients"), equals="")
    ratio = statistics.median(by_socket) / statistics.median(direct)
    ours, theirs = (figures.percentile_ms(each, 50) for each in (by_socket, direct))
    note = f"p50 {ours:.2f} against {theirs:.2f} ms"
    figures.record(f"echo from {program}, against tmux attach", ratio, "times", note=note)


def main():
    with Shepherd() as shepherd:
        shepherd.serve()
        with chromium() as browser:
            page = sign_in(new_page(browser, shepherd.client), shepherd.client)
            sizes = first_load(page)
            figures.record("the dashboard's first load", sum(sizes.values()) / 1000, "KB")
            seconds = hook_to_card(shepherd, page)
            figures.record_p99(f"hook to card painted, {SESSIONS} sessions", seconds)
        session = shepherd.start()
        shepherd.reaches(session, "idle/ready")
        compare_echoes(shepherd, session, "Claude Code")
        shepherd.tmux("new-window", "-t", session["id"], "cat")
        compare_echoes(shepherd, session, "cat")


if __name__ == "__main__":
    main()
