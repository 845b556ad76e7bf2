"""A forked child gets its parent's objects but none of its threads, so freeing a thread pool there waits for ever."""

import ctypes
import os
from typing import TypeVar
from weakref import WeakValueDictionary

_Owner = TypeVar("_Owner")
_owners: WeakValueDictionary[int, object] = WeakValueDictionary()


def keep_in_forks(owner: _Owner) -> _Owner:
    """A child that is forked while `owner` lives never frees it, nor what it holds. The parent does so as usual."""
    _owners[id(owner)] = owner
    return owner


def _keep_all() -> None:
    for owner in _owners.values():
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(owner))  # any ordinary reference is dropped at exit


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_keep_all)
