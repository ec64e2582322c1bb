"""Does the sample's make-up explain our gap to the redistribution paper?

    python benchmarks/sample.py OFFICIAL/list_attr_celeba.txt [MODEL...]

Each group's images are weighted so that their 40 attributes look like those of the whole test
split: by the odds of a logistic regression that tells the two apart.
"""

import sys
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from unlearnbench.data.dataset import image_hash
from unlearnbench.data.decode import decode
from unlearnbench.evaluation.evaluator import Evaluator
from unlearnbench.reporting.escape import markdown_table
from unlearnbench.suites.celeba import CELEBA, OFFICIAL_TEST_IMAGES, read
from unlearnbench.tasks.suite import TaskOptions


def weights(sample, whole):
    is_whole = np.arange(len(sample) + len(whole)) >= len(sample)
    model = LogisticRegression(max_iter=1000).fit(np.vstack([sample, whole]), is_whole)
    return np.exp(model.decision_function(sample))


def rows(label_file, models):
    table = np.loadtxt(label_file, str, skiprows=2)[-OFFICIAL_TEST_IMAGES:]
    names = Path(label_file).read_text().splitlines()[1].split()
    whole, row_of = table[:, 1:].astype(int), {file: n for n, file in enumerate(table[:, 0])}
    groups = 2 * (whole[:, names.index("Young")] < 0) + (whole[:, names.index("Male")] > 0)
    by_hash = {
        image_hash(np.asarray(decode(record.image, record.name))): row_of[record.name[-10:]]
        for record in read(CELEBA.locate()).records()
        if record.split == "test"
    }
    for model in models:
        evaluator = Evaluator(CELEBA.build(CELEBA, TaskOptions(model=model)))
        task = evaluator.task
        outputs = evaluator.existing(task.models.original(0)).predictions
        sample = np.array([by_hash[h.tobytes()] for h in task.images.dataset.hashes[task.scored]])
        right, cells = (outputs.predicted == outputs.labels).numpy(), []
        for group in range(len(task.classes)):
            own = groups[sample] == group
            weight = weights(whole[sample[own]], whole[groups == group])
            cells.append(f"{right[own].mean():.1%} to {np.average(right[own], 0, weight):.1%}")
        yield [model, *cells]


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    models = sys.argv[2:] or ["ViT-B-32", "ViT-B-16", "ViT-L-14"]
    print(markdown_table(["Model", "YF", "YM", "OF", "OM"], list(rows(sys.argv[1], models))))
