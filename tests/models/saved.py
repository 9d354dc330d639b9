"""The tiny saved models in `formats/`. Its README says how they were written."""

import json
from pathlib import Path

FORMATS = Path(__file__).with_name("formats")


def change_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | changes))
