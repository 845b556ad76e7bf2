"""`affordant serve`."""

import os
import secrets
import socket
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

from cyclopts import Parameter, validators

import affordant
from affordant.cli.console import say
from affordant.cli.options import Device, Recogniser, Threads
from affordant.errors import UsageError, require_extra
from affordant.runtime.folder import locate, read_kind

_Positive = Annotated[int, Parameter(validator=validators.Number(gte=1))]


def serve(
    *,
    model: str = "accurate",
    recogniser: Recogniser = None,
    host: str = "127.0.0.1",
    port: Annotated[int, Parameter(validator=validators.Number(gte=0, lte=65535))] = 8000,
    workspace: Path = Path("affordant-teaching"),
    max_upload: _Positive = 100,
    max_queue: _Positive = 64,
    threads: Threads = None,
    device: Device = "cpu",
) -> None:
    """Serve a page to try and teach a model, and an HTTP API.

    Args:
        model: accurate, fast, or a model folder.
        recogniser: A recognition model's folder, for /v1/recognize.
        host: Any address but loopback needs a token, which is printed. AFFORDANT_TOKEN sets it.
        port: 0 picks a free one.
        workspace: Where the Teach page keeps its photos, marks and models.
        max_upload: Megabytes in one request.
        max_queue: Requests that may wait; more get 503.
    """
    require_extra("serve", "The server", "fastapi", "uvicorn", "python_multipart", "threadpoolctl")
    import uvicorn
    from threadpoolctl import threadpool_limits

    from affordant.web.app import create_app
    from affordant.web.guard import Policy, is_loopback
    from affordant.web.service import Service

    if not recogniser and read_kind(locate(model)) == "recognition":
        model, recogniser = "accurate", model
    service = Service(
        affordant.load_grounder(model, threads=threads, device=device),
        affordant.load_recogniser(recogniser, threads=threads, device=device) if recogniser else None,
    )
    # Requests already fill the cores, and BLAS's idle threads would spin on them.
    with _listen(host, port) as listener, threadpool_limits(1):
        address, port = listener.getsockname()[:2]
        token = os.environ.get("AFFORDANT_TOKEN") or (None if is_loopback(address) else secrets.token_urlsafe(24))
        app = create_app(service, workspace, Policy(token, max_upload * 10**6, max_queue))
        shown = socket.gethostname() if address in ("0.0.0.0", "::") else f"[{address}]" if ":" in address else address
        say(
            f"Serving {model} at http://{shown}:{port}/"
            + (f"#token={quote(token)}" if token else "")
            + " (Ctrl-C stops it)"
        )
        if token:
            say(f"Calls need the header `Authorization: Bearer {token}`. Traffic is not encrypted.")
        uvicorn.Server(uvicorn.Config(app, log_level="warning", server_header=False, ws="none")).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise UsageError(f"can't listen on {host}, port {port}: {error.strerror}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or an answer's body waits 40 ms for its head
    return listener
