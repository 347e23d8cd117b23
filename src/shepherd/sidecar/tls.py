"""TLS to the model, trusting what the system trusts, in as little memory as that takes."""

import asyncio
import asyncio.sslproto
import ssl
from collections.abc import Awaitable, Callable

# asyncio keeps a buffer of this size for each connection. A TLS record has at most 16 KB.
asyncio.sslproto.SSLProtocol.max_size = 32 * 1024

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class Tls:
    """OpenSSL reads from the system's folder only the authority that it needs. The system's file
    of all authorities takes a megabyte, so it is loaded only if the folder will not do.
    """

    def __init__(self, ca_files: list[str]) -> None:
        folder = ssl.get_default_verify_paths().capath
        self._context, self._has_all = ssl.create_default_context(capath=folder), folder is None
        for path in ca_files:
            self._context.load_verify_locations(path)

    async def connect(self, open_plain: Callable[[], Awaitable[Streams]], host: str) -> Streams:
        had_all = self._has_all
        reader, writer = await open_plain()
        try:
            await writer.start_tls(self._context, server_hostname=host)
        except BaseException as error:
            writer.transport.abort()
            if had_all or not isinstance(error, ssl.SSLCertVerificationError):
                raise
            self._context.load_default_certs()
            self._has_all = True
            return await self.connect(open_plain, host)
        return reader, writer
