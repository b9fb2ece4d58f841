"""Pictures of a scene. Axes are drawn when their limits change; a frame repaints only the data."""

import itertools
import math
import time
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from qbandit_gym.envs.rendering import METADATA
from qbandit_gym.envs.rendering.scenes import ArmsScene, BlochScene, KetScene, Scene, WeightsScene

WIDTH, HEIGHT, _DPI = 896, 416, 100  # multiples of 16, which video encoders like
_SIZE = (WIDTH / _DPI, HEIGHT / _DPI)
_PLAYED, _HIDDEN, _FAINT = "#0072b2", "#d55e00", "#c8c8c8"
_STYLE = ["default", {"font.size": 9, "axes.spines.top": False, "axes.spines.right": False}]
_LEFT_PANEL, _RIGHT_PANEL = (0.08, 0.25, 0.4, 0.56), (0.67, 0.25, 0.3, 0.56)


def _ceiling(value: float, least: float) -> float:
    """Return a limit for an axis: 1, 2 or 5 times a power of ten, so that it seldom changes."""
    value = max(value, least)
    decade = 10.0 ** math.floor(math.log10(value))
    return next(step * decade for step in (1, 2, 5, 10) if step * decade >= value)


class _Columns:
    """Bars for what was played, and diamonds for what is hidden."""

    def __init__(self, figure: Figure, scene: Any, bars: str, diamonds: str) -> None:
        self.axes = figure.add_axes(_LEFT_PANEL, xlim=(-0.6, len(scene.labels) - 0.4))
        self._hidden_axes = self._axes_for_diamonds()
        self._bars = self.axes.stairs([0], [0, 1], fill=True, color=_PLAYED, label=bars)
        (self._diamonds,) = self._hidden_axes.plot(
            [], [], "D", color=_HIDDEN, markeredgecolor="white", clip_on=False, label=diamonds
        )
        self._edges = (np.arange(len(scene.labels))[:, None] + [-0.4, 0.4]).ravel()
        self.moving = [self._bars, self._diamonds]
        _legend(figure, self.moving)

    def _axes_for_diamonds(self) -> Axes:
        return self.axes

    def _show(self, scene: Any, heights: np.ndarray, diamonds: np.ndarray, top: float) -> None:
        with_gaps = np.column_stack([heights, 0 * heights]).ravel()[:-1]
        self._bars.set_data(with_gaps, self._edges)
        self._diamonds.set_data(np.arange(len(diamonds)), diamonds)
        self.layout = (top, scene.labels)

    def lay_out(self) -> None:
        top, labels = self.layout
        longest = max(map(len, labels))
        self.axes.set_ylim(0, top)
        self.axes.set_xticks(
            range(len(labels)),
            [label if len(label) < 14 else f"{label[:6]}…{label[-6:]}" for label in labels],
            rotation=90 if (longest + 1) * len(labels) > 60 else 0,
            fontsize=8 if longest < 10 else 6.5,
        )


class _Arms(_Columns):
    def __init__(self, figure: Figure, scene: ArmsScene) -> None:
        super().__init__(figure, scene, "pulls", "top mean" if scene.is_grouped else "mean")
        ranked = f"{scene.problem.arms.n_arms:,} arms, ranked by mean"
        self.axes.set(xlabel=ranked if scene.is_grouped else "arm", ylabel="pulls")
        self.axes.yaxis.set_major_locator(MaxNLocator(5))
        low, high = scene.problem.arms.reward_range
        if low < high:
            self._hidden_axes.set_ylim(low, high)
        else:
            self._hidden_axes.set_ylim(low - (abs(low) or 1), high + (abs(high) or 1))

    def _axes_for_diamonds(self) -> Axes:
        axes: Any = self.axes.twinx()
        axes.set_ylabel("mean reward", color=_HIDDEN)
        axes.spines.right.set_visible(True)
        return axes

    def update(self, scene: ArmsScene) -> None:
        self._show(scene, scene.pulls, scene.means, _ceiling(scene.pulls.max(), 10))


class _Weights(_Columns):
    def __init__(self, figure: Figure, scene: WeightsScene) -> None:
        super().__init__(figure, scene, "last action", "best action")
        dim, shown = scene.problem.dim, len(scene.labels)
        which = f" (the best action's heaviest {shown} of {dim:,})" if shown < dim else ""
        self.axes.set(xlabel=f"basis state{which}", ylabel="|amplitude|²")

    def update(self, scene: WeightsScene) -> None:
        top = min(_ceiling(2 * scene.best_weights.max(), 0), 1.0)
        self._show(scene, scene.weights, scene.best_weights, top)


class _Sphere:
    """The Bloch sphere in parallel projection. What lies on the far side is drawn fainter."""

    layout = None

    def __init__(self, figure: Figure, scene: BlochScene) -> None:
        turn, tilt = math.radians(25), math.radians(18)
        right = np.array([-math.sin(turn), math.cos(turn), 0])
        near = np.array([math.cos(turn), math.sin(turn), math.tan(tilt)]) * math.cos(tilt)
        self._camera = np.array([right, np.cross(near, right), near])
        axes = figure.add_axes((0.03, 0.0, 0.5, 0.85), xlim=(-1.3, 1.3), ylim=(-1.2, 1.2), aspect=1)
        axes.set_axis_off()
        angles = np.linspace(0, 2 * math.pi, 121)
        circle = np.array([np.cos(angles), np.sin(angles), 0 * angles])
        axes.plot(*circle[:2], color="gray", linewidth=1)
        for axis, name in enumerate("xyz"):
            x, y, depth = self._camera @ np.roll(circle, axis, axis=0)
            axes.plot(x, y, ":", x, np.where(depth >= 0, y, np.nan), color=_FAINT, linewidth=0.8)
            tip = self._camera[:2, axis]
            axes.plot(*np.outer(tip, [-1, 1]), color=_FAINT, linewidth=0.8)
            x, y = tip * (1 + 0.15 / np.hypot(*tip))
            axes.text(x, y, name, ha="center", va="center")
        self._far, self._near = (
            axes.plot([], [], ".", color=_PLAYED, alpha=alpha)[0] for alpha in (0.15, 0.5)
        )
        (self._path,) = axes.plot([], [], color=_HIDDEN, alpha=0.4, linewidth=0.8)
        self._hidden, self._last = (
            axes.plot([], [], f"-{marker}", color=color, markevery=[1], label=label)[0]
            for marker, color, label in (
                ("D", _HIDDEN, "hidden state"),
                ("o", _PLAYED, "last action"),
            )
        )
        self.moving = [self._path, self._far, self._near, self._hidden, self._last]
        _legend(figure, [self._last, self._hidden])

    def update(self, scene: BlochScene) -> None:
        points = self._camera @ np.reshape(scene.trail, (-1, 3)).T
        self._far.set_data(points[:2, points[2] < 0])
        self._near.set_data(points[:2, points[2] >= 0])
        self._path.set_data(self._camera[:2] @ np.reshape(scene.path, (-1, 3)).T)
        self._point(self._hidden, scene.hidden)
        self._point(self._last, scene.trail[-1] if scene.trail else np.full(3, np.nan))

    def lay_out(self) -> None:
        pass

    def _point(self, line: Any, vector: np.ndarray) -> None:
        x, y, depth = self._camera @ vector
        line.set(data=([0, x], [0, y]), linestyle="--" if depth < 0 else "-")
        line.set_markerfacecolor("white" if depth < 0 else line.get_color())


def _legend(figure: Figure, handles: list[Any]) -> None:
    figure.legend(
        handles=handles, loc="center", bbox_to_anchor=(0.28, 0.875), ncols=2, frameon=False
    )


_PANELS: dict[type, Any] = {ArmsScene: _Arms, BlochScene: _Sphere, WeightsScene: _Weights}


class Painter:
    """A figure for the scenes of one task, away from pyplot and from the user's style."""

    def __init__(self, scene: Scene) -> None:
        with matplotlib.style.context(_STYLE):  # type: ignore[arg-type]
            figure = Figure(_SIZE, _DPI)
            self._canvas: Any = FigureCanvasAgg(figure)
            self._panel = _PANELS[type(scene)](figure, scene)
            self._axes = figure.add_axes(_RIGHT_PANEL, xlabel="round", ylabel="regret")
            self._axes.locator_params(nbins=5)
            (self._curve,) = self._axes.plot([], [], "-ok", markevery=[-1], ms=4, clip_on=False)
            # Letters are most of a frame's cost, so the words that never change stand apart.
            figure.text(0.03, 0.94, scene.title, fontsize=11)
            self._progress = figure.text(0.67, 0.94, "", fontsize=11)
            self._comparison = figure.text(0.67, 0.865, "")
            if isinstance(scene, KetScene):
                figure.text(0.665, 0.865, "last action's mean:", ha="right")
        self._moving = [*self._panel.moving, self._curve, self._progress, self._comparison]
        for artist in self._moving:
            artist.set_animated(True)
        self._layout: Any = None

    def draw(self, scene: Scene) -> np.ndarray:
        """Return a fresh image of shape (HEIGHT, WIDTH, 3)."""
        problem = scene.problem
        self._panel.update(scene)
        self._curve.set_data(scene.curve)
        self._progress.set_text(scene.progress)
        self._comparison.set_text(scene.comparison if isinstance(scene, KetScene) else "")
        rounds = min(_ceiling(scene.played, 100), problem.horizon)
        regret = _ceiling(
            scene.regret, problem.arms.outcome_table.half_range * min(rounds, 100) / 10
        )
        if self._layout != (layout := (rounds, regret, self._panel.layout)):
            with matplotlib.style.context(_STYLE):  # type: ignore[arg-type]
                self._panel.lay_out()
                self._axes.set(xlim=(0, rounds), ylim=(0, regret))
                self._canvas.draw()
            self._layout = layout
            self._background = self._canvas.copy_from_bbox(self._canvas.figure.bbox)
        self._canvas.restore_region(self._background)
        for artist in self._moving:
            self._canvas.figure.draw_artist(artist)
        rgba = np.asarray(self._canvas.buffer_rgba())
        # Channel by channel is several times quicker than copying a slice of the last axis.
        return np.stack([rgba[..., channel] for channel in range(3)], axis=-1)


class Window:
    """A pyplot figure that shows frames. With no display it opens nothing and never waits."""

    _numbers = itertools.count(1)

    def __init__(self) -> None:
        from matplotlib import pyplot

        self._title = f"qbandit-gym {next(self._numbers)}"
        self._figure = pyplot.figure(self._title, figsize=_SIZE, dpi=_DPI, layout="none")
        axes = self._figure.add_axes((0, 0, 1, 1))
        axes.set_axis_off()
        self._image = axes.imshow(np.zeros((HEIGHT, WIDTH, 3), np.uint8))
        self._is_on_screen = self._figure.canvas.required_interactive_framework is not None
        self._shown_at = -math.inf
        if self._is_on_screen:
            self._figure.show()

    @property
    def is_open(self) -> bool:
        from matplotlib import pyplot

        return pyplot.fignum_exists(self._title)

    def show(self, frame: np.ndarray) -> None:
        self._image.set_data(frame)
        if self._is_on_screen:
            self._figure.canvas.draw()  # draw_idle would leave the last step unshown
            self._figure.canvas.flush_events()
            due = self._shown_at + 1 / METADATA["render_fps"]
            self._figure.canvas.start_event_loop(max(due - time.monotonic(), 1e-3))
            self._shown_at = time.monotonic()

    def close(self) -> None:
        from matplotlib import pyplot

        pyplot.close(self._figure)
