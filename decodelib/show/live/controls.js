// What stock ipywidgets lack: names for a screen reader, and typing beside a notched slider.

function nameControls(panel) {
  for (const slider of panel.querySelectorAll(".widget-slider")) {
    const name = slider.querySelector("label").textContent;
    const handle = slider.querySelector(".noUi-handle, .ui-slider-handle"); // ipywidgets 8, 7
    const readout = slider.querySelector(".widget-readout");
    if (!handle || !readout) continue;
    Object.assign(handle, { role: "slider", ariaLabel: name, ariaValueText: readout.textContent });
    handle.ariaValueNow ??= 0;
    Object.assign(readout, { role: "textbox", ariaLabel: `${name}, as a number` });
  }
  for (const button of panel.querySelectorAll("button[title]")) {
    button.ariaLabel = button.title === button.textContent ? null : button.title || null;
  }
}

function reportTyping(panel, manager) {
  const report = async (event) => {
    const readout = event.target.closest(".widget-readout");
    const id = readout?.parentElement.className.match(/notched-(\w+)/)?.[1];
    if (!id) return;
    event.preventDefault(); // Enter would start a second line
    const slider = await manager.get_model(id);
    const typed = readout.textContent;
    readout.textContent = settingOf(slider); // until the slider has really moved
    if (typed !== readout.textContent) slider.send({ typed });
  };
  panel.addEventListener("focusout", report);
  panel.addEventListener("keydown", (event) => event.key === "Enter" && report(event));
}

// The counterpart of `shown_as` in controls/values.py.
function settingOf(control) {
  return control.get("_options_labels")?.[control.get("index")] ?? control.get("value");
}

function mendControls(explorer, manager) {
  for (const panel of explorer.querySelectorAll(":scope > .widget-hbox")) {
    nameControls(panel);
    new MutationObserver(() => nameControls(panel)).observe(panel, { childList: true, subtree: true });
    reportTyping(panel, manager);
  }
}
