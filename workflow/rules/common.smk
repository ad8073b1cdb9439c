# Each rule's `job` param is a frozen file named after all that decides the result, so a change of
# settings, data or code reruns the job. Large inputs are `ancient`, because DVC changes their
# times; a small file beside each, which Snakemake compares by content, stands in for it. Never
# join two jobs by ancient files alone: Snakemake would then miss changes to the later job.
import re

from pairsight.training.gpus import visible_gpus
from pairsight.workflow.resources import training_resources


wildcard_constraints:
    run="|".join(map(re.escape, plan.config.runs)),
    dataset="|".join(map(re.escape, plan.digests)),
    key=r"[^/]+",


def get_dataset(name):
    folder = paths.dataset(name)
    return [str(folder / "manifest.json"), ancient(str(folder / "shards"))]


def get_model(run):
    if not run:
        return []
    return [
        str(paths.run(run) / "trained.json"),
        ancient(str(paths.run(run) / "model")),
    ]


def get_own_or_other_dataset(wildcards):
    return get_dataset(wildcards.get("dataset") or plan.settings(wildcards).dataset)


def get_earlier_model(wildcards):
    return get_model(plan.weights_run(wildcards))


def get_mining_inputs(wildcards):
    settings = plan.settings(wildcards)
    return [*get_dataset(settings.dataset), *get_model(settings.mining_run())]


def get_weights(run):
    key = plan.weights_key(run)
    if not key:
        return []
    file = paths.weights(key)
    return [str(file.with_suffix(".json")), ancient(str(file))]


def get_mined(run):
    if not plan.config.runs[run].settings.mining_run():
        return []
    folder = paths.run(run)
    return [str(folder / "mined.json"), ancient(str(folder / "mined.npz"))]


def get_training_inputs(wildcards):
    return [
        *get_dataset(plan.settings(wildcards).dataset),
        *get_weights(wildcards.run),
        *get_mined(wildcards.run),
        get_check(wildcards.run),
    ]


def get_check(run, dataset=None):
    return str(paths.evaluation(run, dataset) / "plan.json")


def get_evaluation_inputs(wildcards):
    settings = plan.settings(wildcards)
    runs = [wildcards.run, *settings.evaluation_runs()]
    return [
        *get_own_or_other_dataset(wildcards),
        get_check(wildcards.run, wildcards.get("dataset")),
        *(file for run in runs for file in get_model(run)),
    ]


def get_evaluations():
    files = []
    for run, dataset in plan.evaluations():
        folder = paths.evaluation(run, dataset)
        files += [str(folder / "metrics.json"), ancient(str(folder / "details"))]
        files += [ancient(str(paths.run(run) / "history.csv"))]
    return files


def all_outputs():
    """Everything, since Snakemake does not rebuild a deleted file that no pending job needs."""
    files = [paths.report, paths.summary / "metrics.json", paths.summary / "curves.csv"]
    files += [paths.evaluation(*entry) / "scores.csv" for entry in plan.evaluations()]
    files += [file for name in plan.digests for file in get_dataset(name)]
    for run in plan.config.runs:
        files += [get_check(run), *get_model(run), *get_mined(run)]
    return [*map(str, files), *get_evaluations()]


def get_threads(wildcards):
    return plan.settings(wildcards).threads


def get_gpus(wildcards):
    return plan.settings(wildcards).gpus


def get_one_gpu(wildcards):
    return min(1, get_gpus(wildcards))


def on_cluster():
    return workflow.remote_exec or not workflow.local_exec


def get_training_resource(name):
    def get(wildcards):
        return training_resources(plan.settings(wildcards), on_cluster()).get(name)

    return get


def get_current_outputs():
    pending = set(workflow.dag.needrun_jobs())
    jobs = [job for job in workflow.dag.jobs if job not in pending]
    return {str(file) for job in jobs for file in job.output}


def get_environment(wildcards):
    has_gpus = get_gpus(wildcards) and (on_cluster() or visible_gpus())
    return f"../../envs/{'gpu' if has_gpus else 'cpu'}.yaml"
