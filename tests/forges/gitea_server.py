"""A real Gitea in a scratch folder, offline and on loopback."""

import getpass
import os
import subprocess
from contextlib import suppress

import httpx

from shepherd.system import process_tree
from tests.harness import conda_program, eventually, spare_port

PASSWORD = "only-for-this-test"
# Pages are tiny, so that every list takes several. CI containers run as root.
_SETTINGS = """
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
LFS_START_SERVER = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[api]
MAX_RESPONSE_ITEMS = 2
[indexer]
ISSUE_INDEXER_TYPE = db
[actions]
ENABLED = false
[cron.update_checker]
ENABLED = false
[log]
LEVEL = warn
"""


class Gitea:
    """`ana` owns the repo `ana/shop`, `bo` may write to it, and `sam` may only read."""

    def __init__(self, folder):
        folder.mkdir()
        port = spare_port()
        (folder / "app.ini").write_text(_SETTINGS.format(folder=folder, port=port))
        self.folder, self.url = folder, f"http://127.0.0.1:{port}"
        self._argv = [conda_program("gitea", "1.25.5"), "--config", folder / "app.ini"]
        self._env = {"PATH": os.environ["PATH"], "HOME": str(folder), "USER": getpass.getuser()}
        self._http = httpx.Client(
            base_url=f"{self.url}/api/v1", trust_env=False, verify=False, timeout=60
        )
        self._tokens = {}

    def __enter__(self):
        with (self.folder / "output").open("wb") as output:
            self._process = subprocess.Popen(
                [*self._argv, "web"],
                env=self._env,
                stdout=output,
                stderr=output,
            )
        try:
            eventually(self._is_up)
            self._fill()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._http.close()
        process_tree.end(self._process.pid, 0)
        self._process.wait()
        print((self.folder / "output").read_text())

    def host(self, stage, poll_s):
        """Become the stage's forge, with a token that may do no more than the manual asks."""
        remote = f"{self.url}/ana/shop.git"
        stage.git(stage.repo, "push", "--quiet", remote.replace("//", f"//ana:{PASSWORD}@"), "main")
        stage.git(stage.repo, "remote", "add", "origin", remote)
        stage.env["SHEPHERD_GITEA_URL"], stage.env["SHEPHERD_FORGE_POLL_S"] = self.url, str(poll_s)
        stage.env["SHEPHERD_GITEA_TOKEN"] = self._token("ana", "write:repository", "read:issue")
        eventually(lambda: not self.call("GET", "")["empty"])

    def call(self, method, path, by="ana", **body):
        """Call a route below the repo's, or, with a leading slash, any."""
        url = path if path.startswith("/") else f"/repos/ana/shop/{path}".rstrip("/")
        signed = {"Authorization": f"token {self._tokens[by]}"}
        response = self._http.request(method, url, json=body or None, headers=signed)
        assert response.is_success, response.text
        return (
            response.json() if "json" in response.headers.get("content-type", "") else response.text
        )

    def _is_up(self):
        assert self._process.poll() is None
        with suppress(httpx.TransportError):
            return self._http.get("/version").is_success

    def _fill(self):
        create = [
            "admin",
            "user",
            "create",
            "--admin",
            "--username",
            "keeper",
            "--password",
            PASSWORD,
        ]
        create += ["--email", "keeper@example.invalid", "--must-change-password=false"]
        subprocess.run([*self._argv, *create], env=self._env, check=True, capture_output=True)
        self._tokens["keeper"] = self._token("keeper", "all")
        for name in ("ana", "bo", "sam"):
            user = {"username": name, "email": f"{name}@example.invalid", "password": PASSWORD}
            self.call("POST", "/admin/users", "keeper", must_change_password=False, **user)
            self._tokens[name] = self._token(name, "all")
        self.call("POST", "/user/repos", name="shop", default_branch="main", private=True)
        self.call("PUT", "collaborators/bo", permission="write")
        self.call("PUT", "collaborators/sam", permission="read")

    def _token(self, user, *scopes):
        asked = {"name": " ".join(scopes), "scopes": scopes}
        made = self._http.post(f"/users/{user}/tokens", json=asked, auth=(user, PASSWORD))
        return made.json()["sha1"]
