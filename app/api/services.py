"""What the routes work with, and how it starts and stops."""

import asyncio
import gc
import logging
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from types import FrameType
from typing import Annotated

from fastapi import Depends, Request

from app.jobs import Dispatcher
from app.serving.registry import Registry
from app.settings import MB, Settings
from app.store.database import Database
from app.tables import Limits

log = logging.getLogger(__name__)


class Services:
    def __init__(self, settings: Settings, db: Database, dispatcher: Dispatcher) -> None:
        self.settings = settings
        self.limits = Limits.of(settings)
        self.db = db
        self.registry = Registry(self.db, settings.model_cache_mb * MB)
        self.dispatcher = dispatcher

    @asynccontextmanager
    async def running(self, _: object) -> AsyncIterator[None]:
        await self.registry.refresh()
        self._drain_on(signal.SIGTERM)
        self._drain_on(signal.SIGINT)
        tasks = [asyncio.create_task(self._warm_up()), asyncio.create_task(self.registry.follow_changes())]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.to_thread(self.dispatcher.stop)
            self.db.close()

    async def _warm_up(self) -> None:
        log.info("Loading the kernels. The first start compiles them, which takes a while.")
        try:
            await self.registry.warm_up()
        except Exception:
            log.exception("The kernels could not be loaded.")
            signal.raise_signal(signal.SIGTERM)
        else:
            gc.freeze()  # What exists now lives for good, and walking it would pause requests.
            log.info("The kernels are loaded.")

    def _drain_on(self, number: signal.Signals) -> None:
        """The server waits for open requests before it ends the lifespan, and some of those wait for jobs."""
        loop, stop_server = asyncio.get_running_loop(), signal.getsignal(number)

        def drain(received: int, frame: FrameType | None) -> None:
            loop.call_soon_threadsafe(self.dispatcher.drain)
            if callable(stop_server):
                stop_server(received, frame)

        signal.signal(number, drain)


def services_of(request: Request) -> Services:
    services: Services = request.scope["services"]
    return services


async def _provide(request: Request) -> Services:  # FastAPI would call a plain function in a thread.
    return services_of(request)


Provided = Annotated[Services, Depends(_provide)]
