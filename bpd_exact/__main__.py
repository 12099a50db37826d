"""``python -m bpd_exact`` is the ``bpd`` command."""

from bpd_exact.cli.main import main

if __name__ == "__main__":
    main(prog_name="bpd")
