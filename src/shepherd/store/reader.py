"""Runs reads in their own thread, for old rows that may have to come from the disk."""

import asyncio
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Protocol, TypeVar

_Result = TypeVar("_Result")


class Reads(Protocol):
    def read(self, sql: str, *parameters: Any) -> list[Any]: ...


class Reader:
    """Uses a separate connection, so it sees only committed data."""

    def __init__(self, path: Path) -> None:
        self._connection = sqlite3.connect(path, check_same_thread=False)
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="read")

    async def run(self, query: Callable[[Reads], _Result]) -> _Result:
        return await asyncio.get_running_loop().run_in_executor(self._thread, query, self)

    def read(self, sql: str, *parameters: Any) -> list[Any]:
        return self._connection.execute(sql, parameters).fetchall()

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
        self._connection.close()
