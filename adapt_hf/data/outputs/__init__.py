"""Predictions to JSON Lines, CSV, Excel or Parquet."""

from .delimited import spreadsheet_text
from .files import check_output, write_predictions
from .jsonlines import to_json

__all__ = ["check_output", "spreadsheet_text", "to_json", "write_predictions"]
