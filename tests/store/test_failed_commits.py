"""Whatever goes wrong in a commit, only those who wait for that commit are affected."""

import asyncio
import json

import pytest

from shepherd.domain.errors import ShepherdError, StorageFailed, ToolFailed
from shepherd.domain.events import HostsChanged
from shepherd.domain.session import SessionRecord
from shepherd.domain.state import AgentState
from shepherd.domain.text import listing
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.status.ingest import Ingest
from shepherd.sessions.status.links import Links
from shepherd.sidecar.wire import Kind, Record
from shepherd.store import frames, sessions
from shepherd.store.database import Database
from shepherd.store.event_bus import EventBus
from shepherd.store.event_log import EventLog

INSERT = "INSERT INTO facts VALUES (?, ?)"


@pytest.fixture
def tell(tmp_path):
    """Runs a story with a new database."""

    async def with_database(story):
        db = Database(tmp_path / "db")
        async with asyncio.timeout(20):
            await story(db)
        db.close()

    return lambda story: asyncio.run(with_database(story))


def fail_once(callbacks):
    def fail():
        callbacks[callbacks.index(fail)] = lambda: None
        raise KeyError("a bug")

    callbacks.insert(0, fail)


def record(name, **fields):
    state = AgentState(request_prefix=name)
    return SessionRecord(id=name, name=name, state=state, created_at=0, updated_at=0, **fields)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda db: fail_once(db.before_commit),
        lambda db: db.write(INSERT, "text", "\udce9"),
        lambda db: db.write(INSERT, "number", 2**70),
    ],
    ids=["callback", "surrogate", "overflow"],
)
def test_any_error_in_a_transaction_fails_its_callers_and_the_next_succeeds(tell, spoil):
    async def story(db):
        db.write(INSERT, "lost", "1")
        spoil(db)
        with pytest.raises(StorageFailed):
            await db.committed()
        db.write(INSERT, "kept", "1")
        await db.committed()
        assert db.read("SELECT name FROM facts") == [("kept",)]

    tell(story)


def test_an_error_after_a_commit_does_not_keep_others_from_hearing_of_it(tell):
    async def story(db):
        stream = EventLog(db)
        events, heard = EventBus(db, stream), []
        events.on_before_commit(HostsChanged, lambda _: 1 / 0)
        events.on(HostsChanged, lambda _: 1 / 0)
        events.on(HostsChanged, heard.append)
        fail_once(db.after_commit)
        events.publish(HostsChanged({}))
        assert heard == []
        await db.committed()
        assert (stream.committed, heard) == (1, [HostsChanged({})])

    tell(story)


def test_an_event_whose_commit_fails_is_never_delivered(tell):
    async def story(db):
        events, heard = EventBus(db, EventLog(db)), []
        events.on(HostsChanged, heard.append)
        fail_once(db.before_commit)
        events.publish(HostsChanged({"try": 1}))
        with pytest.raises(StorageFailed):
            await db.committed()
        events.publish(HostsChanged({"try": 2}))
        await db.committed()
        assert heard == [HostsChanged({"try": 2})]

    tell(story)


def test_a_frame_that_cannot_be_encoded_leaves_no_gap_in_the_stream(tell):
    async def story(db):
        stream = EventLog(db)
        stream.append("news", "first")
        with pytest.raises(UnicodeEncodeError):
            stream.append("news", "\udce9")
        stream.append("news", "second")
        await db.committed()
        replayed = map(json.loads, frames.following(db, 0, 10))
        assert [(f["seq"], f["data"]) for f in replayed] == [(1, "first"), (2, "second")]

    tell(story)


@pytest.mark.parametrize("value", ["\udce9", object()], ids=["surrogate", "object"])
def test_a_record_that_cannot_be_encoded_is_put_back_and_other_links_stay_up(tell, value):
    async def story(db):
        links = Links()
        registry = SessionRegistry(db, EventBus(db, EventLog(db)), links)
        bad, good = record("bad"), record("good")
        registry.add(bad)
        registry.add(good)
        await db.committed()
        with links.connected("bad"), links.connected("good"):
            bad.note = value
            registry.save(bad)
            with pytest.raises(StorageFailed, match="record of bad"):
                await db.committed()
            assert (bad.note, links.is_up("bad"), links.is_up("good")) == (None, False, True)
        with pytest.raises(ShepherdError):
            registry.add(record("new", note=value))
        good.note = "stored"
        registry.save(good)
        await db.committed()
        assert sessions.load_all(db) == list(registry.sessions.values()) == [bad, good]

    tell(story)


def test_a_record_that_ran_out_of_memory_is_stored_when_it_comes_again(tell, monkeypatch):
    def out_of_memory(*_):
        raise MemoryError

    async def story(db):
        events, links = EventBus(db, EventLog(db)), Links()
        registry = SessionRegistry(db, events, links)
        registry.add(session := record("large"))
        ingest = Ingest(events, links, registry, None, None)
        body = b'{"session_id": "one", "hook_event_name": "Stop"}'
        spooled = [Record(seq=1, kind=Kind.HOOK, at=1, body=body)]
        with monkeypatch.context() as patch:
            patch.setattr(ingest, "read", out_of_memory)
            with pytest.raises(StorageFailed, match="out of memory"):
                ingest.records(session, spooled)
        ingest.records(session, spooled)
        await db.committed()
        assert (session.spooled, session.event_count) == (1, 1)

    tell(story)


def test_errors_and_listings_that_quote_a_latin_1_name_can_be_stored():
    assert str(ToolFailed("In caf\udce9", "caf\udce9")) == "In caf\ufffd: caf\ufffd"
    assert listing(["caf\udce9"]) == "caf\ufffd"
