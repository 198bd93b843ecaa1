"""The examples of the OpenAPI page. They tell one story, so that each works after those before it."""

from typing import Any

_CUSTOMERS = [(tenure, charge) for tenure in (2, 5, 9, 14, 20, 30, 45, 60) for charge in (25, 45, 65, 85, 105)]
CSV = "tenure,charge,Churn\n" + "".join(
    f"{tenure},{charge},{'Yes' if charge > 25 + 3 * tenure else 'No'}\n" for tenure, charge in _CUSTOMERS
)

TRAINING: dict[str, Any] = {
    "target": {"summary": "Predict a column", "value": {"dataset": "ID", "target": "Churn"}},
    "grid": {
        "summary": "Search a grid",
        "value": {"dataset": "ID", "target": "Churn", "svm": {"C": [1, 10]}, "validation": {"folds": 5}},
    },
    "anomaly": {"summary": "Detect anomalies", "value": {"dataset": "ID", "task": "anomaly", "ignore": ["Churn"]}},
}
ON_A_DATASET = {"dataset": "ID"}
ROWS = {
    "named": {"summary": "Named fields", "value": {"rows": [{"tenure": 3, "charge": 90}]}},
    "arrays": {"summary": "Arrays", "value": {"rows": [[3, 90], [50, 40]]}},
}
TENSOR = {"inputs": [{"name": "rows", "shape": [2, 2], "datatype": "FP64", "data": [3, 90, 50, 40]}]}
