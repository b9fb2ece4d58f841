"""Progress bars, on standard error."""

from typing import Any

from tqdm.auto import tqdm


def progress_bar(progress: bool | None, *args: Any, **style: Any) -> tqdm:
    """Return a `tqdm` that vanishes when done. With `progress=None` it shows on a terminal only."""
    return tqdm(*args, leave=False, disable=None if progress is None else not progress, **style)
