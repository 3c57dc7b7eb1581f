from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar, cast
from weakref import WeakMethod

Method = TypeVar("Method", bound=Callable[..., Any])


def remembered(method: Method, most: int | None) -> Method:
    """A bound method with a cache that its object can hold without a cycle, so its frames are freed with it."""
    weak: Callable[[], Any] = WeakMethod(method)
    return cast(Method, lru_cache(most)(lambda *arguments: weak()(*arguments)))
