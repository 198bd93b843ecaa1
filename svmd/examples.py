"""Small made-up tables for a first try. `svmd example` prints them, and the web page offers them."""

import csv
import io
import math
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from random import Random
from typing import NamedTuple

Row = dict[str, object]

NORMAL_READINGS = 1500


class Example(NamedTuple):
    about: str
    target: str | None  # None: a table for anomaly detection
    rows: Callable[[Random], Iterator[Row]]


def csv_text(name: str) -> str:
    """The same text at every call."""
    rows = list(EXAMPLES[name].rows(Random(name)))
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def _churn(random: Random) -> Iterator[Row]:
    restlessness = {"Monthly": 1.5, "One year": -0.8, "Two years": -2.4}
    usual_charge = {"Fibre": 85, "DSL": 55, "Mobile": 35}
    for _ in range(1200):
        (contract,) = random.choices(list(restlessness), [5, 3, 2])
        (internet,) = random.choices(list(usual_charge), [4, 4, 2])
        payment = random.choice(["Card", "Bank transfer", "Invoice"])
        tenure = 1 + int(71 * random.random() ** 1.5)
        overcharge = random.gauss(0, 1)
        calls = int(random.expovariate(0.5))
        log_odds = restlessness[contract] + 4 * math.exp(-tenure / 12) + 1.2 * overcharge + 0.8 * min(calls, 6) - 4
        log_odds += (payment == "Invoice") + 0.6 * (internet == "Fibre") - 0.4
        yield {
            "customer_id": f"C-{random.getrandbits(32):08X}",
            "contract": contract,
            "internet": internet,
            "payment": payment,
            "paperless": _spelled(random.random() < 0.6),
            "tenure_months": tenure,
            "monthly_charge": f"{usual_charge[internet] + 9 * overcharge:.2f}",
            "support_calls": calls,
            "Churn": "Yes" if random.random() < 1 / (1 + math.exp(-log_odds)) else "No",
        }


def _moons(random: Random) -> Iterator[Row]:
    for _ in range(300):
        angle, upper = random.uniform(0, math.pi), random.random() < 0.5
        x1, x2 = (math.cos(angle), math.sin(angle)) if upper else (1 - math.cos(angle), 0.5 - math.sin(angle))
        yield {
            "x1": f"{random.gauss(x1, 0.2):.3f}",
            "x2": f"{random.gauss(x2, 0.2):.3f}",
            "moon": "upper" if upper else "lower",
        }


def _houses(random: Random) -> Iterator[Row]:
    price_per_m2 = {"Harbour": 4600, "Old town": 4100, "Hillside": 3500, "Mill": 2700}
    for _ in range(1000):
        district = random.choice(list(price_per_m2))
        area, distance = random.lognormvariate(4.5, 0.35), random.uniform(0.3, 15)
        age, garden = random.randrange(100), random.random() < 0.2 + distance / 25
        # New houses and old ones are dear; those in between are not.
        appeal = (0.85 + ((age - 50) / 85) ** 2) * (0.7 + 0.6 * math.exp(-distance / 4)) * (1 + 0.08 * garden)
        yield {
            "area_m2": round(area),
            "rooms": max(1, round(random.gauss(area / 26, 0.6))),
            "age_years": age if random.random() > 0.03 else None,
            "km_to_centre": f"{distance:.1f}",
            "district": district,
            "garden": _spelled(garden),
            "price": 500 * round(area * price_per_m2[district] * appeal * random.lognormvariate(0, 0.07) / 500),
        }


def _sensor(random: Random) -> Iterator[Row]:
    return (_reading(random, step, wear=0) for step in range(NORMAL_READINGS))


def _sensor_fault(random: Random) -> Iterator[Row]:
    for step in range(500):
        wear = min(1, (step - 290) / 20) if 300 <= step < 400 else 0
        yield _reading(random, NORMAL_READINGS + step, wear) | {"fault": _spelled(wear > 0)}


def _reading(random: Random, step: int, wear: float) -> Row:
    """A pump whose load comes and goes. A sticking valve raises the pressure while the flow falls."""
    load = math.sin(step / 19) + random.gauss(0, 0.25)
    return {
        "time": datetime(2025, 3, 3, 8) + timedelta(seconds=10 * step),
        "flow": f"{random.gauss(120 + 14 * load - 14 * wear, 1.5):.1f}",
        "pressure": f"{random.gauss(3.2 + 0.35 * load + 0.5 * wear, 0.05):.2f}",
        "temperature": f"{random.gauss(61 + 2 * load, 0.6):.1f}",
        "vibration": f"{random.gauss(1.8 + 0.1 * load + 0.4 * wear, 0.1):.2f}",
        "current": f"{random.gauss(11 + 1.3 * load, 0.2):.2f}",
    }


def _spelled(truth: bool) -> str:
    return "true" if truth else "false"


EXAMPLES = {
    "churn": Example("Which customers leave, from a mix of numbers and categories.", "Churn", _churn),
    "moons": Example("Two interlocking classes in two columns, to see a kernel at work.", "moon", _moons),
    "houses": Example("House prices, with a few missing values.", "price", _houses),
    "sensor": Example("A healthy pump's readings, to learn what is normal.", None, _sensor),
    "sensor-fault": Example("Later readings of that pump, with a spell of a sticking valve.", "fault", _sensor_fault),
}
