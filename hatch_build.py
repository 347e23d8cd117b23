"""Puts the built dashboard into every wheel and sdist."""

import runpy
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class DashboardHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        runpy.run_path(str(Path(self.root, "web", "build.py")))["build"]()
        build_data["artifacts"].append("/src/shepherd/web_files/")
