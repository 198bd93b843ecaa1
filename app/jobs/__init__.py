"""Jobs: the dispatcher in each API process, the pools that it feeds, and the work that their workers do."""

from app.jobs.dispatcher import Dispatcher, Health

__all__ = ["Dispatcher", "Health"]
