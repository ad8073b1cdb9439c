rule mine:
    input:
        get_mining_inputs,
    output:
        str(paths.run("{run}") / "mined.npz"),
        str(paths.run("{run}") / "mined.csv"),
    log:
        str(paths.logs / "{run}" / "mine.log"),
    conda:
        get_environment
    threads: get_threads
    resources:
        gpu=get_one_gpu,
    params:
        job=plan.mine_job,
    shell:
        'python "$PAIRSIGHT_JOB" {params.job:q} --log {log:q} --threads {threads} --gpus {resources.gpu}'


# `exec` lets a scheduler's signal reach the trainer, which then saves.
rule train:
    input:
        get_training_inputs,
    output:
        directory(paths.run("{run}") / "model"),
        str(paths.run("{run}") / "trained.json"),
        str(paths.run("{run}") / "history.csv"),
    log:
        str(paths.logs / "{run}" / "train.log"),
    conda:
        get_environment
    threads: get_threads
    resources:
        gpu=get_gpus,
    params:
        job=plan.train_job,
    shell:
        'exec python "$PAIRSIGHT_JOB" {params.job:q} --log {log:q} --threads {threads} --gpus {resources.gpu}'
