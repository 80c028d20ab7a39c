"""The settings of the paper's experiments, and the default for other graphs."""

from dataclasses import dataclass

from utils.errors import InputError
from utils.runs.recipe import COUNT, RATE, BaseRecipe, setting
from utils.tasks import TASKS

MEASURES = ("score", "loss")
METRICS = ("auto", "accuracy", "macro_f1", "micro_f1", "roc_auc", "average_precision")

# The fields that each model is built from.
PAPER = ("hid_units", "n_heads", "residual", "skip_everywhere", "ffd_drop", "attn_drop", "l2_coef")
MODERN = ("layers", "width", "heads", "input_projection", "degree", "norm", "linear_output", "hidden_drop")
MODEL_FIELDS = {
    "gat": (*PAPER, "v2"),
    "modern": (*MODERN, *PAPER[2:], "v2"),
    "const": PAPER,
    "gcn": ("hid_units", "ffd_drop", "l2_coef"),
}


@dataclass(frozen=True, kw_only=True)
class Recipe(BaseRecipe):
    task: str = setting("classify", "what is predicted", choices=TASKS)
    metric: str = setting(
        "auto", "the score; auto is ROC AUC for two classes", choices=METRICS, compiled=False
    )
    balance: bool = setting(False, "weight the loss so that all classes count alike")
    consistency: float = setting(
        0.0, "the weight of a loss that asks the same of all nodes under any dropout"
    )
    propagate: bool = setting(False, "also train on the classes that label propagation gives the other nodes")
    model: str = setting("gat", "the model; gat is the paper's", choices=("gat", "modern", "const", "gcn"))
    hid_units: tuple[int, ...] = setting((8,), "the width of one head in each hidden layer", within=COUNT)
    n_heads: tuple[int, ...] = setting((8, 1), "the heads of each hidden layer and the output", within=COUNT)
    layers: int = setting(2, "modern: the number of attention layers", within=COUNT)
    width: int = setting(64, "modern: the width of each layer, which its heads share", within=COUNT)
    heads: int = setting(4, "modern: the heads of each layer", within=COUNT)
    input_projection: bool = setting(True, "modern: a linear layer before the first attention")
    degree: bool = setting(True, "modern: the input projection also takes the logarithm of the degree")
    norm: bool = setting(True, "modern: layer normalisation before each attention")
    linear_output: bool = setting(True, "modern: a linear layer after the last attention")
    hidden_drop: float = setting(
        0.5, "modern: the dropout rate after each layer", within=RATE, compiled=False
    )
    residual: bool = setting(
        False, "skip connections in the hidden layers after the first; modern: add each input"
    )
    skip_everywhere: bool = setting(False, "skip connections in every layer")
    v2: bool = setting(False, "score edges as GATv2 does")
    dense: bool = setting(
        False, "compute attention over all pairs of nodes, as the original's dense script does"
    )
    ffd_drop: float = setting(0.6, "the dropout rate of features", within=RATE, compiled=False)
    attn_drop: float = setting(0.6, "the dropout rate of attention coefficients", within=RATE, compiled=False)
    l2_coef: float = setting(5e-4, "the weight penalty", compiled=False)
    resets_on: tuple[str, ...] = setting(
        MEASURES, "patience resets when any of these improves", choices=MEASURES, compiled=False
    )
    keeps_on: tuple[str, ...] = setting(
        MEASURES, "weights are kept when all of these improve", choices=MEASURES, compiled=False
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if "n_heads" not in self.idle and len(self.n_heads) != self.depth:
            raise InputError(
                f"--n-heads has {len(self.n_heads)} numbers. Give {self.depth}: one for each of --hid-units, "
                "and one for the output layer."
            )
        if self.model == "modern" and self.width % self.heads:
            raise InputError(f"--width is {self.width}. Give a multiple of --heads, which is {self.heads}.")
        if self.consistency and (self.batch_size or self.graphs_per_batch):
            raise InputError(
                "--consistency trains on the whole graph. Give --batch-size 0 --graphs-per-batch 0."
            )
        if self.dense and (self.batch_size or self.graphs_per_batch):
            raise InputError("--dense trains on the whole graph. Give --batch-size 0 --graphs-per-batch 0.")

    @property
    def depth(self) -> int:
        return self.layers if self.model == "modern" else len(self.hid_units) + 1

    @property
    def family(self) -> str:
        return "modern" if self.model == "modern" else "paper"

    @property
    def rates(self) -> dict[str, float]:
        names = [
            name for name in ("ffd_drop", "attn_drop", "hidden_drop", "l2_coef") if name not in self.idle
        ]
        return {name: getattr(self, name) for name in names if getattr(self, name)}

    @property
    def idle(self) -> tuple[str, ...]:
        return tuple(name for name in (*MODERN, *PAPER, "v2") if name not in MODEL_FIELDS[self.model])

    @property
    def shapes(self) -> list[tuple[int, int]]:
        """The heads of each layer, and the width of one; 0 for that of the outputs."""
        if self.model == "modern":
            return [(self.heads, self.width // self.heads)] * self.layers
        heads = (1,) * self.depth if self.model == "gcn" else self.n_heads
        return list(zip(heads, (*self.hid_units, 0), strict=True))

    @property
    def masks_each_head(self) -> bool:
        """Whether each head drops features of its own, as in the original."""
        return self.ffd_drop > 0 and self.model in ("gat", "const")

    @property
    def uses_edge_weights(self) -> bool:
        return self.model == "gcn" or (self.model == "modern" and self.degree)


CORA = Recipe(scaling="rows", epochs=100_000)

SIMPLE = Recipe(skip_everywhere=True, ffd_drop=0.3, attn_drop=0.3, l2_coef=5e-3, lr=0.01, keeps_on=("loss",))

RECIPES = {
    "default": SIMPLE.changed(),  # unchanged, it stands for the search of `candidates.py`
    "simple": SIMPLE,
    "modern": Recipe(
        model="modern",
        skip_everywhere=True,
        ffd_drop=0.5,
        attn_drop=0.0,
        l2_coef=0.0,
        resets_on=("score",),
        keeps_on=("score",),
    ),
    "cora": CORA,
    "citeseer": CORA.changed(resets_on=("score",), keeps_on=("score",)),
    "pubmed": CORA.changed(n_heads=(8, 8), l2_coef=1e-3, lr=0.01, keeps_on=("loss",)),
    "ppi": CORA.changed(
        scaling="standard",
        hid_units=(256, 256),
        n_heads=(4, 4, 6),
        residual=True,
        ffd_drop=0.0,
        attn_drop=0.0,
        l2_coef=0.0,
        graphs_per_batch=2,
        keeps_on=("score",),
    ),
    "gcn-64": CORA.changed(
        model="gcn",
        hid_units=(64,),
        lr=0.01,
        ffd_drop=0.5,
        epochs=200,
        resets_on=("loss",),
        keeps_on=("loss",),
    ),
}
