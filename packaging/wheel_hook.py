"""Fills the wheel with Cohort's prefix, which pip unpacks into the root of the environment."""

import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


def replace_library_links(lib: Path) -> None:
    """A wheel holds no links, and two copies of a library would be two MPIs in one process.

    The linker's names become scripts. The loader's other names go: mpiexec maps those itself.
    """
    for link in [path for path in lib.iterdir() if path.is_symlink()]:
        library = link.readlink()
        link.unlink()
        if link.suffix == ".so":
            link.write_text(f"INPUT({library})\n")


class Prefix(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.scratch = tempfile.TemporaryDirectory()
        prefix = Path(self.scratch.name)
        subprocess.run(
            ["make", "install", f"PREFIX={prefix}", "DESTDIR="], cwd=self.root, check=True
        )
        replace_library_links(prefix / "lib")
        platform = sysconfig.get_platform().replace("-", "_")
        build_data.update(tag=f"py3-none-{platform}", pure_python=False)
        files = [path for path in prefix.rglob("*") if path.is_file()]
        build_data["shared_data"] = {str(file): str(file.relative_to(prefix)) for file in files}
