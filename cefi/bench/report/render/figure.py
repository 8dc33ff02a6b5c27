"""A figure with its caption and its marks, and its files."""

import io
from dataclasses import dataclass, field
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image, PngImagePlugin

from cefi.bench.report.marks import Marks
from cefi.core.storage import writing

INTERVALS = " Whiskers and bands are 95% t-intervals over seeds; one seed gives none."


@dataclass
class Plot:
    """A drawn figure. `slug` names its files."""

    slug: str
    title: str
    caption: str
    figure: Figure
    marks: Marks = field(default_factory=Marks)

    @property
    def notes(self) -> list[str]:
        notes = [f"Marks: {'; '.join(self.marks.words())}."] if self.marks.departures else []
        if len(self.marks.commits) > 1:
            notes.append(f"Its results were made by {self.marks.code()}.")
        return notes

    @property
    def whole_caption(self) -> str:
        return " ".join([f"{self.title}.", self.caption, *self.notes])

    def texts(self) -> list[str]:
        legends = [text.get_text() for one in self.figure.legends for text in one.get_texts()]
        return [self.title, *legends, *(axes.get_title() for axes in self.figure.axes)]

    def write(self, folder: Path) -> None:
        """Saves a PDF and a PNG. Each has the caption as metadata, so a copy keeps its marks."""
        with writing(folder / f"{self.slug}.pdf") as file:
            about = {"CreationDate": None, "Subject": self.whole_caption}
            self.figure.savefig(file, format="pdf", dpi=120, metadata=about)
        self.figure.set_layout_engine("none")  # it has just been laid out
        drawn = io.BytesIO()
        self.figure.savefig(drawn, format="png", dpi=120)
        picture = Image.open(drawn).convert("RGB")
        # A palette shrinks the file, but it would falsify photographs.
        if not any(axes.images for axes in self.figure.axes):
            picture = picture.quantize(method=Image.Quantize.MAXCOVERAGE)
        text = PngImagePlugin.PngInfo()
        text.add_itxt("Description", self.whole_caption)
        with writing(folder / f"{self.slug}.png") as file:
            picture.save(file, "PNG", optimize=True, pnginfo=text)
