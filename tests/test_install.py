"""Installs jaxnet as users do, away from the checkout. Its dependencies are borrowed."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

pytestmark = pytest.mark.slow


def run(*args, **options):
    return subprocess.check_output(args, text=True, **options)


def from_a_wheel(scratch):
    run("git", "clone", ROOT, scratch / "clone")
    run(sys.executable, "-m", "build", "--outdir", scratch, scratch / "clone")  # Through an sdist.
    return next(scratch.glob("*.whl"))


def from_git(scratch):
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [from_a_wheel, from_git])
def test_an_installed_copy_trains(source, tmp_path):
    site = tmp_path / "site"
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", site, source(tmp_path))
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}

    assert {p.name for p in site.iterdir() if "dist-info" not in p.name} <= {"jaxnet", "bin"}
    assert (site / "jaxnet" / "py.typed").exists()
    assert str(site) in run(sys.executable, "-c", "import jaxnet; print(jaxnet)", **options)
    printed = run(sys.executable, ROOT / "examples" / "digits.py", **options)
    assert float(printed.rpartition("Test accuracy:")[2].strip().rstrip("%")) > 95


def test_a_clone_without_symbolic_links_imports(tmp_path):
    run("git", "clone", "--config", "core.symlinks=false", ROOT, tmp_path)
    code = "import jaxnet; print(jaxnet.layers.__file__, jaxnet.optim.__file__)"
    printed = run(sys.executable, "-c", code, cwd=tmp_path, env=os.environ | {"PYTHONPATH": ""})
    assert printed.split() == [str(tmp_path / name / "__init__.py") for name in ("layers", "optim")]
