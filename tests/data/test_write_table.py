import numpy as np
import pytest

from utils.data import writers
from utils.data.writers import write_table
from utils.errors import InputError


def test_formulas_become_text_and_numbers_stay(tmp_path):
    ids = np.array(["=1+1", "+a", "-b", "@c", "-5", "+1.5e3", "007", "NA", "a,b", "-1+2"], object)
    write_table(tmp_path / "t.csv", {"=id": ids})
    expected = ["'=id", "'=1+1", "'+a", "'-b", "'@c", "-5", "+1.5e3", "007", "NA", '"a,b"', "'-1+2"]
    assert (tmp_path / "t.csv").read_text().splitlines() == expected


def test_tsv_keeps_every_digit_across_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(writers, "BLOCK_CELLS", 2)
    write_table(tmp_path / "new" / "t.tsv", {"id": np.array([2**53 + 1, -5]), "p": np.float32([0.1, -1e-9])})
    assert (tmp_path / "new" / "t.tsv").read_bytes() == b"id\tp\n9007199254740993\t0.1\n-5\t-1e-09\n"


def test_an_interrupted_write_leaves_the_old_file(write, tmp_path):
    class Interrupting:
        def __str__(self):
            raise KeyboardInterrupt

    path = write("t.csv", "old")
    with pytest.raises(KeyboardInterrupt):
        write_table(path, {"id": np.array(["a", Interrupting()])})
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_a_folder_is_no_place_for_a_table(tmp_path):
    (tmp_path / "t.csv").mkdir()
    with pytest.raises(InputError, match="not a plain file"):
        write_table(tmp_path / "t.csv", {"id": np.arange(2)})
