from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from datetime import datetime
from typing import Annotated, Any

from fastapi import Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from app import tables
from app.api.bodies import ReceivedFile, declare_files, received_files
from app.api.routing import allow, new_router
from app.api.schemas import Page, Paging, Reply, Warnings
from app.api.services import Provided, Services
from app.store import datasets

router = new_router("datasets", "/v1/datasets")

DatasetId = Annotated[str, Path(description="The dataset's id.")]
_LONGEST_NAME = 255


class UploadOptions(tables.ReadOptions):
    name: str | None = Field(
        None, min_length=1, max_length=_LONGEST_NAME, description="A name to show. By default the file's, if sent."
    )


class ColumnSummary(Reply):
    name: str = Field(description="The column's name.")
    type: tables.ColumnType = Field(description="What its values were read as.")


class DatasetIdentity(Reply):
    id: str = Field(description="What requests name the dataset by.")
    name: str = Field(description="The name to show.")
    sha256: str = Field(description="The SHA-256 of the uploaded bytes.")
    created_at: datetime = Field(description="When it was uploaded.")


class DatasetSummary(DatasetIdentity):
    rows: int = Field(description="How many rows it has.")
    columns: list[ColumnSummary] = Field(description="Its columns, in file order.")


class Dataset(tables.Profile, DatasetIdentity):
    reading: tables.Reading = Field(description="How the file was read.")
    warnings: Warnings


@router.post(
    "",
    status_code=201,
    response_model=Dataset,
    openapi_extra=declare_files(file="CSV, TSV, JSON, JSON Lines, Parquet, Arrow, xlsx, LIBSVM or .npy."),
)
@allow("train")
async def upload_dataset(
    request: Request, response: Response, services: Provided, options: Annotated[UploadOptions, Query()]
) -> dict[str, Any]:
    """Store a file, sent as the raw body or as the multipart field `file`. It may be compressed with gzip or bzip2.

    The format and its dialect are read from the content; the options settle what is in doubt.
    """
    async with received_files(request, services.settings.max_upload_mb) as files:
        dataset = await run_in_threadpool(_store, services, files["file"], options)
    response.headers["Location"] = f"/v1/datasets/{dataset.id}"
    return _shown(dataset)


@router.get("", response_model=Page[DatasetSummary])
@allow("train")
def list_datasets(services: Provided, paging: Paging) -> dict[str, Any]:
    """The datasets, newest first."""
    page = datasets.page(services.db, paging.limit, paging.cursor)
    return {"items": [_shown(dataset) for dataset in page.items], "next_cursor": page.next_cursor}


@router.get("/{id}", response_model=Dataset)
@allow("train")
def get_dataset(services: Provided, id: DatasetId) -> dict[str, Any]:
    """A dataset's profile and its first rows."""
    return _shown(datasets.get(services.db, id))


@router.delete("/{id}", status_code=204)
@allow("train")
def delete_dataset(services: Provided, id: DatasetId) -> None:
    """Delete a dataset that no live job uses. Its models stay, and still hold some of its rows."""
    datasets.delete(services.db, id)


def _store(services: Services, file: ReceivedFile, options: UploadOptions) -> datasets.Dataset:
    with ThreadPoolExecutor(1) as beside:
        sha256 = beside.submit(file.sha256)
        upload = tables.read_file(file.content, options, services.limits)
    profile = tables.profile(upload.table).model_dump(mode="json") | {
        "reading": upload.reading.model_dump(mode="json"),
        "warnings": [asdict(warning) for warning in upload.warnings],
    }
    return datasets.add(
        services.db,
        name=options.name or (file.name or "dataset")[:_LONGEST_NAME],
        rows=len(upload.table),
        sha256=sha256.result(),
        profile=profile,
        chunks=tables.to_chunks(upload.table),
    )


def _shown(dataset: datasets.Dataset) -> dict[str, Any]:
    return dataset.profile | {field: getattr(dataset, field) for field in DatasetIdentity.model_fields}
