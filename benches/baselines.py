"""What Ridgeline is timed against. Prints the seconds that one baseline takes, then its result.

Usage: baselines.py NAME PATH...
Imports and process start are outside the timed part, except for HTA, which is timed from outside.
"""

import json
import sqlite3
import sys
import time
from collections.abc import Callable
from pathlib import Path


def query(path: str, sql: str) -> int:
    """Runs a query whose last column is a total, and adds that column up."""
    with sqlite3.connect(path) as database:
        return round(sum(row[-1] for row in database.execute(sql).fetchall()))


def rocpd_suffix(path: str) -> str:
    prefix = "rocpd_kernel_dispatch"
    with sqlite3.connect(path) as database:
        sql = "SELECT name FROM sqlite_master WHERE type = 'table' AND name LIKE ?"
        name: str = database.execute(sql, [prefix + "%"]).fetchone()[0]
    return name.removeprefix(prefix)


def rocpd_totals(path: str) -> int:
    """The totals per kernel, computed as perfxpert does."""
    suffix = rocpd_suffix(path)
    return query(
        path,
        f'SELECT s.display_name, SUM(d."end" - d.start) AS total '
        f"FROM rocpd_kernel_dispatch{suffix} d "
        f"JOIN rocpd_info_kernel_symbol{suffix} s ON d.kernel_id = s.id "
        "GROUP BY d.kernel_id ORDER BY total DESC",
    )


def rocpd_counters(path: str) -> int:
    suffix = rocpd_suffix(path)
    return query(
        path,
        f"SELECT d.kernel_id, p.pmc_id, SUM(p.value) FROM rocpd_pmc_event{suffix} p "
        f"JOIN rocpd_kernel_dispatch{suffix} d ON d.event_id = p.event_id GROUP BY 1, 2",
    )


def nsight_totals(path: str) -> int:
    return query(
        path,
        'SELECT s.value, SUM(k."end" - k.start) FROM CUPTI_ACTIVITY_KIND_KERNEL k '
        "JOIN StringIds s ON s.id = k.demangledName GROUP BY k.demangledName",
    )


def rpd_totals(path: str) -> int:
    return query(
        path,
        'SELECT s.string, SUM(o."end" - o.start) FROM rocpd_op o '
        "JOIN rocpd_string s ON s.id = o.description_id GROUP BY o.description_id",
    )


def json_load(path: str) -> int:
    with open(path, encoding="utf-8") as file:
        return len(json.load(file)["traceEvents"])


def pandas_totals() -> Callable[[str], int]:
    import pandas

    def totals(path: str) -> int:
        rows = pandas.read_csv(path)
        durations = rows["End_Timestamp"] - rows["Start_Timestamp"]
        return int(durations.groupby(rows["Kernel_Name"]).sum().sum())

    return totals


def yaml_load() -> Callable[[str], int]:
    import yaml

    def load(folder: str) -> int:
        return len([yaml.safe_load(path.read_text()) for path in Path(folder).glob("*.yaml")])

    return load


def hta(folder: str) -> int:
    from hta.trace_analysis import TraceAnalysis

    analysis = TraceAnalysis(trace_dir=folder)
    analysis.get_temporal_breakdown(visualize=False)
    return len(analysis.get_idle_time_breakdown(visualize=False)[0])


def main() -> None:
    name, *paths = sys.argv[1:]
    plain = [rocpd_totals, rocpd_counters, nsight_totals, rpd_totals, json_load, hta]
    with_imports = {"pandas_totals": pandas_totals, "yaml_load": yaml_load}
    by_name: dict[str, Callable[[str], int]] = {function.__name__: function for function in plain}
    baseline = with_imports[name]() if name in with_imports else by_name[name]
    started = time.perf_counter()
    result = sum(baseline(path) for path in paths)
    print(time.perf_counter() - started, result)


if __name__ == "__main__":
    main()
