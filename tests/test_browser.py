"""The lessons in real JupyterLab."""

import itertools
import re
import urllib.error
import urllib.request

import nbformat
import pytest
from playwright.sync_api import expect

import decodelib as dl
from decodelib.show.labels import percent
from tests.helpers import FUTURE
from tools.browser import command, current_notebook, lab_server, open_lab, run_notebook, slider

expect.set_options(timeout=60_000)


@pytest.fixture
def server(tmp_path):
    with lab_server(tmp_path / "mes leçons") as started:
        yield started


@pytest.fixture
def lab(page, server):
    """JupyterLab at lesson 00. It must ask nothing of any other host."""
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    open_lab(page, server)
    yield page
    assert all(url.startswith((server["url"], "data:", "blob:")) for url in requests)
    assert not any(re.search("api/(news|update)", url) for url in requests)


def test_the_server_is_on_loopback_behind_a_token_and_prints_its_link(server):
    assert (
        f"http://127.0.0.1:{server['port']}/lab/tree/00_start_here.ipynb?token={server['token']}"
        in server["log"]
    )
    assert len(server["token"]) > 20
    with pytest.raises(urllib.error.HTTPError, match="403"):
        urllib.request.urlopen(server["url"] + "api/contents")


def test_the_temperature_and_p_sliders_show_the_right_values(lab, lm):
    z = lm.logits(FUTURE)[-1]
    explorer = run_notebook(lab, "03_temperature.ipynb").first
    for t in (0.75, 0.8):
        slider(explorer, "Temperature T").press("ArrowRight")
        probs = dl.distribution(z, [dl.Temperature(t)])
        expect(explorer).to_contain_text(f"␣uncertain7.7%{percent(probs.max().item())}")
        expect(explorer).to_contain_text(f"→ {dl.entropy(probs):.2f} bits")

    explorer.locator("input").fill("<b>$$ x $$</b> The cat sat on the")
    explorer.locator("input").press("Enter")
    expect(explorer.locator("svg")).to_contain_text("<b>$$ x $$</b> The cat")
    assert (
        explorer.locator("svg").count() == 1 and explorer.locator("b, mjx-container").count() == 0
    )

    explorer = run_notebook(lab, "04_top_k_top_p.ipynb").first
    expect(explorer).to_contain_text("Top-p 0.9361")
    slider(explorer, "Top-p").press("ArrowLeft")
    expect(explorer).to_contain_text(
        f"Top-p 0.89{dl.distribution(z, [dl.TopP(0.89)]).count_nonzero()}"
    )


def test_a_prediction_stays_folded_until_run_and_closing_a_lesson_frees_its_kernel(lab, server):
    def kernels():
        url = f"{server['url']}api/kernels?token={server['token']}"
        return len(lab.request.get(url).json())

    notebook = current_notebook(lab)
    answer = notebook.locator(".jp-OutputArea-output", has_text="␣couch")
    expect(notebook.locator(".jp-OutputPlaceholder")).to_have_count(2)
    expect(answer).to_have_count(0)
    run_notebook(lab, "00_start_here.ipynb")
    expect(notebook.locator(".jp-OutputPlaceholder")).to_have_count(0)
    expect(answer).to_have_count(2)  # the printed table, and an explorer

    assert kernels() == 1
    command(lab, "docmanager:save")
    with lab.expect_response(lambda response: response.request.method == "DELETE"):
        lab.locator(".lm-TabBar-tab.jp-mod-current .lm-TabBar-tabCloseIcon").click()
    assert kernels() == 0


def test_stop_really_stops_a_stream_and_a_rerun_frees_the_old_widget(lab, server):
    setup = """import decodelib as dl
from decodelib.show.explorers.streaming import stream_explorer
from ipywidgets.widgets.widget import _instances
lm, calls, runs = dl.load("gpt2"), [], 0
def counted(logits, history):
    calls.append(1)
    return logits"""
    sources = [
        setup,
        "stream_explorer(lm, rules=[dl.MinLength(1000), counted])",
        "runs += 1; print(f'run {runs}:', len(calls), len(_instances))",
    ]
    notebook = nbformat.v4.new_notebook(
        cells=[nbformat.v4.new_code_cell(source) for source in sources]
    )
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, f"{server['root_dir']}/stream.ipynb")
    explorer = run_notebook(lab, "stream.ipynb").first

    def run_cell(index):
        lab.evaluate(f"jupyterapp.shell.currentWidget.content.activeCellIndex = {index}")
        command(lab, "notebook:run-cell")

    runs = itertools.count(2)

    def counts():
        run_cell(2)
        printed = current_notebook(lab).locator(".jp-CodeCell").nth(2).locator("pre")
        expect(printed).to_contain_text(f"run {next(runs)}:")
        return [int(number) for number in printed.inner_text().split()[2:]]

    before, widget_count = counts()
    for readout in ("120", "250", "500", "1,000"):
        slider(explorer, "Max tokens").press("ArrowRight")
        expect(explorer.locator(".widget-readout")).to_have_text(readout)
    explorer.get_by_role("button", name="Run").click()
    expect(explorer).to_contain_text(re.compile(r"\d\d tokens: not finished"))
    explorer.get_by_role("button", name="Stop").click()
    expect(explorer).to_contain_text("Stopped.")
    written = int(explorer.locator("text", has_text="not finished").text_content().split()[0])
    lab.wait_for_timeout(1000)
    assert counts()[0] - before == written < 1000

    run_cell(1)
    assert counts()[1] == widget_count
