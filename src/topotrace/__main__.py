"""`python -m topotrace`, which is how the Batch dock runs the command."""

from topotrace.cli import app

if __name__ == "__main__":
    app(prog_name="topotrace")
