# A job's receipt says whether its outputs are current (pairsight.workflow.receipts). If they are
# not, its trigger is a newer input. Its other inputs are small files that stand for earlier jobs.
import re

from pairsight.project.template import environment
from pairsight.training.gpus import visible_gpus
from pairsight.workflow.resources import training_resources


wildcard_constraints:
    run="|".join(map(re.escape, plan.config.runs)),
    dataset="|".join(map(re.escape, plan.digests)),
    key=r"[^/]+",
    part=r"\d+",


def get_job(kind, wildcards):
    if "run" in wildcards.keys():
        other = wildcards.get("dataset") or wildcards.get("part")
        return plan.job(kind, wildcards.run, other)
    return plan.job(kind, wildcards.get("dataset") or wildcards.get("key") or "all")


def get_inputs(kind):
    def get(wildcards):
        job = get_job(kind, wildcards)
        trigger = str(job.trigger)
        return [
            *map(str, job.needs),
            trigger if job.trigger in stale else ancient(trigger),
        ]

    return get


def get_job_file(kind):
    """Snakemake keeps no record of a param that takes `input`, so a new key alone reruns nothing."""
    return lambda wildcards, input: str(get_job(kind, wildcards).file)


def all_outputs():
    """Everything, since Snakemake does not rebuild a deleted file that no pending job needs."""
    jobs = [job for job in plan.jobs.values() if job.lasts]
    return [str(file) for job in jobs for file in job.outputs]


def get_settings(wildcards):
    return plan.config.runs[wildcards.run].settings


def get_threads(wildcards):
    return get_settings(wildcards).threads


def get_gpus(wildcards):
    return get_settings(wildcards).gpus


def get_one_gpu(wildcards):
    return min(1, get_gpus(wildcards))


def on_cluster():
    return workflow.remote_exec or not workflow.local_exec


def get_training_resource(name):
    def get(wildcards, attempt):
        settings = get_settings(wildcards)
        # Snakemake cannot be told to leave out a retry, but this one will only repeat its reason.
        if attempt > 1 and get_job("train", wildcards).refused():
            settings = settings.model_copy(
                update={"gpus": 0, "nodes": 1, "minutes": 10}
            )
        return training_resources(settings, on_cluster()).get(name)

    return get


def get_environment(wildcards):
    has_gpus = get_gpus(wildcards) and (on_cluster() or visible_gpus())
    return environment("gpu" if has_gpus else "cpu")
