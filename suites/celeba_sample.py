"""Cut the leaderboard's sample from an official copy of CelebA.

python -m unlearnbench.suites.celeba_sample OFFICIAL_FOLDER NEW_FOLDER
"""

import sys
from pathlib import Path

from unlearnbench.data.readers.celeba import ATTRIBUTES, PARTITION, image_tree, label_file
from unlearnbench.data.readers.file_tree import ImageFinder, Tree
from unlearnbench.errors import BenchError
from unlearnbench.system.files import write_file

SAMPLE = Path(__file__).with_name("celeba_sample.txt")


def cut_sample(official: Path, target: Path) -> None:
    if target.exists():
        raise BenchError(f"{target} exists already; name a new folder")
    lines = (line for line in SAMPLE.read_text().splitlines() if not line.startswith("#"))
    wanted = {f"{int(number):06d}".encode() for line in lines for number in line.split()}
    tree = Tree(official)
    labels = [label_file(tree, names) for names in (ATTRIBUTES, PARTITION)]
    finder = ImageFinder(image_tree(tree))
    files = {number: finder.find(f"{number.decode()}.jpg", SAMPLE.name) for number in wanted}
    for number, name in files.items():
        write_file(target / "img_align_celeba" / f"{number.decode()}.jpg", finder.tree.read(name))
    for name in labels:
        rows = tree.read(name).splitlines(keepends=True)
        kept = (row for row in rows if row[:6] in wanted or not row[:6].strip().isdigit())
        write_file(target / Path(name).name, b"".join(kept))


if __name__ == "__main__":
    try:
        cut_sample(*map(Path, sys.argv[1:])) if len(sys.argv) == 3 else sys.exit(__doc__)
    except BenchError as error:
        sys.exit(f"error: {error}")
