"""A stand-in for GitHub Enterprise Server with one repo, written from GitHub's documentation.

git is real: it is served by `git http-backend`, and takes only the token.
"""

import base64
import hashlib
import itertools
import json
import re
import subprocess
import tempfile
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from shepherd.git import git

TOKEN = "ghp_only_for_the_local_server"
REPO = "/api/v3/repos/acme/shop"
HANG_UP = object()


class Call(NamedTuple):
    method: str
    path: str
    query: dict
    headers: dict
    body: bytes


class Answer(NamedTuple):
    code: int
    body: object = b""
    headers: dict | None = None


def refusal(code, message, **headers):
    return Answer(code, {"message": message}, {k.replace("_", "-"): v for k, v in headers.items()})


class GitHub(ThreadingHTTPServer):
    """`before(call)` may answer in its place, and `after(call)` may replace its answer."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.token = f"http://127.0.0.1:{self.server_port}", TOKEN
        self.before = self.after = lambda call: None
        self.calls, self.lock, self.ids = [], threading.RLock(), itertools.count(1_000)
        self.issues, self.pulls, self.lists, self.logs = {}, {}, {}, {}
        self.resolved, self.merge_state = set(), "clean"  # The first comments of resolved threads.
        self.forbidden = ()  # The ends of the paths that the token may not read.
        self.permissions = {"ana": "admin", "bo": "write"}
        self._scratch = tempfile.TemporaryDirectory(prefix="shepherd-test-github-")
        self.root = Path(self._scratch.name)
        self.bare = self.root / "acme" / "shop.git"
        self.env = {"PATH": git.environment()["PATH"], "HOME": str(self.root)}
        (self.root / ".gitconfig").write_text("[user]\nname = Bo\nemail = bo@example.invalid\n")
        self.bare.mkdir(parents=True)
        self.git("init", "--quiet", "--bare", "--initial-branch=main")

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        self._scratch.cleanup()

    def handle_error(self, request, client_address):
        """A test may kill the client."""

    # What tests do

    def host(self, stage, poll_s=0.4):
        """Become the stage's forge, and the remote of its repo. Call it before `serve`."""
        stage.git(stage.repo, "push", "--quiet", str(self.bare), "main")
        stage.git(stage.repo, "remote", "add", "origin", f"{self.url}/acme/shop.git")
        stage.env["SHEPHERD_GITHUB_URL"], stage.env["SHEPHERD_GITHUB_TOKEN"] = self.url, TOKEN
        stage.env["SHEPHERD_FORGE_POLL_S"] = str(poll_s)

    def git(self, *args, cwd=None):
        done = subprocess.check_output(["git", *args], cwd=cwd or self.bare, env=self.env)
        return done.decode().rstrip("\n")

    def files(self, ref):
        names = self.git("ls-tree", "-r", "--name-only", ref).splitlines()
        return {name: self.git("show", f"{ref}:{name}") for name in names}

    def commit(self, branch, files):
        """Add a commit to a branch, as a colleague would."""
        with tempfile.TemporaryDirectory(dir=self.root) as clone:
            self.git("clone", "--quiet", "--branch", branch, ".", clone)
            for name, text in files.items():
                Path(clone, name).write_text(text)
            self.git("add", "--all", cwd=clone)
            self.git("commit", "--quiet", "--message", "From a colleague", cwd=clone)
            self.git("push", "--quiet", cwd=clone)
        return self.git("rev-parse", branch)

    def add(self, path, by=None, /, **fields):
        """Add an entry to one of the lists, such as `pulls/1/reviews`."""
        number = next(self.ids)
        at = f"2025-01-01T00:{number // 60 % 60:02}:{number % 60:02}Z"
        entry = {"id": number, "user": by and {"login": by}, "created_at": at, "submitted_at": at}
        self.lists.setdefault(path, []).append(entry := entry | fields)
        return entry

    def check_run(self, number, name, conclusion, log=None, **output):
        path = f"commits/{self.pull(number)['head']['sha']}/check-runs"
        with self.lock:
            self.lists[path] = [run for run in self.lists.get(path, []) if run["name"] != name]
            run = self.add(
                path, name=name, conclusion=conclusion, html_url=f"{self.url}/runs/1",
                status="completed" if conclusion else "in_progress",
                output={"title": None, "summary": None, "text": None} | output,
                app={"slug": "github-actions" if log else "other"},
            )  # fmt: skip
            self.logs[run["id"]] = log

    def workflow_run(self, commit, workflow, conclusion, event="pull_request", **jobs):
        """Add a run of GitHub Actions. Each run has a check suite of its own."""
        with self.lock:
            suite = next(self.ids)
            run = self.add(
                "actions/runs", name=workflow, workflow_id=zlib.crc32(workflow.encode()),
                event=event, conclusion=conclusion, head_sha=commit, check_suite_id=suite,
            )  # fmt: skip
            for name, ending in jobs.items():
                job = self.add(f"actions/runs/{run['id']}/jobs", name=name, conclusion=ending)
                more = {"app": {"slug": "github-actions"}, "check_suite": {"id": suite}}
                self.add(f"commits/{commit}/check-runs", **job, **more)
                self.logs[job["id"]] = f"The log of {name}"

    def add_issue(self, title, body="", by="ana", labels=("agent",), **more):
        with self.lock:
            number = len(self.issues) + 1
            self.issues[number] = {
                "id": next(self.ids), "number": number, "title": title, "body": body or None,
                "user": {"login": by}, "state": "open", "labels": [{"name": n} for n in labels],
            } | more  # fmt: skip
        return number

    def add_pull(self, branch, files, *, from_fork=False):
        """Open a colleague's pull request. Only `refs/pull` shows the commits of a fork."""
        with self.lock:
            own = "in-the-fork" if from_fork else branch
            self.git("branch", own, "main")
            self.commit(own, files)
            number = self._open(own, "main", f"Add {', '.join(files)}").body["number"]
            if from_fork:
                self.pulls[number] |= {"branch": branch, "fork": {"id": 2}}
                self.git("branch", "--delete", "--force", own)
        return number

    def pull(self, number):
        with self.lock:
            pull, issue, mergeable = self.pulls[number], self.issues[number], None
            if issue["state"] == "open":
                if "fork" not in pull:
                    self.git("update-ref", f"refs/pull/{number}/head", pull["branch"])
                mergeable = self._merged_tree(number) is not None
            head, base = self.git("rev-parse", f"refs/pull/{number}/head", pull["base"]).split()
        ours, label = {"repo": {"id": 1}}, f"{'sam' if 'fork' in pull else 'acme'}:{pull['branch']}"
        theirs = {"repo": pull["fork"]} if "fork" in pull else ours  # None once it is deleted.
        return {key: issue[key] for key in ("number", "title", "body", "state")} | {
            "html_url": f"{self.url}/acme/shop/pull/{number}",
            "draft": pull["draft"],
            "merged_at": pull["merged_at"],
            "mergeable": mergeable,
            "mergeable_state": self.merge_state if mergeable else "dirty",
            "head": {"sha": head, "ref": pull["branch"], "label": label} | theirs,
            "base": {"sha": base, "ref": pull["base"], "label": f"acme:{pull['base']}"} | ours,
        }

    def merge(self, number, merge_method="squash", sha=None):
        with self.lock:
            pull = self.pull(number)
            if not pull["mergeable"]:
                return refusal(405, "Pull Request is not mergeable")
            if sha not in (None, pull["head"]["sha"]):
                return refusal(409, "Head branch was modified. Review and try the merge again.")
            parents = ["-p", pull["base"]["sha"]]
            parents += ["-p", pull["head"]["sha"]] * (merge_method == "merge")
            commit = self.git(
                "commit-tree", *parents, "-m", pull["title"], self._merged_tree(number)
            )
            self.git("update-ref", f"refs/heads/{pull['base']['ref']}", commit)
            self.pulls[number]["merged_at"] = "2025-01-02T00:00:00Z"
            for closed in (number, *re.findall(r"Closes #(\d+)", pull["body"] or "")):
                self.issues[int(closed)]["state"] = "closed"
        return Answer(200, {"sha": commit, "merged": True})

    def polls_pass(self, path, times=3):
        """Return a probe that is true once the path has been asked for some more times."""
        start = len(self.calls)
        return lambda: sum(call.path == REPO + path for call, _ in self.calls[start:]) >= times

    def _merged_tree(self, number):
        sides = self.pulls[number]["base"], f"refs/pull/{number}/head"
        try:
            return self.git("merge-tree", "--write-tree", *sides)
        except subprocess.CalledProcessError:
            return None

    # What Shepherd sees

    def answer(self, call):
        if call.path.startswith("/acme/shop.git/"):
            return self._serve_git(call)
        if call.path.startswith("/logs/"):
            return Answer(200, self.logs[int(call.path.removeprefix("/logs/"))].encode())
        if call.headers.get("authorization") != f"Bearer {self.token}":
            return refusal(401, "Bad credentials")
        if not call.headers.get("user-agent") or "x-github-api-version" not in call.headers:
            return refusal(400, "Name a User-Agent and an API version")
        if call.path.endswith(self.forbidden):
            return refusal(403, "Resource not accessible by personal access token")
        with self.lock:
            if (call.method, call.path) == ("POST", "/api/graphql"):
                return self._review_threads(**json.loads(call.body)["variables"])
            found = self._route(call) if call.path.startswith(REPO) else refusal(404, "Not Found")
        if call.method == "GET" and found.code == 200:
            tag = f'W/"{hashlib.sha256(json.dumps(found.body).encode()).hexdigest()}"'
            if call.headers.get("if-none-match") == tag:
                return Answer(304, b"", {"ETag": tag})
            return found._replace(headers=(found.headers or {}) | {"ETag": tag})
        return found

    def _route(self, call):
        asked, path = json.loads(call.body or "{}"), call.path.removeprefix(REPO).strip("/")
        match call.method, *path.split("/"):
            case "GET", "":
                return Answer(200, {"default_branch": "main", "owner": {"login": "acme"}})
            case "POST", "pulls":
                return self._open(**asked)
            case "GET", "pulls":
                pulls = [self.pull(number) for number in reversed(self.pulls)]
                fitting = (p for p in pulls if call.query.get("head") in (None, p["head"]["label"]))
                state = call.query.get("state", "open")
                listed = [p for p in fitting if state in ("all", p["state"])]
                return self._page(call, [{k: p[k] for k in p if k != "mergeable"} for p in listed])
            case "GET", "pulls", number if int(number) in self.pulls:
                return Answer(200, self.pull(int(number)))
            case "PATCH", "pulls", number:
                self.issues[int(number)] |= asked
                return Answer(200, self.pull(int(number)))
            case "PUT", "pulls", number, "merge":
                return self.merge(int(number), **asked)
            case "GET", "issues":
                label, state = {"name": call.query["labels"]}, call.query.get("state", "open")
                latest = reversed(self.issues.values())
                return self._page(
                    call, [i for i in latest if label in i["labels"] and i["state"] == state]
                )
            case "GET", "issues", number:
                return Answer(200, self.issues[int(number)])
            case "GET", "pulls" | "issues", _, "reviews" | "comments":
                return self._page(call, self.lists.get(path, []))
            case "GET", "commits", _, "status" | "check-runs" as kind:
                key = "statuses" if kind == "status" else "check_runs"
                page = self._page(call, entries := self.lists.get(path, []))
                return page._replace(body={"total_count": len(entries), key: page.body})
            case "GET", "actions", "runs":
                runs, commit = self.lists.get(path, []), call.query["head_sha"]
                page = self._page(call, [run for run in runs if run["head_sha"] == commit])
                return page._replace(body={"workflow_runs": page.body})
            case "GET", "actions", "runs", _, "jobs":
                page = self._page(call, self.lists.get(path, []))
                return page._replace(body={"jobs": page.body})
            case "GET", "collaborators", user, "permission":
                return Answer(200, {"permission": self.permissions.get(user, "read")})
            case "GET", "actions", "jobs", job, "logs":  # They are kept under another host's name.
                return Answer(
                    302, b"", {"Location": f"http://localhost:{self.server_port}/logs/{job}"}
                )
        return refusal(404, "Not Found")

    def _review_threads(self, owner, name, number, after="0"):
        if (owner, name) != ("acme", "shop"):
            errors = [{"type": "NOT_FOUND", "message": "Could not resolve to a Repository."}]
            return Answer(200, {"data": {"repository": None}, "errors": errors})
        threads, end = {}, int(after) + 100
        for comment in self.lists.get(f"pulls/{number}/comments", []):
            first = comment.get("in_reply_to_id", comment["id"])
            threads.setdefault(first, []).append({"fullDatabaseId": str(comment["id"])})
        nodes = [
            {"isResolved": first in self.resolved, "comments": {"nodes": comments[:100]}}
            for first, comments in threads.items()
        ]
        about = {"hasNextPage": len(nodes) > end, "endCursor": str(end)}
        page = {"pageInfo": about, "nodes": nodes[int(after) : end]}
        return Answer(200, {"data": {"repository": {"pullRequest": {"reviewThreads": page}}}})

    def _open(self, head, base, title, body="", draft=False):
        for number, pull in self.pulls.items():
            if pull["branch"] == head and self.issues[number]["state"] == "open":
                errors = [
                    {"code": "custom", "message": f"A pull request already exists for acme:{head}."}
                ]
                return Answer(422, {"message": "Validation Failed", "errors": errors})
        number = self.add_issue(title, body, labels=(), pull_request={"url": self.url})
        self.pulls[number] = {"branch": head, "base": base, "draft": draft, "merged_at": None}
        return Answer(201, self.pull(number) | {"mergeable": None})

    def _page(self, call, entries):
        size, page = min(int(call.query.get("per_page", 30)), 100), int(call.query.get("page", 1))
        following = f"{self.url}{call.path}?{urlencode(call.query | {'page': page + 1})}"
        link = {"Link": f'<{following}>; rel="next"'} if len(entries) > page * size else {}
        return Answer(200, entries[(page - 1) * size : page * size], link)

    def _serve_git(self, call):
        signed = base64.b64decode(call.headers.get("authorization", "").removeprefix("Basic "))
        if signed.partition(b":")[2].decode() != self.token:
            return Answer(401, b"", {"WWW-Authenticate": 'Basic realm="GitHub"'})
        env = self.env | {
            "GIT_PROJECT_ROOT": str(self.root), "GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "ana",
            "REQUEST_METHOD": call.method, "PATH_INFO": call.path,
            "QUERY_STRING": urlencode(call.query),
            "CONTENT_TYPE": call.headers.get("content-type", ""),
            "HTTP_CONTENT_ENCODING": call.headers.get("content-encoding", ""),
        }  # fmt: skip
        done = subprocess.run(
            ["git", "http-backend"], input=call.body, env=env, capture_output=True, check=False
        )
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        return Answer(int(headers.pop("Status", "200")[:3]), body, headers)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, url = self.server, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        call = Call(self.command, unquote(url.path), dict(parse_qsl(url.query)), headers, body)
        if (answer := server.before(call)) is None:
            answer = server.answer(call)
            answer = server.after(call) or answer
        server.calls.append((call, None if answer is HANG_UP else answer.code))
        if answer is HANG_UP:
            return
        data = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        self.send_response(answer.code)
        for name, value in ((answer.headers or {}) | {"Content-Length": len(data)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_PUT = do_PATCH = do_GET

    def log_message(self, *_):
        pass
