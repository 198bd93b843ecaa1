"""The job table's promises, on both databases."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from app.errors import Busy, Conflict, NotFound
from app.store import aliases, attempts, blobs, datasets, jobs, versions
from app.store.attempts import Superseded, Verdict
from app.store.jobs import Idempotency

CARD = {"task": "regression", "inputs": []}
EXPIRED = -1  # a lease that has already run out


def submit(db, dataset_ids=(), max_queued=99, idempotency=None):
    return jobs.submit(db, "train", "m", None, {}, dataset_ids, max_queued, idempotency)


def publish(db, attempt, verdict=None):
    attempts.succeed_with_model(db, attempt, "m", b"model", CARD, "0", verdict)


def test_each_job_is_claimed_once_and_the_oldest_first(db):
    queued = [submit(db).id for _ in range(9)]
    assert attempts.claim(db, 60).job_id == queued[0]
    with ThreadPoolExecutor(6) as threads:
        claims = list(threads.map(lambda _: attempts.claim(db, 60), range(12)))
    assert sorted(claim.job_id for claim in claims if claim) == sorted(queued[1:])


def test_an_attempt_that_was_taken_over_publishes_nothing(db):
    job = submit(db)
    stale = attempts.claim(db, EXPIRED)
    attempts.take_over_expired(db, 3)
    fresh = attempts.claim(db, 60)
    attempts.fail(db, stale, "late", "Too late.")
    with pytest.raises(Superseded):
        publish(db, stale)
    publish(db, fresh)
    with pytest.raises(Superseded):
        publish(db, fresh)
    assert jobs.get(db, job.id).model == "m@1"
    (version,) = versions.page(db, "m", 9).items
    with db.read() as connection:
        assert connection.exec_driver_sql("SELECT id FROM blobs").scalars().all() == [version.blob_id]


def test_a_renewed_lease_is_not_taken_over(db):
    submit(db)
    attempt = attempts.claim(db, EXPIRED)
    attempts.renew(db, [attempt], 60)
    attempts.take_over_expired(db, 3)
    assert attempts.still_current(db, [attempt]) == {attempt}


def test_interruptions_are_bounded_but_shutdowns_are_not_counted(db):
    job = submit(db)
    for _ in range(3):
        attempts.hand_back(db, [attempts.claim(db, 60)])
    attempts.interrupt(db, attempts.claim(db, 60), "First.", 2)
    assert jobs.get(db, job.id).state == "queued"
    attempts.interrupt(db, attempts.claim(db, 60), "Second.", 2)
    failed = jobs.get(db, job.id)
    assert (failed.state, failed.error["code"]) == ("failed", "interrupted")
    assert "Second." in failed.error["detail"]


def test_cancel_wins_over_a_later_success_and_loses_to_an_earlier_one(db):
    first, second = submit(db), submit(db)
    late, early = attempts.claim(db, 60), attempts.claim(db, 60)
    publish(db, early)
    assert [jobs.cancel(db, job.id).state for job in (first, second)] == ["cancelled", "succeeded"]
    with pytest.raises(Superseded):
        publish(db, late)
    assert jobs.counts(db) == {("train", "cancelled"): 1, ("train", "succeeded"): 1}


def test_a_promotion_yields_to_a_move_made_while_it_was_judged(db):
    for _ in range(2):
        versions.add(db, "m", b"model", CARD)
    job = submit(db)
    aliases.move(db, "m", "production", 2)
    publish(db, attempts.claim(db, 60), Verdict("production", True, "It won.", holder=1))
    finished = jobs.get(db, job.id)
    assert (finished.model, finished.result["promotion"]["promoted"]) == ("m@3", False)
    assert aliases.of_model(db, "m") == {"production": 2}


def test_a_dataset_is_held_while_a_job_needs_it(db):
    dataset = datasets.add(db, name="d", rows=1, sha256="0", profile={}, chunks=[b"a"])
    job = submit(db, [dataset.id, dataset.id])
    with pytest.raises(Conflict, match=job.id):
        datasets.delete(db, dataset.id)
    jobs.cancel(db, job.id)
    datasets.delete(db, dataset.id)
    with pytest.raises(NotFound):
        submit(db, [dataset.id])


def test_an_idempotency_key_starts_one_job_even_when_the_queue_is_full(db):
    same = Idempotency.of("key\x00", "/train", {"a": 1, "b": 2})
    with ThreadPoolExecutor(4) as threads:
        (job_id,) = set(threads.map(lambda _: submit(db, max_queued=1, idempotency=same).id, range(4)))
    assert jobs.earlier(db, Idempotency.of("key\x00", "/train", {"b": 2, "a": 1})).id == job_id
    with pytest.raises(Conflict):
        submit(db, idempotency=Idempotency.of("key\x00", "/train", {"a": 2}))
    with pytest.raises(Busy):
        submit(db, max_queued=1)


def test_deleting_a_finished_job_frees_its_rows(db):
    job = submit(db)
    with pytest.raises(Conflict):
        jobs.delete(db, job.id)
    attempts.succeed_with_rows(db, attempts.claim(db, 60), [b"a", b"b"], {})
    blob_id = jobs.get(db, job.id).blob_id
    assert list(blobs.read(db, blob_id)) == [b"a", b"b"]
    jobs.delete(db, job.id)
    with pytest.raises(NotFound):
        blobs.read(db, blob_id)
