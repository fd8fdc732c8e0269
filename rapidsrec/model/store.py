"""Between a fitted model and its folder."""

from pathlib import Path

from rapidsrec.engines import Engine
from rapidsrec.model.fitted import FittedModel
from rapidsrec.model.folder import read_saved, write_saved
from rapidsrec.model.saved_form import ProbeCheck, from_saved_form, to_saved_form


def write_model(fitted: FittedModel, folder: Path, engine: Engine) -> None:
    write_saved(to_saved_form(fitted, engine), folder)


def read_model(folder: Path, engine: Engine, check: ProbeCheck = "now") -> FittedModel:
    return from_saved_form(read_saved(folder), engine, folder, check)
