"""An evaluator that can keep the model which a method returned, to audit or export it later."""

from functools import cached_property

from unlearnbench.evaluation.auditing import Auditor
from unlearnbench.evaluation.evaluator import Evaluator, Measurements
from unlearnbench.evaluation.unlearning import Round
from unlearnbench.unlearner import Unlearner


class KeepingEvaluator(Evaluator):
    kept: Round | None = None
    _key: object = None
    _keeping = False

    @cached_property
    def _unaudited(self) -> dict[int, list[Measurements]]:
        return {}

    def references(self, seed: int, auditor: Auditor) -> list[Measurements]:
        """Without audits they depend on the seed alone, so a study's trials share them."""
        if auditor.audits:
            return super().references(seed, auditor)
        if seed not in self._unaudited:
            self._unaudited[seed] = super().references(seed, auditor)
        return self._unaudited[seed]

    def keep_next(self, key: object) -> None:
        """Keep the method's next result. If the kept one has this key, it stands in for the call.

        Further calls, such as those that time a quick method again, run as usual.
        """
        if key != self._key:
            self._key, self.kept = key, None
        self._keeping = True

    def unlearn(self, method: Unlearner, seed: int) -> Round:
        if not self._keeping:
            return super().unlearn(method, seed)
        self._keeping = False
        self.kept = self.kept or super().unlearn(method, seed)
        return self.kept
