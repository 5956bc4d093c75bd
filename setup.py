"""Builds the built-in pack into the wheel, as `opwright build` would. The rest is in pyproject.toml."""

import os
import shutil
import sys
from pathlib import Path

from setuptools import Extension, find_packages, setup
from setuptools.command.build import build
from setuptools.command.build_ext import build_ext

ROOT = Path(__file__).resolve().parent


class CleanBuild(build):
    def run(self) -> None:
        shutil.rmtree(self.build_lib, ignore_errors=True)  # or a deleted module would stay in later wheels
        super().run()


class BuildPack(build_ext):
    user_options = [*build_ext.user_options, ("no-pack", None, "leave the built-in pack uncompiled")]  # noqa: RUF012
    no_pack = False

    def run(self) -> None:
        if self.no_pack:
            return  # the pre-commit hooks need only the generator, and must install with no C compiler
        if self.editable_mode and os.environ.get("OPWRIGHT_SKIP_BUILD"):
            return  # the Makefile builds next, and shows the progress that pip would hide
        sys.path[:0] = [str(ROOT / "codegen"), str(ROOT / "runtime")]
        from opwright._build import Project, copy_package
        from opwright._cli import main

        if status := main(["build", str(ROOT), *([] if self.editable_mode else ["--portable"])]):
            raise SystemExit(status)
        if not self.editable_mode:
            copy_package(Project.find(ROOT), Path(self.build_lib))


(ROOT / "generated" / "opwright_ops").mkdir(parents=True, exist_ok=True)  # it may have been deleted
setup(
    packages=[*find_packages("codegen"), *find_packages("runtime"), "opwright_ops"],
    package_dir={
        "opwright": "codegen/opwright",
        "opwright_runtime": "runtime/opwright_runtime",
        "opwright_ops": "generated/opwright_ops",
    },
    include_package_data=False,
    package_data={"opwright": ["**/*"], "opwright_runtime": ["**/*"]},
    exclude_package_data={"": ["*.pyc"]},
    ext_modules=[Extension("opwright_ops._native", [], py_limited_api=True)],
    cmdclass={"build": CleanBuild, "build_ext": BuildPack},
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
