"""Write the two reference pages from the code: `python docs/generate.py`."""

from pathlib import Path

import api_page
import keys_page

DOCS = Path(__file__).resolve().parent
PAGES = {"api.md": api_page.render, "keys.md": keys_page.render}


def main() -> None:
    for name, render in PAGES.items():
        (DOCS / name).write_text(render(), encoding="utf-8", newline="\n")
        print(f"Wrote docs/{name}")


if __name__ == "__main__":
    main()
