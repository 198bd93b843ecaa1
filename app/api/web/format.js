// Numbers and the server's terms, as people read them.

const METRICS = {
  roc_auc: "ROC AUC",
  outlier_auc: "Outlier AUC",
  r2: "R²",
  rmse: "RMSE",
  mae: "MAE",
  f1: "F1",
  f1_macro: "F1, macro",
};

export function number(value) {
  if (typeof value !== "number") return typed(value); // null, or an integer that is too long to be a number
  const size = Math.abs(value);
  if (size && (size < 1e-4 || size >= 1e15)) return value.toExponential(2);
  const digits = size >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 4 };
  return value.toLocaleString("en", digits);
}

export const measure = (value) => (value === 0 || (Math.abs(value) < 10 && Math.abs(value) >= 0.001) ? value.toFixed(3) : number(value));
export const percent = (share) => `${(100 * share).toFixed(1)}%`;
export const count = (amount, noun) => `${number(amount)} ${noun}${amount === 1 ? "" : "s"}`;
export const when = (time) => new Date(time).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" });
export const words = (term) => term.replaceAll("_", " ");
export const title = (term) => METRICS[term] ?? term[0].toUpperCase() + words(term).slice(1);

/** A user's value as it was typed. */
export const typed = (value) => (value == null ? "" : typeof value === "object" ? JSON.stringify(value) : String(value));
