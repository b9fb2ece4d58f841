import json
import os
import subprocess
import sys
from typing import NamedTuple

import numpy as np

from qbandit_gym._compiled import compiled, kernel

CALLEE = """
from qbandit_gym._compiled import compiled
from qbandit_gym import config
from qbandit_gym.config import ONES
@compiled
def answer():
    return {} + config.TENS + ONES[0]
"""
CONFIG = "import numpy as np; TENS, ONES = {}, np.array([{}])"
CALLER = """
from qbandit_gym.callee import answer
from qbandit_gym._compiled import kernel
@kernel
def ask(offset):
    return answer() + offset
"""
# Only our own kernels are kept on disk, so these modules join our package.
IMPORT = "import qbandit_gym; qbandit_gym.__path__.append('.'); from qbandit_gym import caller; "
ASK = "print(caller.ask(0))"


@kernel
def value_of_first(pair):
    return pair[0].value()


def run(folder, code, **environment):
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"} | environment
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def write(folder, hundreds=100, tens=10, ones=1):
    (folder / "caller.py").write_text(CALLER)
    (folder / "callee.py").write_text(CALLEE.format(hundreds))
    (folder / "config.py").write_text(CONFIG.format(tens, ones))


def test_the_cache_is_used_until_anything_that_a_kernel_reads_changes(tmp_path):
    write(tmp_path)
    edit = f"open('callee.py', 'w').write({CALLEE.format(200)!r}); "
    assert run(tmp_path, IMPORT + edit + ASK, NUMBA_CACHE_DIR="cache") == "111\n"
    for digits in [(200, 10, 1), (200, 20, 1), (200, 20, 2)]:
        write(tmp_path, *digits)
        assert run(tmp_path, IMPORT + ASK, NUMBA_CACHE_DIR="cache") == f"{sum(digits)}\n"
    no_compiler = "import numba.core.compiler as c; c.compile_extra = None; "
    assert run(tmp_path, IMPORT + no_compiler + ASK, NUMBA_CACHE_DIR="cache") == "222\n"


def test_a_damaged_cache_is_compiled_again(tmp_path):
    write(tmp_path)
    spoil_and_ask = """
import pathlib
print(caller.ask(0))
(path,) = pathlib.Path("cache").rglob("*.kernel")
whole = path.read_bytes()
for ruined in b"", whole[: len(whole) // 2], whole[:500] + bytes(1000) + whole[1500:]:
    path.write_bytes(ruined)
    print(caller.kernel(caller.ask.__wrapped__)(0), path.read_bytes() != ruined)
"""
    printed = run(tmp_path, IMPORT.strip("; ") + spoil_and_ask, NUMBA_CACHE_DIR="cache")
    assert printed == "111\n" + "111 True\n" * 3


def test_kernels_run_when_no_cache_folder_can_be_written(tmp_path):
    write(tmp_path)
    # A file in the way blocks even root, whom permissions do not.
    (tmp_path / "__pycache__").touch()
    blocked = dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"], "__pycache__/cache")
    assert run(tmp_path, IMPORT + ASK, **blocked) == "111\n"
    assert not list(tmp_path.rglob("*.kernel"))


WITHOUT_INTERNALS = """
import sys, numba.core.registry
numba.core.registry.cpu_target.target_context.refresh()
import builtins
real = builtins.__import__
def refusing(name, scope=None, *args, **more):
    if name.startswith("numba.") and (scope or {}).get("__name__", "").endswith(".shortcuts"):
        raise ImportError(name)
    return real(name, scope, *args, **more)
builtins.__import__ = refusing
"""
PLAY = """
import json
from qbandit_gym import simulate
played = [simulate(env, agent, 2, horizon=60, workers=1) for env, agent in {}]
print(json.dumps([result.regret.tolist() for result in played]))
"""


def regrets_here(pairs, capsys):
    exec(PLAY.format(pairs), {})
    return json.loads(capsys.readouterr().out)


def test_without_numbas_internals_the_numbers_are_the_same(tmp_path, capsys):
    pairs = [("Rank1Pure", "random")]
    printed = run(tmp_path, WITHOUT_INTERNALS + PLAY.format(pairs), NUMBA_CACHE_DIR="cache")
    assert json.loads(printed) == regrets_here(pairs, capsys)
    assert not list(tmp_path.rglob("*.kernel"))


def test_plain_python_plays_as_the_compiled_code_does(tmp_path, capsys):
    pairs = [("PauliPure", agent) for agent in ("ucb", "thompson", "linucb", "auto")]
    pairs += [("Rank1Pure", agent) for agent in ("random", "pls")]
    printed = run(tmp_path, PLAY.format(pairs), NUMBA_DISABLE_JIT="1")
    np.testing.assert_allclose(json.loads(printed), regrets_here(pairs, capsys), atol=1e-6)


def test_classes_of_one_name_are_not_mixed_up():
    def define(answer):
        @compiled
        class Twin(NamedTuple):
            offset: int

            def value(self):
                return self.offset + answer

        return Twin(10)

    assert [value_of_first((define(answer), 0.0)) for answer in (1, 2)] == [11, 12]
