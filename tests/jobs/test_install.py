import shutil
import subprocess
import sys
import zipfile

import numpy as np
from support import ROOT, python

import gat


def test_a_wheel_works_beside_a_users_own_utils(tmp_path):
    source, site, work = (tmp_path / name for name in ("source", "site", "work"))
    for name in ("gat", "dgi", "utils"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "setup.py", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    for _ in range(2):  # the second build finds the first one's files
        code = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
        subprocess.run([sys.executable, "-c", code], cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(next((source / "dist").glob("*.whl"))) as wheel:
        assert {name.split("/")[0] for name in wheel.namelist() if "dist-info" not in name} == {"gat", "dgi"}
        assert {"gat/py.typed", "dgi/py.typed"} <= set(wheel.namelist())
        wheel.extractall(site)

    work.mkdir()
    (work / "utils.py").write_text("raise RuntimeError('the wrong utils')")
    model = gat.GAT(2)
    np.save(work / "expected.npy", model([np.eye(3), np.ones((3, 3))]))
    model.save(work / "clone.keras")
    code = """
import dgi, gat, keras, numpy as np
from gat import layers, process
from gat.cli import main

model = keras.models.load_model("clone.keras")
assert "site" in gat.__file__ and "site" in layers.__file__ and dgi.GCN is gat.GCN
np.testing.assert_allclose(model([np.eye(3), np.ones((3, 3))]), np.load("expected.npy"), atol=1e-6)
main(["train", "--dataset", "cora", "--epochs", "30", "--out", "run"])
"""
    process = python(code, cwd=work, env={"PYTHONPATH": str(site), "GAT_DGI_DATA": ""})
    output, errors = process.communicate()
    assert process.returncode == 0, errors
    assert float(output.split("Test accuracy: ")[1].split()[0]) > 0.75
    assert gat.load(work / "run").model.count_params() == 92_391
