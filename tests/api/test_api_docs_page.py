"""The OpenAPI page in a real browser: it loads nothing from elsewhere, and its examples work."""

import json
import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.support.server import ok


@pytest.fixture
def page(keyed_server):
    chromium = shutil.which("chromium")
    if not chromium:
        pytest.skip("Needs Chromium.")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.set_default_timeout(120_000)
        addresses = []
        page.on("request", lambda request: addresses.append(request.url))
        page.goto(f"{keyed_server.url}/docs")
        yield page
    assert [url for url in addresses if not url.startswith((keyed_server.url, "data:", "blob:"))] == []


class Form:
    """One operation, opened with "Try it out"."""

    def __init__(self, page, operation):
        self.page = page
        self.block = page.locator(f".opblock[id$='-{operation}']")
        self.block.locator(".opblock-summary-control").click()
        self.block.get_by_role("button", name="Try it out").click()

    def choose_example(self, title):
        self.block.locator(".opblock-section-request-body .examples-select select").select_option(label=title)

    def paste_dataset(self, dataset):
        body = self.block.locator("textarea")
        body.fill(body.input_value().replace('"ID"', f'"{dataset["id"]}"'))

    def execute(self):
        with self.page.expect_response(lambda reply: "/v" in reply.url) as awaited:
            self.block.get_by_role("button", name="Execute").click()
        assert awaited.value.status in (200, 201), awaited.value.text()
        return json.loads(awaited.value.text())


def test_try_it_out_goes_from_a_file_to_predictions(keyed_server, page, tmp_path):
    page.get_by_role("button", name="Authorize", exact=True).click()
    page.locator(".auth-container input").fill(keyed_server.key)
    page.locator(".auth-container button[type=submit]").click()
    page.locator(".auth-container .btn-done").click()

    with page.expect_download() as download:
        page.get_by_role("link", name="customers.csv").click()
    download.value.save_as(tmp_path / download.value.suggested_filename)
    upload = Form(page, "upload_dataset")
    upload.block.locator("input[type=file]").set_input_files(tmp_path / "customers.csv")
    dataset = upload.execute()
    assert dataset["name"] == "customers.csv"

    train = Form(page, "train")
    train.paste_dataset(dataset)
    assert train.execute()["model"] == "churn@1"
    predict = Form(page, "predict")
    assert predict.execute()["predictions"] == ["Yes"]
    predict.choose_example("Arrays")
    assert predict.execute()["predictions"] == ["Yes", "No"]
    assert Form(page, "infer").execute()["outputs"][0]["data"] == ["Yes", "No"]
    assert list(Form(page, "explain").execute()["contributions"][0]) == ["tenure", "charge"]
    for operation in ("evaluate", "batch"):
        job = Form(page, operation)
        job.paste_dataset(dataset)
        assert job.execute()["state"] == "succeeded"

    for title in ("Search a grid", "Detect anomalies"):
        train.choose_example(title)
        train.paste_dataset(dataset)
        assert train.execute()["state"] == "succeeded"
    assert len(Form(page, "score").execute()["is_anomaly"]) == 1
    assert Form(page, "move_alias").execute()["version"] == 1
    assert ok(keyed_server.http.get("/v1/models/churn"))["task"] == "classification"
