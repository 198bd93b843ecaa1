"""Builds the application and runs it."""

import multiprocessing
import os
import signal
import sys
import tempfile
import threading
from contextlib import closing, suppress
from functools import partial

import uvicorn
from pydantic import ValidationError
from starlette.types import ASGIApp
from uvicorn.supervisors import Multiprocess

from app.api import access, logs
from app.errors import ServiceError
from app.jobs import Dispatcher
from app.settings import Settings
from app.store import keys
from app.store.database import Database

_REQUEST_GRACE = 25  # seconds that open requests get at shutdown, beyond those that jobs get


def create_app(settings: Settings, host: str, processes: int) -> ASGIApp:
    """The application of one API process, on a database that is up to date."""
    # A prediction waits this long for a thread that is busy in Python. The default is 5 ms.
    sys.setswitchinterval(0.001)
    if supervisor := multiprocessing.parent_process():
        threading.Thread(target=_end_with, args=[supervisor], daemon=True).start()
    db = Database(settings.database_url)
    dispatcher = Dispatcher(db, settings, processes)
    dispatcher.start()  # before the slow imports, so that the workers load meanwhile
    from app.api import application, services

    return application.build(services.Services(settings, db, dispatcher), host)


def serve(host: str, port: int, workers: int) -> None:
    settings = _read_settings()
    config = uvicorn.Config(
        partial(create_app, settings, host, workers),
        factory=True,
        host=host,
        port=port,
        workers=workers,
        lifespan="on",
        ws="none",
        log_config=logs.configuration(settings.log_level),
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=75,  # longer than proxies and clients keep idle connections, so none is closed under them
        timeout_graceful_shutdown=int(settings.drain_seconds) + _REQUEST_GRACE,
        timeout_worker_healthcheck=120,  # a process that is parsing a huge body is not dead
    )
    try:
        _prepare_database(settings, needs_key=not access.is_loopback(host))
    except ServiceError as error:
        sys.exit(f"svmd cannot start. {error.detail}")
    if workers == 1:
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # The server raises it again once it has drained.
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run()
    else:
        with tempfile.TemporaryDirectory(prefix="svmd-metrics-") as folder:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
            Multiprocess(config, [config.bind_socket()]).run()


def _read_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        faults = (f"SVMD_{str(fault['loc'][0]).upper()}: {fault['msg']}." for fault in error.errors())
        sys.exit(f"svmd cannot start. {' '.join(faults)}")


def _prepare_database(settings: Settings, needs_key: bool) -> None:
    with closing(Database(settings.database_url)) as db:
        db.migrate()
        if needs_key and settings.api_key is None and (secret := keys.create_first(db)):
            print(f"This address needs a key, so here is an admin key. It is shown only once:\n{secret}", flush=True)


def _end_with(supervisor: multiprocessing.process.BaseProcess) -> None:
    """An API process that outlived a killed supervisor would keep the port."""
    supervisor.join()
    os._exit(1)
