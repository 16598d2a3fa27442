"""Finds the Rust function that serves each call, by the rules in src/api/mod.rs."""

import re
from dataclasses import dataclass
from pathlib import Path

from signatures import Signature

FUNCTION = re.compile(r"^((?:#\[[^]]*\]\n)*)pub fn (\w+)(<[^(]*>)?\(([^{]*)\{", re.MULTILINE)
FRAMEWORK = {"abi", "args", "codes", "entry", "form", "kinds", "table"}
OTHER_LANGUAGES = {"fortran", "languages"}


@dataclass(frozen=True)
class Body:
    path: str
    generic_over_abi_alone: bool
    takes_form: bool
    takes_nothing: bool


def key(call: str) -> str:
    return call.removeprefix("MPI_").lower()


def scan(api: Path) -> dict[str, Body]:
    bodies = {}
    for file in sorted(api.rglob("*.rs")):
        modules = [part for part in file.relative_to(api).with_suffix("").parts if part != "mod"]
        if not modules or modules[0] in FRAMEWORK or modules[-1] in OTHER_LANGUAGES:
            continue
        for attributes, name, generics, parameters in FUNCTION.findall(file.read_text()):
            path = "::".join([*modules, name])
            body = Body(path, generics == "<A: Abi>", "form:" in parameters, parameters[0] == ")")
            for alias in [name, *map(key, re.findall(r'"(MPIX?_\w+)"', attributes))]:
                bodies[alias] = body
    return bodies


def find(call: Signature, bodies: dict[str, Body]) -> Body | None:
    name = key(call.name)
    narrow = (
        re.sub(r"_[cx]$", "", name) if call.name.startswith("MPI_") else name.removesuffix("_c")
    )
    if body := bodies.get(name) or bodies.get(narrow):
        return body
    persistent = narrow.removeprefix("mpix_").removesuffix("_init")
    blocking = persistent, re.sub(r"^(file_)?i", r"\1", narrow)
    return next(
        (bodies[name] for name in blocking if name in bodies and bodies[name].takes_form), None
    )
