"""Whether a newly trained model has earned an alias."""

from app.errors import Conflict, Invalid, NotFound
from app.jobs.loading import load_model, load_table
from app.jobs.requests import Promotion
from app.learning.evaluate import evaluate
from app.learning.metrics import LOWER_IS_BETTER, headline
from app.learning.model import Model
from app.store import Database, aliases, versions
from app.store.attempts import Verdict


def judge(db: Database, name: str, model: Model, promotion: Promotion) -> Verdict:
    """A comparison that cannot be made leaves the alias where it is. The new version is kept either way."""
    alias = promotion.alias
    try:
        holder = versions.resolve(db, f"{name}@{alias}")
    except NotFound:
        return Verdict(alias, True, f"No version held {alias!r}.")
    metric = promotion.metric or headline(model.card)[0]
    try:
        aliases.require_compatible(holder, model.card.model_dump(include={"task", "inputs"}))
        table, target = load_table(db, promotion.dataset), promotion.target or model.card.target
        rivals = (model, load_model(db, holder))
        score, holder_score = (evaluate(rival, table, target).metrics.get(metric) for rival in rivals)
    except (Conflict, Invalid, NotFound) as refusal:
        return Verdict(alias, False, refusal.detail, holder.version)
    if score is None or holder_score is None:
        promoted, detail = False, f"{metric} cannot be had for both versions on these rows. Choose another metric."
    else:
        promoted = score <= holder_score if metric in LOWER_IS_BETTER else score >= holder_score
        detail = f"Its {metric} is {score:.6g}, and that of {holder.ref} is {holder_score:.6g}."
    return Verdict(alias, promoted, detail, holder.version, metric, score, holder_score)
