import os
import subprocess
import sys

SCRIPT = """
import sys, threading
import numpy as np
from numba.core.dispatcher import Dispatcher
from qbandit_gym._compiled.side_by_side import compile_ahead
from qbandit_gym.quantum.states import _normalise_rows as normalise

single, double = np.ones((1, 4), np.float32), np.ones((1, 4))
compile_ahead([(normalise, (single,)), (normalise, (double,))], 1)
for thread in set(threading.enumerate()) - {threading.current_thread()}:
    thread.join()
assert normalise.missing(single) and not normalise.missing(double)
sys.stderr.isatty = lambda: True
normalise(double)
print("loaded", file=sys.stderr)
normalise(single)
assert (single == 0.5).all() and (double == 0.5).all()
"""


def test_another_process_compiles_the_last_call_and_only_compiling_is_announced(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", SCRIPT], env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert done.stderr.split()[:4] == [b"loaded", b"qbandit-gym", b"is", b"compiling."]
