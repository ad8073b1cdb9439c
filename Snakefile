# The rules come from the installed Pairsight. Your own can follow below.
from pairsight.project.template import RULES


module pairsight_rules:
    snakefile:
        RULES
    config:
        config


use rule * from pairsight_rules


onstart:
    pairsight_rules.before_jobs(pairsight_rules.plan)


onerror:
    pairsight_rules.after_failure(pairsight_rules.plan)
