"""A study as CSV for programs, and as a table for people."""

import re

from ossicle.runtime.formats import delimited, printable
from ossicle.studies.results import Row, Study


def as_csv(study: Study) -> str:
    """Every accuracy is a share from 0 to 1, the paper's too."""
    design = study.design
    records = []
    for row in study.rows:
        record: dict[str, object] = {"name": row.name, "preset": row.preset}
        if design.axis:
            record[design.sweep or "snr_db"] = row.value
        if design.measure == "cost":
            record["latency_ms"] = row.latency_ms
        else:
            low, high = row.interval or (None, None)
            record |= {"accuracy": row.accuracy, "low": low, "high": high, "clips": row.clips}
        record |= {"parameters": row.parameters, "macs_per_second": row.macs_per_second}
        for source in _sources(study):
            figure = row.paper.get(source)
            if figure is not None and design.measure != "cost":
                figure = round(figure / 100, 6)
            record[re.sub(r"\W", "_", f"paper_{source.lower()}")] = figure
        records.append(record | {"error": row.error})
    return "".join(map(delimited, [records[0], *(record.values() for record in records)]))


def as_cells(study: Study) -> list[list[str]]:
    """A header, then the rows."""
    records = []
    for row in study.rows:
        record = {"Network": row.name}
        if study.design.axis:
            absent = "no noise" if study.design.measure == "noise" else ""
            record[study.design.axis] = absent if row.value is None else f"{row.value:g}"
        record |= _costs(row) if study.design.measure == "cost" else _accuracy(row)
        paper = {f"Paper: {source}": str(row.paper.get(source, "")) for source in _sources(study)}
        records.append(record | paper)
    return [list(records[0]), *(list(record.values()) for record in records)]


def as_markdown(study: Study) -> str:
    call = study.call
    header, *rows = as_cells(study)
    changes = ", ".join(_code(f"{key}={value}") for key, value in call.settings.items())
    facts = [f"Data: {_code(call.data)}", f"Seed: {call.seed}"]
    facts += [f"Noise: {_code(call.noise)}"] * bool(call.noise)
    facts += [f"Changed from the presets: {changes or 'nothing'}"]
    facts += dict.fromkeys(
        f"Measured on {row.method}" + (f": {row.clips:,} clips" if row.clips else "")
        for row in study.rows
        if row.method
    )
    facts += [f"{row.name} failed: {_code(row.error)}" for row in study.rows if row.error]
    facts += ["**Unfinished.** Repeat the command to go on"] * (not study.finished)
    table = [f"| {' | '.join(cells)} |" for cells in [header, ["---"] * len(header), *rows]]
    lines = [f"# {study.design.title}", "", study.design.note, "", *table, ""]
    return "\n".join(lines + [f"- {fact}" for fact in facts]) + "\n"


def _sources(study: Study) -> list[str]:
    return list(dict.fromkeys(name for series in study.design.series for name in series.paper))


def _accuracy(row: Row) -> dict[str, str]:
    if row.accuracy is None or row.interval is None:
        return {"Accuracy (%)": "failed" if row.error else "not measurable", "95% interval": ""}
    low, high = row.interval
    return {
        "Accuracy (%)": f"{100 * row.accuracy:.1f}",
        "95% interval": f"{100 * low:.1f} to {100 * high:.1f}",
    }


def _costs(row: Row) -> dict[str, str]:
    return {
        "Parameters": f"{row.parameters:,}",
        "MMAC a second": f"{(row.macs_per_second or 0) / 1e6:.1f}",
        "Latency (ms)": f"{row.latency_ms:.2f}",
    }


def _code(text: object) -> str:
    """A code span, which nothing in `text` can end."""
    shown = printable(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", shown)), default=0))
    return f"{fence} {shown} {fence}" if "`" in shown else f"`{shown}`"
