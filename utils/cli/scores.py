"""How the commands print scores."""

from utils.runs.result import Result

NAMES = {"roc_auc": "ROC AUC", "linear_model": "linear model on features"}


def spelled(name: str) -> str:
    return NAMES.get(name, name.replace("_f1", "-F1").replace("_", " "))


def print_candidates(result: Result) -> None:
    if not result.candidates:
        return
    print(f"Candidates, by validation {spelled(result.metric)}:")
    for entry in result.candidates:
        score = "     -" if entry["val"] is None else f"{entry['val']:.4f}"
        print(f"  {score} in {entry['epochs']:4} epochs: {entry['flags']}")
    for winner in filter(lambda entry: entry["chosen"], result.candidates):
        print(f"To train the winner alone: {winner['flags']}")


def print_comparison(result: Result) -> None:
    """The model's test scores, and the baselines' by the headline metric."""
    scores = {result.metric: result.mean or 0.0} | result.means
    rows = {result.trained.kind.upper(): scores} | {
        spelled(name): {result.metric: score} for name, score in result.baselines.items()
    }
    width = max(map(len, rows))
    print(" " * width, *(spelled(name).rjust(8) for name in scores), sep="  ")
    for title, row in rows.items():
        print(
            title.ljust(width),
            *(f"{score:.4f}".rjust(max(8, len(spelled(name)))) for name, score in row.items()),
            sep="  ",
        )
    for name, score in result.baselines.items():
        if (score - scores[result.metric]) * (1 if result.higher_is_better else -1) > 0:
            print(f"A baseline won: {spelled(name)} scores better than the model.")
