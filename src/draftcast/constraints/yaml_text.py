"""YAML as JSON data. Merge keys can double at each level, so it runs in a worker process."""

from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor

from draftcast.errors import ConstraintError


class _Constructor(SafeConstructor):
    """JSON has no dates, so `2024-01-01` stays text."""


_Constructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


def read_yaml(text: str, name: str) -> Any:
    # YAML 1.2, in which `yes` and `no` are strings, as in an enum they are meant to be.
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    try:
        return yaml.load(text)
    except RecursionError:
        raise ConstraintError(f"{name} is nested too deeply.") from None
    except Exception as error:  # A tag on the wrong kind of value may raise anything.
        cause = " ".join(str(error).split())[:400]
        raise ConstraintError(f"{name} is not valid YAML: {cause}") from error
