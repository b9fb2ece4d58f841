"""Read a saved Stable-Baselines3 model, and the `VecNormalize` statistics that go with it."""

import contextlib
import os
import pickle
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from qbandit_gym.checks import InputError
from qbandit_gym.envs.sb3 import require_sb3
from qbandit_gym.play.isolation import isolated


def load_model(path: Path) -> tuple[Any, dict[str, Any]]:
    """Return the network in a `.zip` from any algorithm, and the attributes saved with it."""
    require_sb3(f"The model {path}")
    if not path.is_file() and path.suffix != ".zip":
        path = Path(f"{path}.zip")  # as SB3's own `load` does
    if not path.is_file():
        raise InputError(f"There is no file {path}. Pass the .zip that model.save() wrote.")
    from stable_baselines3.common.policies import ActorCriticPolicy
    from stable_baselines3.common.save_util import load_from_zip_file

    is_zip = zipfile.is_zipfile(path)
    data, weights, _ = load_from_zip_file(path, device="cpu") if is_zip else (None, {}, None)
    if not data or "policy_class" not in data or "policy" not in weights:
        raise InputError(
            f"{path} is not a Stable-Baselines3 model. Pass the .zip that model.save() wrote."
        )
    options = dict(data["policy_kwargs"])
    if issubclass(data["policy_class"], ActorCriticPolicy):
        options["use_sde"] = data["use_sde"]
    schedule = [] if "n_delta" in data else [lambda progress: 0.0]  # ARS's networks take none
    spaces = data["observation_space"], data["action_space"]
    with isolated(0):  # building a network draws its first weights
        network = data["policy_class"](*spaces, *schedule, **options)
    network.load_state_dict(weights["policy"])
    return network, data


def saw_normalised(attributes: Mapping[str, Any]) -> bool:
    """Tell from a model's attributes whether `VecNormalize` changed what it was trained on.

    A `.zip` does not record the wrapper, but it does hold the last observations.
    """
    if attributes.get("_last_original_obs") is None:
        return False
    if attributes.get("_last_obs") is None:
        return "buffer_size" not in attributes  # off-policy models keep an original in any case
    return saw_changed(attributes)


def saw_changed(attributes: Mapping[str, Any]) -> bool:
    """Tell whether a model's last observations are ones that no quantum bandit gives."""
    last = attributes.get("_last_obs")
    if not isinstance(last, np.ndarray):
        return False
    # A true observation begins with the last action: a unit ket, or binary digits as ±1.
    # The first has zeros there and for the reward, and all its time left.
    space = attributes["action_space"]
    size = space.shape[0] if space.shape else max(1, (int(space.n) - 1).bit_length())
    squares = np.square(last[:, :size]).sum(axis=1)
    is_action = np.isclose(squares, 1 if space.shape else size, rtol=1e-6)
    is_first = (squares == 0) & (last[:, size : size + 2] == [0, 1]).all(axis=1)
    return not ((is_action | is_first).all() and np.abs(last).max() <= 1)


def find_statistics(name: str, path: Path | None) -> Path:
    """Return the `VecNormalize` pickle beside a model, under any of its customary names."""
    if path is not None:
        stem = path.name.removesuffix(".zip")
        checkpoint = re.sub(r"(_\d+_steps)?$", r"_vecnormalize\1", stem, count=1)
        names = [checkpoint, f"{stem}_vec_normalize", stem, f"{stem}/vecnormalize"]
        # The RL Zoo keeps them in one subfolder, for its best model and its checkpoints too.
        if len(in_zoo := list(path.parent.glob("*/args.yml"))) == 1:
            names.append(f"{in_zoo[0].parent.name}/vecnormalize")
        for candidate in [*names, "vecnormalize", "vec_normalize"]:
            if (found := path.parent / f"{candidate}.pkl").is_file():
                return found
    beside = f", or save them as {path.parent / checkpoint}.pkl" if path else ""
    raise InputError(
        f"{name} was trained with VecNormalize, and would play badly without its statistics. "
        f"Pass Policy.from_model(model, vec_normalize=...){beside}."
    )


def load_statistics(source: Any) -> Any:
    """Return a `VecNormalize`, given one or the path of its pickle."""
    statistics = source
    if isinstance(source, str | os.PathLike):
        try:
            statistics = pickle.loads(Path(source).expanduser().read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            raise InputError(
                f"Cannot read {source} ({error}). Pass the file that VecNormalize.save() wrote."
            ) from None
    if not hasattr(statistics, "normalize_obs"):
        raise InputError(
            f"Expected a VecNormalize or the file that its save() wrote, not {source}."
        )
    return statistics


def files_of_model(path: Path) -> dict[str, bytes]:
    """Return a saved model, and the `VecNormalize` beside it if it has one."""
    if not path.is_file():
        raise InputError(f"There is no saved model at {path}. Check the path.")
    files = [path]
    with contextlib.suppress(InputError):
        files.append(find_statistics(path.name, path))
    return {file.relative_to(path.parent).as_posix(): file.read_bytes() for file in files}
