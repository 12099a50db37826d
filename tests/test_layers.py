"""Imports point one way, and a small count loads little."""

import ast
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent

# From the top down. A module or package may import only those that come after it.
LAYERS = """
    __main__ cli
    output certificates
    curves sweeps measures estimators paper examples counting
    engine reference results
    values solving
    sources
    model repairs markup numerals rounding rationals messages limits files jit errors
    __init__
""".split()  # noqa: SIM905

# Results draw themselves, by importing these when asked to.
DRAWING = {
    ("bpd_exact/curves/result.py", "bpd_exact.output.plots"),
    ("bpd_exact/curves/result.py", "bpd_exact.output.curves"),
    ("bpd_exact/sweeps/steps.py", "bpd_exact.output.plots"),
}


def imports(package):
    """Each (file, module, name) that the package imports when run, also within functions."""

    def statements(node):
        if not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
            yield node
            for child in ast.iter_child_nodes(node):
                yield from statements(child)

    for path in sorted((ROOT / package).rglob("*.py")):
        file = path.relative_to(ROOT).as_posix()
        for node in statements(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom):
                assert not node.level, f"{file} has a relative import"
                yield from ((file, node.module, alias.name) for alias in node.names)
            elif isinstance(node, ast.Import):
                yield from ((file, alias.name, "") for alias in node.names)


def test_imports_point_down_the_layers():
    for file, module, name in imports("bpd_exact"):
        package, target = f"{module}.{name or '__init__'}".split(".")[:2]
        assert package != "proofs_check", file
        if package == "bpd_exact" and (file, module) not in DRAWING:
            source = file.split("/")[1].removesuffix(".py")
            assert LAYERS.index(source) <= LAYERS.index(target), f"{file} imports {module}"


def test_the_claims_use_only_public_names():
    import bpd_exact

    for file, module, name in imports("proofs_check"):
        if module.startswith("bpd_exact") and not file.startswith("proofs_check/cli/"):
            assert module == "bpd_exact" and name in {"", *bpd_exact.__all__}, (file, module, name)


def test_no_private_name_is_imported():
    for file, module, name in (*imports("bpd_exact"), *imports("proofs_check")):
        assert name.endswith("__") or not name.startswith("_"), (file, module, name)


def test_a_small_count_loads_no_heavy_package():
    program = (
        "import sys; from bpd_exact.cli.main import main;"
        "main(['count', 'chain:n=4', '--tau', '0'], standalone_mode=False);"
        "print({'numpy', 'networkx', 'numba', 'sympy', 'matplotlib'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert "(exact)" in printed and printed.endswith("set()\n")
