"""Notebooks made for a test, and what every page of ours must be like."""

import nbformat
from axe_playwright_python.sync_playwright import Axe

from tools.browser import command, run_notebook

# The smallest text in our output, and whatever sticks out of a view with no way to scroll to it.
MEASURE = """roots => {
    const sizes = [], spills = [];
    for (const root of roots) {
        const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
        while (walker.nextNode()) {
            const parent = walker.currentNode.parentElement;
            if (walker.currentNode.data.trim() && parent.checkVisibility())
                sizes.push(parseFloat(getComputedStyle(parent).fontSize));
        }
        const isWide = box => box.scrollWidth > box.clientWidth + 2;
        const inner = [...root.querySelectorAll(":not(.scroller, .scroller *)")].findLast(isWide);
        if (isWide(root)) spills.push((inner ?? root).outerHTML.slice(0, 200));
    }
    return [Math.min(...sizes), spills];
}"""


def run_sources(lab, server, sources):
    """Run these cells as a notebook. Returns its explorers."""
    notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, sources)])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, f"{server['root_dir']}/made.ipynb")
    return run_notebook(lab, "made.ipynb")


def run_cell(lab, index, which="cell"):
    """Run a cell, or with "above" all those before it."""
    lab.evaluate(f"jupyterapp.shell.currentWidget.content.activeCellIndex = {index}")
    command(lab, "notebook:run-cell" if which == "cell" else "notebook:run-all-above")


def assert_readable(page, selector):
    """No text under 12 px, nothing cut off, and nothing that axe-core calls serious."""
    smallest, spills = page.locator(selector).evaluate_all(MEASURE)
    assert 12 <= smallest < 20 and spills == [], (smallest, spills)
    report = Axe().run(page, context=selector).response
    serious = [
        (rule["id"], node["html"][:200], node["failureSummary"][:300])
        for rule in report["violations"]
        for node in rule["nodes"][:2]
        if rule["impact"] in ("serious", "critical")
    ]
    assert serious == [] and report["passes"], serious
