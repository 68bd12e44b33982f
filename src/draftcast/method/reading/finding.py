"""What one share of the output has come to."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from draftcast.constraints.scanner import Path
from draftcast.engines.protocol import Intervention
from draftcast.record import Field
from draftcast.result import Result


@dataclass(frozen=True)
class Finding:
    data: Any  # As JSON data, nested as the whole is.
    fields: Sequence[Field]
    results: Sequence[Result[Any]]  # That it was made from.
    doubts: Sequence[Path] = ()  # To be checked, however sure the model is.
    interventions: Sequence[Intervention] = field(default=())
