"""The settings of the paper's experiments, and the default for other graphs."""

from dataclasses import dataclass

from utils.errors import InputError
from utils.runs.recipe import COUNT, RATE, BaseRecipe, setting
from utils.tasks import TASKS

MEASURES = ("score", "loss")


@dataclass(frozen=True, kw_only=True)
class Recipe(BaseRecipe):
    task: str = setting("classify", "what is predicted", choices=TASKS)
    model: str = setting("gat", "the model", choices=("gat", "const", "gcn"))
    hid_units: tuple[int, ...] = setting((8,), "the width of one head in each hidden layer", within=COUNT)
    n_heads: tuple[int, ...] = setting((8, 1), "the heads of each hidden layer and the output", within=COUNT)
    residual: bool = setting(False, "skip connections in the hidden layers after the first")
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
        if self.model != "gcn" and len(self.n_heads) != self.depth:
            raise InputError(
                f"--n-heads has {len(self.n_heads)} numbers. Give {self.depth}: one for each of --hid-units, "
                "and one for the output layer."
            )
        if self.dense and (self.batch_size or self.graphs_per_batch):
            raise InputError("--dense trains on the whole graph. Give --batch-size 0 --graphs-per-batch 0.")

    @property
    def depth(self) -> int:
        return len(self.hid_units) + 1

    @property
    def rates(self) -> dict[str, float]:
        names = [name for name in ("ffd_drop", "attn_drop", "l2_coef") if name not in self.idle]
        return {name: getattr(self, name) for name in names if getattr(self, name)}

    @property
    def idle(self) -> tuple[str, ...]:
        by_model = {"gcn": ("n_heads", "residual", "skip_everywhere", "v2", "attn_drop"), "const": ("v2",)}
        return by_model.get(self.model, ())

    @property
    def uses_edge_weights(self) -> bool:
        return self.model == "gcn"


CORA = Recipe(scaling="rows", epochs=100_000)

RECIPES = {
    "default": Recipe(
        skip_everywhere=True, ffd_drop=0.3, attn_drop=0.3, l2_coef=5e-3, lr=0.01, keeps_on=("loss",)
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
