"""The examples of the README and the docs run as written."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from dgi.cli import main as dgi_main
from gat.cli import main as gat_main
from utils.cli import shell

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MAINS = {"gat": gat_main, "dgi": dgi_main}


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL
    )


def pages_with(language):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if blocks(page, language)], ids=lambda p: p.name
    )


@pages_with("python")
def test_python_blocks(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "docs" / "example", tmp_path / "docs" / "example")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), namespace)


@pages_with("sh")
def test_commands(page, tmp_path, monkeypatch):
    """Commands on the example's files are run, for a few epochs. Of the others, the flags are checked."""
    shutil.copytree(ROOT / "docs" / "example", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    for line in "".join(blocks(page, "sh")).splitlines():
        if match := re.match(r"\s*(gat|dgi) ([^&]*)", line):
            main, args = MAINS[match[1]], shlex.split(match[2], comments=True)
            if "--edges" in args and line == line.lstrip():
                main([*args, "--epochs", "3"] if args[0] == "train" else args)
                assert Path(args[args.index("--out") + 1]).exists()
            else:
                with monkeypatch.context() as patch:
                    patch.setattr(shell, "run", lambda parser, argv, *_: parser.parse_args(argv))
                    main(args)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
