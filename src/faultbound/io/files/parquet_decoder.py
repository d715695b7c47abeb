"""The program that decodes Parquet for `parquet`, in a process of its own. It imports nothing of faultbound.

A request is a line of JSON. A reply is two lengths, then JSON, then the rows as an Arrow stream.
"""

import io
import json
import struct
import sys
from typing import Any

import polars as pl

LENGTHS = struct.Struct("<QQ")


def _answer(path: str, task: str, start: int, count: int, rows: io.BytesIO) -> dict[str, Any]:
    scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    kinds = scan.collect_schema()
    # Polars knows zones by name only, so times at an offset such as +05:30 become UTC.
    offsets = {name for name, kind in kinds.items() if ":" in (getattr(kind, "time_zone", None) or "")}
    if task == "describe":
        height, metadata = scan.select(pl.len()).collect().item(), pl.read_parquet_metadata(path)
        origin = metadata.get("faultbound")
        return {"names": kinds.names(), "rows": height, "has_offsets": bool(offsets), "origin": origin}
    if task == "try":
        for _ in scan.collect_batches():
            pass
        return {}
    columns = (
        column.to_physical().cast(pl.Datetime(column.dtype.time_unit, "UTC")) if column.name in offsets else column  # type: ignore[attr-defined]
        for column in scan.slice(start, count).collect()
    )
    frame = pl.DataFrame([column.alias(str(k)) for k, column in enumerate(columns)])
    frame.write_ipc_stream(rows, compression="uncompressed")
    return {}


def _reply(facts: dict[str, Any], rows: io.BytesIO) -> None:
    text = json.dumps(facts).encode()
    sys.stdout.buffer.writelines([LENGTHS.pack(len(text), rows.tell()), text, rows.getbuffer()])
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    _reply({}, io.BytesIO())
    for line in sys.stdin.buffer:
        with io.BytesIO() as buffer:
            try:
                _reply(_answer(rows=buffer, **json.loads(line)), buffer)
            except (Exception, pl.exceptions.PanicException) as error:
                _reply({"error": str(error)}, io.BytesIO())
