"""Drafting strategies, one in each file."""

from draftcast.method.drafters.brief import Brief
from draftcast.method.drafters.drafter import Drafter
from draftcast.method.drafters.given import Given
from draftcast.method.drafters.none import NoDraft
from draftcast.method.drafters.shortlist import Shortlist
from draftcast.method.drafters.worked import Worked

__all__ = ["Brief", "Drafter", "Given", "NoDraft", "Shortlist", "Worked"]
