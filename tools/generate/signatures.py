"""The C signature of every call and callback: the standard's, and those that it lacks."""

import re
from dataclasses import dataclass
from pathlib import Path

import pympistandard  # type: ignore[import-untyped]

EXTRAS = Path(__file__).with_name("extras.txt")
# A call belongs to the first family that matches its name. table.py says which ABIs have each.
FAMILIES = {
    "openmpi_calls": r"^MPIX_(\w+(?<!Threadcomm)_init|Query_rocm_support"
    r"|Comm_(ack_failed|iagree|is_revoked))$|^MPI_Session_set_info$",
    "native_calls": r"_(c|f|f08)2(c|f|f08)$"
    r"|^MPIX_(Query_cuda|Comm_(revoke|shrink|agree|get_failed|failure_))",
    # MPICH's libmpi_abi exports these two kinds of extension.
    "mpich_calls": r"^MPIX_(?!Grequest_|Type_iov)",
    "recent_calls": r"^MPIX_|^MPI_Abi_|_(c|toint|fromint)$",
    "calls": "",
}
# Open MPI 4.1 has the persistent collectives as extensions.
PERSISTENT_COLLECTIVE = re.compile(
    r"int MPI_(\w+(?<!Psend)(?<!Precv)_init\(.*MPI_Comm comm, MPI_Info info.*)"
)


@dataclass(frozen=True)
class Parameter:
    type: str
    name: str
    dimensions: str

    def __str__(self) -> str:
        if self.type == "MPI_Status" and self.dimensions:
            # GCC warns when MPI_STATUSES_IGNORE is passed for an array.
            return f"{self.type} *{self.name}"
        return f"{self.type}{'' if self.type.endswith('*') else ' '}{self.name}{self.dimensions}"


@dataclass(frozen=True)
class Signature:
    result: str
    name: str
    parameters: tuple[Parameter, ...]
    variadic: bool

    @property
    def family(self) -> str:
        return next(name for name, pattern in FAMILIES.items() if re.search(pattern, self.name))

    @property
    def in_standard_abi(self) -> bool:
        return self.family in ("calls", "recent_calls")

    def prototype(self, prefix: str = "") -> str:
        parameters = [*map(str, self.parameters), *(["..."] if self.variadic else [])]
        return f"{self.result} {prefix}{self.name}({', '.join(parameters) or 'void'});"


def parse(text: str) -> Signature:
    match = re.fullmatch(r"(?:typedef )?(.+?) ?(\w+)\((.*)\)", text)
    assert match, text
    words = [word for word in match[3].split(", ") if word != "void"]
    variadic = bool(words) and words[-1] in ("...", r"\ldots")
    parameters = []
    for word in words[:-1] if variadic else words:
        parts = re.fullmatch(r"(.+?) ?(\**) ?(\w+)((?:\[\d*\])*)", word)
        assert parts, text
        parameters.append(Parameter(f"{parts[1]} {parts[2]}".strip(), parts[3], parts[4]))
    return Signature(match[1], match[2], tuple(parameters), variadic)


def load() -> tuple[list[Signature], list[Signature]]:
    """Returns the calls and the callbacks."""
    pympistandard.use_api_version()
    lines = []
    for entry in (*pympistandard.all_iso_c_procedures(), *pympistandard.CALLBACKS.values()):
        lines.append(str(entry.express.iso_c))
        if entry.has_embiggenment():
            lines.append(str(entry.express.embiggen.iso_c))
    lines += [f"int MPIX_{it[1]}" for it in map(PERSISTENT_COLLECTIVE.fullmatch, lines) if it]
    lines += [line for line in EXTRAS.read_text().splitlines() if line and line[0] != "#"]
    # A later line replaces an earlier one of the same name.
    named = {parse(line).name: line for line in lines}
    calls = [parse(named[name]) for name in sorted(named) if not named[name].startswith("typedef")]
    return calls, [parse(line) for line in named.values() if line.startswith("typedef")]
