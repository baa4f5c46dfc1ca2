// Tabs and controls.
const pages = new Map([["Tree", byId("tree")]]);

function openTab(name) {
  if (!pages.has(name)) {
    const drawBlock = (block) =>
      html(
        "div",
        { class: "block" },
        html("h2", {}, block.title),
        note(block.note),
        (block.kind === "chart" ? drawChart : drawSheet)(block),
      );
    pages.set(name, html("section", { id: name.toLowerCase(), role: "tabpanel" }, report.tabs[name].map(drawBlock)));
    document.querySelector("main").append(pages.get(name));
  }
  for (const [other, page] of pages) page.hidden = other !== name;
  for (const tab of byId("tabs").children) tab.setAttribute("aria-selected", tab.textContent === name);
}

function reshape(change) {
  change();
  draw();
  fit(0.4);
}

const actions = {
  expand: () =>
    reshape(() => (byId("status").textContent = expandLevel() ? "" : "To go deeper, open single nodes or search.")),
  collapse: () => reshape(() => view.deepest.forEach((card) => (card.isOpen = false))),
  "zoom-in": () => zoomBy(1.3),
  "zoom-out": () => zoomBy(1 / 1.3),
  fit: () => fit(),
  save: savePicture,
};
for (const [id, onclick] of Object.entries(actions)) filled(byId(id), { onclick }, []);

let grip = null;
const canvasEvents = {
  onpointerdown(event) {
    grip = { x: event.clientX - view.x, y: event.clientY - view.y };
    view.wasDragged = false;
  },
  onpointermove(event) {
    if (!grip || !event.buttons) return void (grip = null);
    const [x, y] = [event.clientX - grip.x, event.clientY - grip.y];
    view.wasDragged ||= Math.hypot(x - view.x, y - view.y) > 4;
    if (view.wasDragged) placeView(x, y, view.zoom);
  },
  onwheel(event) {
    event.preventDefault();
    zoomBy(Math.exp(-event.deltaY / 400), event.clientX - frameOf().left, event.clientY - frameOf().top);
  },
};
filled(byId("canvas"), canvasEvents, []);
filled(
  byId("search"),
  { oninput: (event) => search(event.target.value), onkeydown: (event) => event.key === "Enter" && nextMatch() },
  [],
);
filled(byId("legend"), {}, legendItems(report.legend));
for (const name of ["Tree", ...Object.keys(report.tabs)]) {
  byId("tabs").append(html("button", { role: "tab", onclick: () => openTab(name) }, name));
}
openTab("Tree");
select(cards[0]);
fit(0.55);
