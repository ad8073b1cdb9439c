"""Imports the libraries once, then forks for each command until its standard input closes."""

import atexit
import gc
import importlib
import os
import pickle
import runpy
import select
import signal
import socket
import sys
import threading
import traceback

MODULES = """
    tensorflow keras pandas sklearn.metrics scipy.optimize scipy.sparse.csgraph
    snakemake.cli snakemake.workflow dvc.cli dvc.cli.parser dvc.repo dvc.api scmrepo.git
    pairsight.workflow.session pairsight.workflow.main pairsight.workflow.training
    pairsight.workflow.preparation pairsight.training.run pairsight.report.page
    pairsight.tasks.reid.task pairsight.tasks.reid.models.trained.network
"""


def run(caller):
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for number, file in enumerate(socket.recv_fds(caller, 1, 3)[1]):
        os.dup2(file, number)
        os.close(file)
    command, folder, environment = pickle.load(caller.makefile("rb"))
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    caller.sendall(b"%d\n" % os.getpid())
    status = 0
    try:
        if command[0] == "-m":
            sys.argv[:] = command[1:]
            runpy.run_module(command[1], run_name="__main__")
        else:
            sys.argv[:] = command
            runpy.run_path(command[0], run_name="__main__")
    except SystemExit as stop:
        status = stop.code or 0
        if not isinstance(status, int):
            print(status, file=sys.stderr)
            status = 1
    except BaseException:
        traceback.print_exc()
        status = 1
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    caller.sendall(b"%d\n" % status)


for module in MODULES.split():
    importlib.import_module(module)
gc.freeze()  # a collection in a child would copy every page
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
with socket.socket(socket.AF_UNIX) as listener:
    listener.bind(sys.argv[1])
    listener.listen()
    print("ready", flush=True)
    while listener in select.select([listener, 0], [], [])[0]:
        with listener.accept()[0] as caller:
            if not os.fork():
                try:
                    run(caller)
                finally:
                    os._exit(0)
os._exit(0)
