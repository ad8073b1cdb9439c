"""What the manual shows must work: its configs, imports, commands and links."""

import ast
import importlib
import re

import pytest
import typer
import yaml
from support.project import ROOT

from pairsight.cli import app
from pairsight.config import parse_config

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "benchmarks/README.md"])
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, *languages):
    return re.findall(rf"```(?:{'|'.join(languages)})\n(.*?)```", page.read_text(), re.DOTALL)


@each_page
def test_every_run_that_it_shows_is_valid(page):
    for values in map(yaml.safe_load, blocks(page, "yaml")):
        if runs := values.get("runs"):
            datasets = {run["dataset"]: {"train": "list.csv"} for run in runs.values()}
            assert len(parse_config({"datasets": datasets} | values).runs) >= len(runs)


@each_page
def test_every_name_that_it_imports_is_there(page):
    for node in (node for code in blocks(page, "python") for node in ast.walk(ast.parse(code))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("pairsight"):
            module = importlib.import_module(node.module)
            assert all(hasattr(module, name.name) for name in node.names)
        elif isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "pairsight":
            assert hasattr(importlib.import_module("pairsight"), node.attr)


@each_page
def test_every_command_and_flag_that_it_shows_is_there(page):
    for line in re.findall(r"(?m)^(?:\$ )?pairsight (.*)", "".join(blocks(page, "sh", "console"))):
        command, words = typer.main.get_command(app), line.split()
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        known = {flag for parameter in command.params for flag in parameter.opts}
        assert set(re.findall(r"--[a-z-]+", line)) <= known


@each_page
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
