"""Compile a LaTeX snippet, on a machine that has TeX and the packages that the snippet needs."""

import shutil
import subprocess


def has_packages(packages):
    if not (shutil.which("pdflatex") and shutil.which("kpsewhich")):
        return False
    searches = (subprocess.run(["kpsewhich", f"{p}.sty"], capture_output=True) for p in packages)
    return all(search.returncode == 0 for search in searches)


def compile_if_possible(snippet, packages, folder):
    if not has_packages(packages):
        return
    opening = rf"\documentclass{{article}}\usepackage{{{','.join(packages)}}}\begin{{document}}"
    (folder / "a.tex").write_text(f"{opening}\n{snippet}\\end{{document}}", encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=batchmode", "a.tex"]
    subprocess.run(command, cwd=folder, check=True)
