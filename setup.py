"""Builds place `utils/` at `gat/utils/`, so that an install never shadows a user's own `utils.py`."""

import re
import shutil
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py


class BuildWithNestedUtils(build_py):
    def run(self) -> None:
        if self.editable_mode:
            return super().run()
        build = Path(self.build_lib)
        shutil.rmtree(build, ignore_errors=True)  # an earlier build has been moved and rewritten already
        super().run()
        (build / "utils").rename(build / "gat" / "utils")
        for path in build.rglob("*.py"):
            source = path.read_text(encoding="utf-8")
            path.write_text(re.sub(r"(?m)^(\s*)from utils\b", r"\1from gat.utils", source), encoding="utf-8")
        return None


setup(cmdclass={"build_py": BuildWithNestedUtils})
