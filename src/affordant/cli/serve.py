"""`affordant serve`."""

from pathlib import Path

import affordant
from affordant.cli.console import say
from affordant.cli.options import Device, Recogniser, Threads
from affordant.web.policy import MAX_QUEUE, MAX_UPLOAD_MB
from affordant.web.server import HOST, PORT, WORKSPACE


def serve(
    *,
    model: str = "accurate",
    recogniser: Recogniser = None,
    host: str = HOST,
    port: int = PORT,
    workspace: Path = WORKSPACE,
    max_upload: int = MAX_UPLOAD_MB,
    max_queue: int = MAX_QUEUE,
    threads: Threads = None,
    device: Device = "cpu",
) -> None:
    """Serve a page to try and teach a model, and an HTTP API.

    Args:
        model: accurate, fast, or a model folder.
        recogniser: A recognition model's folder, for /v1/recognize. By default it uses the shipped model.
        host: Any address but loopback needs a token, which is printed. AFFORDANT_TOKEN sets it.
        port: 0 picks a free one.
        workspace: Where the page keeps its photos, marks and models.
        max_upload: Megabytes in one request.
        max_queue: Requests that may wait; more get 503.
    """

    def announce(address: str, token: str | None) -> None:
        say(f"Serving {model} at {address} (Ctrl-C stops it)")
        if token:
            say(f"Calls need the header `Authorization: Bearer {token}`. Traffic is not encrypted.")

    affordant.serve(
        model,
        recogniser=recogniser,
        host=host,
        port=port,
        workspace=workspace,
        max_upload=max_upload,
        max_queue=max_queue,
        threads=threads,
        device=device,
        on_listening=announce,
    )
