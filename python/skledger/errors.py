"""One exception for each error code. A code that a later release adds is a plain `SkledgerError`."""

from __future__ import annotations

from collections.abc import Sequence

from ._results import Change, Recorded, Synced


class SkledgerError(Exception):
    """Any failure. Match on the class or on `code`, since the texts may change."""

    code: str = ""

    def __init__(
        self,
        message: str,
        hint: str | None = None,
        candidates: Sequence[str] = (),
        result: Change | Recorded | Synced | None = None,
    ) -> None:
        super().__init__(message)
        self.hint = hint
        """The next step, in terms of the command line."""
        self.candidates = tuple(candidates)
        """The names that may have been meant."""
        self.result = result
        """What was done or planned all the same."""


class NoStoreError(SkledgerError):
    """There is no store, or its config is missing."""

    code = "no_store"


class NoRemoteError(SkledgerError):
    """No remote is set."""

    code = "no_remote"


class NotFoundError(SkledgerError):
    """Nothing has that name. See `candidates`."""

    code = "not_found"


class AmbiguousError(SkledgerError):
    """Several things have that name. See `candidates`."""

    code = "ambiguous"


class ConflictError(SkledgerError):
    """The plan has a conflict, such as a later change, and nothing was changed. `result` has the steps."""

    code = "conflict"
    result: Change | None


class StalePlanError(SkledgerError):
    """Something changed after the plan was made."""

    code = "stale_plan"


class ChangedError(SkledgerError):
    """A file or the log changed while it was in use. Try again."""

    code = "changed"


class IncompleteError(SkledgerError):
    """Part of the work was done. `result` has that part, where there is one."""

    code = "incomplete"


class NeedsConsentError(SkledgerError):
    """There was a question, and nobody to ask."""

    code = "needs_consent"


class CancelledError(SkledgerError):
    """The answer to a question was no."""

    code = "cancelled"


class LockedError(SkledgerError):
    """A lock forbids the change, or another process held the store for too long."""

    code = "locked"


class OfflineError(SkledgerError):
    """The bucket cannot be reached."""

    code = "offline"


class DeniedError(SkledgerError):
    """The file system or the bucket refused access."""

    code = "denied"


class DiskFullError(SkledgerError):
    """A disk or a quota is full."""

    code = "disk_full"


class StorageError(SkledgerError):
    """Reading or writing failed for another reason."""

    code = "storage"


class DamagedError(SkledgerError):
    """The log, a stream or a blob is not whole."""

    code = "damaged"


class RedactedError(SkledgerError):
    """The content was erased on purpose."""

    code = "redacted"


class UntrustedError(SkledgerError):
    """A release is withdrawn, has changed, or lacks a signature."""

    code = "untrusted"


class DisabledError(SkledgerError):
    """Recording is turned off."""

    code = "disabled"


class NewerFormatError(SkledgerError):
    """A later release wrote the store or the bucket."""

    code = "newer_format"


class BlockedError(SkledgerError):
    """The skill is blocked."""

    code = "blocked"


class UnapprovedError(SkledgerError):
    """The skill is not approved as it is."""

    code = "unapproved"


class CheckNeededError(SkledgerError):
    """This version has not passed a check."""

    code = "check_needed"


class UsageError(SkledgerError):
    """The arguments are wrong."""

    code = "usage"


class InvalidError(SkledgerError):
    """An input or a setting cannot be right."""

    code = "invalid"


class ProgramError(SkledgerError):
    """The `skledger` program could not be run, or gave no answer."""

    code = "program"
