import csv
import io
import re

import numpy as np
import polars as pl
from playwright.sync_api import expect

from svmd.examples import csv_text
from tests.support.server import ok

ODD = ["<img src=x onerror=alert(1)>", "=1+2", "[red]x[/red]", "$x^$"]


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def section(page, title):
    return page.get_by_role("region", name=title, exact=True)


def as_file(name, text):
    return {"name": name, "mimeType": "text/csv", "buffer": text.encode()}


def drop(page, name, text):
    script = "([name, text]) => { const d = new DataTransfer(); d.items.add(new File([text], name)); return d; }"
    page.locator(".drop").dispatch_event("drop", {"dataTransfer": page.evaluate_handle(script, [name, text])})


def train(page, name, kernel=None):
    page.get_by_label("Model name").fill(name)
    if kernel:
        page.get_by_text("More options").click()
        page.get_by_label("Kernel family").select_option(kernel)
    press(page, "Train")
    expect(page.get_by_role("heading", level=1)).to_have_text(f"{name}@1")


def batch_result(page):
    press(page, "Score every row")
    with page.expect_download() as download:
        press(page, "Download CSV")
    return pl.read_csv(download.value.path())


def fits_a_narrow_screen(page):
    size = page.viewport_size
    page.set_viewport_size({"width": 340, "height": 700})
    width = page.evaluate("document.documentElement.scrollWidth")
    page.set_viewport_size(size)
    return width <= 340


def test_telco_from_upload_to_a_batch_download(page, shared_server, real_data, name):
    telco = real_data / "tables/telco.csv"
    page.goto(shared_server.url)
    page.get_by_label("Drop a file here").set_input_files(telco)
    expect(page.get_by_role("main")).to_contain_text("7,043 rows · 21 columns")
    expect(section(page, "Columns").get_by_role("row", name="TotalCharges")).to_contain_text("number11")
    expect(page.get_by_label("Column to predict")).to_have_value("Churn")
    assert fits_a_narrow_screen(page)
    train(page, name, kernel="linear")

    version = ok(shared_server.http.get(f"/v1/models/{name}"))
    expect(section(page, "Report")).to_contain_text(f"ROC AUC{version['validation']['metrics']['roc_auc']:.3f}")
    press(page, "ROC")
    expect(page.get_by_alt_text(f"ROC plot of {name}@1")).to_be_visible()

    row = pl.read_csv(telco, infer_schema=False).row(0, named=True) | {"Contract": "Two year", "tenure": "60"}
    section(page, "Try a row").get_by_label("Contract").select_option("Two year")
    section(page, "Try a row").get_by_label("tenure").fill("60")
    press(page, "Predict")
    stays = shared_server.predict(name, [row])["probabilities"][0][0]
    expect(section(page, "Try a row")).to_contain_text(f"No{stays:.1%}")
    (shares,) = shared_server.predict(name, [row], "explain")["contributions"]
    strongest = max(shares, key=lambda column: abs(shares[column]))
    expect(section(page, "Try a row")).to_contain_text(f"Why{strongest}{'+' if shares[strongest] > 0 else '−'}")

    result = batch_result(page)
    assert result["customerID"].equals(pl.read_csv(telco, infer_schema=False)["customerID"])
    assert result["prediction"].to_list() == shared_server.predict(name, telco.read_bytes())["predictions"]
    assert fits_a_narrow_screen(page)


def test_a_sensor_file_from_upload_to_scores(page, shared_server, name):
    page.goto(shared_server.url)
    drop(page, "pump.csv", csv_text("sensor"))
    page.get_by_label("Column to predict").select_option(label="Nothing: detect anomalies")
    train(page, name)
    press(page, "Score")
    expect(page.locator(".verdict")).to_contain_text("Normal")
    section(page, "Try a row").get_by_label("pressure").fill("5.5")
    press(page, "Score")
    expect(section(page, "Try a row")).to_contain_text(re.compile(r"An anomaly.*Whypressure\+"))

    page.get_by_label("Upload a file").set_input_files(as_file("later.csv", csv_text("sensor-fault")))
    page.get_by_role("checkbox", name="fault").check()
    result = batch_result(page)
    assert len(result) == 500
    assert (result["is_anomaly"] == result["fault"]).mean() > 0.95


def test_the_playground_by_keyboard_alone(page, shared_server, name):
    def tab_to(control):
        control.wait_for()
        for _ in range(40):
            page.keyboard.press("Tab")
            if control.evaluate("element => element === document.activeElement"):
                return
        raise AssertionError(f"The Tab key does not reach {control}.")

    page.goto(shared_server.url)
    assert fits_a_narrow_screen(page)
    tab_to(page.get_by_role("button", name="Skip to the content"))
    page.keyboard.press("Enter")
    tab_to(page.get_by_role("button", name="Two interlocking"))
    page.keyboard.press("Enter")
    caption = section(page, "Playground").get_by_text("support vectors of 300 rows")
    before = int(caption.inner_text().split()[0])
    tab_to(page.get_by_label("Model name"))
    page.keyboard.type(name)
    tab_to(page.get_by_role("slider", name="C"))
    page.keyboard.press("Home")
    expect(caption).not_to_contain_text(f"{before} support")
    assert int(caption.inner_text().split()[0]) > 2 * before
    assert fits_a_narrow_screen(page)

    tab_to(page.get_by_role("button", name="Train with these"))
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text(f"{name}@1")
    expect(section(page, "Report")).to_contain_text("C 0.01, gamma 1")
    assert shared_server.http.get("/v1/models/(playground)").status_code == 404


def test_reading_options(page, shared_server):
    page.goto(shared_server.url)
    page.get_by_text("Reading options").click()
    page.get_by_label("01/02/2024 means").select_option(label="1 February")
    drop(page, "days.csv", "day,id\n01/02/2024,9007199254740993\n03/02/2024,5\n")
    expect(section(page, "First rows")).to_contain_text("2024-02-01T00:00:009007199254740993")


def test_aliases_export_and_deleting(page, shared_server, name):
    dataset = shared_server.upload(csv_text("houses"))
    for _ in range(3):
        shared_server.train(name, dataset, target="price", validation="none")
    page.goto(f"{shared_server.url}/#/models/{name}@1")
    page.get_by_role("link", name="Version 2").wait_for()
    press(page, "Point it at version 1")
    page.get_by_text("is now version 1").wait_for()
    page.get_by_role("link", name="Version 2").click()
    page.get_by_role("link", name="Version 1").wait_for()
    press(page, "Point it at version 2")
    page.get_by_text("is now version 2").wait_for()
    assert ok(shared_server.http.get(f"/v1/models/{name}"))["version"] == 2
    press(page, "Undo")
    page.get_by_text("is now version 1").wait_for()

    with page.expect_download() as download:
        press(page, "Export")
    assert download.value.path().read_bytes() == shared_server.http.get(f"/v1/models/{name}@2/export").content
    press(page, "Delete version")
    press(page, "Delete")
    page.get_by_text("Drop a file here").wait_for()
    assert [item["version"] for item in ok(shared_server.http.get(f"/v1/models/{name}/versions"))["items"]] == [3, 1]


def test_users_text_is_shown_as_typed(page, shared_server, name):
    random, text = np.random.default_rng(0), io.StringIO()
    rows = [[*random.normal(3 * (row % 4), size=3).round(2), ODD[row % 4]] for row in range(60)]
    csv.writer(text).writerows([ODD, *rows])
    page.goto(shared_server.url)
    drop(page, f"{ODD[0]}.csv", text.getvalue())
    expect(page.get_by_role("heading", level=1)).to_have_text(f"{ODD[0]}.csv")
    expect(section(page, "Columns").locator("tbody th")).to_have_text(ODD)
    train(page, f"{name} {ODD[0]} $x^$ #?%", kernel="linear")
    press(page, "Predict")
    expect(page.locator(".verdict")).to_have_text(ODD[3] + ODD[0])
    page.get_by_text("Bars to the right").wait_for()
    press(page, "Confusion")
    page.get_by_alt_text("Confusion plot").wait_for()
    assert page.locator("img[src=x]").count() == 0
    assert set(batch_result(page)["prediction"]) == {ODD[0], "'=1+2", *ODD[2:]}


def test_progress_survives_a_reload_and_can_be_cancelled(page, shared_server, name):
    random = np.random.default_rng(0)
    noise = pl.DataFrame(random.normal(size=(20_000, 10))).with_columns(y=random.random(20_000) < 0.5)
    request = {"target": "y", "svm": {"C": [100, 1000, 10_000]}, "validation": {"folds": 20}, "method": "exact"}
    request["dataset"] = shared_server.upload(noise.write_csv())["id"]
    job = ok(shared_server.http.post(f"/v1/models/{name}/train", json=request))
    page.goto(f"{shared_server.url}/#/jobs/{job['id']}")
    page.reload()
    expect(page.locator(".progress")).to_contain_text("%")
    press(page, "Cancel")
    expect(page.get_by_role("alert")).to_have_text("The job was cancelled.")


def test_refusals_are_shown_where_they_happen(page, shared_server, refusals, name):
    refusals += [404, 422]
    page.goto(f"{shared_server.url}/#/models/{name}")
    expect(page.get_by_role("alert")).to_contain_text(name)
    page.get_by_role("link", name="New dataset").click()
    drop(page, "empty.csv", "")
    expect(page.get_by_role("alert")).to_contain_text("no rows")

    shared_server.train(name, shared_server.upload(csv_text("moons")), target="moon", validation="none")
    page.goto(f"{shared_server.url}/#/models/{name}")
    section(page, "Try a row").get_by_label("x1").fill("many")
    press(page, "Predict")
    expect(section(page, "Try a row").get_by_role("alert")).to_contain_text(re.compile("x1.*many"))


def test_it_asks_for_a_key_and_starts_empty(page, start_server, refusals):
    refusals.append(401)
    server = start_server(api_key="the-right-key", job_workers=0)
    page.goto(server.url)
    page.get_by_label("Key", exact=True).fill("a-wrong-key")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("unknown or revoked")
    page.get_by_label("Key", exact=True).fill("the-right-key")
    page.keyboard.press("Enter")
    expect(page.get_by_role("navigation")).to_contain_text(re.compile("None trained yet.*None uploaded yet"))

    page.reload()
    page.get_by_role("button", name="House prices").click()
    expect(page.get_by_label("Column to predict")).to_have_value("price")
    page.set_viewport_size({"width": 360, "height": 700})
    expect(page.get_by_role("navigation")).to_be_hidden()
    press(page, "Library")
    expect(page.get_by_role("navigation")).to_contain_text("houses.csv")
