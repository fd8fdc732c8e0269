"""python -m tests.emulator -m MODULE [ARGUMENT ...]: run a module as if there were a GPU."""

import runpy
import sys

from tests import emulator

if sys.argv[1:2] != ["-m"] or len(sys.argv) < 3:
    sys.exit(__doc__)
emulator.start()
sys.argv = sys.argv[2:]
runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
