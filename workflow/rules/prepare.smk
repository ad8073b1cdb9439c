# These come first, so that a mistake in any run shows before the first one trains.


rule ingest:
    output:
        str(paths.dataset("{dataset}") / "manifest.json"),
        directory(paths.dataset("{dataset}") / "shards"),
    log:
        str(paths.logs / "_datasets" / "{dataset}.log"),
    priority: 10
    conda:
        "../../envs/cpu.yaml"
    threads: 8
    params:
        job=plan.ingest_job,
    shell:
        'python "$PAIRSIGHT_JOB" {params.job:q} --log {log:q} --threads {threads}'


# On the submit host, since compute nodes are often offline.
rule weights:
    input:
        get_earlier_model,
    output:
        str(paths.weights("{key}")),
        str(paths.weights("{key}").with_suffix(".json")),
    log:
        str(paths.logs / "_weights" / "{key}.log"),
    priority: 10
    localrule: True
    conda:
        "../../envs/cpu.yaml"
    params:
        job=plan.weights_job,
    shell:
        'python "$PAIRSIGHT_JOB" {params.job:q} --log {log:q}'


rule check:
    input:
        get_own_or_other_dataset,
    output:
        str(paths.run("{run}") / "plan.json"),
    log:
        str(paths.logs / "{run}" / "check.log"),
    priority: 10
    localrule: True
    conda:
        "../../envs/cpu.yaml"
    params:
        job=plan.check_job,
    shell:
        'python "$PAIRSIGHT_JOB" {params.job:q} --log {log:q}'


use rule check as check_elsewhere with:
    output:
        str(paths.evaluation("{run}", "{dataset}") / "plan.json"),
    log:
        str(paths.logs / "{run}" / "check-{dataset}.log"),


# A mistake in a list or a setting is the same on every attempt, and a download has its own retries.
# Snakemake ignores `retries: 0`.
for checking in (rules.ingest, rules.weights, rules.check, rules.check_elsewhere):
    checking.rule.restart_times = 0
