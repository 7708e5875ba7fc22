"""What a worker keeps of the modules that it serves."""

import shutil
import weakref

from parpm.shards.text.listing import Listing
from parpm.shards.workspace import Workspace, kept_while_in_use

load_listing = kept_while_in_use(lambda workspace: Listing.load(workspace.text))


def workspace_in(folder):
    folder.mkdir()
    Listing.scan(b"@a = global i8 0\n").save(Workspace(folder).text)
    return Workspace(folder)


def test_modules_that_take_turns_are_read_once_and_dropped_when_done(tmp_path):
    workspaces = [workspace_in(tmp_path / str(number)) for number in range(5)]
    first_reads = [weakref.ref(load_listing(workspace)) for workspace in workspaces]
    assert [load_listing(workspace) for workspace in workspaces] == [read() for read in first_reads]

    shutil.rmtree(workspaces[0].folder)
    load_listing(workspace_in(tmp_path / "next"))
    assert [read() is None for read in first_reads] == [True, False, False, False, False]
