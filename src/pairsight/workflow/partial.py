"""The first import of the rules that Pairsight 0.1 copied into a project."""

raise SystemExit("Error: this project has the rules of Pairsight 0.1. Run `pairsight upgrade`.")
