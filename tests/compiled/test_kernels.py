import os
import subprocess
import sys
from typing import NamedTuple

from qbandit_gym._compiled import compiled, kernel

CALLEE = """
from qbandit_gym._compiled import compiled
@compiled
def answer():
    return {}
"""
CALLER = """
from callee import answer
from qbandit_gym._compiled import kernel
@kernel
def ask(offset):
    return answer() + offset
"""
ASK = "import caller; print(caller.ask(0))"


@kernel
def value_of_first(pair):
    return pair[0].value()


def run(folder, code, **environment):
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"} | environment
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_cache_is_used_until_a_callee_in_another_file_changes(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    (tmp_path / "callee.py").write_text(CALLEE.format(1))
    assert run(tmp_path, ASK) == "1\n"
    assert "data loaded" in run(tmp_path, ASK, NUMBA_DEBUG_CACHE="1")
    (tmp_path / "callee.py").write_text(CALLEE.format(2))
    assert run(tmp_path, ASK) == "2\n"


def test_an_edit_under_a_running_program_does_not_spoil_the_cache(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    (tmp_path / "callee.py").write_text(CALLEE.format(1))
    edit = f"import caller, pathlib; pathlib.Path('callee.py').write_text({CALLEE.format(2)!r}); "
    assert run(tmp_path, edit + ASK) == "1\n"
    assert run(tmp_path, ASK) == "2\n"


def test_kernels_run_when_no_cache_folder_can_be_written(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    (tmp_path / "callee.py").write_text(CALLEE.format(3))
    # A file in the way blocks even root, whom permissions do not.
    (tmp_path / "__pycache__").touch()
    blocked = str(tmp_path / "__pycache__" / "cache")
    assert (
        run(tmp_path, ASK, NUMBA_CACHE_DIR=blocked, XDG_CACHE_HOME=blocked, HOME=blocked) == "3\n"
    )
    assert not list(tmp_path.rglob("*.nbi"))


def test_classes_of_one_name_are_not_mixed_up():
    def define(answer):
        @compiled
        class Twin(NamedTuple):
            offset: int

            def value(self):
                return self.offset + answer

        return Twin(10)

    assert [value_of_first((define(answer), 0.0)) for answer in (1, 2)] == [11, 12]
