"""Keeps glibc's heap from holding on to its peaks. Other C libraries are left as they are."""

import ctypes
import platform

_M_ARENA_MAX = -8  # from glibc's malloc.h
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def share_arenas() -> None:
    """glibc gives up to eight threads per core an arena each, and each arena keeps its own peak."""
    if _GLIBC:
        _GLIBC.mallopt(_M_ARENA_MAX, 1)


def release_free_pages() -> None:
    """By itself, glibc gives back only those at the end of the heap."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)
