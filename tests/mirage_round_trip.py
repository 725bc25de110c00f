"""Loads a tar with the installed mirage-ai, saves it again, and checks that nothing was lost on the way."""

import asyncio
import inspect
import json
import sys
import tarfile

from mirage import Workspace


def state(path):
    with tarfile.open(path) as tar:

        def with_bytes(value):
            return tar.extractfile(value["__file"]).read() if set(value) == {"__file"} else value

        return json.load(tar.extractfile("manifest.json"), object_hook=with_bytes)


async def settled(value):
    return await value if inspect.isawaitable(value) else value


async def main(source, target):
    workspace = await settled(Workspace.load(source))
    # A workspace saves only the fingerprints of what it has read itself, so these show as its pins.
    pins = {path: revision for mount in workspace.mounts() for path, revision in mount.revisions.items()}
    await settled(workspace.snapshot(target))
    before, after = state(source), state(target)
    assert before["fingerprints"] and pins == {pin["path"]: pin["revision"] for pin in before["fingerprints"]}, pins
    assert before["cache"]["entries"] and after["cache"]["entries"] == before["cache"]["entries"]
    sessions = {session["session_id"]: session for session in after["sessions"]}
    for session in before["sessions"]:
        kept = sessions[session["session_id"]]
        assert kept["cwd"] == session["cwd"] and session["env"].items() <= kept["env"].items(), kept


asyncio.run(main(*sys.argv[1:]))
