"""Writes the files in tests/fixtures/formats, with pyarrow and openpyxl."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

FOLDER = Path(__file__).parent.parent / "fixtures/formats"
MOMENT = datetime(2024, 3, 1, 10, 0, 0, 250123)

ids = [UUID(text).bytes for text in ("9c4e7b1a-f0d2-4e88-b3a5-c1ffe2d0a901", "9c4e7b1a-f0d2-4e88-b3a5-c1ffe2d0a902")]
pq.write_table(pa.table({"uid": pa.array(ids, pa.uuid()), "text": ["good", "bad"]}), FOLDER / "uuids.parquet")

types = {
    "text": ["good", "bad"],
    "id": [812345678901234567, None],
    "ms": pa.array([MOMENT.replace(microsecond=250000)] * 2, pa.timestamp("ms")),
    "us": pa.array([MOMENT] * 2, pa.timestamp("us")),
    "ns": pa.array([MOMENT] * 2, pa.timestamp("ns")),
    "tz": pa.array([MOMENT] * 2, pa.timestamp("us", "Europe/Oslo")),
    "d": [date(2024, 3, 1)] * 2,
    "dec": [Decimal("12.50"), Decimal("-0.05")],
    "bin": [b"\xff\xfe\x01\x80", b""],
    "lst": [["a,b", 'c"d'], []],
    "st": [{"a": 1, "b": "x"}] * 2,
    "u64": pa.array([2**63 + 5, 1], pa.uint64()),
    "t": [time(9, 30)] * 2,
    "dur": [timedelta(seconds=5)] * 2,
    "cat": pa.array(["a", "b"]).dictionary_encode(),
}
pq.write_table(pa.table(types), FOLDER / "types.parquet")

# The second timestamp is too distant for 64 bits of nanoseconds.
int96 = {
    "text": ["good", "bad", "fine"],
    "ns": pa.array([1709287200250123456, None, -1], pa.timestamp("ns")),
    "far": pa.array([None, datetime(9999, 12, 31, 23, 59, 59, 999999), MOMENT], pa.timestamp("us")),
}
pq.write_table(pa.table(int96), FOLDER / "int96.parquet", use_deprecated_int96_timestamps=True, row_group_size=2)

nested = {
    "review": [{"id": 1, "text": "a fine day"}, {"id": 2, "text": "a dull day"}, None],
    "tokens": [["a", "fine"], ["a", "dull"], ["so", "so"]],
    "label": [[1], [0], [1]],
}
pq.write_table(pa.table(nested), FOLDER / "nested.parquet")

# Each column has a name, a number format and two values.
columns = [
    ("text", "General", "@harbour thanks", "bad voyage"),
    ("zip", "00000", 1234, 501),
    ("pct", "0%", 0.15, 0.5),
    ("dur", "[hh]:mm:ss", timedelta(hours=26, minutes=5), timedelta(minutes=5)),
    ("ts", "yyyy-mm-dd h:mm:ss", MOMENT, datetime(2024, 3, 1)),
    ("big", "General", 8.123456789012345e17, 1e21),
    ("bool", "General", True, False),
    ("err", "General", "#DIV/0!", "#REF!"),
    ("phone", "General", "+49 30 123", "-"),
    ("money", "General", 0.3, 1234.5),
    ("t", "h:mm:ss", time(0, 0), time(9, 30)),
]
workbook = openpyxl.Workbook()
for column, (name, number_format, *values) in enumerate(columns, 1):
    workbook.active.cell(1, column, name)
    for row, value in enumerate(values, 2):
        workbook.active.cell(row, column, value).number_format = number_format
workbook.save(FOLDER / "formats.xlsx")
