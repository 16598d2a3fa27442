"""Writes the table of Fortran shims: for each call, the adapter that each argument goes through."""

import re
from collections.abc import Iterator

from signatures import Parameter, Signature

KINDS = "Comm|Datatype|Errhandler|File|Group|Info|Message|Op|Request|Session|Win"
WIDE = ("MPI_Aint", "MPI_Count", "MPI_Offset")
ONLY_IN_C = re.compile(
    r"MPI_T_.*|.*_(c2f|f2c|c2f08|f082c|toint|fromint)|MPIX_(Async_.*|Grequest_.*|Type_iov.*|.*_x)"
)
# These have an INTEGER where C has an MPI_Aint or a pointer, and are not in mpi_f08.
NARROW = re.compile(
    r"MPI_(Address|Type_(extent|hindexed|hvector|lb|struct|ub)|Attr_.*|Keyval_.*"
    r"|Errhandler_(create|get|set))"
)
FUNCTIONS = {
    "MPI_Aint_add": "i64",
    "MPI_Aint_diff": "i64",
    "MPI_Pcontrol": "i32",
    "MPI_Wtick": "f64",
    "MPI_Wtime": "f64",
    "MPIX_Request_is_complete": "i32",
}
# These have a second name in `use mpi`, for a TYPE(C_PTR).
GIVE_MEMORY = (
    "MPI_Alloc_mem",
    "MPI_Win_allocate",
    "MPI_Win_allocate_shared",
    "MPI_Win_shared_query",
)
NOT_BUFFERS = (
    "attribute_val",
    "baseptr",
    "buffer_addr",
    "extra_state",
    "logical_true",
    "logical_false",
)
KEEP_LEADING_BLANKS = ("comm_name", "filename", "string", "type_name", "win_name")


def fortran_parameters(call: Signature) -> list[Parameter]:
    takes_command_line = any(parameter.name == "argc" for parameter in call.parameters)
    return list(call.parameters[2 * takes_command_line :])


def is_buffer(parameter: Parameter) -> bool:
    return parameter.type.endswith("void *") and parameter.name not in NOT_BUFFERS


def is_text(parameter: Parameter) -> bool:
    return "char" in parameter.type


def array_length(call: Signature, parameter: Parameter) -> str:
    """How many handles or commands there are."""
    names = [other.name for other in call.parameters]
    if parameter.name in ("sendtypes", "recvtypes"):
        if "eighbor" in call.name:
            return f"A::degrees(comm).{int(parameter.name == 'sendtypes')}"
        return f"A::peers({parameter.name[:4]}buf, comm)"
    counts = [f"A::{adapter(call, p)}" for p in call.parameters if is_count(p)]
    return f"A::at_root({[*counts, '1'][0]}, root, comm)" if "root" in names else counts[0]


def is_count(parameter: Parameter) -> bool:
    return parameter.name in ("count", "incount", "max_datatypes")


def text_adapter(call: Signature, parameter: Parameter) -> str:
    name = parameter.name
    arguments = f"{name}, {name}_length"
    lists = {"argv": "argv", "array_of_argv": "argvs", "array_of_commands": "commands"}
    if name in lists:
        return f"{lists[name]}({arguments}, {array_length(call, parameter)})"
    if not parameter.type.startswith("const"):
        rooms = [p.name for p in call.parameters if p.name in ("buflen", "pset_len", "valuelen")]
        return f"text_out({arguments}, {f'A::int({rooms[0]})' if rooms else 0})"
    return f"{'text' if name in KEEP_LEADING_BLANKS else 'word'}({arguments})"


def handle_adapter(call: Signature, parameter: Parameter, kind: str) -> str:
    if not parameter.dimensions:
        return f"handle{'_out' * parameter.type.endswith('*')}({parameter.name}, {kind})"
    count = array_length(call, parameter)
    if count.startswith("A::wide"):
        count += " as _"
    changes = not parameter.type.startswith("const") and not NARROW.fullmatch(call.name)
    return f"handles{'_out' * changes}({parameter.name}, {kind}, || {count})"


def adapter(call: Signature, parameter: Parameter) -> str:
    name, base = parameter.name, parameter.type.removeprefix("const ").rstrip(" *")
    by_value = not parameter.type.endswith("*") and not parameter.dimensions
    narrow = bool(NARROW.fullmatch(call.name))
    if is_text(parameter):
        return text_adapter(call, parameter)
    if kind := re.fullmatch(f"MPI_({KINDS})", base):
        return handle_adapter(call, parameter, kind[1])
    if name == "array_of_indices":
        return f"indices({name}, outcount)"
    if base in WIDE and narrow and parameter.dimensions:
        return f"all_widened({name}, count)"

    is_state = name == "extra_state" and call.name != "MPI_Grequest_start"
    is_attribute = name == "attribute_val" and call.name.endswith(("set_attr", "put"))
    rules = {
        "buffer": is_buffer(parameter),
        "status": base == "MPI_Status",
        "errcodes": name == "array_of_errcodes",
        "weights": name.endswith("weights"),
        "conversion": "conversion_function" in base,
        "index": name == "index" and call.name.endswith("any"),
        "room": name in ("buflen", "pset_len"),
        "keyval": name.endswith("keyval") and by_value,
        "widened" if narrow else "wide": (base in WIDE and by_value) or is_state or is_attribute,
        "narrowed": base in WIDE and narrow,
        "int": by_value,
    }
    return f"{next((rule for rule, holds in rules.items() if holds), 'raw')}({name})"


def callees(call: Signature) -> str:
    """Callbacks and attributes depend on the language, so libmpi has Fortran's own calls."""
    if any("_function" in p.type or p.name == "attribute_val" for p in call.parameters):
        return " ".join([call.name.replace("MPI_", "MPII_Fortran_")] * 2)
    return f"{call.name} P{call.name}"


def rows(call: Signature) -> Iterator[str]:
    parameters = fortran_parameters(call)
    lead = "0usize " * (len(call.parameters) - len(parameters))
    adapters = ", ".join(adapter(call, parameter) for parameter in parameters)
    lengths = " ".join(f"{parameter.name}_length" for parameter in parameters if is_text(parameter))
    ending = f"-> {FUNCTIONS[call.name]}" if call.name in FUNCTIONS else f"[{lengths}]"
    body = re.sub(r"\btype\b", "type_", f"{callees(call)} {lead}({adapters}) {ending}")

    name = call.name.removesuffix("_c")
    parts = '("{}" "_{}")'.format(*name.lower().split("_", 1))
    spellings = f"{name.lower()} {name.upper()}"
    choice = any(map(is_buffer, parameters))
    if name != call.name:
        yield f"large{'_choice' * choice} {parts} {body}"
    elif NARROW.fullmatch(name):
        yield f"old {spellings} {body}"
    elif "buffer_addr" in body or "argv" in body:
        yield f"old {spellings} {body.replace('raw(buffer_addr)', 'unwanted(buffer_addr)')}"
        yield f"new {parts} {body}"
    else:
        yield f"{'choice' if choice else 'plain'} {parts} {spellings} {body}"
    if call.name in GIVE_MEMORY:
        yield f"old {name.lower()}_cptr {name.upper()}_CPTR {body}"


def macro(name: str, purpose: str, calls: list[Signature]) -> str:
    lines = "".join(f"$export!({row});\n" for call in calls for row in rows(call))
    return (
        f"\n/// Gives `$export` {purpose}.\n#[macro_export]\n"
        f"macro_rules! {name} {{\n($export:ident) => {{\n{lines}}};\n}}\n"
    )


def render(calls: list[Signature]) -> str:
    calls = [call for call in calls if not ONLY_IN_C.fullmatch(call.name)]
    rest = [call for call in calls if re.search(r"^MPIX_|^MPI_Abi_|_c$", call.name)]
    common = [call for call in calls if call not in rest]
    return (
        "// @generated by `make generate`.\n"
        + macro("common_calls", "the calls that every binary interface has", common)
        + macro("mpich_calls", "the calls that Open MPI lacks", rest)
    )
