"""The columns that say what a row is about, since a table may be read without its report."""

from typing import Any

import pandas as pd
import xarray as xr

from jaxface.results.answers import Answer

CONTEXT_COLUMNS = ("variant", "selection", "data", "split_by")


def with_variant(answer: Answer, columns: dict[str, Any]) -> dict[str, Any]:
    return {"variant": answer.variant, **columns, "selection": answer.selection}


def with_data(table: pd.DataFrame, results: xr.Dataset) -> pd.DataFrame:
    return table.assign(data=results.attrs["data_title"], split_by=results.attrs["split_by"])


def stack(parts: list[dict[str, Any]], results: xr.Dataset) -> pd.DataFrame:
    """One table from the columns of each variant."""
    frames = [pd.DataFrame(columns) for columns in parts]
    return with_data(pd.concat(frames, ignore_index=True), results)
