"""The settings of the paper's experiments, and the default for other graphs."""

from dataclasses import dataclass

from utils.errors import InputError
from utils.runs.recipe import COUNT, RATE, BaseRecipe, setting


@dataclass(frozen=True, kw_only=True)
class Recipe(BaseRecipe):
    encoder: str = setting(
        "gcn",
        "one GCN layer, PPI's three with skips, Reddit's three with concatenation, or the raw features",
        choices=("gcn", "skip", "concat", "raw"),
    )
    hid_units: int = setting(512, "the width of the embeddings", within=COUNT)
    corruption: str = setting(
        "shuffle",
        "the negative: shuffled rows, flipped edges, both, or another graph of the set",
        choices=("shuffle", "flip", "both", "other-graph"),
    )
    flip_rate: float = setting(1e-4, "the chance that an entry flips; about 1 / nodes is useful", within=RATE)
    negative_drop: float = setting(
        0.0, "the dropout rate of the other graph's features", within=RATE, compiled=False
    )
    with_replacement: bool = setting(False, "for a three-layer encoder, sample neighbours with replacement")
    inductive: bool = setting(False, "train on the training nodes alone")
    keep_last: bool = setting(False, "train for all --epochs and keep the last weights", compiled=False)
    standardize: bool = setting(False, "standardise the embeddings for the probes", compiled=False)
    probes: int = setting(50, "linear probes for each encoder", within=COUNT, compiled=False)
    probe_steps: int = setting(100, "Adam steps of a probe", within=COUNT, compiled=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.encoder == "concat" and self.hid_units % 2:
            raise InputError(f"--hid-units is {self.hid_units}. The concat encoder needs an even width.")
        if self.batch_size and self.corruption != "shuffle":
            raise InputError("Sampled batches are corrupted by shuffling. Give --corruption shuffle.")

    @property
    def depth(self) -> int:
        return 3 if self.encoder in ("skip", "concat") else 1

    @property
    def idle(self) -> tuple[str, ...]:
        used = {
            "flip_rate": self.corruption in ("flip", "both"),
            "negative_drop": self.corruption == "other-graph",
            "with_replacement": self.batch_size and self.depth > 1,
            "patience": not self.keep_last,
        }
        return tuple(name for name in used if not used[name])


DEFAULT = Recipe(lr=0.001, patience=20)
CORA = DEFAULT.changed(scaling="rows", epochs=10_000)
INDUCTIVE = DEFAULT.changed(scaling="standard", inductive=True, keep_last=True, standardize=True, probes=1)

RECIPES = {
    "default": DEFAULT,
    "cora": CORA,
    "citeseer": CORA,
    "pubmed": CORA.changed(hid_units=256),
    "ppi": INDUCTIVE.changed(
        encoder="skip",
        corruption="other-graph",
        negative_drop=0.5,
        graphs_per_batch=1,
        epochs=20,
    ),
    "reddit": INDUCTIVE.changed(
        encoder="concat", batch_size=256, fanout=(10, 10, 25), with_replacement=True, lr=1e-5, epochs=150
    ),
}
