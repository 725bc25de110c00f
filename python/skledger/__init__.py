"""An audit ledger with exact undo for AI agents' skills.

`open` gives a `Ledger`. Each of its methods runs the `skledger` program of this wheel, and reads its JSON.
"""

from . import errors
from ._ledger import Actor, Ledger, open
from ._results import Attribution, Change, Entry, Item, Omission, Patch, Plan, Recorded, Session, Step, Synced
from .errors import SkledgerError

__all__ = [
    "Actor",
    "Attribution",
    "Change",
    "Entry",
    "Item",
    "Ledger",
    "Omission",
    "Patch",
    "Plan",
    "Recorded",
    "Session",
    "SkledgerError",
    "Step",
    "Synced",
    "errors",
    "open",
]
