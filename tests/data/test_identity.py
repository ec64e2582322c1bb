"""Images' names, subjects and copies."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from projects import CLASSES, Net, drawn, task_of, write_folders
from support import python, write

from unlearnbench.data import large_images
from unlearnbench.data.dataset import Dataset
from unlearnbench.data.decode import Preprocess, decode
from unlearnbench.data.identity import find_images, find_subjects, with_copies
from unlearnbench.data.labels import read_rows
from unlearnbench.data.names import Listed, read_names
from unlearnbench.data.readers.class_folders import class_folders
from unlearnbench.data.readers.file_tree import Tree
from unlearnbench.data.readers.label_table import listed_images
from unlearnbench.data.roles import deal
from unlearnbench.errors import BenchError

SHARES = {"test": 0.4, "attack": 0.2, "fit": 0.4}


def folders(side=8):
    return Dataset(class_folders(Tree(Path("photos"))), Preprocess(side))


@pytest.fixture
def photos():
    write_folders("photos/train", *drawn(3))
    write_folders("photos/test", *drawn(1, seed=1))
    return folders()


def found(dataset, *names):
    return dataset.names[find_images(dataset, [Listed("here", name) for name in names])].tolist()


@pytest.mark.parametrize(
    "name",
    ["train/bee/5.png", "5.png", "5", "Bee\\5.PNG", "./train/bee/5", "/d/photos/train/bee/5.png"],
)
def test_an_image_is_found_with_or_without_its_folders_and_extension(photos, name):
    assert found(photos, name) == ["train/bee/5.png"]
    (position,) = find_images(photos, [Listed("here", name)])
    assert np.array_equal(photos.pixels()[position], drawn(3)[0][5])


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("1.png", "could be test/bee/1.png or train/bee/1.png"),
        ("5.jpg", "there is no image"),
        ("cow/6", r"same image as '6\.png' \(ids\.txt, line 1\)"),
        ("other/train/bee/5.png", "there is no image"),
    ],
)
def test_a_name_that_is_ambiguous_or_unknown_gives_its_line(photos, name, cause):
    Path("ids.txt").write_bytes(f'"6.png"\r\n\r\n{name}\r\n'.encode("utf-16"))
    with pytest.raises(BenchError, match=f"ids.txt, line 3: .*{cause}"):
        find_images(photos, read_names(Path("ids.txt")))


def test_a_renamed_image_has_a_new_name_and_the_same_digest(photos):
    Path("photos/train/bee/5.png").rename("photos/train/bee/5a.png")
    assert (found(folders(), "5a"), folders().digest) == (["train/bee/5a.png"], photos.digest)


def with_table(*rows, classes=()):
    write_folders("photos", *drawn(1))
    lines = ["id,label,patient", *(f"{n},{row}" for n, row in enumerate(rows))]
    Path("labels.csv").write_bytes("\n".join(lines).encode())
    source = listed_images(Path("photos"), Path("labels.csv"), "label", classes, "patient")
    return Dataset(source, Preprocess(8))


def test_whole_numbers_with_a_point_are_the_same_classes_in_the_same_order():
    assert list(with_table("1.0,a", "10.0,b", "2.0,c", "2,d").classes) == ["1", "2", "10"]


def test_listed_classes_that_differ_in_letter_case_stay_apart():
    dataset = with_table("a,p", "A,p", "A,p", "A,p", classes=("a", "A"))
    assert np.bincount(dataset.labels).tolist() == [1, 3]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Ann Lee", "Ann\xa0Lee"),
        ("O'Neil", "O\u2019Neil"),
        ("Jos\xe9", "Jose\u0301"),
        ("17", "17.0"),
    ],
)
def test_no_image_of_a_subject_is_missed_for_its_spelling(one, other):
    dataset = with_table(f"a,{one}", f"b,{other}", "a,017", "b,Ann")
    for name in one, other:
        assert set(dataset.names[find_subjects(dataset, [Listed("here", name)])]) == {"0", "1"}


def test_an_empty_path_is_not_taken_for_the_suites_folder():
    with pytest.raises(BenchError, match="images: is empty"):
        task_of(Net().state_dict(), images="")


def test_a_tables_subjects_stay_in_one_role():
    images, labels = drawn(30)
    write_folders("photos", images, labels)
    rows = [f"{n},{CLASSES[y]},{'pP'[n % 2]}{n // 5}" for n, y in enumerate(labels)]
    write("labels.csv", "\n".join(["id,label,patient", *rows]))
    task = task_of(Net().state_dict(), images="photos", labels="labels.csv", subject="patient")
    dataset = task.images.dataset
    assert sum(len(set(dataset.subjects[index])) for index in task.roles.values()) == 24
    assert set(dataset.names[find_subjects(dataset, [Listed("here", "P1")])]) == set("56789")
    assert found(dataset, "bee/5.png") == ["5"]
    with pytest.raises(BenchError, match="here: unknown subject 'ann'"):
        find_subjects(dataset, [Listed("here", "ann")])
    with pytest.raises(BenchError, match=r"two: 'P1' is the same subject as 'p1' \(one\)"):
        find_subjects(dataset, [Listed("one", "p1"), Listed("two", "P1")])
    with pytest.raises(BenchError, match="'ant' has 1 subject"):
        task_of(images="photos", labels="labels.csv", subject="label")


@given(st.integers(0, 999), st.booleans())
def test_subjects_are_dealt_whole_and_near_the_shares(seed, one_class_each):
    random = np.random.default_rng(seed)
    subjects = random.integers(0, 150, 600)
    labels = subjects % 3 if one_class_each else random.choice(3, 600, p=[0.6, 0.3, 0.1])
    roles = deal(labels, subjects.astype(str), "abc", SHARES, "here")
    assert len(set(zip(subjects, roles, strict=True))) == len(set(subjects))
    for label in range(3):
        shares = np.bincount(roles[labels == label]) / (labels == label).sum()
        assert shares == pytest.approx(list(SHARES.values()), abs=0.06)


@pytest.mark.parametrize(("place", "kind"), [("test/bee", "splits"), ("train/cow", "classes")])
def test_an_image_in_two_splits_or_classes_is_named(place, kind):
    write_folders("photos/train", *drawn(10))
    write_folders("photos/test", *drawn(1, seed=1))
    Image.open("photos/train/bee/5.png").save(f"photos/{place}/copy.bmp")
    with pytest.raises(BenchError, match=f"same image in two {kind}") as error:
        task_of(Net().state_dict(), images="photos")
    assert f"{place}/copy.bmp" in str(error.value) and "train/bee/5.png" in str(error.value)
    dataset = folders()
    copies = with_copies(dataset, find_images(dataset, [Listed("here", "copy.bmp")]))
    assert set(dataset.names[copies]) == {f"{place}/copy.bmp", "train/bee/5.png"}


@pytest.mark.parametrize(
    ("text", "name"),
    [("id,scan,label\n0,7.png,x", "7.png"), ("row,id,label\n0,7,x", "7"), ("scan,label\n7,x", "7")],
)
def test_a_row_number_is_not_taken_for_the_images_name(text, name):
    assert [row.image for row in read_rows(text.encode(), "f", ["label"])] == [name]


def test_a_quoted_cell_may_span_lines():
    text = 'file,label,note\na.jpg,x,"blurred,\nb.jpg,y,fine"\nc.jpg,z,'
    rows = list(read_rows(text.encode(), "f", ["label"]))
    assert rows == [("f, line 2", "a.jpg", ["x"]), ("f, line 4", "c.jpg", ["z"])]
    with pytest.raises(BenchError, match="line 2 opens a quote"):
        list(read_rows(text.replace('fine"', "fine").encode(), "f", ["label"]))


def test_large_images_are_decoded_ahead_and_kept_within_a_bound(photos, monkeypatch):
    large, index, calls = folders(80).large, np.arange(10), []
    monkeypatch.setattr(large_images, "decode", lambda *a: calls.append(1) or decode(*a))
    monkeypatch.setattr(large_images, "KEPT_BYTES", 6 * 80 * 80 * 3)
    monkeypatch.setattr(large_images, "KEPT_AT_ONCE", 2 * 80 * 80 * 3)
    large.prefetch(index)
    passes = [large[index] for _ in range(4)]
    assert len(calls) == 10 + 8 + 4 + 4
    assert all(np.array_equal(images, passes[0]) for images in passes)


def test_importing_the_package_leaves_pillows_limit_alone():
    script = "from PIL import Image; limit = Image.MAX_IMAGE_PIXELS\n"
    python(
        "-c", script + "import unlearnbench.data.dataset; assert Image.MAX_IMAGE_PIXELS == limit"
    )
