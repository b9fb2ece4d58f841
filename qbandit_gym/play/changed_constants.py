"""Constants in a user's files that the running program has changed.

Other processes import those files afresh, and would play with the values written there.
"""

import ast
import collections
import numbers
import sys
from collections.abc import Iterable, Iterator
from enum import Enum
from typing import Any

from qbandit_gym.play.source_files import file_of, is_users


def changed_constants(modules: Iterable[str]) -> Iterator[str]:
    """Describe each constant of a module or its classes that is not what its file says."""
    for name in modules:
        path = file_of(name) if name in sys.modules and is_users(name) else None
        if path and path.suffix == ".py":
            tree = ast.parse(path.read_bytes(), path)
            for full_name, written, value in _changes(tree, sys.modules[name], name, _moving(tree)):
                yield f"{full_name} is {value!r}, but {written!r} in {path}"


def _moving(tree: ast.Module) -> set[str]:
    """Return the names that the file itself may change, such as counters."""
    names: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Global):
            names.update(node.names)
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            names.add(node.attr)
    return names


def _changes(scope: Any, owner: Any, prefix: str, moving: set[str]) -> Iterator[tuple[Any, ...]]:
    stores = collections.Counter(_stores(scope.body))
    for node in scope.body:
        if isinstance(node, ast.ClassDef) and isinstance(vars(owner).get(node.name), type):
            yield from _changes(node, vars(owner)[node.name], f"{prefix}.{node.name}", moving)
        elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            name = getattr(target, "id", "")
            if stores[name] != 1 or name in moving or name not in vars(owner):
                continue
            try:
                written, value = ast.literal_eval(node.value), vars(owner)[name]
            except (ValueError, TypeError):
                continue
            if _is_plain(written) and _is_plain(value) and value != written:
                yield f"{prefix}.{name}", written, value


def _stores(nodes: Iterable[ast.AST]) -> Iterator[str]:
    """Yield each name that a scope binds, once for every place that does."""
    for node in nodes:
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id
        elif isinstance(node, ast.alias):
            yield node.asname or node.name
        elif not isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield from _stores(ast.iter_child_nodes(node))


def _is_plain(value: Any) -> bool:
    return value is None or (
        isinstance(value, numbers.Number | str) and not isinstance(value, Enum)
    )
