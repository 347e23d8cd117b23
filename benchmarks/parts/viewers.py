"""Viewers of the event stream, which note how long each stand-in's hook took to reach them."""

import asyncio
import re
import time

import uvloop
from websockets.asyncio.client import connect

_SENT = re.compile(rb'"sent_ns": ?(\d+)')


def delays(client, viewers, seconds):
    """Return the seconds from a hook's POST to its frame."""
    found = []

    async def view():
        url = f"ws{client.url.removeprefix('http')}/events"
        # With a full queue it would not see the server's close frame, and would wait 10 s for it.
        options = {"additional_headers": client.headers, "proxy": None, "max_queue": None}
        async with connect(url, **options) as socket:
            until = time.monotonic() + seconds
            while time.monotonic() < until:
                frame = await socket.recv(decode=False)
                if sent := _SENT.search(frame):
                    found.append((time.time_ns() - int(sent[1])) / 1e9)

    async def view_all():
        await asyncio.wait_for(asyncio.gather(*(view() for _ in range(viewers))), seconds + 30)

    uvloop.run(view_all())
    return found
