rule encode:
    input:
        get_inputs("encode"),
    output:
        str(paths.encoded("{run}", "{part}")),
    log:
        str(paths.logs / "{run}" / "encode-{part}.log"),
    conda:
        get_environment
    threads: get_threads
    resources:
        gpu=get_one_gpu,
    params:
        job=get_job_file("encode"),
    shell:
        'python "$PAIRSIGHT_JOB" {params.job:q} --log {log:q} --threads {threads} --gpus {resources.gpu}'


rule mine:
    input:
        get_inputs("mine"),
    output:
        str(paths.run("{run}") / "mined.npz"),
        str(paths.run("{run}") / "mined.csv"),
        str(paths.run("{run}") / "mined.json"),
    log:
        str(paths.logs / "{run}" / "mine.log"),
    conda:
        get_environment
    threads: get_threads
    resources:
        gpu=get_one_gpu,
    params:
        job=get_job_file("mine"),
    shell:
        'python "$PAIRSIGHT_JOB" {params.job:q} --log {log:q} --threads {threads} --gpus {resources.gpu}'


# `exec` lets a scheduler's signal reach the trainer, which then saves.
rule train:
    input:
        get_inputs("train"),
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
        gpu=get_training_resource("gpu"),
        nodes=get_training_resource("nodes"),
        mem_mb=get_training_resource("mem_mb"),
        runtime=get_training_resource("runtime"),
        slurm_extra=get_training_resource("slurm_extra"),
        gres=get_training_resource("gres"),
        mpi=get_training_resource("mpi"),
        tasks=get_training_resource("tasks"),
        tasks_per_gpu=get_training_resource("tasks_per_gpu"),
    params:
        job=get_job_file("train"),
    shell:
        'exec python "$PAIRSIGHT_JOB" {params.job:q} --log {log:q} --threads {threads} --gpus {resources.gpu}'
