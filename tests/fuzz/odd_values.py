"""Puts values that JSON can carry, but schemathesis does not make, in each field of each body."""

import json
from collections import Counter, defaultdict

import httpx

TEXTS = ("a\ud83d", "a\udc80", "\0", "--help", "~nobody/", "x" * 4_000, "http://[")
ODD = {"string": TEXTS, "integer": (2**63, -(10**400)), "number": (10**400, float("nan"))}
BODIES = (b"", b"\xff", b'{"\\ud83d": 1}', b"[" * 100_000, b'{"a": %b}' % (b"1" * 5_000))


def try_all(stage, real):
    """Print each call that got a server error, and return how many did."""
    document, seen = stage.http("GET", "/api/openapi.json").json(), Counter()
    usual = {"repoPath": real["repo"], "prompt": "Go", "path": "README.md"}
    query = {"repo": real["other repo"]}
    headers = stage.client.headers | {"Content-Type": "application/json", "Connection": "close"}
    with httpx.Client(base_url=stage.client.url, headers=headers, timeout=60) as http:
        for path, method, schema in _operations(document):
            url = _url(path, real)
            bodies = [json.dumps(body).encode() for body in _variants(schema, document, usual)[1:]]
            for body in (*bodies, *BODIES):
                status = http.request(method, url, content=body, params=query).status_code
                seen[status] += 1
                if status >= 500:
                    print(status, method, path, body[:200])
        # What was taken must not break what shows it.
        for path in (path for path, methods in document["paths"].items() if "get" in methods):
            url = _url(path, real)
            seen[status := http.get(url, params=query).status_code] += 1
            if status >= 500:
                print(status, "GET", path)
    print(f"Statuses: {dict(seen)}")
    return sum(count for status, count in seen.items() if status >= 500)


def _url(path, real):
    ids = real.get(path.removeprefix("/api/").split("/")[0], ["none"])
    return path.format_map(defaultdict(lambda: 1, id=ids[0], stepId="step"))


def _operations(document):
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            if body := operation.get("requestBody", {}).get("content", {}).get("application/json"):
                yield path, method.upper(), body["schema"]


def _variants(schema, document, usual):
    """Return a plain value, and then that value with one odd part each."""
    if "$ref" in schema:
        schema = document["components"]["schemas"][schema["$ref"].split("/")[-1]]
    if "anyOf" in schema:
        return _variants(schema["anyOf"][0], document, usual)
    kind = schema.get("type", "string")
    if "enum" in schema or kind == "boolean":
        return [schema.get("enum", [False])[0]]
    if kind == "array":
        return [[item] for item in _variants(schema["items"], document, usual)]
    if kind != "object":
        return ["a" if kind == "string" else 1, *ODD[kind]]
    listed = schema.get("properties") or {"a": {}, "\ud83d": {}}
    fields = {name: _variants(part, document, usual) for name, part in listed.items()}
    plain = {name: fields[name][0] for name in schema.get("required", ())}
    plain |= {name: value for name, value in usual.items() if name in fields}
    return [plain, *(plain | {name: odd} for name, all_ in fields.items() for odd in all_[1:])]
