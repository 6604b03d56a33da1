"""Reads a Parquet file in batches, after measuring its decoded size."""

from collections.abc import Callable, Iterator
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from foldgauge.errors import FileFormatError, InputError
from foldgauge.tables.limits import check_column_count, check_size

_BYTES_PER_VALUE = 8
_ROWS_PER_DICTIONARY_BATCH, _ROWS_PER_DECODED_BATCH = 65536, 256
_READ_BUFFER_BYTES = 2**16


def iterate_parquet_frames(
    file: BinaryIO,
    source: str,
    get_chunk_bytes: Callable[[int], int],
    max_bytes: int,
    max_columns: int,
) -> Iterator[pd.DataFrame]:
    """Yield frames of about `get_chunk_bytes(column_count)`. A named index becomes a column."""
    try:
        reader = pq.ParquetFile(file, buffer_size=_READ_BUFFER_BYTES, pre_buffer=False)
        check_column_count(reader.metadata.num_columns, max_columns, source)
        byte_count = 0
        for size in _iterate_decoded_sizes(file, reader.metadata):
            check_size(byte_count := byte_count + size, max_bytes, source)
        chunk_bytes = get_chunk_bytes(reader.metadata.num_columns)
        batch_rows = max(1, chunk_bytes * reader.metadata.num_rows // max(byte_count, 1))
        range_index, start = _get_named_range_index(reader.schema_arrow), 0
        for batch in reader.iter_batches(batch_rows, use_threads=False):
            frame = batch.to_pandas(types_mapper=pd.ArrowDtype)
            if range_index is not None:
                frame.index = range_index[start : (start := start + len(frame))]
            yield frame.reset_index(drop=not any(frame.index.names))
    except InputError:
        raise
    except ValueError, OSError, LookupError, TypeError, NotImplementedError, pa.ArrowException:
        raise FileFormatError(f"{source} is a damaged Parquet file") from None


def _get_named_range_index(schema: pa.Schema) -> pd.RangeIndex | None:
    """Return an index that pandas stored as metadata, which Arrow omits from a batch."""
    for index in (schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(index, dict) and index["name"]:
            return pd.RangeIndex(index["start"], index["stop"], index["step"], name=index["name"])
    return None


def _iterate_decoded_sizes(file: BinaryIO, metadata: pq.FileMetaData) -> Iterator[int]:
    """Yield byte counts that sum to the decoded size: first the declared ones, then the text's."""
    text_paths, delta_paths = set(), set()
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        for index, column in enumerate(map(group.column, range(group.num_columns))):
            width = max(metadata.schema.column(index).length or 0, _BYTES_PER_VALUE)
            yield max(width * column.num_values, column.total_uncompressed_size)
            if column.physical_type == "BYTE_ARRAY":
                if "DELTA_BYTE_ARRAY" in column.encodings:  # Values share their prefixes.
                    delta_paths.add(column.path_in_schema)
                elif column.has_dictionary_page:
                    text_paths.add(column.path_in_schema)
    dictionary_paths = sorted(text_paths - delta_paths)
    reader = pq.ParquetFile(
        file, read_dictionary=dictionary_paths, buffer_size=_READ_BUFFER_BYTES, pre_buffer=False
    )
    for path in (*dictionary_paths, *sorted(delta_paths)):
        batch_rows = _ROWS_PER_DECODED_BATCH if path in delta_paths else _ROWS_PER_DICTIONARY_BATCH
        for batch in reader.iter_batches(batch_rows, columns=[path], use_threads=False):
            yield sum(map(_measure_array, batch.columns))


def _measure_array(array: pa.Array) -> int:
    """Return the size of `array` with its dictionaries decoded."""
    if isinstance(array, pa.DictionaryArray):
        return pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0
    if isinstance(array, pa.StructArray):
        return sum(map(_measure_array, array.flatten()))
    if pa.types.is_nested(array.type):
        return _measure_array(array.values)
    return int(array.nbytes)
