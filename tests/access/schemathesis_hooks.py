"""Points most of Schemathesis's requests at real objects, or they would all end at a 404."""

import json
import os
import re
from collections import Counter

import schemathesis

REAL = json.loads(os.environ["REAL_OBJECTS"])
# They would end what the other operations need.
KEPT_FROM_REAL = r"DELETE .*|.*:(force-)?(pause|suspend|stop|kill|delete|rollback|enable_snapshots)"
calls = Counter()

schemathesis.serializer.alias(["application/x-tar", "application/gzip"], "application/octet-stream")


@schemathesis.hook
def before_call(_context, case, _kwargs):
    operation = case.operation
    calls[operation.label] += 1
    # Every fourth request keeps the path that was generated.
    spared = re.fullmatch(KEPT_FROM_REAL, operation.label) or calls[operation.label] % 4 == 0
    for collection, name in re.findall(r"([\w-]+)/\{(\w+)\}", operation.path):
        if collection in REAL and not spared:
            case.path_parameters[name] = REAL[collection]
    # An archive of the root would take minutes.
    if operation.label.startswith("GET") and operation.path.endswith("/archive") and case.query:
        case.query["path"] = "/tmp"
