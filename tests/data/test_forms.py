"""A user's images give one data set in every form that they come in."""

import gzip
import io
import struct
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from PIL import Image
from projects import CLASSES, drawn, write_folders
from support import write
from torch.utils.data import TensorDataset
from torchvision import transforms
from torchvision.datasets import ImageFolder

from unlearnbench.data.dataset import Dataset
from unlearnbench.data.decode import Preprocess
from unlearnbench.errors import BenchError
from unlearnbench.tasks.custom_data import source_of
from unlearnbench.tasks.custom_suite import SuiteConfig, suite_from_file

SPLITS = {"train": drawn(3, shape=(6, 8, 1)), "test": drawn(1, shape=(6, 8, 1), seed=1)}


def read(images, **keys):
    unused = {"name": "own", "architecture": "open_clip:unused"}
    return Dataset(source_of(SuiteConfig(images=images, **unused, **keys)), Preprocess(6))


def png(image):
    Image.fromarray(image.squeeze()).save(file := io.BytesIO(), "png")
    return file.getvalue()


def folders():
    for split, part in SPLITS.items():
        write_folders(f"photos/{split}", *part)
    return "photos"


def npz():
    (x, y), (test_x, test_y) = SPLITS.values()
    np.savez(
        "d.npz",
        x_train=x[..., 0],
        y_train=np.eye(4)[y],
        test_images=test_x / 255,
        test_labels=test_y[:, None],
    )
    return "d.npz"


def npy():
    for split, (x, y) in SPLITS.items():
        Path("arrays").mkdir(exist_ok=True)
        np.save(f"arrays/X_{split}.npy", x.transpose(0, 3, 1, 2).astype(np.float32))
        np.save(f"arrays/y_{split}.npy", np.array(CLASSES)[y])
    return "arrays"


def idx():
    Path("raw").mkdir()
    for name, (x, y) in zip(["train", "t10k"], SPLITS.values(), strict=True):
        images = struct.pack(">4I", 0x803, *x.shape[:3]) + x.tobytes()
        Path(f"raw/{name}-images-idx3-ubyte").write_bytes(images)
        Path(f"raw/{name}-images-idx3-ubyte.gz").write_bytes(gzip.compress(images))
        labels = struct.pack(">2I", 0x801, len(y)) + y.astype(np.uint8).tobytes()
        Path(f"raw/{name}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(labels))
    return "raw"


def one_parquet():
    rows = [
        {"image": png(image), "label": int(label), "split": split, "id": f"{split}-{n}"}
        for split, part in SPLITS.items()
        for n, (image, label) in enumerate(zip(*part, strict=True))
    ]
    pq.write_table(pa.Table.from_pylist(rows), "d.parquet")
    return "d.parquet"


def image_folders():
    folders()
    return {split: ImageFolder(f"photos/{split}", transforms.ToTensor()) for split in SPLITS}


def function_in_a_file():
    folders()
    write("mine.py", "from pathlib import Path\ndef data():\n    return Path('photos')")
    return "mine.py:data"


def tensors():
    return {split: TensorDataset(*map(torch.tensor, part)) for split, part in SPLITS.items()}


@pytest.mark.parametrize(
    "form", [npz, npy, idx, one_parquet, image_folders, function_in_a_file, tensors, lambda: SPLITS]
)
def test_each_form_gives_the_data_set_of_the_class_folders(form):
    assert read(form(), classes=CLASSES).digest == read(folders()).digest


def test_datasets_of_the_datasets_library_bring_their_classes_order():
    datasets = pytest.importorskip("datasets")
    features = datasets.Features(
        picture=datasets.Image(), label=datasets.ClassLabel(names=CLASSES[::-1])
    )
    parts = datasets.DatasetDict()
    for split, (x, y) in SPLITS.items():
        columns = {"picture": [{"bytes": png(image)} for image in x], "label": 3 - y}
        parts[split] = datasets.Dataset.from_dict(columns, features)
        parts[split].to_parquet(f"hub/data/{split}-00000-of-00001.parquet")
    parts.save_to_disk("saved")
    datasets.load_from_disk("saved").filter(lambda row: row["label"])  # leaves a cache file there
    expected = read(folders(), classes=CLASSES[::-1])
    for form in "hub", "saved", parts.rename_column("picture", "image"):
        assert (read(form).digest, read(form).classes) == (expected.digest, expected.classes)


def test_images_are_named_by_their_ids_or_else_their_rows():
    (train, _), named, numbered = SPLITS["train"], read(one_parquet()), read(npz())
    assert named.names[numbered.names == "train/5"].tolist() == ["train-5"]
    assert np.array_equal(named.pixels()[named.names == "train-5"][0, ..., 0], train[5, :, 1:7, 0])


def test_an_image_folder_keeps_its_files_names():
    assert "train/bee/5.png" in read(image_folders()).names


def test_an_array_of_images_with_an_array_of_labels():
    for name, array in zip("ab", SPLITS["train"], strict=True):
        np.save(name, array)
    assert read("a.npy", labels="b.npy").digest == read(SPLITS["train"]).digest


def test_what_would_be_misread_is_refused():
    def refused(cause, images):
        with pytest.raises(BenchError, match=cause):
            read(images)

    x, y = SPLITS["train"]
    refused("not normalised", (x / 127.5 - 1, y))
    refused("12 images and 11 labels", (x, y[1:]))
    refused("not one class", (x, np.ones((12, 4))))
    refused(
        "random transforms", ImageFolder(f"{folders()}/train", transforms.RandomHorizontalFlip())
    )
    np.savez("unnamed.npz", x, y)
    refused("arr_0, arr_1, and which are the images", "unnamed.npz")
    np.savez("objects.npz", x=np.array([{}]), y=y)
    refused("could run code", "objects.npz")
    refused("unpack it", write("photos.tar.gz", "packed"))


def test_classes_may_be_a_file_and_a_suites_file_may_have_any_name():
    write("classes.txt", "\n".join(CLASSES[::-1]))
    assert read(folders(), classes="classes.txt").classes == tuple(CLASSES[::-1])
    file = write("pets (1).toml", "images = 'photos'\narchitecture = 'open_clip:unused'")
    assert suite_from_file(file).name == "pets-1"
