"""`from agents import UCB` is the same as `from qbandit_agents import UCB`."""

import pkgutil

from qbandit_agents import *  # noqa: F403
from qbandit_agents import __all__ as __all__

# Keeps `import agents.mine` working for a user's own `agents/` folder that has no __init__.py.
__path__ = pkgutil.extend_path([], __name__)
