"""Data as people really have it."""

import io
import os
import pickle
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import cli, results, tree, write
from torchvision import transforms

from unlearnbench import evaluate
from unlearnbench.data.batches import Augment
from unlearnbench.data.dataset import Dataset
from unlearnbench.data.decode import Preprocess, decode
from unlearnbench.data.groups import Groups
from unlearnbench.data.labels import read_rows
from unlearnbench.data.readers.celeba import read_celeba
from unlearnbench.data.readers.class_folders import class_folders
from unlearnbench.data.readers.file_tree import Tree
from unlearnbench.errors import BenchError
from unlearnbench.jobs.registry import find_suite
from unlearnbench.models.recipe import Recipe
from unlearnbench.suites import celeba_sample
from unlearnbench.suites.cifar import TEN

TINY = Recipe("convnet", 8, (1.0,) * 3, batch_size=20, lr=0.1)


def encoded(pixels, form="png", **how):
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    image.save(file := io.BytesIO(), form, **how)
    return file.getvalue()


def put(path, content):
    (path := Path(path)).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def pictures(count, side=32, classes=10):
    random = np.random.default_rng(0)
    colours = random.integers(0, 200, (classes, 3))
    noise = random.integers(0, 56, (count, side, side, 3))
    return [((colours[n % classes] + noise[n]).astype(np.uint8), n % classes) for n in range(count)]


def parquet(path, **columns):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)


def digest_of(suite, path, side=32):
    return Dataset(find_suite(suite)[1].read(Path(path)), Preprocess(side)).digest


def batch(rows, key="labels"):
    data = np.stack([image.transpose(2, 0, 1).ravel() for image, _ in rows])
    return pickle.dumps({"data": data, key: [label for _, label in rows]}, 2)


@pytest.fixture
def cifar(monkeypatch):
    rows, folder = pictures(150), "batches/cifar-10-batches-py"
    put(f"{folder}/batches.meta", pickle.dumps({"label_names": list(TEN)}))
    for n in range(5):
        put(f"{folder}/data_batch_{n + 1}", batch(rows[20 * n : 20 * n + 20]))
    put(f"{folder}/test_batch", batch(rows[100:]))
    with tarfile.open("cifar.tar.gz", "w:gz") as archive:
        archive.add(folder, "cifar-10-batches-py")
    for split, part in {"train": rows[99::-1], "test": rows[100:]}.items():
        images = [{"bytes": encoded(image)} for image, _ in part]
        parquet(f"hub/{split}-00000-of-00001.parquet", img=images, label=[y for _, y in part])
        for n, (image, label) in enumerate(part):
            put(f"folders/{split}/{TEN[label].title()}/{n}.PNG", encoded(image))
    for clutter in ".DS_Store", "__MACOSX/train/._0.PNG", "train/Cat/Thumbs.db":
        put(f"folders/{clutter}", b"\0")
    shutil.make_archive("zipped", "zip", ".", "folders")
    monkeypatch.setenv("UNLEARNBENCH_DATA", "data")
    monkeypatch.setattr("unlearnbench.suites.cifar.QUICK", TINY)
    return ["batches", "cifar.tar.gz", "hub", "folders", "zipped.zip"]


def score(suite, path, **options):
    cli("data", "add", suite, path)
    return evaluate("pe", suite, **options)


def test_each_cifar_layout_gives_the_same_scorecard_and_trains_once(cifar, cold_cache):
    before = tree("folders")
    cards = [score("cifar10", layout) for layout in cifar]
    cards.append(score("cifar10", shutil.copytree("hub", "moved")))
    assert all((card.suite, results(card)) == (cards[0].suite, results(cards[0])) for card in cards)
    assert len(list(cold_cache.glob("models/*.safetensors"))) == 1 + len(
        cards[0].references.retrained
    )
    assert tree("folders") == before


def test_one_changed_image_or_label_changes_the_digest_and_the_result(cifar):
    first = score("cifar10", "folders")
    Path("folders/test/Bird/2.PNG").rename("folders/test/Ship/2.PNG")
    relabelled = score("cifar10", "folders")
    put("folders/test/Ship/2.PNG", encoded(pictures(150)[8][0][::-1]))
    repainted = score("cifar10", "folders")
    assert len({card.suite.data for card in (first, relabelled, repainted)}) == 3
    assert first.confusion != relabelled.confusion != repainted.confusion


def test_a_pickle_cannot_run_code(cifar):
    class Payload:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    put("batches/cifar-10-batches-py/test_batch", pickle.dumps(Payload()))
    with pytest.raises(BenchError, match=r"test_batch.*asks to run"):
        digest_of("cifar10", "batches")
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("layout", "file", "cause"),
    [
        ("folders", "folders/test/Cat/3.PNG", "3.PNG is cut short"),
        ("hub", "hub/test-00000-of-00001.parquet", "not a whole Parquet"),
        ("cifar.tar.gz", "cifar.tar.gz", "not a whole tar"),
        ("zipped.zip", "zipped.zip", "quota page"),
        ("batches", "batches/cifar-10-batches-py/data_batch_2", "data_batch_2 is not a whole"),
    ],
)
def test_a_file_cut_short_is_named(cifar, layout, file, cause):
    os.truncate(file, Path(file).stat().st_size // 2)
    with pytest.raises(BenchError, match=cause):
        digest_of("cifar10", layout)


def test_a_class_may_be_called_train():
    for name in "bus", "train":
        put(f"photos/{name}/1.png", b"")
    found = [record[:2] for record in class_folders(Tree(Path("photos"))).records()]
    assert found == [("all", "bus"), ("all", "train")]


def test_an_empty_class_is_named(cifar):
    shutil.rmtree("folders/test/Frog")
    with pytest.raises(BenchError, match="'frog' has 0 images in the test split"):
        score("cifar10", "folders")


def test_cifar100_and_tiny_imagenet_run_when_named(monkeypatch):
    monkeypatch.setenv("UNLEARNBENCH_DATA", "data")
    for module in "cifar", "tiny_imagenet":
        monkeypatch.setattr(f"unlearnbench.suites.{module}.PAPER", TINY)
    rows, names, listing = pictures(72, classes=6), [f"n{n}" for n in range(6)], ""
    put("hundred/meta", pickle.dumps({"fine_label_names": names}))
    put("hundred/train", batch(rows[:48], "fine_labels"))
    put("hundred/test", batch(rows[48:], "fine_labels"))
    for n, (image, label) in enumerate(rows):
        put(
            f"tiny/{f'train/n{label}' if n < 48 else 'val'}/images/{n}.JPEG", encoded(image, "jpeg")
        )
        listing += f"{n}.JPEG\tn{label}\t0\t0\t9\t9\n" * (n >= 48)
    write("tiny/val/val_annotations.txt", listing)
    for suite, path in ("cifar100", "hundred"), ("tiny-imagenet", "tiny"):
        card = score(suite, path, recipe="paper", forget="n1,2")
        assert (card.suite.forget, card.suite.recipe) == (["n1", "n2"], "paper")
        assert [group.count for group in card.groups] == [4] * 6


def test_a_download_appears_only_when_it_is_whole(cifar, monkeypatch):
    def broken(folder, download):
        put(f"{folder}/cifar-10-python.tar.gz", b"half")
        raise OSError("connection reset")

    monkeypatch.setattr("torchvision.datasets.CIFAR10", broken)
    assert "connection reset" in cli("data", "download", "cifar10", code=4)
    assert "cifar10        missing" in cli("data")
    monkeypatch.setattr(
        "torchvision.datasets.CIFAR10", lambda to, download: shutil.copytree("batches", to)
    )
    cli("data", "download", "cifar10")
    assert digest_of("cifar10", "data/cifar10") == digest_of("cifar10", "hub")


@pytest.fixture
def celeba():
    rows = [
        (f"{n:06d}.jpg", encoded(x, "jpeg"), y // 2, y % 2, n // 8)
        for n, (x, y) in enumerate(pictures(24, 20, 4))
    ]
    official = "".join(f"{name} {2 * m - 1:2} {2 * y - 1:2}\n" for name, _, y, m, _ in rows)
    write("official/Anno/list_attr_celeba.txt", f"24\nMale Young \n{official}")
    write("official/Eval/list_eval_partition.txt", "".join(f"{r[0]} {r[4]}\n" for r in rows))
    kaggle = "".join(f"{name},{2 * m - 1},{2 * y - 1}\n" for name, _, y, m, _ in rows)
    write("kaggle/list_attr_celeba.csv", f"image_id,Male,Young\n{kaggle}")
    write(
        "kaggle/list_eval_partition.csv",
        "image_id,partition\n" + "".join(f"{r[0]},{r[4]}\n" for r in rows),
    )
    for name, image, *_ in rows:
        put(f"official/Img/img_align_celeba/{name}", image)
        put(f"kaggle/img_align_celeba/img_align_celeba/{name}", image)
    shutil.make_archive("whole", "zip", ".", "official")
    shutil.make_archive("root/celeba/img_align_celeba", "zip", "official/Img", "img_align_celeba")
    for file in Path("official").glob("*/*.txt"):
        shutil.copy(file, "root/celeba")
    for number, split in enumerate(["train", "valid", "test"]):
        _, images, young, male, _ = zip(*(r for r in rows[::-1] if r[4] == number), strict=True)
        truths = {"Young": list(map(bool, young)), "Male": list(map(bool, male))}
        parquet(
            f"hub/{split}-00000-of-00001.parquet", image=[{"bytes": x} for x in images], **truths
        )
    return ["official", "whole.zip", "root", "root/celeba/img_align_celeba.zip", "kaggle", "hub"]


def test_each_celeba_layout_gives_the_same_digest_and_pixels(celeba):
    sets = [Dataset(find_suite("celeba")[1].read(Path(p)), Preprocess(80)) for p in celeba]
    assert len({(one.digest, one.decoded(np.arange(16)).tobytes()) for one in sets}) == 1


def test_celeba_gives_listed_images_of_any_partition_with_their_people(celeba):
    def read(*only):
        source = read_celeba(
            Path("official"), Groups(("Male",)), ("train", "test"), True, frozenset(only)
        )
        return [(record.split, record.id, record.subject) for record in source.records()]

    write(
        "official/Anno/identity_CelebA.txt", "".join(f"{n:06d}.jpg {n // 2}\n" for n in range(24))
    )
    Path("official/Img/img_align_celeba/000004.jpg").unlink()
    assert read("000003.jpg", "000020.jpg") == [
        ("train", "000003.jpg", "1"),
        ("test", "000020.jpg", "10"),
    ]
    with pytest.raises(BenchError, match=r"no labels for 000099\.jpg"):
        read("000003.jpg", "000099.jpg")


def test_a_missing_listed_image_is_named(celeba):
    Path("official/Img/img_align_celeba/000020.jpg").unlink()
    with pytest.raises(BenchError, match=r"line 23 lists '000020\.jpg'"):
        digest_of("celeba", "official")


def test_the_sample_is_cut_by_its_numbers(celeba, monkeypatch):
    monkeypatch.setattr(celeba_sample, "SAMPLE", write("numbers.txt", "8 9\n17"))
    for layout in "root", "kaggle":
        celeba_sample.cut_sample(Path(layout), Path(f"{layout}-sample"))
        records = find_suite("celeba")[1].read(Path(f"{layout}-sample")).records()
        assert [record.split for record in records] == ["validation", "validation", "test"]


@given(
    separator=st.sampled_from(",;\t"),
    ending=st.sampled_from(["\n", "\r\n", "\n\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    words=st.sampled_from([("1", "-1"), ("1", "0"), ("TRUE", "false")]),
    title=st.sampled_from(["", "Labels, as of March\n", "\n"]),
    case=st.sampled_from([str.lower, str.upper]),
)
def test_a_label_file_as_people_save_it(separator, ending, encoding, words, title, case):
    rows = [
        map(case, ["file", "Young", "Male"]),
        ["é ж.jpg", *words],
        ["", "", ""],
        ["c.jpg", *words[::-1]],
    ]
    raw = (title + "".join(separator.join(row) + ending for row in rows)).encode(encoding)
    groups = Groups(("Young", "Male"))
    found = [
        (r.image, groups.name(r.values, r.where)) for r in read_rows(raw, "f", groups.attributes)
    ]
    assert found == [("é ж.jpg", "young-female"), ("c.jpg", "old-male")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file,label\na.jpg,x\na.jpg,y", r"line 3 lists 'a\.jpg' a second time"),
        ("file,label\na.jpg,", "line 2 has an empty cell"),
        ("file,label\na.jpg,x,y", "line 2 has 3 values"),
        ("file,lable\na.jpg,x", "did you mean 'lable'"),
        ("file,label,Label\na.jpg,x,y", "two columns"),
    ],
)
def test_an_ambiguous_label_file_names_the_cause(text, cause):
    with pytest.raises(BenchError, match=cause):
        list(read_rows(text.encode(), "f", ["label"]))


def test_every_kind_of_image_gives_the_same_pixels():
    grey = Image.fromarray(np.arange(24, dtype=np.uint8).reshape(4, 6) * 10)
    exif = Image.Exif()
    exif[0x0112] = 6
    files = [encoded(grey.convert(mode)) for mode in ("L", "LA", "RGB", "RGBA", "P")]
    files += [
        encoded(grey.rotate(90, expand=True), exif=exif),
        encoded(np.asarray(grey) * np.uint16(257)),
    ]
    assert {decode(file, "f").tobytes() for file in files} == {grey.convert("RGB").tobytes()}


def test_a_huge_image_is_refused_from_its_header():
    with pytest.raises(BenchError, match="over the limit of 128 megapixels"):
        decode(b"P5 20000 20000 255 ", "huge.pgm")


@given(st.integers(9, 60), st.integers(9, 60))
def test_preprocessing_is_torchvisions(width, height):
    image = Image.fromarray(pictures(1, 60)[0][0][:height, :width])
    theirs = transforms.CenterCrop(13)(
        transforms.Resize(16, transforms.InterpolationMode.BICUBIC)(image)
    )
    assert np.array_equal(Preprocess(13, 16)(image), np.asarray(theirs))


def test_augmentation_shifts_and_mirrors_each_image_on_its_own():
    images = torch.zeros(400, 5, 6, 3, dtype=torch.uint8)
    images[:, 2, 2] = 1
    moved = Augment(shift=1, flip=True)(images, torch.Generator().manual_seed(0))[..., 0]
    assert moved.sum((1, 2)).tolist() == [1] * 400
    assert {tuple(p[1:]) for p in moved.nonzero().tolist()} == {
        (y, x) for y in (1, 2, 3) for x in (1, 2, 3, 4)
    }
