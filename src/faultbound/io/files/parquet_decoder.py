"""The program that decodes Parquet for `parquet`, in a process of its own. It imports nothing of faultbound.

Each request and each reply is a line of JSON. Rows go to an Arrow file, which is quicker than a pipe.
"""

import json
import sys
from typing import Any

import polars as pl


def _answer(path: str, task: str, start: int = 0, count: int = 0, target: str = "") -> dict[str, Any]:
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
    frame.write_ipc(target, compression="uncompressed")
    return {}


if __name__ == "__main__":
    print("{}", flush=True)
    for line in sys.stdin.buffer:
        try:
            reply = _answer(**json.loads(line))
        except OSError as error:
            reply = {"failure": str(error)} if "(os error" in str(error) else {"error": str(error)}
        except (Exception, pl.exceptions.PanicException) as error:
            reply = {"error": str(error)}
        print(json.dumps(reply), flush=True)
