"""Prints, as JSON, all that programs and running agents can rely on in the installed Shepherd.

It runs as a script under the Python of either version, so it finds things by their definitions and
not by their modules. Its arguments are more classes to describe, such as `shepherd.client.Client`.

`offers` lists what a caller may use, and must never shrink. `demands` lists what a caller of each
function or command must give, and must never grow.
"""

import dis
import inspect
import json
import pkgutil
import re
import sys
import typing
from importlib import import_module, metadata
from pathlib import Path

import msgspec
import typer

import shepherd

PACKAGE = Path(shepherd.__file__).parent
PUBLIC_MODULES = ("shepherd", "shepherd.client")
SOURCES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path.read_text("utf-8")
    for path in PACKAGE.rglob("*.py")
}

offers, demands, classes = set(), {}, set()


def defined(name):
    pattern = re.compile(rf"^(def|class) {name}\b", re.MULTILINE)
    (module,) = [module for module, source in SOURCES.items() if pattern.search(source)]
    return getattr(import_module(module), name)


def is_ours(value):
    return inspect.isclass(value) and value.__module__.partition(".")[0] == "shepherd"


def describe_python():
    for module in map(import_module, PUBLIC_MODULES):
        for name in module.__all__:
            describe_name(f"{module.__name__}.{name}")
    for name, module in list(sys.modules.items()):
        if name.startswith("shepherd.client."):  # An error that the client imports, it may raise.
            errors = (v for v in vars(module).values() if is_ours(v) and issubclass(v, Exception))
            for error in errors:
                describe_types_in(error)
    for name in sys.argv[1:]:
        describe_name(name)


def describe_name(name):
    try:
        value = pkgutil.resolve_name(name)
    except (ImportError, AttributeError):
        return
    if name not in offers:
        offers.add(name)
        (describe_class if inspect.isclass(value) else describe_function)(name, value)


def describe_class(name, cls):
    classes.add(name)
    if hasattr(cls, "__required_keys__"):  # A typed dict.
        for key, hint in typing.get_type_hints(cls).items():
            offers.add(f"{name}[{key!r}]")
            describe_types_in(hint)
        return
    if issubclass(cls, Exception):
        offers.update(f"{name} is a {base.__name__}" for base in cls.__mro__[1:])
    for owner in filter(is_ours, reversed(cls.__mro__)):
        for member, value in vars(owner).items():
            is_special = member.startswith("__") and inspect.isfunction(value)
            if is_special or not member.startswith("_"):
                offers.add(f"{name}.{member}")
                if inspect.isfunction(value):
                    describe_function(f"{name}.{member}", value)
        if inspect.isfunction(init := vars(owner).get("__init__")):
            stored = (op.argval for op in dis.get_instructions(init) if op.opname == "STORE_ATTR")
            offers.update(f"{name}.{field}" for field in stored if not field.startswith("_"))


def describe_function(name, function):
    demands[name] = []
    for position, argument in enumerate(inspect.signature(function).parameters.values()):
        if argument.kind in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD):
            offers.add(f"{name}({'*' if argument.kind == argument.VAR_POSITIONAL else '**'})")
            continue
        if argument.kind != argument.POSITIONAL_ONLY:
            offers.add(f"{name}({argument.name}=)")
        if argument.kind != argument.KEYWORD_ONLY:
            offers.add(f"{name}({argument.name}) at position {position}")
        if argument.default is argument.empty:
            demands[name].append(argument.name)
    for hint in function.__annotations__.values():
        describe_types_in(defined(hint) if isinstance(hint, str) else hint)


def describe_types_in(hint):
    if is_ours(hint):
        describe_name(f"{hint.__module__}.{hint.__qualname__}")
    for inner in typing.get_args(hint):
        describe_types_in(inner)


def describe_command(name, command):
    offers.add(name)
    demands[name], position = [], 0
    for parameter in command.params:
        if parameter.param_type_name == "argument":
            position += 1
            spellings = [f"argument {position}"]
        else:
            spellings = [*parameter.opts, *parameter.secondary_opts]
        value = "" if getattr(parameter, "is_flag", False) else " VALUE"
        hint = parameter.type_descriptor.annotation
        choices = typing.get_args(hint) if typing.get_origin(hint) is typing.Literal else ()
        for spelling in spellings:
            offers.add(f"{name} {spelling}{value}")
            offers.update(f"{name} {spelling} {choice}" for choice in choices)
            if parameter.multiple or parameter.nargs == -1:
                offers.add(f"{name} {spelling}, many times")
        if parameter.required:
            demands[name].append(spellings[0])
    for word, inner in getattr(command, "commands", {}).items():
        describe_command(f"{name} {word}", inner)


def describe_settings():
    settings = defined("Settings")
    prefix = settings.model_config["env_prefix"]
    offers.update(f"setting {prefix}{key.upper()}" for key in settings.model_fields)
    offers.update(f"repo key {key}" for key in defined("RepoConfig").model_fields)


def describe_routes(app):
    """OpenAPI leaves out the sockets. Generated clients take their names from it."""
    for route in app.routes:
        offers.update(f"{method} {route.path}" for method in getattr(route, "methods", ["WS"]))
    document = app.openapi()
    operations = (one for methods in document["paths"].values() for one in methods.values())
    offers.update(f"operation {operation['operationId']}" for operation in operations)
    offers.update(f"schema {name}" for name in document["components"]["schemas"])


def describe_programs():
    for script in metadata.distribution("shepherd-agents").entry_points:
        offers.add(f"program {script.name}")
        describe_name(script.value.replace(":", "."))
    runnable = (name.removesuffix(".__main__") for name in SOURCES if name.endswith(".__main__"))
    offers.update(f"python -m {name}" for name in runnable)


def describe_wire_messages(parent=msgspec.Struct):
    """Sidecars and jobs outlive an upgrade. The server, by now imported, knows their messages."""
    for struct in parent.__subclasses__():
        if is_ours(struct) and (tag := struct.__struct_config__.tag):
            offers.add(f"wire message {tag}")
            offers.update(f"wire message {tag}.{key}" for key in struct.__struct_encode_fields__)
        describe_wire_messages(struct)


def scripts_called_by_path():
    """Return the files whose absolute path a module keeps, to put it in an agent's command line."""
    found = set()
    for module, source in SOURCES.items():
        folder = PACKAGE.parent.joinpath(*module.split(".")).parent
        found.update(
            folder / name for name in re.findall(r'__file__\)\.with_name\("(.+?)"', source)
        )
        found.update(folder / f"{name}.py" for name in re.findall(r"\((\w+)\.__file__\)", source))
    return sorted(str(path.relative_to(PACKAGE)) for path in found if path.exists())


if __name__ == "__main__":
    describe_python()
    describe_command("shepherd", typer.main.get_command(defined("build_app")()))
    describe_settings()
    describe_routes(app := defined("create_app")())
    describe_programs()
    describe_wire_messages()
    surface = {"offers": sorted(offers), "demands": demands, "classes": sorted(classes)}
    surface |= {"openapi": app.openapi(), "scripts": scripts_called_by_path()}
    print(json.dumps(surface | {"package": str(PACKAGE)}))
