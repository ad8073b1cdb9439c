"""The jobs of a config. Each gets a frozen file, named after all that decides its result."""

from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from pairsight.backbones.catalog import get_backbone
from pairsight.backbones.settings import CONVENTIONS, weight_files
from pairsight.config.loading import Config
from pairsight.core.settings import RunSettings
from pairsight.errors import UserError
from pairsight.files import file_digest, to_json, value_digest, write_text
from pairsight.plugins import load_plugins
from pairsight.training.gpus import visible_gpus
from pairsight.workflow.inputs import dataset_digest, file_count, files_digest
from pairsight.workflow.job import Job
from pairsight.workflow.paths import STATE, Paths
from pairsight.workflow.revisions import revision

MOST_ENCODERS = 50


def weights_parts(
    settings: RunSettings, earlier: str | None, code: Callable[[str], object]
) -> list[object]:
    """All that decides the starting weights. `earlier` is the key of a run that makes them."""
    if not (starting := settings.starting_weights()):
        return []
    own = [w for w in starting.values() if not earlier or w.path != settings.weights.path]
    content = files_digest([file for weights in own for file in weight_files(weights)])
    source = settings.weights.keyed(exclude={"exclude", "ignore_missing", *CONVENTIONS})
    joined = [
        [name, w.keyed(), code(name)] for name, w in starting.items() if name != settings.backbone
    ]
    return [source, (earlier or "") + content, code(settings.backbone), *joined]


class Plan:
    def __init__(self, config: Config, cluster: bool = False) -> None:
        self.config, self.paths, self.cluster = config, Paths(config.results_dir), cluster
        self.plugin_code = [file_digest(path) for path in load_plugins(config.plugins)]
        settings = [run.settings for run in config.runs.values()]
        used = {name for s in settings for name in (s.dataset, *s.evaluation.datasets)}
        self.digests = {
            name: dataset_digest(d) for name, d in config.datasets.items() if name in used
        }
        self._training_keys: dict[str, str] = {}
        for name, run in config.runs.items():
            for backbone, weights in run.settings.starting_weights().items():
                if weights.source == "imagenet" and not (
                    weights.url or get_backbone(backbone).weights
                ):
                    raise UserError(
                        f"runs.{name}: {backbone} has no ImageNet weights. Set `weights: none`."
                    )
            self.training_key(name)

    def dataset_key(self, name: str) -> str:
        return value_digest(
            [self.digests[name], revision("ingest", self.config.datasets[name].task)]
        )

    def weights_key(self, settings: RunSettings) -> str | None:
        earlier = self.config.run_at(settings.weights.path)
        parts = weights_parts(
            settings, earlier and self.training_key(earlier), partial(revision, "weights")
        )
        return f"{settings.backbone}-{value_digest(parts)}" if parts else None

    def training_key(self, name: str) -> str:
        if name not in self._training_keys:
            settings, task = self.config.runs[name].settings, self.config.runs[name].task.name
            mining = settings.mining_run()
            self._training_keys[name] = value_digest(
                [
                    settings.training_key(),
                    self.dataset_key(settings.dataset),
                    self.weights_key(settings),
                    mining and self.training_key(mining),
                    revision("training", task, settings.corrected_as()),
                    self.plugin_code,
                ]
            )
        return self._training_keys[name]

    def evaluations(self) -> list[tuple[str, str | None]]:
        """Each run on its own dataset (None), and on any others."""
        return [
            (name, dataset)
            for name, run in self.config.runs.items()
            for dataset in dict.fromkeys([None, *run.settings.evaluation.datasets])
            if dataset != run.settings.dataset
        ]

    def job(self, kind: str, name: str, dataset: str | None = None) -> Job:
        return self.jobs[kind, name, dataset]

    @cached_property
    def jobs(self) -> dict[tuple[str, str, str | None], Job]:
        """By kind, name, and other dataset or part."""
        jobs = [*map(self._ingest, self.digests)]
        for run in self.config.runs:
            jobs += self._training(run)
        scored = [self._evaluate(*evaluation) for evaluation in self.evaluations()]
        jobs += [*(self._check(*evaluation) for evaluation in self.evaluations()), *scored]
        return {
            (j.kind, j.name, j.content.get("part", j.content.get("other_dataset"))): j
            for j in (*jobs, self._report(scored))
        }

    def _job(self, kind: str, name: str, key: object, **content: object) -> Job:
        """`content` has the job's `outputs`, a small file first, and such files as its `inputs`."""
        path = STATE / "jobs" / self.paths.results.name / f"{kind}-{name}-{value_digest(key)}.json"
        shared = {"kind": kind, "name": name, "results": self.paths.results}
        text = to_json(shared | {"plugins": self.config.plugins} | content)
        if not path.exists() or path.read_text(encoding="utf-8") != text:
            write_text(path, text)
        return Job(path)

    def _run_job(
        self,
        kind: str,
        name: str,
        key: object,
        files: str,
        inputs: list[Path],
        other: str | None = None,
        **content: object,
    ) -> Job:
        """A job that reads a dataset, and writes the named `files` into the run's folder."""
        run, folder = self.config.runs[name], self.paths.evaluation(name, other)
        content.setdefault("outputs", [folder / file for file in files.split()])
        return self._job(
            kind,
            name,
            key,
            task=run.task.name,
            settings=run.settings.model_dump(mode="json"),
            other_dataset=other,
            training_key=self.training_key(name),
            weights=self.weights_key(run.settings),
            weights_run=self.config.run_at(run.settings.weights.path),
            inputs=[self.paths.dataset(other or run.settings.dataset) / "manifest.json", *inputs],
            **content,
        )

    def _models(self, *runs: str | None) -> list[Path]:
        return [self.paths.run(run) / "trained.json" for run in runs if run]

    def _ingest(self, name: str) -> Job:
        return self._job(
            *("ingest", name, self.dataset_key(name)),
            settings=self.config.datasets[name].model_dump(mode="json"),
            digest=self.digests[name],
            outputs=[self.paths.dataset(name) / file for file in ("manifest.json", "shards")],
            inputs=[],
        )

    def _check(self, name: str, dataset: str | None) -> Job:
        """Training waits for this job, so no evaluation setting may enter its key."""
        key = [self.training_key(name), dataset and [dataset, self.dataset_key(dataset)]]
        return self._run_job("check", name, key, "plan.json", [], dataset)

    def _encoding(self, name: str, inputs: list[Path]) -> list[Job]:
        settings, key = self.config.runs[name].settings, self.training_key(name)
        if not settings.encodes_first():
            return []
        if (parts := settings.encoders) is None:
            most = MOST_ENCODERS if self.cluster else min(settings.gpus, len(visible_gpus()))
            files = file_count(self.config.datasets[settings.dataset]) if most > 1 else 0
            parts = min(most, round(files**0.5 / 20))
        return [
            self._run_job(
                *("encode", name, [key, part], "", inputs),
                outputs=[self.paths.encoded(name, part)],
                part=str(part),
                parts=parts,
            )
            for part in range(parts if parts > 1 else 0)
        ]

    def _training(self, name: str) -> list[Job]:
        run, folder, key = self.config.runs[name], self.paths.run(name), self.training_key(name)
        lender = self._models(self.config.run_at(run.settings.weights.path))
        jobs, inputs = [], [folder / "plan.json", *lender]
        if weights := self.weights_key(run.settings):
            # Named after the weights, since the runs that share them come and go.
            file, values = self.paths.weights(weights), run.settings.model_dump(mode="json")
            files: dict[str, Any] = {"outputs": [file.with_suffix(".json"), file], "inputs": lender}
            jobs.append(
                self._job("weights", weights, None, task=run.task.name, settings=values, **files)
            )
        if miner := self._models(run.settings.mining_run()):
            jobs.append(self._run_job("mine", name, key, "mined.json mined.npz mined.csv", miner))
            inputs += [*miner, folder / "mined.json"]
        jobs += (encoding := self._encoding(name, [folder / "plan.json", *lender]))
        train = self._run_job(
            *("train", name, key, "trained.json model history.csv", inputs),
            plugin_code=self.plugin_code,
            runs=self._training_keys,
            encoded=[job.outputs[0] for job in encoding],
        )
        return [*jobs, train]

    def _evaluate(self, name: str, dataset: str | None) -> Job:
        run = self.config.runs[name]
        models = [name, *run.settings.evaluation_runs()]
        key = [
            [self.training_key(model) for model in models],
            [dataset, self.dataset_key(dataset or run.settings.dataset)],
            run.settings.evaluation.keyed(exclude={"datasets"}),
            revision("evaluation", run.task.name),
        ]
        inputs = [*self._models(*models), self.paths.evaluation(name, dataset) / "plan.json"]
        return self._run_job(
            "evaluate", name, key, "metrics.json scores.csv details", inputs, dataset
        )

    def _report(self, scored: list[Job]) -> Job:
        runs, paths = self.config.runs, self.paths
        entries = [
            {
                "run": run,
                "group": runs[run].group,
                "dataset": other or runs[run].settings.dataset,
                "other_dataset": other,
            }
            | ({"split_of": runs[run].split_of} if runs[run].split_of and not other else {})
            for run, other in self.evaluations()
        ]
        keys = [job.file.stem for job in scored]
        return self._job(
            *("report", "all", [entries, self.config.report.keyed(), keys, revision("report")]),
            entries=entries,
            settings=self.config.report.model_dump(),
            outputs=[paths.report, paths.summary / "metrics.json", paths.summary / "curves.csv"],
            inputs=[job.outputs[0] for job in scored],
        )
