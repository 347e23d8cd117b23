"""Finds what would break a client that was written for an earlier OpenAPI document."""

LOWER = ("minimum", "exclusiveMinimum", "minLength", "minItems")
UPPER = ("maximum", "exclusiveMaximum", "maxLength", "maxItems")


def breaking_changes(old, new):
    return list(_Comparison(old, new).routes())


class _Comparison:
    def __init__(self, old, new):
        self.old, self.new, self.open_pairs = old, new, []

    def routes(self):
        for path, methods in self.old["paths"].items():
            for method, old in methods.items():
                where, new = f"{method.upper()} {path}", self.new["paths"].get(path, {}).get(method)
                if new is None:
                    yield f"{where} is gone"
                    continue
                if old.get("security") == [] and new.get("security") != []:
                    yield f"{where} now needs a token"
                yield from self.schemas(_sent(old), _sent(new), where, sent=True)
                yield from self.schemas(_answers(old), _answers(new), where, sent=False)

    def schemas(self, old, new, where, sent):
        """What a client sends must still be taken, and what it gets must still be understood."""
        if (old, new) in self.open_pairs:  # A schema may hold itself.
            return
        self.open_pairs.append((old, new))
        olds, news = _choices(old, self.old), _choices(new, self.new)
        for one in olds if sent else news:
            pairs = [(one, other) for other in news] if sent else [(other, one) for other in olds]
            tries = [list(self.plain(*pair, where, sent)) for pair in pairs]
            yield from min(tries, key=lambda found: (f"{where} has another type" in found, found))
        self.open_pairs.pop()

    def plain(self, old, new, where, sent):
        narrow, wide = (old.get("type"), new.get("type"))[:: 1 if sent else -1]
        if wide not in (None, narrow) and (narrow, wide) != ("integer", "number"):
            yield f"{where} has another type"
            return
        if _values(new) is not None and (_values(old) is not None or sent):
            for value in _values(old) or ["any value"]:
                if value not in _values(new):
                    yield f"{where} no longer has {value!r}"
        if sent and _is_tighter(old, new):
            yield f"{where} takes less"
        was, now = set(old.get("required", ())), set(new.get("required", ()))
        fields = new.get("properties", {})
        for name in sorted(now - was if sent else (was - now) & fields.keys()):
            yield f"{where} {name} is now {'required' if sent else 'optional'}"
        for name, schema in old.get("properties", {}).items():
            if name in fields:
                yield from self.schemas(schema, fields[name], f"{where} {name}", sent)
            else:
                yield f"{where} {name} is gone"
        for inner in ("items", "additionalProperties"):
            if isinstance(old.get(inner), dict) and isinstance(new.get(inner), dict):
                yield from self.schemas(old[inner], new[inner], where, sent)


def _sent(operation):
    """Return the parameters and the body as the fields of one schema."""
    parts = {f"{p['in']} {p['name']}": p for p in operation.get("parameters", ())}
    body = operation.get("requestBody", {})
    parts |= {f"{kind} body": body | content for kind, content in body.get("content", {}).items()}
    return {
        "properties": {name: part.get("schema", {}) for name, part in parts.items()},
        "required": [name for name, part in parts.items() if part.get("required")],
    }


def _answers(operation):
    return {
        "properties": {
            f"{status} {kind}": content.get("schema", {})
            for status, answer in operation["responses"].items()
            for kind, content in answer.get("content", {"empty": {}}).items()
        }
    }


def _choices(schema, document):
    if "$ref" in schema:
        return _choices(document["components"]["schemas"][schema["$ref"].split("/")[-1]], document)
    listed = schema.get("anyOf") or schema.get("oneOf")
    return [one for choice in listed for one in _choices(choice, document)] if listed else [schema]


def _values(schema):
    return [schema["const"]] if "const" in schema else schema.get("enum")


def _is_tighter(old, new):
    return (
        any(key in new and (key not in old or new[key] > old[key]) for key in LOWER)
        or any(key in new and (key not in old or new[key] < old[key]) for key in UPPER)
        or new.get("pattern") not in (None, old.get("pattern"))
        or (
            new.get("additionalProperties") is False
            and old.get("additionalProperties") is not False
        )
    )
