"""GPU leases, with made-up ids and real processes."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from importlib import metadata

import pytest
from packaging.requirements import Requirement
from support.engine import run_settings
from support.project import ROOT

from pairsight.errors import UserError
from pairsight.runtime import start_tensorflow
from pairsight.training.cluster import SUBMITTED
from pairsight.training.gpus import WrongGpus, check_usable, lease_gpus
from pairsight.workflow.resources import training_resources

HOLDER = """
import logging, os, sys
from pairsight.training.gpus import lease_gpus
logging.basicConfig(stream=sys.stdout, level="INFO", format="%(message)s")
with lease_gpus(int(sys.argv[1])):
    print(os.environ["CUDA_VISIBLE_DEVICES"], flush=True)
    sys.stdin.readline()
print("done", flush=True)
sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def four_gpus(monkeypatch, tmp_path):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,GPU-ab,MIG-a/1")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    for name in (SUBMITTED, "SLURM_JOB_ID", "SLURM_STEP_ID"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def hold():
    def start(count, **environment):
        command, pipe = [sys.executable, "-c", HOLDER, str(count)], subprocess.PIPE
        job = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, text=True, env=os.environ | environment
        )
        jobs.enter_context(job)
        jobs.callback(job.kill)
        return job

    with ExitStack() as jobs:
        yield start


def said(job):
    return job.stdout.readline().strip()


def test_jobs_get_disjoint_gpus_and_a_kill_frees_them(hold):
    first, second = hold(2), hold(1)
    ids = said(first).split(","), said(second).split(",")
    assert [len(ids[0]), len(ids[1]), len({*ids[0], *ids[1]})] == [2, 1, 3]
    third = hold(3)
    assert said(third) == "Waiting for 3 free GPU(s)."
    # A job that waits holds nothing, so a smaller one can use the last GPU.
    small = hold(1)
    assert {*ids[0], *ids[1], said(small)} == {"4", "5", "GPU-ab", "MIG-a/1"}
    small.stdin.close()
    first.kill()
    assert set(said(third).split(",")) == {"4", "5", "GPU-ab", "MIG-a/1"} - set(ids[1])


def test_a_gpu_is_free_only_once_its_process_has_gone(hold):
    first = hold(4)
    print(file=first.stdin, flush=True)
    assert (said(first), said(first)) == ("4,5,GPU-ab,MIG-a/1", "done")
    second = hold(1)
    assert said(second) == "Waiting for 1 free GPU(s)."
    first.stdin.close()
    assert said(second) == "4"


def test_a_machine_without_gpus_hears_nothing_of_them(monkeypatch, messages):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with lease_gpus(4) as ids:
        assert not ids and not messages.text


@pytest.mark.parametrize(
    ("keys", "count"),
    [
        ({"model": "fitted"}, 1),
        ({"model": "auto"}, 1),
        ({"model": "fitted", "gpus": 0}, 0),
        ({"model": "auto", "effort": "standard"}, 4),
        ({"model": "finetuned"}, 4),
    ],
)
def test_a_run_reserves_only_the_gpus_that_it_can_use(keys, count):
    for on_cluster in (False, True):
        assert training_resources(run_settings(**keys), on_cluster)["gpu"] == count


def test_float32_products_keep_all_their_bits():
    import tensorflow as tf

    tf.config.experimental.enable_tensor_float_32_execution(True)
    start_tensorflow()
    assert not tf.config.experimental.tensor_float_32_execution_enabled()


def test_local_jobs_share_an_allocation_but_allocations_are_apart(hold):
    assert said(hold(2, SLURM_JOB_ID="1")) == "4,5"
    assert said(hold(2, SLURM_JOB_ID="1")) == "GPU-ab,MIG-a/1"
    assert said(hold(2, SLURM_JOB_ID="2")) == "4,5"


@pytest.mark.parametrize(
    ("wanted", "batch", "nodes", "count", "note"),
    [
        (8, 32, 1, 4, "Using 4 GPU(s)"),
        (4, 18, 1, 3, "does not split over 4 GPUs: using 3"),
        (4, 12, 2, 3, "does not split over 8 GPUs: using 6"),
        (0, 32, 1, 0, ""),
    ],
)
def test_the_count_fits_the_machine_and_the_batch(messages, wanted, batch, nodes, count, note):
    with lease_gpus(wanted, batch, nodes) as ids:
        assert len(ids) == count
        assert os.environ["CUDA_VISIBLE_DEVICES"] == ",".join(ids)
    assert note in messages.text


def test_a_submitted_job_must_have_the_gpus_that_it_asked_for(monkeypatch):
    monkeypatch.setenv(SUBMITTED, "1")
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    with pytest.raises(UserError, match=r"asked SLURM for 8 GPU.* and has 4"), lease_gpus(8):
        pass


def test_gpus_that_tensorflow_cannot_use_stop_a_submitted_job_and_no_other(monkeypatch, messages):
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    check_usable(4)
    assert not messages.text
    check_usable(0)
    assert "has 4 GPU(s), but TensorFlow can use 0. If that is not intended" in messages.text
    monkeypatch.setenv(SUBMITTED, "4")
    with pytest.raises(WrongGpus, match=r"can use 3\. Install .*`make install GPU=1`"):
        check_usable(3)


@pytest.mark.parametrize(("given", "expected"), [(None, "true"), ("false", "false")])
def test_tensorflow_starts_with_memory_growth_unless_told_otherwise(monkeypatch, given, expected):
    """Every inference command starts it through this function."""
    monkeypatch.setattr(os, "environ", {"TF_FORCE_GPU_ALLOW_GROWTH": given} if given else {})
    start_tensorflow()
    assert os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] == expected


@pytest.mark.parametrize(("program", "pins"), [("sbatch", True), ("other", False)])
def test_make_installs_the_gpu_set_on_a_submit_host(tmp_path, program, pins):
    for name in (program, "nvidia-smi"):
        (tmp_path / name).write_text("#!/bin/sh\n")
        (tmp_path / name).chmod(0o755)
    for name in ("make", "grep"):
        (tmp_path / name).symlink_to(shutil.which(name))
    command = [tmp_path / "make", "--dry-run", "--always-make", "install"]
    plan = subprocess.check_output(command, cwd=ROOT, env={"PATH": str(tmp_path)}, text=True)
    assert ("-r envs/gpu.txt" in plan) == pins


@pytest.mark.parametrize("file", ["gpu.txt", "gpu.yaml"])
def test_the_pinned_cudnn_suits_tensorflow_and_still_has_volta(file):
    (version,) = re.findall(r"nvidia-cudnn-cu12==([\d.]+)", (ROOT / "envs" / file).read_text())
    (wanted,) = (Requirement(r) for r in metadata.requires("tensorflow") if "cudnn" in r)
    assert (wanted.specifier & "<9.11").contains(version)
