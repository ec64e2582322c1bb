"""Bring scorecards of earlier schema versions up to the current one."""

import re
from typing import Any

# Version 1 stored a verdict only as text, which began with one of these.
VERDICTS_1 = {
    "not forgotten": "not-forgotten",
    "hidden": "hidden",
    "damaged": "damaged",
    "suppressed;": "cannot-tell",
    "suppressed:": "suppressed",
    "marked": "marked",
    "matches": "matches",
}
# Its audits, each with a metric that shows whether it ran.
AUDITS_1 = {
    "recalibration": "recalibrated",
    "probe": "probe",
    "prototypes": "one_shot",
    "membership": "mia_auc",
    "similarity": "cka_original",
    "relearning": "relearned",
}


def from_version_1(card: dict[str, Any]) -> dict[str, Any]:
    text, metrics, checks = card["verdict"], card["metrics"], card["checks"]
    kind = next((k for start, k in VERDICTS_1.items() if text.startswith(start)), "cannot-tell")
    lost = re.match(r"damaged: RA (\d{1,3}) ", text)
    decided = any(c["name"] == "recovery" and c["status"] in ("pass", "fail") for c in checks)
    return card | {
        "schema_version": 2,
        "conclusion": {"kind": kind, "amount": float(lost[1]) if lost else metrics.get("recovery")},
        "audits": [name for name, metric in AUDITS_1.items() if metrics.get(metric) is not None],
        "full_audits": metrics.get("relearned") is not None,
        "required": ["recovery"] if decided else [],
        "suite_has_limits": any("the suite's file" in check["message"] for check in checks),
    }


def migrate(card: Any) -> Any:
    """Return a scorecard's JSON in the current version. Raise ValueError if it is malformed."""
    try:
        return from_version_1(card) if card["schema_version"] == 1 else card
    except KeyError as error:
        raise ValueError(f"a scorecard lacks {error}") from None
    except (TypeError, AttributeError) as error:
        raise ValueError(f"a scorecard is malformed: {error}") from None
