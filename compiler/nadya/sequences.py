"""Where two long texts or lists differ."""

from collections.abc import Sequence

_STRIDES = (1 << 14, 1 << 9, 1 << 4, 1)


def common_ends(old: Sequence[object], new: Sequence[object]) -> tuple[int, int]:
    """The lengths of the longest common prefix, and of the longest common suffix that does not overlap it."""
    shorter = min(len(old), len(new))
    prefix = suffix = 0
    for size in _STRIDES:
        while prefix + size <= shorter and old[prefix : prefix + size] == new[prefix : prefix + size]:
            prefix += size
    for size in _STRIDES:
        while (
            prefix + suffix + size <= shorter
            and old[-suffix - size : len(old) - suffix] == new[-suffix - size : len(new) - suffix]
        ):
            suffix += size
    return prefix, suffix
