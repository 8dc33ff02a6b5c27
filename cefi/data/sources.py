"""Where each published data set lies under `data_dir`, and where it comes from."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

OUTPUTS = ("results", "reports")
_SYSTEM = re.compile(r"\..*|@eaDir|@__thumb|[#@$]recycle(\.bin)?|#snapshot|__MACOSX", re.I)


@dataclass(frozen=True)
class Source:
    """Where a published data set may lie, and how it is had.

    Attributes:
        places: folders and archives under `data_dir` that may hold it. Downloads go to `folder`.
        checksums: the files to download from `url`.
        manual: what to do for a set that cannot be downloaded.
        megabytes: of the download.
    """

    places: tuple[str, ...]
    url: str = ""
    checksums: tuple[tuple[str, str], ...] = ()
    folder: str = "."
    manual: str = ""
    megabytes: float = 0

    def found(self, data_dir: Path) -> list[Path]:
        return [file for place in self.places for file in files_under(data_dir / place)]


def files_under(path: Path) -> list[Path]:
    """The file itself, or a folder's visible files at any depth, in a fixed order."""
    return [path] if path.is_file() else sorted(filter(Path.is_file, walk(path)))


def walk(path: Path) -> Iterator[Path]:
    """A folder's files and links, less what a system or a run of ours has left among them."""
    for folder, folders, names in os.walk(path, followlinks=True):
        ours = OUTPUTS if Path(folder, "results/cache/fetch").is_dir() else ()
        is_report = {"headline.txt", "index.html"} <= set(names)
        folders[:] = [n for n in folders if not (is_report or n in ours or _SYSTEM.fullmatch(n))]
        yield from (Path(folder, name) for name in names if name[0] != "." and not is_report)


def _idx(
    url: str, name: str, folders: tuple[str, ...], md5s: tuple[str, ...], megabytes: int
) -> Source:
    files = [
        f"{split}-{kind}-ubyte.gz"
        for split in ("train", "t10k")
        for kind in ("images-idx3", "labels-idx1")
    ]
    checksums = tuple((file, f"md5:{md5}") for file, md5 in zip(files, md5s, strict=True))
    return Source((name, *folders), url, checksums, f"{name}/raw", megabytes=megabytes)


def _cifar(classes: int, folders: tuple[str, str], md5: str) -> Source:
    archives = (f"cifar-{classes}-binary.tar.gz", f"cifar-{classes}-python.tar.gz")
    url = "https://www.cs.toronto.edu/~kriz/"
    return Source((*folders, *archives), url, ((archives[1], f"md5:{md5}"),), megabytes=170)


MNIST = _idx(
    "https://ossci-datasets.s3.amazonaws.com/mnist/",
    "MNIST",
    ("mnist",),
    (
        "f68b3c2dcbeaaa9fbdd348bbdeb94873",
        "d53e105ee54ea40749a09fcbcd1e9432",
        "9fb629c4189551a2d022fa330f9573f3",
        "ec29112dd5afa0611ce80d1b7f02629c",
    ),
    12,
)
FASHION_MNIST = _idx(
    "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
    "FashionMNIST",
    ("fashion-mnist", "fashion_mnist"),
    (
        "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
        "25c81989df183df01b3e8a0aad5dffbe",
        "bef4ecab320f06d8554ea6380940ec79",
        "bb300cfdad3c16e7a12a480ee83cd310",
    ),
    31,
)
CIFAR10 = _cifar(
    10, ("cifar-10-batches-bin", "cifar-10-batches-py"), "c58f30108f718f92721af3b95e74349a"
)
CIFAR100 = _cifar(100, ("cifar-100-binary", "cifar-100-python"), "eb9058c3a382ffc7106e4002c42a8d85")

_HAR_ARCHIVE = "human+activity+recognition+using+smartphones.zip"
UCI_HAR = Source(
    ("UCI HAR Dataset", "UCI HAR Dataset.zip", _HAR_ARCHIVE.removesuffix(".zip"), _HAR_ARCHIVE),
    "https://archive.ics.uci.edu/static/public/240/",
    ((_HAR_ARCHIVE, "sha256:c00b803081a5c797cd5e4b83700a9810b38d53d9d84e01917e090e1fdbc81031"),),
    megabytes=61,
)
IMDB = Source(
    ("Genre Classification Dataset", "genre-classification-dataset-imdb.zip"),
    manual="The IMDB genre set needs a Kaggle login. Download it from "
    "https://www.kaggle.com/datasets/hijest/genre-classification-dataset-imdb and save the archive "
    "as {data_dir}/genre-classification-dataset-imdb.zip, or unpack it in {data_dir}. "
    "Until then, --keep-going yields the rest of the report.",
)
HOSPITALS = {
    "cleveland": "2d91a8ff69cfd9616aa47b59d6f843db",
    "hungarian": "22e96bee155b5973568101c93b3705f6",
    "switzerland": "9a87f7577310b3917730d06ba9349e20",
    "va": "4249d03ca7711e84f4444768c9426170",
}
HEART = Source(
    ("heart", "heart-disease", "heart+disease"),
    "https://archive.ics.uci.edu/ml/machine-learning-databases/heart-disease/",
    tuple((f"processed.{name}.data", f"md5:{md5}") for name, md5 in HOSPITALS.items()),
    "heart",
    megabytes=0.1,
)
_GAS_ARCHIVE = "gas+sensor+array+drift+dataset+at+different+concentrations.zip"
GAS_DRIFT = Source(
    ("gas_drift", _GAS_ARCHIVE.removesuffix(".zip"), _GAS_ARCHIVE),
    manual="Download the gas sensor drift set from https://archive.ics.uci.edu/dataset/270, and "
    "put its archive, or the files batch1.dat to batch10.dat, in {data_dir}/gas_drift.",
)
LANDMINE = Source(
    ("landmine", "LandmineData.mat", "LandmineData.zip"),
    # A copy of the authors' file, at a fixed commit.
    "https://raw.githubusercontent.com/daizhongxiang/Federated_Bayesian_Optimization/"
    "30a4548606f2ae9bc62c6bf0eb4110177aa3876a/",
    (
        (
            "LandmineData.mat",
            "sha256:2163ab20a80e33a8b65593c48cf283c540599dcb291105e63fa4af2ce24c2bea",
        ),
    ),
    "landmine",
    megabytes=1.1,
)
PACS = Source(
    ("PACS", "pacs", "Homework3-PACS"),
    manual="PACS states no licence, so download it yourself. One copy is the folder PACS of "
    "https://github.com/MachineLearning2020/Homework3-PACS. Unpack it so that there is a folder "
    "{data_dir}/PACS/photo/dog.",
)
BUNDLED = Source(())
