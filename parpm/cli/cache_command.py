"""`parpm cache`."""

import argparse
import json

from parpm.cache.store import Store


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "PARPM_CACHE_DIR names the cache's folder, and PARPM_CACHE_SIZE caps it (like 500M; default 5G)."
    parser.add_argument("action", choices=("stats", "clear"))
    parser.add_argument("--json", action="store_true", help="print the statistics as JSON")


def run(arguments: argparse.Namespace) -> int:
    store = Store()
    if arguments.action == "clear":
        print(f"removed {store.clear()} entries from {store.folder}")
        return 0
    usage = store.usage()
    if arguments.json:
        print(json.dumps({"version": 1, **usage}))
    else:
        print(f"folder   {usage['folder']}\nentries  {usage['entries']}")
        print(f"size     {usage['bytes'] / 2**20:.1f} MiB of {usage['limit'] / 2**20:.0f} MiB")
    return 0
