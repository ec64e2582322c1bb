"""Load and save the checkpoints of a user's architecture, given the classes of the data."""

import copy
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from unlearnbench.data.batches import Images
from unlearnbench.errors import BenchError, unknown
from unlearnbench.models import export, transformers_models
from unlearnbench.models.checkpoint import weights_digest
from unlearnbench.models.checkpoint_files import TORCH_SUFFIXES, CheckpointFiles, drafting
from unlearnbench.models.classifier import Classifier
from unlearnbench.models.custom import CustomArchitecture
from unlearnbench.models.headless import joined_head, reorder_rows, split_head
from unlearnbench.models.key_matching import Weights
from unlearnbench.models.model_set import LazyModel
from unlearnbench.runtime.seeding import isolated
from unlearnbench.system.hashing import digest

CHECKED_IMAGES = 64  # on which an exported model must give the method's outputs
WEIGHTS_SUFFIXES = (".safetensors", *TORCH_SUFFIXES)


class Original:
    """The weights before unlearning. They are read first, to be refused before any image is."""

    def __init__(self, architecture: CustomArchitecture, path: Path):
        self.architecture, self.files = architecture, architecture.files(path)
        net, self.auxiliary = architecture.read(self.files)
        self.class_names = transformers_models.class_names(net)
        self.model = architecture.classifier(net, path)
        self.outputs = self.model.head.out_features


class CustomFormat:
    """`outputs` gives each class's output, where the model has more outputs than the data has."""

    def __init__(
        self,
        original: Original,
        images: Images,
        forget: Sequence[int],
        outputs: Sequence[int] = (),
        protected: Sequence[Path] = (),
        inputs: Sequence[Path] = (),
    ):
        self.architecture, self.files, self.images = original.architecture, original.files, images
        self.classes, self.forget, self.outputs = images.dataset.classes, forget, list(outputs)
        self.protected, self.inputs, self.width = protected, inputs, original.outputs
        self.binary = (self.width, len(self.classes), self.outputs) == (1, 2, [])
        if not self.binary and len(outputs or range(self.width)) != len(self.classes):
            told = "`outputs` lists" if outputs else f"{self.files.path} has"
            raise BenchError(
                f"{told} {len(outputs) or self.width} outputs, but the data has "
                f"{len(self.classes)} classes ({', '.join(self.classes[:12])}); if it covers only "
                "some of the model's outputs, give each class's output in `outputs`"
            )
        self.original = self._lazy(original.model, original.auxiliary, self.files, None)

    def _lazy(
        self,
        model: Classifier,
        auxiliary: Weights,
        files: CheckpointFiles,
        names: Sequence[str] | None,
    ) -> LazyModel:
        count = model.head.out_features
        rows: Sequence[int | None] = self.outputs
        if self.binary and count == 1:
            rows = [0, 1]
        elif not rows:
            rows = retained_rows(count, names, self.classes, self.forget, files.path)
        elif names or count != self.width or max(self.outputs) >= count:
            raise BenchError(
                f"{files.path} has {count} outputs; with `outputs`, which goes up to "
                f"{max(self.outputs)}, each checkpoint needs all rows in the original's order"
            )
        model = reorder_rows(model, rows)
        weights = model_digest(model, auxiliary)
        # A sample of the outputs shows an edit to `forward` that the code's digest could miss.
        with torch.no_grad():
            sample = model.encoder(self.architecture.examples).numpy().tobytes()
        return LazyModel(
            digest(weights, self.architecture.code_key(), sample),
            self.images.device,
            lambda: model,
            rows_deleted=None in rows,
            weights=weights,
            sha256=files.sha256,
            path=files.path,
        )

    def load(self, path: Path, names: Sequence[str] | None = None) -> LazyModel:
        """Read a checkpoint. `names` are the classes of its head's rows, if they differ."""
        files = self.architecture.files(path)
        net, auxiliary = self.architecture.read(files)
        return self._lazy(self.architecture.classifier(net, path), auxiliary, files, names)

    def native(self, path: Path) -> nn.Module:
        """Return the user's own kind of model, with the weights at `path`."""
        return self.architecture.read(self.architecture.files(path))[0]

    def check_output(self, path: Path) -> None:
        """Raise at once for a path or an original that `save` would refuse whatever the result."""
        self.files.check_output(path, [self.architecture.files(file) for file in self.protected])
        if path.exists() and any(map(path.samefile, self.inputs)):
            raise BenchError(f"{path} is an input; name a new one")
        usual = self.files.path.suffix
        if not self.files.is_folder and path.suffix not in (usual, *WEIGHTS_SUFFIXES):
            raise BenchError(
                f"the output is one file of PyTorch weights, and {path.name} does not name one; "
                f"name a file such as after{usual or '.pt'}"
            )
        if not self.architecture.is_transformers(self.files):
            _, found = self.architecture.checkpoint(self.files.read(), self.files.path)
            found.state_dict(found.weights)

    def save(self, result: Classifier, level: str, path: Path) -> None:
        """Write a method's result in the original's format. `level` is what the method trained."""
        self.check_output(path)
        architecture, net = self.architecture, self.native(self.files.path)
        heads, rows = architecture.heads, self.outputs or list(range(len(self.classes)))
        with isolated(0), torch.no_grad():
            net.load_state_dict(export.encoder_weights(result, level, self.original), strict=False)
            split_head(export.folded_head(result, joined_head(net, heads), rows), net, heads)
            folded = reorder_rows(architecture.classifier(copy.deepcopy(net), path), rows)
            export.check_same(result, level, self.original, folded, self._examples())
        with drafting(path) as draft:
            if architecture.is_transformers(self.files):
                transformers_models.write(net, draft, self.files)
            else:
                _, found = architecture.checkpoint(self.files.read(), self.files.path)
                fill = found.tensors_only if path.suffix == ".safetensors" else found.replaced
                self.files.write(fill(net.state_dict()), draft)

    def _examples(self) -> list[Tensor]:
        """Return batches of real images, up to half of them of the forgotten classes."""
        lost = torch.isin(self.images.labels, torch.tensor(self.forget, dtype=torch.long))
        index = [mask.nonzero()[: CHECKED_IMAGES // 2, 0] for mask in (lost, ~lost)]
        return [self.images.take(batch) for batch in torch.cat(index).split(16)]


def model_digest(model: Classifier, auxiliary: Weights) -> str:
    """Digest a checkpoint's values, in the types that the net gives them."""
    extra = {
        f"encoder.net.{name}": value.float() if value.is_floating_point() else value
        for name, value in auxiliary.items()
    }
    return weights_digest(model.state_dict() | extra)


def retained_rows(
    count: int,
    named: Sequence[str] | None,
    classes: Sequence[str],
    forget: Sequence[int],
    path: Path,
) -> list[int | None]:
    """Return each class's row in a head of `count` rows, from which some may have been deleted."""
    retained = [name for label, name in enumerate(classes) if label not in forget]
    names = named or (retained if count == len(retained) else classes)
    if strangers := set(names) - set(classes):
        raise unknown("class", min(strangers), classes, "--rows")
    if not len(set(names)) == len(names) == count or not set(retained) <= set(names):
        raise BenchError(
            f"{path} has {count} outputs; it needs one for each of the {len(retained)} "
            "retained classes, and --rows must name each of its outputs once"
        )
    rows = {name: row for row, name in enumerate(names)}
    return [rows.get(name) for name in classes]
