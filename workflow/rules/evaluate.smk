rule evaluate:
    input:
        get_inputs("evaluate"),
    output:
        report(
            str(paths.run("{run}") / "metrics.json"),
            caption="../report/metrics.rst",
            category="Metrics",
            labels={"run": "{run}"},
        ),
        str(paths.run("{run}") / "scores.csv"),
        directory(paths.run("{run}") / "details"),
    log:
        str(paths.logs / "{run}" / "evaluate.log"),
    priority: 5
    conda:
        get_environment
    threads: get_threads
    resources:
        gpu=get_one_gpu,
    params:
        job=get_job_file("evaluate"),
    shell:
        'python "$PAIRSIGHT_JOB" {params.job:q} --log {log:q} --threads {threads} --gpus {resources.gpu}'


use rule evaluate as evaluate_elsewhere with:
    output:
        str(paths.evaluation("{run}", "{dataset}") / "metrics.json"),
        str(paths.evaluation("{run}", "{dataset}") / "scores.csv"),
        directory(paths.evaluation("{run}", "{dataset}") / "details"),
    log:
        str(paths.logs / "{run}" / "evaluate-{dataset}.log"),


rule report:
    input:
        get_inputs("report"),
    output:
        report(str(paths.report), caption="../report/report.rst", category="Results"),
        str(paths.summary / "metrics.json"),
        str(paths.summary / "curves.csv"),
    log:
        str(paths.logs / "report.log"),
    localrule: True
    conda:
        environment("cpu")
    params:
        job=get_job_file("report"),
    shell:
        'python "$PAIRSIGHT_JOB" {params.job:q} --log {log:q}'
