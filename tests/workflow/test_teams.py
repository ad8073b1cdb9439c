"""DVC as a team uses it: branches, clones and linked caches."""

import copy
import hashlib
import shutil

import pytest
from support.built import CONFIG, changed, commit
from support.project import Project

pytestmark = pytest.mark.slow


def with_runs(**seeds):
    config = copy.deepcopy(CONFIG)
    config["runs"] |= {
        name: config["runs"]["a"] | {"seed": seed, "learning_rate": "1e-3"}
        for name, seed in seeds.items()
    }
    return config


def test_two_branches_that_each_add_a_run_merge_with_both_intact(project):
    project.run("dvc", "remote", "add", "--default", "store", project.folder.parent / "remote")
    commit(project)
    models = {}
    for name, seed in (("left", 1), ("right", 2)):
        project.run("git", "switch", "--create", name, "main")
        project.run("dvc", "checkout")
        project.configure(with_runs(**{name: seed}))
        project.run("dvc", "repro")
        commit(project)
        project.run("dvc", "push")
        models[name] = project.model(name)

    # A colleague merges, who has neither checkpoints nor kept models.
    project.run("git", "clone", "--branch", "left", ".", "../clone")
    clone = Project(project.folder.parent / "clone")
    assert "conflict in dvc.lock" in clone.run("git", "merge", "origin/right", succeeds=False)
    clone.configure(with_runs(left=1, right=2))
    clone.run("git", "checkout", "--ours", "dvc.lock")
    clone.run("dvc", "pull")
    assert "right: took the model of commit" in clone.run("dvc", "repro")
    commit(clone)
    assert not clone.took_a_step()
    assert {name: clone.model(name) for name in models} == models
    assert all(f"<h3>{name}</h3>" in (clone / "results/report.html").read_text() for name in models)


@pytest.mark.parametrize("kind", ["hardlink", "symlink"])
def test_nothing_is_written_through_the_links_of_a_dvc_cache(project, kind):
    project.run("dvc", "config", "cache.type", kind)
    project.run("dvc", "commit", "--force")
    shutil.rmtree(project / "results")
    project.run("dvc", "checkout", "--relink")
    record = project / "results/a/trained.json"
    assert record.is_symlink() or record.stat().st_nlink > 1

    first = project.model("a")
    project.configure(changed("a", dataset="outside"))
    project.snakemake("results/a/plan.json")
    project.configure(CONFIG)
    project.snakemake("results/a/model", "--forceall")
    assert project.model("a") == first and not project.took_a_step()
    for file in (project / ".dvc/cache/files/md5").glob("*/*"):
        assert hashlib.md5(file.read_bytes()).hexdigest() == file.parent.name + file.stem
