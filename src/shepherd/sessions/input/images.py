"""Images that go along with a message."""

import re
import uuid
from dataclasses import dataclass
from pathlib import Path

from shepherd.domain.errors import BadInput
from shepherd.home import Home
from shepherd.sidecar.run_folder import RunFolder
from shepherd.system.files import write_private

_SIGNATURES = {
    "png": rb"\x89PNG\r\n\x1a\n",
    "jpg": rb"\xff\xd8\xff",
    "gif": rb"GIF8[79]a",
    "webp": rb"RIFF.{4}WEBP",
}
_IMAGE_ID = re.compile(r"[0-9a-f]{32}\.[a-z]{3,4}")


@dataclass(eq=False)
class Images:
    _home: Home

    def save(self, session_id: str, data: bytes) -> str:
        for suffix, signature in _SIGNATURES.items():
            if re.match(signature, data, re.DOTALL):
                folder = RunFolder(self._home.runs / session_id).images
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                write_private(path := folder / f"{uuid.uuid4().hex}.{suffix}", data)
                return path.name
        raise BadInput("That is not an image that Claude reads. Send a PNG, JPEG, GIF or WebP.")

    def path(self, session_id: str, image_id: str) -> Path:
        path = RunFolder(self._home.runs / session_id).images / image_id
        if not _IMAGE_ID.fullmatch(image_id) or not path.is_file():
            raise BadInput(f"This session has no image `{image_id}`. Upload it first.")
        return path
