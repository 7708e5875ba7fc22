"""The socket's folder, and the locks and the log beside the socket, all out of other users' reach."""

import fcntl
import os
import stat
from typing import BinaryIO

from parpm.daemon.address import check_length
from parpm.support.errors import ParpmError


def open_beside(socket_path: str, suffix: str) -> BinaryIO:
    """Open a file for appending, making it and the socket's folder if need be."""
    check_length(socket_path)
    path = socket_path + suffix
    try:
        _prepare_folder(os.path.dirname(path))
        descriptor = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    except OSError as error:
        raise ParpmError(f"cannot use {path}: {error.strerror}") from error
    if os.fstat(descriptor).st_uid != os.geteuid():
        os.close(descriptor)
        raise ParpmError(f"{path} belongs to another user; set PARPM_SOCKET to a path in a folder of your own")
    return open(descriptor, "a+b", buffering=0)


def try_lock(file: BinaryIO) -> bool:
    """The lock lasts until the file is closed or the process dies, however it dies."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _prepare_folder(folder: str) -> None:
    os.makedirs(folder, mode=0o700, exist_ok=True)
    found = os.stat(folder)
    others_can_replace_files = found.st_mode & (stat.S_IWGRP | stat.S_IWOTH) and not found.st_mode & stat.S_ISVTX
    if others_can_replace_files or not {found.st_uid, os.lstat(folder).st_uid} <= {0, os.geteuid()}:
        raise ParpmError(f"other users can change {folder}; set PARPM_SOCKET to a path in a private folder")
