"""Fresh processes, for devices and kills. They fork from one that has only imported TensorFlow."""

import ctypes
import fcntl
import functools
import gc
import multiprocessing
import os
import pickle
import socket
import struct
import subprocess
import tempfile
import traceback
from contextlib import ExitStack
from multiprocessing.connection import wait
from pathlib import Path

import pytest

from pairsight.training.cluster import name_workers, reserved_port

NEW_MOUNTS, NEW_USERS, NEW_NETWORK = 0x20000, 0x10000000, 0x40000000
SET_INTERFACE_FLAGS, INTERFACE_UP = 0x8914, 1
PATIENCE_SECONDS = 300

on_return = []
"""What a worker calls between its function's return and its exit."""

server = multiprocessing.get_context("forkserver")
server.set_forkserver_preload(
    ["pairsight.training.setup", "pairsight.training.loop", "pandas", "sklearn.metrics", "pytest"]
)


def _call(file, function, arguments, keywords):
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    gc.disable()  # a collection would copy every page of the parent
    try:
        result = function(*arguments, **keywords)
    except Exception:
        result = ChildProcessError(traceback.format_exc())
    file.write_bytes(pickle.dumps(result))


def _results(context, calls):
    """Each call's value, or else its process's exit code. One that dies takes the rest along."""
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, str(index)) for index in range(len(calls))]
        children = [
            context.Process(target=_call, args=(file, *call))
            for file, call in zip(files, calls, strict=True)
        ]
        try:
            for child in children:
                child.start()
            while running := [child.sentinel for child in children if child.is_alive()]:
                if any(child.exitcode for child in children):
                    break
                assert wait(running, PATIENCE_SECONDS), "a process hangs"
        finally:
            for child in children:
                child.kill()
                child.join()
        results = [
            child.exitcode or pickle.loads(file.read_bytes())
            for file, child in zip(files, children, strict=True)
        ]
    for result in results:
        if isinstance(result, ChildProcessError):
            raise result
    return results


def in_process(function, *arguments, **keywords):
    return _results(server, [(function, arguments, keywords)])[0]


@functools.cache
def can_unshare(*command):
    try:
        return subprocess.run(["unshare", "-r", *command], capture_output=True).returncode == 0
    except OSError:
        return False


def unshare(flags):
    user, group = os.getuid(), os.getgid()
    if ctypes.CDLL(None, use_errno=True).unshare(NEW_USERS | flags):
        raise OSError(ctypes.get_errno(), "unshare failed")
    for name, text in (
        ("setgroups", "deny"),
        ("uid_map", f"0 {user} 1"),
        ("gid_map", f"0 {group} 1"),
    ):
        Path("/proc/self", name).write_text(text)


def _worker(addresses, index, function, arguments, keywords):
    name_workers(addresses, index)
    result = function(*arguments, **keywords)
    for action in on_return:
        action()
    return result


def _two_workers(*call):
    unshare(NEW_NETWORK)
    with socket.socket() as handle:
        fcntl.ioctl(handle, SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", INTERFACE_UP))
    with ExitStack() as ports:
        addresses = [f"127.0.0.1:{ports.enter_context(reserved_port())}" for _ in range(2)]
        calls = [(_worker, (addresses, index, *call), {}) for index in range(2)]
        return _results(multiprocessing.get_context("fork"), calls)


def on_two_workers(function, *arguments, **keywords):
    """TensorFlow's workers listen on every interface, so they get a network of their own."""
    if not can_unshare("--net", "true"):
        pytest.skip("two workers need a network namespace, which this machine does not allow")
    return in_process(_two_workers, function, arguments, keywords)
