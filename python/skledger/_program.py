"""Finds the `skledger` program that came with this package, and runs it."""

from __future__ import annotations

import importlib.metadata
import json
import logging
import os
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from .errors import ProgramError

_LOG = logging.getLogger("skledger")


def own_program() -> Path:
    """It never takes one from `PATH`, which may be of another release."""
    try:
        files = importlib.metadata.files("skledger") or []
    except importlib.metadata.PackageNotFoundError:
        files = []
    places = [Path(file.locate()) for file in files if file.name == "skledger"]
    # `pip install --target` puts it here, and lists it elsewhere.
    places.insert(0, Path(__file__).parent.parent / "bin" / "skledger")
    for place in places:
        if place.is_file():
            return Path(os.path.normpath(place))
    raise ProgramError("the skledger program of this package is gone", "install the package again")


@dataclass(frozen=True)
class Answer:
    """What one run has printed."""

    json: Any
    has_failed: bool
    warnings: tuple[str, ...]
    errors: tuple[str, ...]


def _lines_after(label: str, stderr: str) -> tuple[str, ...]:
    return tuple(line[len(label) :] for line in stderr.split("\n") if line.startswith(label))


@dataclass(frozen=True)
class Program:
    """The program, with the store and the environment that it is to use."""

    path: Path
    store: Path | None
    environment: Mapping[str, str] | None

    def start(self, arguments: Sequence[str]) -> Run:
        """In a session of its own, a Ctrl-C for the caller does not stop it halfway."""
        store = [] if self.store is None else [f"--store={self.store}"]
        # A pipe that nobody reads meanwhile would fill up with warnings, and stop the program with the store locked.
        stderr = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            process = subprocess.Popen(
                [str(self.path), *store, "--json", *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                env=self.environment,
                start_new_session=True,
            )
        except OSError as cause:
            stderr.close()
            raise ProgramError(f"could not run {self.path}: {cause.strerror}") from cause
        return Run(process, stderr)

    def run(self, arguments: Sequence[str]) -> Answer:
        return self.start(arguments).answer()


@dataclass(frozen=True)
class Run:
    """The program while it runs."""

    process: subprocess.Popen[bytes]
    stderr: IO[bytes]

    def first_byte(self) -> bytes:
        """It reads past the buffer of `process.stdout`, which would keep any more from `finish`."""
        return b"" if self.process.stdout is None else os.read(self.process.stdout.fileno(), 1)

    def finish(self, last_input: bytes | None = None) -> tuple[bytes, str]:
        """Waits for its end, and returns its stdout and its stderr."""
        with self.stderr:
            stdout, _ = self.process.communicate(last_input)
            self.stderr.seek(0)
            return stdout, self.stderr.read().decode(errors="replace")

    def answer(self, last_input: bytes | None = None) -> Answer:
        """Waits for its end, and logs its warnings."""
        stdout, stderr = self.finish(last_input)
        warnings = _lines_after("warning: ", stderr)
        for warning in warnings:
            _LOG.warning("%s", warning)
        try:
            value = json.loads(stdout)
        except ValueError as cause:
            problem = f"skledger ended with status {self.process.returncode} and no answer: {stderr.strip()}"
            raise ProgramError(problem) from cause
        return Answer(value, self.process.returncode != 0, warnings, _lines_after("error: ", stderr))
