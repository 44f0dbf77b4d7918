"""Rewrite the table of options in reference.md from their declarations: python docs/options.py"""

import re
from dataclasses import fields
from pathlib import Path

from adapt_hf.options import RUN_GROUPS, GrowthOptions, OutputOptions, PoolOptions

PAGE = Path(__file__).with_name("reference.md")


def current_page() -> str:
    rows = [
        f"| `{one.name}` | {one.metadata['help']}{f' (default `{one.default}`)' if one.default else ''} |"
        for group in (*RUN_GROUPS, PoolOptions, GrowthOptions, OutputOptions)
        for one in fields(group)
    ]
    table = "\n".join(["", "| Option | Meaning |", "|---|---|", *rows, "", ""])
    return re.sub(r"(?s)(?<=<!-- options -->\n).*(?=<!-- /options -->)", table, PAGE.read_text(encoding="utf-8"))


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
