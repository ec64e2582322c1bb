"""Write the scorecard's published JSON schema: `python -m unlearnbench.results.schema`."""

import json

from unlearnbench.results.store import SCHEMA, schema
from unlearnbench.system.files import write_file

if __name__ == "__main__":
    write_file(SCHEMA, json.dumps(schema(), indent=1) + "\n")
