"""Show an episode as text, as an image or in a window."""

from typing import Any

from qbandit_gym.checks import one_of

METADATA: dict[str, Any] = {"render_modes": ["ansi", "rgb_array", "human"], "render_fps": 30}


def checked_render_mode(mode: str | None) -> str | None:
    return None if mode is None else one_of("render_mode", mode, METADATA["render_modes"])
