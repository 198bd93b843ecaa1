"""The least request on public tables beside gradient boosting, and LIBSVM's grid beside GridSearchCV.

python -m benchmarks.search [tables] [grid] [calibration] [anomalies]
"""

import sys
import tempfile
import time

import numpy as np
import polars as pl
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import accuracy_score, log_loss, r2_score, roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC, LinearSVC, OneClassSVM

from benchmarks.harness import Report, data_folder
from tests.support.server import Server


def fifths(frame):
    held = np.arange(len(frame)) % 5 == 0
    return frame.filter(~held), frame.filter(held)


def svmguide1():
    names = ["label", "a", "b", "c", "d"]
    paths = (data_folder() / f"textbook/svmguide1.{part}.csv" for part in ("train", "test"))
    return [pl.read_csv(path, new_columns=names, infer_schema_length=None) for path in paths]


def letter():
    frame = pl.read_parquet(data_folder() / "speed/letter.parquet")
    return frame[:16_000], frame[16_000:]


def table(file, **options):
    return fifths(pl.read_csv(data_folder() / "tables" / file, infer_schema_length=None, **options))


def timed_training(server, frame, **request):
    """Trains the model `m`. The time runs from the request to the stored version."""
    dataset = server.upload(frame.write_csv())
    start = time.perf_counter()
    version = server.train("m", dataset, **request)
    return version, time.perf_counter() - start


def measure(metric, truth, predictions, probabilities):
    if metric == "ROC AUC":
        return roc_auc_score(truth, np.asarray(probabilities)[:, 1])
    return (r2_score if metric == "R²" else accuracy_score)(truth, predictions)


def peer_score(training, test, target, metric):
    """Gradient boosting, or for free text TF-IDF with LinearSVC."""
    if "text" in training.columns:
        peer, rows = make_pipeline(TfidfVectorizer(), LinearSVC()), [training["text"], test["text"]]
    else:
        peer = (HistGradientBoostingRegressor if metric == "R²" else HistGradientBoostingClassifier)(random_state=0)
        both = pl.concat([training, test]).drop(target, "customerID", strict=False)
        numbers = both.with_columns(pl.col(pl.String).rank("dense")).to_numpy()
        rows = np.split(numbers, [len(training)])
    peer.fit(rows[0], training[target].to_numpy())
    probabilities = peer.predict_proba(rows[1]) if metric == "ROC AUC" else None
    return measure(metric, test[target].to_numpy(), peer.predict(rows[1]), probabilities)


def tables(server):
    sms = table("sms.tsv", separator="\t", quote_char=None, has_header=False, new_columns=["label", "text"])
    report = Report("Table", "Metric", "svmd", "It reported", "Peer", "Seconds", "Trials", "Kernel")
    for name, (training, test), target, metric in [
        ("svmguide1", svmguide1(), "label", "accuracy"),
        ("telco", table("telco.csv", null_values=" "), "Churn", "ROC AUC"),
        ("housing", table("housing.csv"), "median_house_value", "R²"),
        ("sms", sms, "label", "accuracy"),
        ("letter", letter(), "label", "accuracy"),
    ]:
        version, seconds = timed_training(server, training, target=target)
        reply = server.predict("m", test.write_csv())
        ours = measure(metric, test[target].to_numpy(), reply["predictions"], reply.get("probabilities"))
        reported = version["validation"]["metrics"][{"ROC AUC": "roc_auc", "R²": "r2"}.get(metric, metric)]
        scores = (f"{score:.4f}" for score in (ours, reported, peer_score(training, test, target, metric)))
        report.row(name, metric, *scores, seconds, len(version["search"]["trials"]), version["svm"]["kernel"])


def grid(server):
    training, _ = svmguide1()
    points = {"C": [2.0**power for power in range(-5, 16, 2)], "gamma": [2.0**power for power in range(-15, 4, 2)]}
    request = {"target": "label", "scale": "minmax", "svm": points, "validation": {"folds": 5}, "metric": "accuracy"}
    version, ours = timed_training(server, training, **request)
    trials = version["search"]["trials"]

    X = MinMaxScaler((-1, 1)).fit_transform(training.drop("label").to_numpy())
    start = time.perf_counter()
    peer = GridSearchCV(SVC(), points, cv=5, n_jobs=-1).fit(X, training["label"].to_numpy())
    theirs = time.perf_counter() - start
    report = Report("Grid points", "svmd s", "GridSearchCV s", "Ratio", "Best accuracy", "GridSearchCV's")
    best = max(trial["validation_score"] for trial in trials)
    report.row(len(trials), ours, theirs, theirs / ours, f"{best:.4f}", f"{peer.best_score_:.4f}")


def calibration(server):
    report = Report("Table", "svmd log loss", "CalibratedClassifierCV")
    for name, (training, test), svm in [
        ("svmguide1", svmguide1(), {"C": 2, "gamma": 0.5}),
        ("letter", letter(), {"C": 10, "gamma": 0.125}),
    ]:
        timed_training(server, training, target="label", svm=svm)
        ours = server.predict("m", test.write_csv())["probabilities"]
        peer = make_pipeline(StandardScaler(), CalibratedClassifierCV(SVC(**svm), ensemble=False, n_jobs=-1))
        peer.fit(training.drop("label").to_numpy(), training["label"].to_numpy())
        theirs = peer.predict_proba(test.drop("label").to_numpy())
        report.row(name, *(log_loss(test["label"].to_numpy(), own) for own in (ours, theirs)))


def anomalies(server):
    shuttle = pl.read_parquet(data_folder() / "speed/shuttle.parquet")
    strange = (shuttle["label"] != shuttle["label"].mode()[0]).to_numpy()
    rows = shuttle.drop("label")
    training, test, strange = rows[:43_500].filter(~strange[:43_500]), rows[43_500:], strange[43_500:]
    _, seconds = timed_training(server, training, task="anomaly", false_alarm_rate=0.01)
    reply = server.score("m", test.write_csv())
    peer = make_pipeline(StandardScaler(), OneClassSVM(nu=0.01)).fit(training.to_numpy())
    areas = (roc_auc_score(strange, own) for own in (reply["scores"], -peer.decision_function(test.to_numpy())))
    report = Report("Table", "Normal rows flagged", "ROC AUC", "OneClassSVM, nu 0.01", "Seconds")
    report.row(
        "shuttle", f"{np.mean(np.array(reply['is_anomaly'])[~strange]):.2%}", *map("{:.4f}".format, areas), seconds
    )

    normal, faulty = (
        pl.read_csv(data_folder() / f"tables/pump-{name}.csv", separator=";") for name in ("normal", "valve-fault")
    )
    timed_training(server, normal[:2000], task="anomaly")
    probes = (normal[2000:4000], faulty.filter(pl.col("anomaly") == 1))
    shares = (f"{np.mean(server.score('m', frame.write_csv())['is_anomaly']):.1%}" for frame in probes)
    Report("Table", "Next 2,000 normal rows flagged", "Fault rows flagged").row("pump", *shares)


def main():
    parts = {part.__name__: part for part in (tables, grid, calibration, anomalies)}
    with tempfile.TemporaryDirectory() as folder, Server(folder) as server:
        timed_training(server, svmguide1()[0][::30], target="label")  # the worker is then known to be warm
        for name in sys.argv[1:] or parts:
            parts[name](server)


if __name__ == "__main__":
    main()
