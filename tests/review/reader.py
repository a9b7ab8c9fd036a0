"""A scripted second reader: `python reader.py FOLDER`. It follows `FOLDER/script.json`, and logs its calls there."""

import json
import os
import sys
import time
from pathlib import Path

folder, question = Path(sys.argv[1]), sys.stdin.read()
script = json.loads((folder / "script.json").read_text())
with (folder / "calls.jsonl").open("a") as calls:
    calls.write(json.dumps({"question": question, "folder": str(Path.cwd()), "pid": os.getpid()}) + "\n")

kind = "source" if '{"chains"' in question else "gap" if '{"calls"' in question else "document"
empty = {"chains": [], "calls": [], "components": [], "flows": [], "steps": []}
answer = script.get(kind, empty)
if isinstance(answer, list):
    answer = answer["could not be used" in question]
if answer == "hang":
    time.sleep(60)
elif answer == "fail":
    sys.exit("out of credit")
elif answer == "echo":
    print(question)
elif answer == "flood":
    print("x" * 3_000_000, flush=True)
    time.sleep(60)
else:
    print(answer if isinstance(answer, str) else f"Here it is:\n```json\n{json.dumps(answer)}\n```")
