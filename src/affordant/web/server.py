"""`affordant.serve`. It is here and not among the workflows, since the server calls them."""

import os
import secrets
import socket
from collections.abc import Callable
from pathlib import Path
from urllib.parse import quote

from affordant.errors import UsageError, require_extra
from affordant.runtime.folder import locate, read_kind
from affordant.web.policy import MAX_QUEUE, MAX_UPLOAD_MB, Policy
from affordant.workflows.arguments import PathLike
from affordant.workflows.loading import load_grounder, load_recogniser

HOST, PORT, WORKSPACE = "127.0.0.1", 8000, Path("affordant-teaching")


def serve(
    model: PathLike = "accurate",
    *,
    recogniser: PathLike | None = None,
    host: str = HOST,
    port: int = PORT,
    workspace: PathLike = WORKSPACE,
    token: str | None = None,
    max_upload: int = MAX_UPLOAD_MB,
    max_queue: int = MAX_QUEUE,
    threads: int | None = None,
    device: str = "cpu",
    on_listening: Callable[[str, str | None], object] | None = None,
) -> None:
    """Serve the page and the HTTP API, until Ctrl-C.

    Args:
        recogniser: A recognition model's folder, for /v1/recognize. By default it uses the shipped model.
        port: 0 picks a free one.
        workspace: Where the page keeps its photos, marks and models.
        token: What calls must send. By default AFFORDANT_TOKEN; else none on loopback, and a new one elsewhere.
        max_upload: Megabytes in one request.
        max_queue: Requests that may wait; more get 503.
        on_listening: Called with the page's address and the token, once the port is open.
    """
    require_extra("serve", "The server", "fastapi", "uvicorn", "python_multipart", "threadpoolctl", "cv2")
    import uvicorn
    from threadpoolctl import threadpool_limits

    from affordant.web.app import create_app
    from affordant.web.guard import is_loopback
    from affordant.web.service import Service

    if not 0 <= port <= 65535 or min(max_upload, max_queue) < 1:
        raise UsageError("the port must be from 0 to 65535, and the limits on uploads and the queue at least 1")
    if not recogniser and read_kind(locate(model)) == "recognition":
        model, recogniser = "accurate", model
    service = Service(
        load_grounder(model, threads=threads, device=device),
        load_recogniser(recogniser, threads=threads, device=device) if recogniser else None,
    )
    # Requests already fill the cores, and BLAS's idle threads would spin on them.
    with _listen(host, port) as listener, threadpool_limits(1):
        address, port = listener.getsockname()[:2]
        token = token or os.environ.get("AFFORDANT_TOKEN") or None
        if not (token or is_loopback(address)):
            token = secrets.token_urlsafe(24)
        app = create_app(service, Path(workspace), Policy(token, max_upload * 10**6, max_queue))
        shown = socket.gethostname() if address in ("0.0.0.0", "::") else f"[{address}]" if ":" in address else address
        if on_listening:
            on_listening(f"http://{shown}:{port}/" + (f"#token={quote(token)}" if token else ""), token)
        uvicorn.Server(uvicorn.Config(app, log_level="warning", server_header=False, ws="none")).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise UsageError(f"can't listen on {host}, port {port}: {error.strerror}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or an answer's body waits 40 ms for its head
    return listener
