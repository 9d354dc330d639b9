"""Builds the native core with CMake and ninja. Everything else is in pyproject.toml."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pybind11
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext


class CMakeBuild(build_ext):
    def build_extension(self, ext: Extension) -> None:
        destination = Path(self.get_ext_fullpath(ext.name)).parent.resolve()
        settings = [
            "-DCMAKE_BUILD_TYPE=Release",
            f"-DCMAKE_LIBRARY_OUTPUT_DIRECTORY={destination}",
            f"-DPython_EXECUTABLE={sys.executable}",
            f"-Dpybind11_DIR={pybind11.get_cmake_dir()}",
            f"-DMNER_CUDA={os.environ.get('MNER_CUDA') or 'AUTO'}",
            *shlex.split(os.environ.get("CMAKE_ARGS", "")),
        ]
        # --fresh: a cache from an earlier build names tools in a build environment that is gone.
        configure = ["cmake", "--fresh", "-G", "Ninja", "-S", ".", "-B", self.build_temp]
        subprocess.run([*configure, *settings], check=True)
        subprocess.run(["cmake", "--build", self.build_temp], check=True)


setup(ext_modules=[Extension("mner._native", sources=[])], cmdclass={"build_ext": CMakeBuild})
