"""Turns stored measurements into the tables and the chart that the docs show."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from html import escape
from pathlib import Path
from statistics import median

from parts import Measurement
from peers import PEERS
from text_rates import TEXT_JOBS, TEXT_PEERS
from timing import table_row
from workloads import WORKLOADS

START = "<!-- perf/compare.py writes from here -->"
END = "<!-- to here. -->"

TITLES = {
    "peers": "Against other loaders",
    "text": "From raw text to packed batches",
    "shuffles": "The default shuffle",
    "limit": "Against the same work with no engine",
    "scaling": "Scaling",
    "unshuffled": "Without a shuffle",
    "storage": "Cold storage",
    "mpmc": "The MPMC queue",
    "padding_queue": "The padding queue",
    "costs": "Costs",
}


@dataclass(frozen=True)
class Stored(Measurement):
    part: str = ""
    machine: str = ""
    date: str = ""

    @property
    def ratio(self) -> float:
        return median(self.ours) / median(self.theirs)


def short(value: float) -> str:
    """Three figures, as in 22.9 M."""
    value = float(f"{value:.3g}")
    power = min(int(math.log10(max(value, 1))) // 3, 3)
    value /= 1000**power
    decimals = 0 if value >= 100 else 1 if value >= 10 else 2 if value >= 0.1 else 3
    return f"{value:.{decimals}f} {' kMG'[power]}".strip()


def amount(figures: list[float], unit: str) -> str:
    text = short(median(figures))
    is_joined = unit[0] == "%" or (unit == "B/s" and text[-1].isalpha())
    return f"{text}{'' if is_joined else ' '}{unit}"


def table(heading: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(table_row(*row) for row in (heading, ["---"] * len(heading), *rows))


def by_row(measurements: list[Stored]) -> dict[str, list[Stored]]:
    """In the order of the workloads, with other shuffles last."""
    rows = {each.row for each in measurements}
    names = list(WORKLOADS)
    ordered = sorted(rows, key=lambda row: ("," in row, names.index(row.split("`")[1])))
    return {row: [each for each in measurements if each.row == row] for row in ordered}


def best_peer(measurements: list[Stored]) -> Stored | None:
    """The fastest of those that do the whole job; RecordInput does not parse."""
    whole = [each for each in measurements if each.against != "RecordInput" or each.row == "`raw`"]
    return max(whole, key=lambda each: median(each.theirs), default=None)


def peer_tables(measurements: list[Stored]) -> str:
    names = [name for name in PEERS if any(each.against == name for each in measurements)]
    rows, ways = [], []
    for row, entries in by_row(measurements).items():
        best = best_peer(entries)
        cells = {each.against: short(median(each.theirs)) for each in entries}
        if best:
            cells[best.against] = f"**{cells[best.against]}**"
        ours = short(median((best or entries[0]).ours))
        ratio = f"{best.ratio:.1f}" if best else ""
        rows.append([row, ours, *(cells.get(name, "") for name in names), ratio])
        ways += [[row, each.against, each.note] for each in entries]
    remarks = " ".join(f"{name} {PEERS[name].remark}." for name in names if PEERS[name].remark)
    return "\n\n".join(
        [
            "Records a second. Bold is the best peer at the whole job. "
            f"Headrace has `shuffle=auto` and no buffer given. {remarks}".strip(),
            table(["Workload", "Headrace", *names, "Times the best peer"], rows),
            "<details><summary>Each peer's version and fastest way</summary>",
            table(["Workload", "Peer", "Version and way"], ways),
            "</details>",
        ]
    )


def by_text_job(measurements: list[Stored]) -> list[list[Stored]]:
    """Each job's measurements, with the fastest peer first."""
    ranked = sorted(measurements, key=lambda each: -median(each.theirs))
    groups = ([each for each in ranked if each.row == job.row] for job in TEXT_JOBS.values())
    return [group for group in groups if group]


def text_tables(measurements: list[Stored]) -> str:
    notes = {each.against: each.note for each in measurements}
    names = [name for name in TEXT_PEERS if name in notes]
    peers, ours = [], []
    for group in by_text_job(measurements):
        best = group[0]
        cells = {
            each.against: f"{short(median(each.theirs))} ({short(each.ratio)}\xd7; "
            f"{median(each.details['their_peak_mib']):,.0f} MiB)"
            for each in group
        }
        own = f"{short(median(best.ours))} ({median(best.details['peak_mib']):,.0f} MiB)"
        peers.append([best.row, own, *(cells.get(name, "") for name in names)])
        ways = ("stored", "new_with_loading", "stored_with_loading")
        rates = map(median, [best.ours, *(best.details[way] for way in ways)])
        shares = [f"{short(rate)} ({rate / median(best.theirs):.2f}\xd7)" for rate in rates]
        ours.append([best.row, *shares, f"{1000 * median(best.details['loading_s']):.0f} ms"])
    heading = ["Job", "Index new", "Index stored", "New, with loading", "Stored, with loading"]
    return "\n\n".join(
        [
            "Tokens a second, with Headrace's multiple of each peer and the peak memory of the "
            "process. Headrace builds its index, and no side's time includes loading the "
            "tokenizer. " + " ".join(f"{name} {notes[name]}." for name in names),
            table(["Job", "Headrace", *names], peers),
            "Headrace with its index stored and with loading the tokenizer timed, and its multiple "
            "of the fastest peer, whose loading is never timed:",
            table([*heading, "Loading"], ours),
        ]
    )


def plain_table(measurements: list[Stored]) -> str:
    if not measurements[0].theirs:
        return table(["", "Headrace"], ([m.row, amount(m.ours, m.unit)] for m in measurements))
    rows = (
        [
            each.row,
            amount(each.ours, each.unit),
            f"{each.against} ({each.note})" if each.note else each.against,
            amount(each.theirs, each.unit),
            short(each.ratio),
        ]
        for each in measurements
    )
    return table(["", "Headrace", "Against", "Its rate", "Ratio"], rows)


def tables(stored: list[Stored]) -> str:
    sections = []
    for part, title in TITLES.items():
        measurements = [each for each in stored if each.part == part]
        if measurements:
            body = {"peers": peer_tables, "text": text_tables}.get(part, plain_table)(measurements)
            where = "; ".join(sorted({f"{each.machine}, {each.date}" for each in measurements}))
            sections.append(f"### {title}\n\n{body}\n\nMedians, on {where}.")
    return "\n\n".join(sections)


def panel(top: int, title: str, remark: str, groups: list[list[Stored]]) -> tuple[list[str], int]:
    """Its shapes and its bottom. Each group starts with its best peer, and has its own scale."""
    left, length, pitch = 170, 400, 18
    machines = "; ".join(sorted({each.machine for group in groups for each in group}))
    shapes = [
        f'<text x="24" y="{top + 32}" font-size="17" font-weight="bold">{title}</text>',
        f'<text x="24" y="{top + 52}" font-size="12" fill="#4b5664">'
        f"{escape(machines)}; {remark}</text>",
    ]
    y = top + 72
    for group in groups:
        best = group[0]
        label = escape(best.row.replace("`", ""))
        shapes += [
            f'<text x="{left - 12}" y="{y + 22}" text-anchor="end">{label}</text>',
            f'<text x="756" y="{y + 23}" text-anchor="end" font-size="17" font-weight="bold">'
            f"{best.ratio:.1f}&#215;</text>",
        ]
        rates = {"Headrace": median(best.ours)} | {m.against: median(m.theirs) for m in group}
        for name, rate in rates.items():
            width = max(length * rate / max(rates.values()), 1)
            colour = "#2a72d4" if name == "Headrace" else "#a3adba"
            shapes += [
                f'<rect x="{left}" y="{y}" width="{width:.1f}" height="16" '
                f'rx="2" fill="{colour}"/>',
                f'<text x="{left + width + 7:.1f}" y="{y + 12.5}" font-size="12" '
                f'fill="#4b5664">{escape(name)} {short(rate)}</text>',
            ]
            y += pitch
        y += 12
    return shapes, y


def chart(stored: list[Stored]) -> str | None:
    rows = by_row([each for each in stored if each.part == "peers"])
    panels = [
        (
            "Records a second, against the best tuned peer",
            "shuffle=True with its defaults; page cache warm",
            [[best] for best in map(best_peer, rows.values()) if best],
        ),
        (
            "Tokens a second, from raw text to shuffled, packed batches",
            "first epoch, less loading the tokenizer; gigatoken only reads and tokenizes",
            by_text_job([each for each in stored if each.part == "text"]),
        ),
    ]
    shapes, bottom = [], 0
    for title, remark, groups in panels:
        if groups:
            more, bottom = panel(bottom, title, remark, groups)
            shapes += more
    if not shapes:
        return None
    height = bottom + 6
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="780" height="{height}" '
            f'viewBox="0 0 780 {height}" font-family="Helvetica,Arial,sans-serif" font-size="14" '
            'fill="#1c2530">',
            '<rect width="100%" height="100%" rx="8" fill="#fff"/>',
            *shapes,
            "</svg>\n",
        ]
    )


def write_docs(folder: Path, stored: list[Stored]) -> None:
    """Text outside the markers stays. A page without them gets them at its end."""
    page = folder / "benchmarks.md"
    text = page.read_text() if page.exists() else "# Benchmarks\n"
    if START not in text:
        text += f"\n{START}\n{END}\n"
    before, rest = text.split(START, 1)
    if END not in rest:
        raise SystemExit(f"{page} lacks the line {END}")
    page.write_text(f"{before}{START}\n\n{tables(stored)}\n\n{END}{rest.split(END, 1)[1]}")
    if drawing := chart(stored):
        (folder / "benchmarks.svg").write_text(drawing)
