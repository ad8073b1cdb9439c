"""One training process on each node of a SLURM job, and how they find each other.

Each worker reserves a free port and prints it. The launcher, which reads all their output through
`srun`, answers on their standard input with everyone's address.
"""

import json
import os
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from pairsight.errors import UserError

SUBMITTED = "PAIRSIGHT_SUBMITTED"
"""Set, to its `--gpus` if any, in a job that Snakemake submitted; not in a user's allocation."""
GREETING = "pairsight-worker"


def submitted() -> bool:
    return SUBMITTED in os.environ and "SLURM_JOB_ID" in os.environ


def worker_index() -> int:
    return int(os.environ["SLURM_PROCID"])


def _address(node: str) -> str:
    """A node's name in SLURM need not be a host name."""
    query = ["sinfo", "--all", "--noheader", "--Node", f"--nodes={node}", "--format=%o"]
    return (subprocess.run(query, capture_output=True, text=True).stdout.split() or [node])[0]


def run_workers(command: Sequence[str], nodes: int, threads: int) -> None:
    """Run `command`, which must call `join_workers`, once on each node of this job."""
    srun = [
        *("srun", f"--nodes={nodes}", f"--ntasks={nodes}", "--ntasks-per-node=1"),
        # The others would wait for ever for a worker that has failed.
        *(f"--cpus-per-task={threads}", "--kill-on-bad-exit=1"),
    ]
    addresses: dict[int, str] = {}
    pipe = subprocess.PIPE
    with subprocess.Popen([*srun, *command], stdin=pipe, stdout=pipe, text=True) as step:
        assert step.stdin and step.stdout
        for line in step.stdout:
            if not line.startswith(GREETING):
                print(line, end="", flush=True)
                continue
            _, index, node, port = line.split()
            addresses[int(index)] = f"{_address(node)}:{port}"
            if len(addresses) == nodes:
                with suppress(BrokenPipeError), step.stdin:
                    print(*(addresses[index] for index in range(nodes)), file=step.stdin)
    if step.returncode:
        raise UserError(
            f"The {nodes} workers stopped early (srun's status is {step.returncode}). The cause is "
            "above, or in the job's log in .snakemake/slurm_logs. A rerun carries on."
        )


@contextmanager
def reserved_port() -> Iterator[int]:
    """A port that the system gives to no one else, though TensorFlow can still listen on it."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("", 0))
        yield holder.getsockname()[1]


def name_workers(addresses: Sequence[str], index: int) -> None:
    """Describe the cluster to TensorFlow."""
    cluster = {"cluster": {"worker": list(addresses)}, "task": {"type": "worker", "index": index}}
    os.environ["TF_CONFIG"] = json.dumps(cluster)
    # gRPC would send the workers' traffic through the site's web proxy.
    os.environ["no_grpc_proxy"] = ",".join(a.rpartition(":")[0] for a in addresses)  # noqa: SIM112


@contextmanager
def join_workers() -> Iterator[None]:
    with reserved_port() as port:
        print(GREETING, worker_index(), os.environ["SLURMD_NODENAME"], port, flush=True)
        addresses = sys.stdin.readline().split()
        if not addresses:
            raise UserError("The job ended before all its workers had started. Run it again.")
        name_workers(addresses, worker_index())
        yield
