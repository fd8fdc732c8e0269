"""report.html, in Chromium with the network off."""

import shutil

import pytest

import rapidsrec
from rapidsrec.io import course
from rapidsrec.runtime.files import file_digest
from tests.conftest import QUICK_RECIPE

playwright = pytest.importorskip("playwright.sync_api")
BROWSER = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
pytestmark = pytest.mark.skipif(BROWSER is None, reason="needs Chromium on the PATH")

MARKUP = "<img src=x onerror=alert(1)>&amp;"
CHARTS = {"Precision and recall", "F1 against share", "Calibration", "Degrees", "Stacker training"}
CHARTS |= {"First stage training", "Importance: share of the trees' gain", "Seconds by stage"}
SPILLED_LABELS = """[...document.querySelectorAll("svg text")].filter(label => {
  const [inner, outer] = [label, label.closest("svg")].map(each => each.getBoundingClientRect());
  return inner.width && (inner.left < outer.left - 2 || inner.right > outer.right + 2);
}).map(label => label.textContent)"""


@pytest.mark.parametrize("command", ["run", "fit", "ablate"])
def test_a_report_opens_offline_and_keeps_names_as_text(generated, tmp_path, command):
    folder = shutil.copytree(generated, tmp_path / MARKUP)
    options = {"recipe": shutil.copy(QUICK_RECIPE, tmp_path / "<b>.toml"), "device": "cpu"}
    if command == "run":
        digests = rapidsrec.run(folder, tmp_path / "out", **options)["input_hashes"].values()
        own_chart = "Validation and candidate scores"
    elif command == "fit":
        by_pair = {"validation.split": "pair", "validation.positives": 1, "ranking.trees": 5}
        links = {MARKUP: folder / course.CITATIONS}
        rapidsrec.fit(folder, item_links=links, model=tmp_path / "out", settings=by_pair, **options)
        digests, own_chart = [file_digest(folder / course.TRAIN), f"Links in {MARKUP}"], "Degrees"
    else:
        rapidsrec.ablate(folder, tmp_path / "out", studies=["ladder"], seeds=[1, 2], **options)
        digests, own_chart = [], "ladder: gain in F1"
    alone = shutil.move(tmp_path / "out" / "report.html", tmp_path / "alone.html")
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=BROWSER).new_page(offline=True)
        requests, complaints = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(alone.as_uri())
        assert requests == [alone.as_uri()] and not complaints
        assert page.inner_text("h1").startswith(MARKUP) and "<b>" in page.title()
        assert not page.locator("img, script, h1 *").count()
        charts = {chart.get_attribute("aria-label"): chart for chart in page.locator("svg").all()}
        assert set(charts) >= CHARTS | {own_chart}
        assert all(chart.locator("polyline, rect[x]").count() for chart in charts.values())
        assert page.evaluate(SPILLED_LABELS) == []
        page.click("summary")
        words = page.inner_text("body")
        assert all(
            each in words
            for each in ("LightGCN score", "Repeated rows", "seed = ", "xgboost", *digests)
        )
        page.set_viewport_size({"width": 400, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= 400
