// Swaps finished frames, and reports clicks on them. The notebook and the website both use this.

// Holds what frames.py sends, and shows the frame for given settings in `view`.
class Frames {
  version = 0;
  lines = {};
  frames = new Map();

  constructor(view) {
    this.view = view;
  }

  receive({ version, lines, frames }) {
    if (version < this.version) return;
    if (version > this.version) Object.assign(this, { version, lines: {}, frames: new Map() });
    Object.assign(this.lines, lines);
    for (const [settings, numbers] of frames) this.frames.set(keyOf(settings), numbers);
  }

  // With no frame for exactly these settings, the view is marked as waiting for one.
  show(settings) {
    const numbers = this.frames.get(keyOf(settings));
    const isHere = numbers !== undefined && numbers.every((n) => n in this.lines);
    this.view.ariaBusy = !isHere;
    if (!isHere) return;
    const html = numbers.map((n) => this.lines[n]).join("");
    if (html === this.shown) return; // and leave its boxes where the reader has scrolled them
    const frame = document.createElement("template");
    frame.innerHTML = this.shown = html;
    patch(this.view, frame.content);
    reveal(this.view);
  }
}

function keyOf(settings) {
  return JSON.stringify(settings.map((x) => (typeof x === "number" ? +x.toFixed(6) : x)));
}

// Changes only what differs, so that scrolling, focus and selected text survive a new frame.
function patch(old, fresh) {
  let was = old.firstChild;
  for (let node = fresh.firstChild, next; node; node = next) {
    next = node.nextSibling;
    const following = was?.nextSibling;
    if (!was) old.append(node);
    else if (was.nodeName !== node.nodeName) was.replaceWith(node);
    else if (!was.isEqualNode(node)) patchNode(was, node);
    was = following;
  }
  while (was?.nextSibling) was.nextSibling.remove();
  was?.remove();
}

function patchNode(was, node) {
  if (node.nodeType === Node.TEXT_NODE) return void (was.data = node.data);
  for (const name of was.getAttributeNames()) {
    if (name !== "open" && !node.hasAttribute(name)) was.removeAttribute(name);
  }
  for (const name of node.getAttributeNames()) {
    const value = node.getAttribute(name);
    if (was.getAttribute(name) !== value) was.setAttribute(name, value);
  }
  patch(was, node);
}

// Scrolls each box to its current item. scrollIntoView would move the whole page too.
function reveal(view) {
  for (const item of view.querySelectorAll(".scroller [aria-current]")) {
    const box = item.closest(".scroller");
    const inner = item.getBoundingClientRect();
    const outer = box.getBoundingClientRect();
    const beyond = (low, high) => (low < 0 ? low - 24 : high > 0 ? Math.min(low, high + 24) : 0);
    box.scrollBy(
      beyond(inner.left - outer.left, inner.right - outer.right),
      beyond(inner.top - outer.top, inner.bottom - outer.bottom),
    );
  }
}

// `set(control, number)` and `call([action, arguments])` do what views/html.py has asked for.
function reportClicks(view, set, call) {
  view.addEventListener("click", ({ target }) => {
    const item = target.closest("[data-set], [data-call], [data-copy]");
    if (!item) return;
    if ("copy" in item.dataset) return copy(item);
    const selection = getSelection();
    if (!selection.isCollapsed && selection.containsNode(item, true)) return; // the end of a drag
    if (item.dataset.call) call(JSON.parse(item.dataset.call));
    for (const move of item.dataset.set?.split(" ") ?? []) {
      const [control, number] = move.split("=");
      set(control, Number(number));
    }
  });
}

// navigator.clipboard is refused on plain http and in some notebooks' frames. This never is.
function copy(button) {
  getSelection().selectAllChildren(button.nextElementSibling);
  document.execCommand("copy");
  getSelection().removeAllRanges();
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = "Copy"), 1500);
}
