"""The serve command."""

import os
import secrets
import signal
import socket
import sys
from pathlib import Path
from typing import Any

import click

import avbio
from avbio.cli import options
from avbio.cli.printing import progress_bars
from avbio.core.extras import require_extra
from avbio.core.parallel.threads import thread_count
from avbio.service.settings import UPLOAD_LIMITS, Judging, Settings

_KEY_VARIABLE = "AVBIO_KEY"
_MOST_DEFAULT_WORKERS = 8  # each pair of them takes about 0.7 GB


def _listening(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise avbio.InputError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener


@click.command()
@click.argument("gallery", required=False, envvar="AVBIO_GALLERY")
@options.flag("--demo", help="Also serve a page on which anyone can sign up and log in.")
@click.option("--host", default="127.0.0.1", help="Put TLS in front of any other.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000)
@click.option("--origin", "origins", multiple=True, help="A site whose pages may connect.")
@click.option("--key-file", type=options.PATH, help=f"Holds the key; or set {_KEY_VARIABLE}.")
@click.option("--workers", type=click.IntRange(1), help="By default one a core, up to 8.")
@click.option("--upload-megabytes", type=click.FloatRange(0.1), default=Settings.upload_megabytes)
@click.option("--memory-megabytes", type=click.IntRange(500), default=Judging.memory_megabytes)
@click.option("--timeout", type=click.FloatRange(1), default=Judging.timeout, help="Seconds.")
@options.limits_over(UPLOAD_LIMITS)
@options.experts
@options.model
@options.thresholds
@options.recogniser
@options.rate
def serve(host: str, port: int, key_file: Path | None, workers: int | None, **chosen: Any) -> None:
    """Serve checks, sign-ups and logins over HTTP.

    GALLERY is a file, which is made if need be, or an address such as postgresql://host/db. It is
    people.db by default; the demo's is thrown away at the end. AVBIO_GALLERY can also give it.
    """
    require_extra("serve", "fastapi", "uvicorn")
    from avbio.service.server import Server

    own = {name: chosen.pop(name) for name in ("origins", "upload_megabytes", "demo")}
    chosen["gallery"] = chosen["gallery"] or (None if own["demo"] else "people.db")
    given = key_file.read_text("utf-8-sig").strip() if key_file else os.environ.get(_KEY_VARIABLE)
    settings = Settings(
        secrets.token_urlsafe(24) if given is None else given,
        Judging(**chosen),
        workers=workers or min(thread_count(None), _MOST_DEFAULT_WORKERS),
        **own,
    )

    def announce() -> None:
        shown = "localhost" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        address = f"http://{shown}:{listener.getsockname()[1]}"
        print(f"Open {address}" if settings.demo else f"Serving at {address}; see {address}/docs")
        if given is None and not settings.demo:
            print(f"The key until it stops is {settings.key}; set {_KEY_VARIABLE} to keep one")
        sys.stdout.flush()

    server = Server(settings, announce)
    with _listening(host, port) as listener:
        with progress_bars() as progress:
            settings.judging.opened(progress)  # any download is shown, and made only once
        signal.signal(signal.SIGTERM, lambda *_: None)  # uvicorn raises it again once it has ended
        server.run([listener])
