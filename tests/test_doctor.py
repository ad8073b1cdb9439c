"""`pairsight doctor`. GPUs and their driver are made up; test_slurm.py submits its job."""

import os
import shutil
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from support import warm
from support.cases import reid
from support.commands import pairsight

from pairsight.backbones.download import cache_entry, download_source
from pairsight.config.loading import parse_config
from pairsight.doctor import devices, disk, driver, environment, steps
from pairsight.doctor.downloads import check_downloads
from pairsight.doctor.remote import check_remote
from pairsight.project.creation import create_project
from pairsight.training.cluster import reserved_port


@pytest.fixture(autouse=True)
def apart(here, tmp_path, monkeypatch):
    monkeypatch.setenv("PAIRSIGHT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path / "dvc-site-cache"))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def warmed(monkeypatch):
    for name, value in warm.environment().items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def site(tmp_path):
    """Serves the working directory."""
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as web:
        threading.Thread(target=web.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{web.server_port}"
        web.shutdown()


def values(dataset=None, **run):
    run = {"dataset": "people", "model": "embedding", "backbone": "resnet18"} | run
    return {"datasets": {"people": dataset or {"train": "people.csv"}}, "runs": {"a": run}}


def set_remote(url):
    Path(".dvc").mkdir(exist_ok=True)
    core = "[core]\nanalytics = false\ncheck_update = false\nno_scm = true\nremote = store\n"
    Path(".dvc/config").write_text(f"{core}['remote \"store\"']\nurl = {url}\n")


@pytest.mark.slow
def test_a_sound_project_passes_and_unusable_gpus_fail_with_the_remedy(site, monkeypatch, warmed):
    Path("net.bin").write_bytes(b"weights")
    url = site.replace("//", "//user:secret@") + "/net.bin?signature=secret"
    config = values(reid.dataset(Path("people")), weights={"url": url})
    create_project(Path(), yaml.safe_dump(config))
    set_remote(Path("store").absolute())
    outcome = pairsight("doctor", "--json")
    assert [check["name"] for check in outcome.json["checks"] if check["ok"]] == [
        *("environment", "config", "driver", "tensorflow", "step on the CPU"),
        *("step across CPU replicas", "weights of resnet18"),
        *("disk: project", "disk: cache", "disk: temporary", "DVC remote"),
    ]
    assert outcome.json["system"]["packages"]["tensorflow"].startswith("2.")
    assert "secret" not in outcome.out

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "98,99")
    Path("config/config.yaml").write_text(yaml.safe_dump(values(stepz=3)))
    lines = pairsight("doctor", succeeds=False).out.splitlines()
    failed = {line.split()[1]: line for line in lines if line.startswith("FAILED")}
    assert "Did you mean 'steps'?" in failed["config"]
    assert "can use 0 of 2 GPU(s). Install the GPU environment" in failed["tensorflow"]


@pytest.mark.parametrize(
    ("version", "gpu", "cudnn", "remedy"),
    [
        ("570.86.15", "NVIDIA A100, 8.0", "9.29.0.40", None),
        ("535.54.03", "Tesla V100, 7.0", "9.10.2.21", None),
        (
            "535.54.03",
            "Tesla V100, 7.0",
            "9.29.0.40",
            "no longer supports the Tesla V100. Run",
        ),
        ("570.86.15", "NVIDIA H200, 9.0", "9.10.2.21", None),
        ("570.86.15", "RTX 5090, 12.0", "9.10.2.21", "newer than TensorFlow's kernels"),
        ("535.54.03", "Tesla M60, 5.2", "9.10.2.21", "too old for TensorFlow"),
        ("570.86.15", "NVIDIA A100, 8.0", "9.3.0.75", "needs cuDNN 9.10"),
        ("470.57.02", "NVIDIA A100, 8.0", "9.10.2.21", "needs driver 525"),
        (None, "", "9.10.2.21", "Driver/library version mismatch. After a driver update"),
    ],
)
def test_the_driver_is_held_against_cuda_and_cudnn(monkeypatch, version, gpu, cudnn, remedy):
    script = f"""case $1 in
        *driver_version*) echo "{version}, {gpu.partition(",")[0]}, 16384 MiB" ;;
        *) echo "0, {gpu}" ;;
    esac"""
    broken = "echo Failed to initialize NVML: Driver/library version mismatch; exit 18"
    Path("nvidia-smi").write_text(f"#!/bin/sh\n{script if version else broken}\n")
    Path("nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", os.getcwd(), os.pathsep)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    monkeypatch.setattr(driver, "installed", lambda name: cudnn if "cudnn" in name else "12.9.79")
    check = driver.check_driver()
    assert check.ok == (remedy is None)
    assert (remedy or f"Driver {version}, 1 x") in check.detail


@pytest.mark.slow
@pytest.mark.parametrize(
    ("end", "cause"),
    [
        ("import time; time.sleep(300)", "did not answer in time"),
        ("raise SystemExit('Aborted')", "Aborted"),
    ],
)
def test_a_step_that_hangs_or_crashes_fails_with_its_remedy(monkeypatch, end, cause):
    said = ['["step on GPU 0", true, "Fine."]', '["step across GPUs", null, "Mend it."]']
    code = "".join(f"print({steps.MARK + line!r}, flush=True); " for line in said) + end
    monkeypatch.setattr(devices, "module_command", lambda _: [sys.executable, "-Sc", code])
    monkeypatch.setattr(devices, "SECONDS", 2 if "sleep" in end else 60)
    _, first, second = devices.check_devices()
    assert (first.ok, second.name, second.ok) == (True, "step across GPUs", False)
    assert second.detail.endswith(f"{cause}. Mend it.")


def test_a_package_of_the_wrong_version_is_named(monkeypatch):
    real = environment.installed
    monkeypatch.setattr(environment, "installed", lambda n: "2.15.0" if n == "keras" else real(n))
    check = environment.check_environment()
    assert not check.ok and check.detail.startswith("keras is 2.15.0, and Pairsight needs keras")


def test_weights_must_be_cached_or_within_reach(site):
    def check(weights):
        (found,) = check_downloads(parse_config(values(weights=weights)))
        return found

    Path("login.html").write_text("Sign in")
    with reserved_port() as closed:
        for url, cause in (
            (f"{site}/absent", "404"),
            (f"{site}/login.html", "sends a web page"),
            (f"http://127.0.0.1:{closed}/net", "refused"),
        ):
            found = check({"url": url})
            assert not found.ok and cause in found.detail and "`weights.url`" in found.detail
        assert not check("absent.safetensors").ok
        weights = parse_config(values(weights={"url": url})).runs["a"].settings.weights
        cache_entry(download_source("resnet18", weights)).mkdir(parents=True)
        assert check({"url": url}).detail.startswith("Cached in")


def test_the_disk_must_hold_the_shards(monkeypatch):
    config = parse_config(values(reid.dataset(Path("people"))))
    size = sum(file.stat().st_size for file in Path("people").glob("*/*.png"))
    for share, failing in ((1.1, []), (0.9, ["disk: project"])):
        usage = SimpleNamespace(free=disk.RESERVE + share * size)
        monkeypatch.setattr(shutil, "disk_usage", lambda _, usage=usage: usage)
        assert [check.name for check in disk.check_disk(config) if not check.ok] == failing
    Path("cache").write_text("in the way")
    Path("people/train.csv").unlink()
    failed = {check.name: check.detail for check in disk.check_disk(config) if not check.ok}
    assert "train.csv" in failed["dataset people"] and "PAIRSIGHT_CACHE" in failed["disk: cache"]


@pytest.mark.slow
def test_the_dvc_remote_must_answer(site, warmed):
    with reserved_port() as closed:
        for url, cause in (
            (site, None),
            (f"http://127.0.0.1:{closed}", "refused"),
            (Path("unmounted/store").absolute(), "unmounted is not a writable folder"),
        ):
            set_remote(url)
            check = check_remote()
            assert check.ok == (cause is None) and (cause or site) in check.detail
