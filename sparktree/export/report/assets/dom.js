// Everything from the model reaches the page as a text node, never as markup.
const report = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const greatest = (numbers) => numbers.reduce((a, b) => Math.max(a, b), -Infinity);
const counted = (count, one, many) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== null) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS(byId("canvas").namespaceURI, tag), attributes, children);
const link = (text, onclick) => html("button", { class: "link", onclick }, text);
const note = (text) => text && html("p", { class: "note" }, text);
const legendItems = (entries) =>
  entries.map(([name, colour]) => html("span", {}, html("i", { style: `background:${colour}` }), name));
const barCell = (share, ...parts) =>
  html("td", { class: "drawn" }, html("div", { class: "bar", style: `width:${100 * share}%` }, parts));
