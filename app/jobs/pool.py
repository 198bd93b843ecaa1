"""What the dispatcher needs of the place where jobs run."""

from typing import NamedTuple, Protocol

from app.store.attempts import Attempt


class Failure(NamedTuple):
    code: str
    detail: str
    retry: bool = False
    trace: str = ""  # for the server's log, wherever the job ran

    @classmethod
    def interruption(cls, cause: str) -> "Failure":
        """Not the job's own fault, as far as can be told."""
        return cls("interrupted", cause, retry=True)


class Pool(Protocol):
    """Used by one thread. No method waits on a job, a worker or the network."""

    @property
    def workers(self) -> int:
        """How many are warm, busy or not."""

    def has_room(self) -> bool: ...

    def start(self, attempt: Attempt) -> None: ...

    def abandon(self, attempt: Attempt) -> None:
        """The attempt no longer owns its job, so free what it uses. `collect` still reports its end."""

    def collect(self) -> dict[Attempt, Failure | None]:
        """Look after the workers, and return the attempts that have ended since the last call."""

    def close(self) -> None: ...
