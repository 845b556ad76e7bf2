"""What every job on many inputs returns."""

import logging
from dataclasses import dataclass, field

log = logging.getLogger(__name__)


@dataclass(kw_only=True)
class Outcome:
    """
    Attributes:
        errors: A message for each input that failed. The rest were done. Each is also logged as it happens.
    """

    errors: list[str] = field(default_factory=list)

    def fail(self, *errors: Exception | str) -> None:
        for error in errors:
            log.error("%s", error)
            self.errors.append(str(error))
