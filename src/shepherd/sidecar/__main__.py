"""There is a sidecar for each agent, so it loads only what its spec calls for."""

import os
import sys
import typing
from pathlib import Path

sys.modules["typing_extensions"] = typing  # Only the server's Pydantic needs the backport.

from shepherd.sidecar.run_folder import RunFolder  # noqa: E402
from shepherd.system.files import take_lock  # noqa: E402

folder = RunFolder(Path(sys.argv[1]))
if take_lock(folder.lock_file) is None:
    sys.exit("This session's agent is already running.")
spec = folder.take_spec()
urls = (spec.ingress_url, spec.sandbox.model_url if spec.sandbox else None)
if not any(url and url.lower().startswith("https:") for url in urls):
    # asyncio and hashlib load OpenSSL if they can, and do without if they cannot.
    sys.modules.update(dict.fromkeys(("ssl", "_hashlib")))  # type: ignore[arg-type]

from shepherd.sidecar.runner import run  # noqa: E402

os._exit(run(folder, spec))  # Open connections and their tasks end with the process.
