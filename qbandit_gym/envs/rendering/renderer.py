"""Show an episode as text, as an image or in a window."""

from typing import TYPE_CHECKING, Any

import numpy as np

from qbandit_gym.envs.episodes import Episodes
from qbandit_gym.envs.rendering.scenes import ArmsScene, BlochScene, KetScene, scene_of

if TYPE_CHECKING:
    from qbandit_gym.envs.rendering.figure import Painter, Window

_BAR_WIDTH = 30


class Renderer:
    """Draws one run of `episodes`."""

    def __init__(self, episodes: Episodes, run: int, mode: str) -> None:
        self._episodes, self._run, self._mode = episodes, run, mode
        self._episode = -1
        self.scene: Any = None
        self._painter: Painter | None = None
        self._window: Window | None = None

    def draw(self) -> str | np.ndarray | None:
        """Return text for `ansi` or a fresh RGB image for `rgb_array`; for `human`, show it."""
        episode = int(self._episodes.begun[self._run])
        is_new = episode != self._episode
        if is_new:
            self._episode, self.scene = episode, scene_of(self._episodes, self._run)
        self.scene.refresh()
        if self._mode == "ansi":
            return _as_text(self.scene)

        from qbandit_gym.envs.rendering.figure import Painter, Window

        self._painter = self._painter or Painter(self.scene)
        if self._mode == "rgb_array":
            return self._painter.draw(self.scene)
        # A window that was closed by hand stays closed for the rest of the episode.
        if self._window is None or (is_new and not self._window.is_open):
            self._window = Window()
        if self._window.is_open:
            self._window.show(self._painter.draw(self.scene))
        return None

    def close(self) -> None:
        if self._window is not None:
            self._window.close()
        self._painter = self._window = None


def _as_text(scene: Any) -> str:
    if isinstance(scene, ArmsScene):
        means = [
            f"{mean:.4g}{'*' if best else ' '}" for mean, best in zip(scene.means, scene.is_best)
        ]
        heads = ["rank", "top mean "] if scene.is_grouped else ["arm", "mean "]
        pulls = [f"{count:,}" for count in scene.pulls]
        lines = _table([*heads, "pulls"], [scene.labels, means, pulls], scene.pulls)
    elif isinstance(scene, BlochScene):
        vectors = [scene.hidden, *list(scene.trail)[-1:]]
        components = [[f"{value:+.3f}" for value in axis] for axis in zip(*vectors)]
        names = ["hidden state", "last action"][: len(vectors)]
        lines = _table(["Bloch vector", *"xyz"], [names, *components])
    else:
        weights = [[f"{w:.3g}" for w in ket] for ket in (scene.best_weights, scene.weights)]
        heads = ["basis state", "weight in best", "in last action"]
        lines = _table(heads, [scene.labels, *weights], scene.weights)
    if isinstance(scene, KetScene):
        lines.append(f"mean reward of the last action: {scene.comparison}")
    return "\n".join([f"{scene.title}: {scene.progress}", *lines, ""])


def _table(heads: list[str], columns: list[list[str]], bars: np.ndarray | None = None) -> list[str]:
    cells = [[head, *column] for head, column in zip(heads, columns)]
    widths = [max(map(len, column)) for column in cells]
    lines = ["  ".join(map(str.rjust, row, widths)) for row in zip(*cells)]
    if bars is not None and bars.any():
        for row, share in enumerate(bars / bars.max(), start=1):
            lines[row] += "  " + "#" * round(_BAR_WIDTH * share)
    return [line.rstrip() for line in lines]
