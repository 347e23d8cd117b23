"""Delivers typed events to their listeners, once the change that they report is committed."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from shepherd.domain.events import Event, Frame, SessionEvent, SessionFrame
from shepherd.domain.session import SessionRecord
from shepherd.store.database import Database
from shepherd.store.event_log import EventLog

log = logging.getLogger(__name__)

_E = TypeVar("_E", bound=Event)
_SessionListener = Callable[[SessionRecord], object]
_Listeners = defaultdict[type[Event], list[Callable[[Any], object]]]


class EventBus:
    """A listener's error is logged, and affects neither the publisher nor other listeners.

    A crash or a rollback can lose an event, so a listener that starts work also listens for
    `StateLoaded`.
    """

    def __init__(self, db: Database, event_log: EventLog) -> None:
        self._db, self.log = db, event_log
        self._in_commit: _Listeners = defaultdict(list)
        self._after_commit: _Listeners = defaultdict(list)
        self._pending: list[Event] = []
        db.after_commit.append(self._deliver_pending)
        db.after_rollback.append(self._pending.clear)

    def on(self, kind: type[_E], listener: Callable[[_E], object]) -> None:
        self._after_commit[kind].append(listener)

    def on_session(
        self, kinds: Iterable[type[SessionFrame[Any] | SessionEvent]], listener: _SessionListener
    ) -> None:
        """Subscribe a listener that only needs to know which session has changed."""
        for kind in kinds:
            self._after_commit[kind].append(lambda event: listener(event.session))

    def on_before_commit(self, kind: type[_E], listener: Callable[[_E], object]) -> None:
        """Subscribe a listener whose own writes must share the commit of the event's change."""
        self._in_commit[kind].append(listener)

    def publish(self, event: Event) -> None:
        """Raises UnicodeEncodeError, with no effect, for a frame that JSON in UTF-8 cannot hold."""
        if isinstance(event, Frame):
            self.log.append(event.name, event.data)
        _deliver(event, self._in_commit)
        if self._db.in_transaction:
            self._pending.append(event)
        else:
            _deliver(event, self._after_commit)

    def _deliver_pending(self) -> None:
        committed, self._pending[:] = self._pending.copy(), []
        for event in committed:
            _deliver(event, self._after_commit)


def _deliver(event: Event, listeners: _Listeners) -> None:
    for listener in listeners.get(type(event), ()):
        try:
            listener(event)
        except Exception:
            log.exception("A listener of %s failed", type(event).__name__)
