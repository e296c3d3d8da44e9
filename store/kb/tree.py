"""The KB as a tree of files. The same knowledge always gives the same bytes."""

import json
from collections import defaultdict

from ...contracts.base import Json
from ...contracts.entries import Entry
from ...contracts.entry_types import ENTRY_TYPES

TREE_FORMAT = 1
INDEX, META = "index.json", "meta.json"


def tree(entries: list[Entry], digest: str) -> dict[str, str]:
    """Texts by relative path. An id holds no separator, so no path can leave the tree."""
    files: dict[str, Json] = {}
    folders: dict[str, list[Json]] = {each.folder: [] for each in ENTRY_TYPES.values()}
    for entry in sorted(entries, key=lambda entry: (entry.kb_id, float(entry.version))):
        record, folder = entry.dump(), ENTRY_TYPES[entry.kb_type].folder
        record["evidence"].pop("through", None)  # it moves when nothing else does
        name = f"{entry.kb_id}_v{entry.version.removesuffix('.0')}.json"
        files[f"{folder}/{name}"] = record
        listed = ("kb_id", "version", "tags", "status", "created_ts", "updated_ts")
        folders[folder].append({"file": name} | {field: record[field] for field in listed})
    files |= {f"{folder}/{INDEX}": _index(rows) for folder, rows in folders.items()}
    counts = {folder: len(rows) for folder, rows in folders.items()}
    files[META] = {"format": TREE_FORMAT, "digest": digest, "versions": counts}
    return {
        path: json.dumps(record, indent=2, sort_keys=True, ensure_ascii=False) + "\n"
        for path, record in files.items()
    }


def _index(rows: list[Json]) -> Json:
    tagged: defaultdict[str, set[str]] = defaultdict(set)
    for row in rows:
        for tag in row["tags"]:
            tagged[tag].add(row["kb_id"])
    return {
        "index_version": "1.0",
        "updated_ts": max((row["updated_ts"] for row in rows), default=None),
        "entries": rows,
        "tag_index": {tag: sorted(ids) for tag, ids in tagged.items()},
    }
