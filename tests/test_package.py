"""What importing the package offers, and what it costs."""

import subprocess
import sys

import pytest

import shrinkpath as sp


def modules_after(code):
    script = f"import sys, shrinkpath as sp\n{code}\nprint(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return set(run.stdout.split())


def test_importing_the_package_loads_no_library():
    assert not modules_after("") & {"numpy", "scipy", "numba", "polars"}


def test_subpackages_are_attributes():
    assert "sklearn" in modules_after("sp.report.Analysis, sp.blocks.open_files, sp.estimators.Lasso")


def test_importing_every_name_needs_no_optional_library():
    assert not modules_after("from shrinkpath import *") & {"sklearn", "dask", "distributed"}


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="'shrinkpath' has no attribute 'lasso'"):
        sp.lasso  # noqa: B018


def test_no_module_that_prediction_needs_imports_numba():
    """The import contracts cannot tell an import in a function from one at the top of a module."""
    code = """
import importlib, pkgutil
for package in sp.model, sp.tables, sp.families:
    for module in pkgutil.walk_packages(package.__path__, package.__name__ + "."):
        importlib.import_module(module.name)
"""
    loaded = modules_after(code)
    assert "shrinkpath.families.network" in loaded
    assert "numba" not in loaded
