"""Everything an operator can set. Each field is read from the environment variable `SVMD_<FIELD>`."""

from importlib.util import find_spec
from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt, SecretStr, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

MB = 2**20


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SVMD_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True)

    database_url: str = Field(
        "sqlite:///svmd-data/svmd.db", repr=False, description="A `sqlite:///` file or a `postgresql://` URL."
    )
    api_key: SecretStr | None = Field(None, description="An admin key. Once set, every request needs a key.")
    dask_scheduler: str | None = Field(None, description="The address of a Dask scheduler whose workers run the jobs.")
    log_level: Literal["debug", "info", "warning", "error"] = Field("info", description="The least level logged.")
    model_cache_mb: PositiveInt = Field(1024, description="Memory for loaded models, in each API process.")

    job_workers: int = Field(2, ge=0, description="Worker processes of a server. With 0 it runs no jobs.")
    max_queued_jobs: PositiveInt = Field(1000, description="Waiting jobs, past which a new one is answered with 429.")
    job_time_limit: PositiveFloat = Field(6 * 3600, description="Seconds that one run of a job may take.")
    job_memory_mb: PositiveInt | None = Field(
        None, description="Memory that a worker process may hold. Unset: three quarters of the machine's."
    )
    job_attempts: PositiveInt = Field(3, description="How many times a job is started before interruptions fail it.")
    job_lease_seconds: PositiveFloat = Field(10, description="Silence after which a server's jobs are taken over.")
    drain_seconds: float = Field(5, ge=0, description="How long running jobs get to finish at shutdown.")

    max_request_mb: PositiveInt = Field(1, description="The size of a JSON request that holds neither a file nor rows.")
    max_predict_mb: PositiveInt = Field(512, description="The size of a prediction body or an imported model file.")
    max_upload_mb: PositiveInt = Field(4096, description="The size of an uploaded file.")
    max_decompressed_mb: PositiveInt = Field(4096, description="The size of a file after decompression.")
    max_columns: PositiveInt = Field(20_000, description="Columns in a table.")
    max_cell_length: PositiveInt = Field(1_000_000, description="Bytes in one cell.")
    max_feature_index: PositiveInt = Field(50_000_000, description="The largest feature index in a LIBSVM file.")
    max_json_depth: PositiveInt = Field(32, description="Levels of nesting in JSON.")

    @field_validator("dask_scheduler")
    @classmethod
    def _has_dask(cls, address: str | None) -> str | None:
        if address and not find_spec("distributed"):
            raise ValueError("Dask is not installed, so install svmd with its extra `dask`")
        return address
