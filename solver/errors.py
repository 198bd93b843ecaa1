"""The one error that the solver raises for input it cannot use."""


class SolverError(ValueError):
    """`code` is stable; `detail` is a sentence that names the cause and the remedy."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail

    def __str__(self) -> str:
        return self.detail
