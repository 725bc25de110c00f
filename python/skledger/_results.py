"""What the methods of a ledger return. `json` has the whole value, with the keys that have no attribute."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .errors import SkledgerError


@dataclass(frozen=True)
class Item:
    """A file, a folder or a link, by its path in its root."""

    path: str
    kind: str
    """`file`, `dir` or `link`."""
    sha256: str | None
    mode: int | None
    target: str | None


@dataclass(frozen=True)
class Entry:
    """One recorded change."""

    id: str
    time: datetime | None
    """`None` for an imported entry whose time cannot be read."""
    actor: str
    action: str
    root: str
    skill: str
    batch: str
    agent: str | None
    session: str | None
    tool: str | None
    message: str | None
    uncertain: bool
    """Whether the change may be someone else's."""
    before: tuple[Item, ...] = field(repr=False)
    after: tuple[Item, ...] = field(repr=False)
    json: dict[str, Any] = field(repr=False, compare=False)


@dataclass(frozen=True)
class Patch:
    """How one path differs. `patch` is a unified diff."""

    root: str
    skill: str
    path: str
    before: Item | None
    after: Item | None
    patch: str


@dataclass(frozen=True)
class Session:
    """An agent's session that has changed something. `entries` and `uncertain` are counts."""

    id: str
    agent: str | None
    actor: str
    started: datetime | None
    ended: datetime | None
    entries: int
    uncertain: int
    skills: tuple[str, ...]


@dataclass(frozen=True)
class Step:
    """What an undo does to one path, such as `restore`, `remove`, `merge` or `conflict`."""

    root: str
    path: str
    decision: str
    reason: str | None
    before: Item | None
    after: Item | None


@dataclass(frozen=True)
class Omission:
    """A path that is left other than it was asked for. It has `failed` unless leaving it was asked for too."""

    root: str
    path: str
    reason: str
    failed: bool


@dataclass(frozen=True)
class Recorded:
    """What a scan has found."""

    entries: tuple[Entry, ...]
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class Change:
    """An undo or a restore. `entries` are any changes that were found unrecorded, and then its own."""

    entries: tuple[Entry, ...]
    steps: tuple[Step, ...]
    left: tuple[Omission, ...]
    warnings: tuple[str, ...]
    json: dict[str, Any] = field(repr=False, compare=False)


@dataclass(frozen=True)
class Plan:
    """What an undo or a restore would do now. None of it has been done."""

    steps: tuple[Step, ...]
    left: tuple[Omission, ...]
    warnings: tuple[str, ...]
    json: dict[str, Any] = field(repr=False, compare=False)
    _carry_out: Callable[[], Change] = field(repr=False, compare=False)

    @property
    def conflicts(self) -> tuple[Step, ...]:
        """One of them refuses the whole plan."""
        return tuple(step for step in self.steps if step.decision == "conflict")

    def carry_out(self) -> Change:
        """Does exactly this, or raises `StalePlanError` if the files have changed since."""
        return self._carry_out()


@dataclass(frozen=True)
class Synced:
    """What a sync has copied. `entries` and `blobs` are counts."""

    host: str
    entries: int
    blobs: int
    kept_local: tuple[str, ...]
    """The files that were not uploaded, since they are named like secrets."""
    warnings: tuple[str, ...]
    json: dict[str, Any] = field(repr=False, compare=False)


@dataclass
class Attribution:
    """The changes of a `with` block. It is filled in when the block ends."""

    entries: tuple[Entry, ...] = ()
    warnings: tuple[str, ...] = ()
    failure: SkledgerError | None = None
    """Why not all of them were recorded. A later scan finds the rest, without the name."""
