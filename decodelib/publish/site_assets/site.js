// The website's controls. This follows the package's frames.js, and uses it.

// Each file in frames/ calls this. Scripts load from a plain folder too, where fetch is refused.
async function bringToLife(id, packed) {
  const form = document.getElementById(id);
  const view = form.querySelector(".decodelib-view");
  const controls = JSON.parse(form.dataset.controls);
  const boxOf = (name) => form.elements.namedItem(name);
  const frames = new Frames(view);

  const show = () => {
    const settings = controls.map(({ name, kind, settings, captions }) => {
      const box = boxOf(name);
      const index = Number(kind === "switch" ? box.checked : box.value);
      if (kind === "slider") box.nextElementSibling.textContent = box.ariaValueText = captions[index];
      return settings[index];
    });
    frames.show(settings);
  };
  const set = (name, number) => {
    const index = controls.find((control) => control.name === name).numbers.indexOf(number);
    if (index >= 0) boxOf(name).value = index;
    queueMicrotask(show);
  };

  const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
  const unpacked = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  frames.receive(await new Response(unpacked).json());
  form.addEventListener("input", show);
  reportClicks(view, set, () => alert("That runs the model, so it needs the notebook."));
  show();
  reveal(view);
  form.dataset.ready = true;
}

document.querySelector("nav details").open = matchMedia("(width > 900px)").matches;
for (const listing of document.querySelectorAll(".highlight > pre")) {
  const button = Object.assign(document.createElement("button"), { textContent: "Copy" });
  button.addEventListener("click", () => copy(button));
  listing.before(button);
}
