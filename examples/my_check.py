"""A check in one file. Add it to a run with `--checks=examples/my_check.py:Floor`."""

from unlearnbench import Finding


class Floor:
    """Every retained class must keep an accuracy of 85%."""

    group = "floor"

    def __call__(self, card, rules):
        worst = min((g for g in card.groups if not g.forgotten), key=lambda group: group.accuracy)
        message = f"{worst.name} has {worst.accuracy:.1f}%, and every class needs 85%"
        margin = worst.accuracy - 85
        return Finding("pass" if margin >= 0 else "fail", message, worst.accuracy, 85, margin)
