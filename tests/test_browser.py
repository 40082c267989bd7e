"""The lessons in real JupyterLab."""

import itertools
import json
import re
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path

import pytest
from playwright.sync_api import expect

import decodelib as dl
from decodelib.show.labels import percent
from tests.helpers import FUTURE
from tests.pages import run_cell, run_sources
from tools.browser import command, current_notebook, lab_server, open_lab, run_notebook, slider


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
    expect(explorer.locator(".decodelib-view")).to_contain_text("<b>$$ x $$</b> The cat")
    assert (
        explorer.locator("table").count() == 1 and explorer.locator("b, mjx-container").count() == 0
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
    expect(answer).to_have_count(3)  # the printed table, an explorer, and its saved picture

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
    explorer = run_sources(lab, server, sources).first
    runs = itertools.count(2)

    def counts():
        run_cell(lab, 2)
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
    written = int(explorer.locator(".verdict", has_text="not finished").text_content().split()[0])
    lab.wait_for_timeout(1000)
    assert counts()[0] - before == written < 1000

    run_cell(lab, 1)
    assert counts()[1] == widget_count


def test_a_reopened_lesson_shows_its_last_pictures_and_how_to_make_them_live(lab):
    def assert_pictures_and_no_errors(notice):
        notebook = current_notebook(lab)
        picture = notebook.locator(".decodelib-view:visible", has_text="The dog ran to the")
        expect(picture).to_have_count(1)
        assert picture.locator("i.fill").first.bounding_box()["height"] > 10
        expect(notebook.get_by_text(notice).locator("visible=true")).to_have_count(2)
        lab.wait_for_timeout(1500)  # for the widgets to give up
        assert not re.search("(displaying|Loading) widget", notebook.inner_text())

    name, notebook = "00_start_here.ipynb", current_notebook(lab)
    lab.set_viewport_size({"width": 1280, "height": 12000})  # so that every cell is drawn
    cells = lab.evaluate("jupyterapp.shell.currentWidget.model.toJSON().cells.map(c => c.source)")
    run_cell(
        lab, next(i for i, code in enumerate(cells) if code.startswith("two_prompts")), "above"
    )
    command(lab, "notebook:run-cell")  # the rest stays as it came: a lesson left half-way
    explorer = notebook.locator(".decodelib").last
    explorer.get_by_label("Left").fill("The dog ran to the")
    explorer.get_by_label("Left").press("Enter")
    expect(notebook.locator(".decodelib-still", has_text="The dog ran to the")).to_be_attached()
    expect(notebook.get_by_text("To make it live").locator("visible=true")).to_have_count(0)

    lab.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    assert_pictures_and_no_errors("The kernel has stopped")
    expect(explorer.get_by_role("button", name="Run")).to_be_hidden()

    command(lab, "docmanager:save")
    with lab.expect_response(lambda response: response.request.method == "DELETE"):
        lab.locator(".lm-TabBar-tab.jp-mod-current .lm-TabBar-tabCloseIcon").click()
    command(lab, "docmanager:open", path=name)
    assert_pictures_and_no_errors("This is a saved picture")
    expect(run_notebook(lab, name)).to_have_count(3)
    expect(lab.get_by_text("To make it live").locator("visible=true")).to_have_count(0)


def test_a_kernel_is_freed_once_its_page_has_been_closed_for_a_while(page, server, tmp_path):
    open_lab(page, server)
    assert (
        "Culling kernels with idle durations > 600 seconds" in Path(server["log_file"]).read_text()
    )
    sooner = [
        "--MappingKernelManager.cull_idle_timeout=2",
        "--MappingKernelManager.cull_interval=1",
    ]
    with lab_server(tmp_path / "other", (sys.executable, "-m", "decodelib"), *sooner) as quick:

        def kernels():
            with urllib.request.urlopen(
                f"{quick['url']}api/kernels?token={quick['token']}"
            ) as reply:
                return len(json.load(reply))

        open_lab(page, quick)
        page.wait_for_timeout(6000)
        assert kernels() == 1  # idle, but on screen
        page.goto("about:blank")
        deadline = time.monotonic() + 60
        while kernels() and time.monotonic() < deadline:
            time.sleep(0.5)
        assert kernels() == 0
