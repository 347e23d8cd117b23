"""Leads most generated calls past the first 404, to things that exist."""

import json
import os
from zlib import crc32

import schemathesis

REAL = json.loads(os.environ["REAL_VALUES"])


@schemathesis.hook
def before_call(context, case, kwargs):
    dice = crc32(ascii((case.path_parameters, case.query, case.body)).encode())
    if dice % 8 == 0:
        return
    ids, named = REAL.get(case.path.removeprefix("/api/").split("/")[0]), {}
    if ids and "{id}" in case.path:
        named["id"] = ids[-1 if case.method == "DELETE" else dice // 8 % len(ids)]
    if "{stepId}" in case.path:
        named["stepId"] = "step"
    case.path_parameters = {**(case.path_parameters or {}), **named}
    if "repo" in (case.query or {}):  # A generated `setup` or `test` command must never run.
        case.query["repo"] = REAL["other repo"]
    if isinstance(case.body, dict) and isinstance(case.body.get("repoPath"), str):
        case.body["repoPath"] = REAL["repo"]


@schemathesis.check
def errors_say_why(context, response, case):
    if response.status_code >= 400 and case.method != "HEAD":
        assert response.json()["error"], "An error must name its cause."
