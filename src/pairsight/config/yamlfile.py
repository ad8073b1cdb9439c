"""A user's YAML."""

from pathlib import Path
from typing import Any

import yaml

from pairsight.errors import UserError

MAX_DEPTH = 50
MAX_VALUES = 200_000
MOST_BYTES = 5_000_000


class StrictLoader(yaml.SafeLoader):
    """YAML lets the last of two equal keys win, which would silently drop a run."""

    def __init__(self, stream: bytes | str) -> None:
        super().__init__(stream)
        self._depth = 0
        self._extents: dict[int, tuple[int, int]] = {}
        """By node, its depth and how many values it stands for once aliases are expanded."""

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        line = self.peek_event().start_mark.line + 1
        self._depth += 1
        node = super().compose_node(parent, index) if self._depth <= MAX_DEPTH else None
        self._depth -= 1
        inside = node.value if isinstance(node, yaml.CollectionNode) else []
        inside = (
            [n for pair in inside for n in pair] if isinstance(node, yaml.MappingNode) else inside
        )
        # A node that is not finished yet holds itself, and has no end.
        extents = [self._extents.get(id(child), (MAX_DEPTH, 0)) for child in inside]
        depth, size = 1 + max((d for d, _ in extents), default=0), 1 + sum(n for _, n in extents)
        if node is None or depth > MAX_DEPTH or size > MAX_VALUES:
            raise UserError(
                f"line {line}: the YAML is past the limit of {MAX_DEPTH} levels of nesting or "
                f"{MAX_VALUES:,} values. Check its brackets and aliases."
            )
        if node.end_mark:
            self._extents[id(node)] = depth, size
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    problem = f"'{key.value}' is given twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MOST_BYTES:
            raise UserError(f"at over {MOST_BYTES // 10**6} MB, is no config. Check the path.")
        values = yaml.load(path.read_bytes(), StrictLoader)
    except UserError as error:
        raise UserError(f"{path}, {error}") from None
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}. Check the config's path.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise UserError(
            f"{path}, line {line}: {error.problem}. Mend the YAML: indent with spaces, and put "
            "single quotes round a value with a colon or a backslash."
        ) from None
    except (yaml.YAMLError, ValueError) as error:
        raise UserError(f"{path} cannot be read ({error}). Save it as UTF-8 YAML.") from None
    if not isinstance(values, dict):
        raise UserError(f"{path} holds no settings. It needs `datasets` and `runs`.")
    return values
