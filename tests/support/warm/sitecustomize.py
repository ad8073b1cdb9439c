"""Python imports this at start-up. It has the server run the command, and waits in its place."""

import os
import sys

command = sys.orig_argv[1:]
known = command and command[0].endswith(("/snakemake", "/dvc", "/workflow/launch.py"))
if "WARM_SERVER" in os.environ and (known or command[:2] == ["-m", "dvc"]):
    import pickle
    import signal
    import socket

    with socket.socket(socket.AF_UNIX) as server, server.makefile("rb") as answers:
        server.connect(os.environ["WARM_SERVER"])
        socket.send_fds(server, [b"."], [0, 1, 2])
        server.sendall(pickle.dumps((command, os.getcwd(), dict(os.environ))))
        child = int(answers.readline())
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1):
            signal.signal(number, lambda number, _: os.kill(child, number))
        os._exit(int(answers.readline() or 1))
