"""What this process holds of the database, so that a prediction needs no query: the keys and the models in use."""

import asyncio
import contextlib
import logging
import time
from collections import OrderedDict

from anyio import CapacityLimiter, to_thread

from app.errors import NotFound, Unavailable
from app.serving.predictor import Predictor, warm_up
from app.store import keys, versions
from app.store.database import Database

log = logging.getLogger(__name__)

POLL_SECONDS = 0.2


class Registry:
    """Changed on the event loop alone. While the database is down it goes on answering from what it holds."""

    def __init__(self, db: Database, budget_bytes: int) -> None:
        self.keys: dict[str, keys.Key] = {}
        self.warm = asyncio.Event()
        self._db = db
        self._budget_bytes = budget_bytes
        self._predictors: OrderedDict[str, Predictor] = OrderedDict()  # by `name@number`, least recently used first
        self._meanings: dict[str, str] = {}  # from a ref as callers write it to a key of `_predictors`
        self._loading: dict[str, asyncio.Task[Predictor]] = {}
        self._revision: int | None = None
        self._changes_seen = 0
        self._refreshing = asyncio.Lock()
        self._refreshed_at = 0.0
        self._own_thread = CapacityLimiter(1)  # so that no queue of requests delays a revoked key

    async def warm_up(self) -> None:
        await asyncio.to_thread(warm_up)
        self.warm.set()

    async def predictor(self, ref: str) -> Predictor:
        if pinned := self._meanings.get(ref):
            self._predictors.move_to_end(pinned)
            return self._predictors[pinned]
        changes_seen = self._changes_seen
        version = await to_thread.run_sync(versions.resolve, self._db, ref)
        try:
            predictor = self._predictors.get(version.ref) or await self._load_once(version)
        except NotFound:  # It was deleted in between, so the ref may mean another version now.
            if await to_thread.run_sync(versions.resolve, self._db, ref) == version:
                raise
            return await self.predictor(ref)
        # After a change, what was resolved may be out of date. It serves this request, and the next asks again.
        self._keep(predictor, [ref, version.ref] if changes_seen == self._changes_seen else [])
        return predictor

    async def follow_changes(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            try:
                await self.catch_up()
            except Exception:  # If this loop ended, a revoked key would go on working.
                log.exception("The models and keys could not be refreshed.")

    async def catch_up(self) -> None:
        with contextlib.suppress(Unavailable):
            await self.refresh()

    async def refresh(self) -> None:
        """Take in every change made before this call. Calls that wait together share one query."""
        called_at = time.monotonic()
        async with self._refreshing:
            if self._refreshed_at > called_at:
                return
            self._refreshed_at = time.monotonic()
            revision = await to_thread.run_sync(self._db.revision, limiter=self._own_thread)
            if revision != self._revision:
                await self._take_in_change()
                self._revision = revision

    async def _take_in_change(self) -> None:
        self.keys = await to_thread.run_sync(keys.by_digest, self._db, limiter=self._own_thread)
        self._changes_seen += 1
        refs = [*self._meanings, *self._predictors]
        meanings = await to_thread.run_sync(versions.resolve_all, self._db, refs, limiter=self._own_thread)
        for ref in refs:
            if meanings.get(ref) in self._predictors:
                self._meanings[ref] = meanings[ref]
            else:
                self._meanings.pop(ref, None)
                self._evict(ref)

    async def _load_once(self, version: versions.Version) -> Predictor:
        if version.ref not in self._loading:
            self._loading[version.ref] = task = asyncio.create_task(self._load(version))
            task.add_done_callback(lambda _: self._loading.pop(version.ref))
        return await asyncio.shield(self._loading[version.ref])

    async def _load(self, version: versions.Version) -> Predictor:
        await self.warm.wait()
        return await to_thread.run_sync(lambda: Predictor(version, versions.content(self._db, version)))

    def _keep(self, predictor: Predictor, refs: list[str]) -> None:
        """The newest model stays even if it alone is over the budget."""
        self._predictors[predictor.ref] = predictor
        self._predictors.move_to_end(predictor.ref)
        self._meanings |= dict.fromkeys(refs, predictor.ref)
        held = sum(kept.size_bytes for kept in self._predictors.values())
        while held > self._budget_bytes and len(self._predictors) > 1:
            oldest = next(iter(self._predictors.values()))
            held -= oldest.size_bytes
            self._evict(oldest.ref)

    def _evict(self, pinned: str) -> None:
        if self._predictors.pop(pinned, None):
            self._meanings = {ref: meaning for ref, meaning in self._meanings.items() if meaning != pinned}
