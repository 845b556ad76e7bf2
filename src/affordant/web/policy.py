"""Who may ask, and how much. Apart from the guard, so that the command's help needs no web framework."""

from dataclasses import dataclass

MAX_UPLOAD_MB = 100
MAX_QUEUE = 64


@dataclass(frozen=True)
class Policy:
    token: str | None = None  # without one, only loopback names are answered
    max_upload: int = MAX_UPLOAD_MB * 10**6
    max_queue: int = MAX_QUEUE
