"""Stands in for many nodes: for each session a job's link and a sidecar's, both over TLS.

Run as a process of its own, with its orders as JSON on standard input.
"""

import asyncio
import itertools
import json
import random
import resource
import sys
import time

import msgspec
import uvloop
from websockets.asyncio.client import connect

from shepherd.cluster import node_wire as wire
from shepherd.domain.observations import Screen, StatusReport
from shepherd.hosts.protocol import PollResult
from shepherd.sidecar import wire as sidecar
from shepherd.system import certificates
from shepherd.system.clock import now_ms

KEY = "the-key-of-every-simulated-job"
encode = msgspec.msgpack.encode


class Simulated:
    def __init__(self, orders, tls, session_id):
        self.orders, self.tls, self.id = orders, tls, session_id
        self.transcript, self.offset = b"", 0
        self.report = StatusReport(view="working", since=now_ms(), claude_session_id=session_id)

    async def open(self, route):
        url = f"{self.orders['url']}/api/sessions/{self.id}/{route}"
        headers = {"Authorization": f"Bearer {KEY}"}
        how = {"ping_interval": None, "compression": None, "proxy": None, "open_timeout": 120}
        return await connect(url, ssl=self.tls, additional_headers=headers, **how)

    async def link(self):
        self.job = await self.open("node")
        await self.job.send(encode(wire.Hello(1, KEY, "node", "0" * 36, True, False)))
        first = msgspec.msgpack.decode(await self.job.recv(), type=wire.Call)
        self.heartbeat_s = msgspec.msgpack.decode(first.order, type=wire.Welcome).heartbeat_s
        await self.tell_seen()
        self.sidecar = await self.open("link")
        await self.sidecar.send(msgspec.json.encode(sidecar.Hello(1, 1, [], KEY)).decode())
        self.tasks = [asyncio.create_task(part) for part in (self.obey(), self.beat(), self.hear())]

    async def tell_seen(self):
        size = self.offset + len(self.transcript)
        await self.job.send(encode(wire.Seen(self.report, transcripts={f"{self.id}.jsonl": size})))

    async def beat(self):
        await asyncio.sleep(random.random() * self.heartbeat_s)
        while True:
            await self.tell_seen()
            await self.job.ping()
            await asyncio.sleep(self.heartbeat_s)

    async def hear(self):
        async for _ in self.sidecar:
            pass

    async def obey(self):
        async for frame in self.job:
            call = msgspec.msgpack.decode(frame, type=wire.Call)
            value, error = None, None
            match order := msgspec.msgpack.decode(call.order, type=wire.Order):
                case wire.LookAt():
                    value = PollResult(screen=Screen(draft="", busy=True, progress=now_ms()))
                case wire.Get():
                    value = self.transcript = self.transcript[order.offset - self.offset :]
                    self.offset = order.offset
                case _:
                    error = "A simulated job has no files."
            if call.number:
                await self.job.send(
                    encode(wire.Reply(call.number, msgspec.Raw(encode(value)), error))
                )

    async def work(self):
        due = time.monotonic() + random.random()
        for seq, hook in zip(itertools.count(1), itertools.cycle(self.orders["hooks"])):
            await asyncio.sleep(due - time.monotonic())
            due += 1
            own = {"session_id": self.id, "tool_use_id": f"call-{(seq + 1) // 2}"}
            body = msgspec.json.encode(hook | own | {"sent_ns": time.time_ns()})
            await self.sidecar.send(sidecar.Record(seq, now_ms(), sidecar.Kind.HOOK, body).encode())
            if (line := self.orders["line"]) and seq % 2:
                message = line["message"] | {"id": f"{self.id}-{seq}"}
                self.transcript += msgspec.json.encode(line | {"message": message}) + b"\n"
                await self.tell_seen()


async def main(orders):
    tls = certificates.pinned_client_context(orders["pin"])
    everyone = [Simulated(orders, tls, session_id) for session_id in orders["ids"]]
    for start in range(0, len(everyone), 50):
        await asyncio.gather(*(each.link() for each in everyone[start : start + 50]))
    print("linked", flush=True)
    await asyncio.gather(*(each.work() for each in everyone))


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    random.seed(1)
    uvloop.run(main(json.load(sys.stdin)))
