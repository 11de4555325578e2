"""Composable Kernel's own instances. Nothing else in Tilewright needs CK."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tilewright import paths

if TYPE_CHECKING:
    from tilewright.model.family import Family
    from tilewright.space.selection import Selection


def is_ck(family: Family) -> bool:
    return family.files[0].parent == paths.FAMILIES / "ck"


def holds_ck(selection: Selection) -> bool:
    return any(map(is_ck, selection.families()))
