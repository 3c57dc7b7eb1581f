from collections.abc import Callable
from functools import _lru_cache_wrapper, lru_cache
from typing import Any, TypeVar
from weakref import WeakMethod

Value = TypeVar("Value")


def remembered(method: Callable[..., Value], most: int | None) -> "_lru_cache_wrapper[Value]":
    """A bound method with a cache that its object can hold without a cycle, so its frames are freed with it."""
    weak: Callable[[], Any] = WeakMethod(method)
    return lru_cache(most)(lambda *arguments: weak()(*arguments))
