"""One validated config: datasets, and the runs that train on them."""

from pairsight.config.loading import Config, Run, parse_config, read_config

__all__ = ["Config", "Run", "parse_config", "read_config"]
