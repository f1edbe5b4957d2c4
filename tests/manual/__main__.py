"""Writes docs/variables.md anew."""

from . import variables

if __name__ == "__main__":
    variables.PAGE.write_text(variables.page(), encoding="utf-8")
