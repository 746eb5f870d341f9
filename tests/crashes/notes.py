"""A text that a guest keeps both in its memory and in a file, which it does not sync."""

import errno
import os

from support.api import unique


def write_note(sandbox):
    note = unique("note")
    sandbox.sh(f"echo {note} >/dev/shm/note; echo {note} >note")
    return note


def read_note(sandbox):
    in_memory, in_file = sandbox.sh("read a </dev/shm/note; read b <note; echo $a $b").split()
    assert in_memory == in_file
    return in_file


def data_of(disk):
    """The runs of a sparse file that are not holes."""
    with disk.open("rb", buffering=0) as file:
        end = 0
        while True:
            try:
                start = file.seek(end, os.SEEK_DATA)
            except OSError as error:
                assert error.errno == errno.ENXIO
                return
            end = file.seek(start, os.SEEK_HOLE)
            yield os.pread(file.fileno(), end - start, start)


def is_on_disk(disk, note):
    """It looks at the disk's bytes, which spares a boot."""
    return any(note.encode() in run for run in data_of(disk))
