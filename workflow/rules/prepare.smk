# These come first, so that a mistake in any run shows before the first one trains.
# Such a mistake is the same on every attempt, and a download has its own retries.


rule ingest:
    input:
        get_inputs("ingest"),
    output:
        str(paths.dataset("{dataset}") / "manifest.json"),
        directory(paths.dataset("{dataset}") / "shards"),
    log:
        str(paths.logs / "_datasets" / "{dataset}.log"),
    priority: 10
    retries: 0
    conda:
        environment("cpu")
    threads: 8
    params:
        job=get_job_file("ingest"),
    shell:
        'python "$PAIRSIGHT_JOB" {params.job:q} --log {log:q} --threads {threads}'


# On the submit host, since compute nodes are often offline.
rule weights:
    input:
        get_inputs("weights"),
    output:
        str(paths.weights("{key}")),
        str(paths.weights("{key}").with_suffix(".json")),
    log:
        str(paths.logs / "_weights" / "{key}.log"),
    priority: 10
    retries: 0
    localrule: True
    conda:
        environment("cpu")
    params:
        job=get_job_file("weights"),
    shell:
        'python "$PAIRSIGHT_JOB" {params.job:q} --log {log:q}'


rule check:
    input:
        get_inputs("check"),
    output:
        str(paths.run("{run}") / "plan.json"),
    log:
        str(paths.logs / "{run}" / "check.log"),
    priority: 10
    retries: 0
    localrule: True
    conda:
        environment("cpu")
    params:
        job=get_job_file("check"),
    shell:
        'python "$PAIRSIGHT_JOB" {params.job:q} --log {log:q}'


use rule check as check_elsewhere with:
    output:
        str(paths.evaluation("{run}", "{dataset}") / "plan.json"),
    log:
        str(paths.logs / "{run}" / "check-{dataset}.log"),
