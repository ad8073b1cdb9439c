import configparser
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import yaml
from support.cases import MODULES
from support.cases.reid import write_people
from support.commands import pairsight as command
from support.commands import refusal
from support.project import ROOT, Project

from pairsight.backbones.sizes import fitting_size
from pairsight.config import read_config
from pairsight.project.template import template_files
from pairsight.tasks import get_task
from pairsight.workflow import versioning


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    project = Project(tmp_path / "project")
    monkeypatch.chdir(tmp_path)
    for name, value in project.environment.items():
        monkeypatch.setenv(name, value)
    return project


@pytest.mark.slow
def test_a_wheel_makes_a_project_that_snakemake_and_dvc_accept(project, tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall("site")
    shipped = Path("site/pairsight/project/shipped")
    files = {path.relative_to(shipped).as_posix() for path in shipped.rglob("*") if path.is_file()}
    assert files >= {*template_files(), "workflow/Snakefile", "envs/cpu.txt"}
    assert Path("site/pairsight/tasks/reid/questions/page.html").exists()
    (shipped / "config/from-the-wheel").touch()

    write_people(project / "data/my people", images=2)
    project.warm = False
    project.environment["PYTHONPATH"] = str(tmp_path / "site")
    project.run(sys.executable, "-m", "pairsight", "init", ".", "--train", "data/my people")
    assert (project / "config/from-the-wheel").exists()
    assert {"ingest own", "train baseline", "evaluate baseline", "report"} <= project.pending()
    project.run("dvc", "repro", "inputs")
    assert yaml.safe_load((project / "data.dvc").read_text())["outs"][0]["nfiles"] == 40
    changed = project.run("git", "status", "--porcelain").splitlines()
    assert changed == ["?? data.dvc", "?? dvc.lock"]


@pytest.mark.slow
def test_without_a_list_the_project_is_the_demo(project):
    result = command("init", "project", "--json").json
    assert (project / "config/config.yaml").read_text() == (ROOT / "config/config.yaml").read_text()
    assert sorted(project.run("git", "ls-tree", "-r", "--name-only", "HEAD").split()) == sorted(
        result["written"]
    )
    settings = configparser.ConfigParser()
    settings.read(project / ".dvc/config")
    assert dict(settings["core"]) == {"analytics": "false", "check_update": "false"}


@pytest.mark.slow
@pytest.mark.parametrize("task", MODULES)
def test_the_starter_config_finds_the_data_from_the_project(project, task, monkeypatch):
    Path("a #b: 'é' $(c)").mkdir()
    keys = {"task": task} | MODULES[task].dataset(Path("a #b: 'é' $(c)"))
    extras = [f"--set={key}={value}" for key, value in keys.items() if key not in ("task", "train")]
    outcome = command("init", "project", "--train", keys["train"], "--task", task, *extras)
    assert "stores only what lies in the project's data/" in outcome.err
    monkeypatch.chdir(project.folder)
    config = read_config(Path("config/config.yaml"))
    references = get_task(task).read(config.datasets["own"]).references()
    assert references and all(map(os.path.isfile, references))
    settings = config.runs["baseline"].settings
    assert (settings.backbone, settings.weights.source) == ("resnet18", "imagenet")
    if task == "reid":
        assert (settings.model, settings.effort) == ("auto", "quick")


@pytest.mark.parametrize(
    ("size", "expected"),
    [((112, 92), [96, 80]), ((1080, 1920), [64, 128]), ((9, 9), [96, 96]), ((4, 900), [32, 256])],
)
def test_the_image_size_follows_the_usual_aspect_ratio(size, expected):
    assert fitting_size(np.array([size, size, (5000, 10)])) == expected


@pytest.mark.slow
def test_no_file_of_the_users_is_changed(project):
    own = {".gitignore": "mine\n", "config/config.yaml": "mine: 1\n", "notes.txt": "mine"}
    (project / "config").mkdir(parents=True)
    for name, text in own.items():
        (project / name).write_text(text)
    write_people(Path("people"), images=2)
    assert "would replace it" in refusal("init", "project", "--train", "people")
    assert not (project / "Snakefile").exists()
    result = command("init", "project", "--json").json
    assert sorted(result["kept"]) == [".gitignore", "config/config.yaml"]
    assert any("/checkpoints/" in warning for warning in result["warnings"])
    assert "notes.txt" not in project.run("git", "ls-files")
    (project / "dvc.yaml").unlink()
    assert command("init", "project", "--json").json["written"] == ["dvc.yaml"]
    assert {name: (project / name).read_text() for name in own} == own


def test_a_mistake_leaves_no_project(project):
    Path("pairs.csv").write_text("image_a,image_b,label\na.png,b.png,1\n")
    assert "pairs.csv, row 2" in refusal("init", "project", "--train", "pairs.csv")
    assert "Did you mean 'reid'" in refusal("init", "project", "--train=pairs.csv", "--task=reed")
    assert "Give `--train`" in refusal("init", "project", "--task", "classify")
    assert "in the way" in refusal("init", "pairs.csv")
    assert not project.folder.exists()


@pytest.mark.slow
@pytest.mark.parametrize("layout", ["used", "unused", "in git", "own .dvc file", "link"])
def test_only_data_that_dvc_can_and_should_store_is_added(project, monkeypatch, layout):
    write_people(project / "data/people", images=2)
    shutil.copytree(project / "data", "elsewhere")
    command("init", "project", "--train", "elsewhere" if layout == "unused" else "project/data")
    monkeypatch.chdir(project.folder)
    if layout == "in git":
        project.run("git", "add", "--force", "data")
    if layout == "own .dvc file":
        Path("data/people.dvc").write_text("outs:\n- path: people\n")
    if layout == "link":
        shutil.rmtree("data")
        Path("data").symlink_to("../elsewhere")
    added = []
    monkeypatch.setattr(versioning, "_add_data", lambda: added.append("data"))
    command("record-inputs")
    assert bool(added) == (layout == "used") and Path(".pairsight/inputs.json").exists()
