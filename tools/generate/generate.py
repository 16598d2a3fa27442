"""Writes the generated files, or with --check fails if one is stale."""

import sys
from pathlib import Path

import bodies
import fortran
import header
import shims
import signatures
import table

ROOT = Path(__file__).resolve().parents[2]


def outputs() -> dict[str, str]:
    calls, callbacks = signatures.load()
    known = bodies.scan(ROOT / "src/api")
    served = [(call, body) for call in calls if (body := bodies.find(call, known))]
    declared = [call for call, _ in served if call.family != "openmpi_calls"]
    mpich, standard = (ROOT / f"abi/{abi}/src/constants.rs" for abi in ("mpich", "standard"))
    return {
        "src/api/table.rs": table.render(served),
        "include/mpi_constants.h": header.constants(mpich.read_text()),
        "include/mpi_abi_constants.h": header.constants(standard.read_text()),
        "include/mpi_prototypes.h": header.prototypes(declared, callbacks),
        "fortran/shims/src/table.rs": shims.render(declared),
        "fortran/mpich/mpif.h": fortran.mpif_h(mpich.read_text()),
        "fortran/mpich/interfaces.inc": fortran.interfaces(),
        "fortran/mpich/f08_constants.inc": fortran.f08_constants(mpich.read_text()),
        "fortran/mpich/f08_interfaces.inc": fortran.f08_interfaces(),
    }


def main() -> None:
    for name, text in outputs().items():
        path = ROOT / name
        if path.exists() and path.read_text() == text:
            continue
        if "--check" in sys.argv:
            sys.exit(f"{name} is stale: run `make generate`")
        path.write_text(text)


if __name__ == "__main__":
    main()
