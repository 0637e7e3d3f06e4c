"""Starts the `tilewright` command, which is a C program, and tells it where pip keeps NVRTC."""

import os
import sys

from . import _core
from ._libraries import nvrtc_path


def main() -> None:
    os.environb.setdefault(b"TILEWRIGHT_NVRTC_PATH", nvrtc_path())
    program = os.path.join(os.path.dirname(_core.__file__), "bin", "tilewright")
    os.execv(program, ["tilewright", *sys.argv[1:]])


if __name__ == "__main__":
    main()
