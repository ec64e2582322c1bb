"""Mistakes that an edit to LB-HR could bring in. Each names the check that must catch it."""

import copy
import time
from dataclasses import replace
from functools import partial

import torch

from unlearnbench.methods.lbhr import LBHR
from unlearnbench.methods.sf import ShallowFinetune
from unlearnbench.runtime.timing import timed


class HingeDropped(LBHR):
    loss = ShallowFinetune.loss


class HingeSignFlipped(LBHR):
    def loss(self, model, request, x, y):
        shortfall = (model.bias()[request.forget_classes] - self.b_min + 1).relu()
        return ShallowFinetune.loss(self, model, request, x, y) + shortfall @ shortfall


class HingeOnRetainedClasses(LBHR):
    def loss(self, model, request, x, y):
        return super().loss(model, replace(request, forget_classes=request.retain_classes), x, y)


class LossSignFlipped(LBHR):
    def loss(self, model, request, x, y):
        return -0.01 * super().loss(model, request, x, y)


class WrongClassForgotten(LBHR):
    def unlearn(self, model, request):
        both, wrong = request.forget + request.retain, request.retain_classes[0]
        retain = both[both.labels() != wrong]
        return super().unlearn(model, replace(request, forget_classes=[wrong], retain=retain))


class ForgetSetLeaksIntoRetain(LBHR):
    def unlearn(self, model, request):
        return super().unlearn(model, replace(request, retain=request.retain + request.forget))


class RetainedClassDamaged(LBHR):
    def unlearn(self, model, request):
        model = super().unlearn(model, request)
        model.head.weight.detach()[request.retain_classes[0]] *= 0.3
        return model


class RowsSwapped(LBHR):
    def unlearn(self, model, request):
        model, pair = super().unlearn(model, request), request.retain_classes[:2]
        model.head.weight.detach()[pair] = model.head.weight.detach()[pair[::-1]]
        return model


class ResultDiscarded(LBHR):
    def unlearn(self, model, request):
        before = {name: value.clone() for name, value in model.head.state_dict().items()}
        super().unlearn(model, request).head.load_state_dict(before)
        return model


class BiasShiftAdded(LBHR):
    def unlearn(self, model, request):
        model = super().unlearn(model, request)
        model.bias().detach()[request.forget_classes] -= 1
        return model


class ShiftHiddenInWeights(LBHR):
    def unlearn(self, model, request):
        model, mean = super().unlearn(model, request), request.retain.features().mean(0)
        model.head.weight.detach()[request.forget_classes] -= 10 * mean / mean.square().sum()
        return model


class BatchNormStatisticsSpoiled(LBHR):
    def unlearn(self, model, request):
        with torch.no_grad():
            for x, _ in request.forget.batches(8, epochs=3):
                model.train()(x)
        return super().unlearn(model, request)


class FourTimesSlower(LBHR):
    def unlearn(self, model, request):
        for _ in range(3):
            super().unlearn(copy.deepcopy(model), request)
        return super().unlearn(model, request)


class WaitsThreeTimesAsLong(LBHR):
    def unlearn(self, model, request):
        model, seconds = timed(partial(super().unlearn, model, request), request.device)
        time.sleep(3 * seconds)
        return model


# The check that must fail, and words of its message.
FAULTS = {
    HingeDropped: ("regression", "BSC"),
    HingeSignFlipped: ("head-bias-bsc", "BSC"),
    HingeOnRetainedClasses: ("regression", "BSC"),
    LossSignFlipped: ("retains-ra", "RA"),
    WrongClassForgotten: ("forgets-fa", "FA"),
    ForgetSetLeaksIntoRetain: ("forgets-fa", "FA"),
    RetainedClassDamaged: ("fairness-drop", "Worst drop (0)"),
    RowsSwapped: ("retains-ra", "RA"),
    ResultDiscarded: ("forgets-fa", "FA"),
    BiasShiftAdded: ("head-bias-bsc", "BSC"),
    ShiftHiddenInWeights: ("regression", "Effective gap"),
    BatchNormStatisticsSpoiled: ("retains-ra", "RA"),
}
SLOW_FAULTS = dict.fromkeys([FourTimesSlower, WaitsThreeTimesAsLong], ("regression", "Time is"))
