// Elements and words. Every string becomes a text node, never markup.

export const $ = (selector) => document.querySelector(selector);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

export const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// say leaves text that has not changed alone, or a screen reader would repeat it.
export function say(element, ...children) {
  if (html("p", {}, ...children.map((c) => c.textContent ?? c)).textContent !== element.textContent) {
    element.replaceChildren(...children);
  }
}

export const term = (name, ...value) => html("div", {}, html("dt", {}, name), html("dd", {}, ...value));

export const label = (x, y, anchor, text) => svg("text", { x, y, "text-anchor": anchor }, text);

// rule is a line across a chart, with its value in the margin.
export const rule = (left, right, y, text) => [
  svg("line", { class: "rule", x1: left, x2: right, y1: y, y2: y }),
  label(left - 6, y + 4, "end", text),
];

// roundUp gives the end of an axis whose half is a round number too.
export function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 1.2, 1.6, 2, 2.4, 3, 4, 5, 6, 8, 10].find((step) => step * power >= value);
}

export const number = (n) => n.toLocaleString("en");
export const compact = (n) => n.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });
export const count = (n, one, many) => `${number(n)} ${n === 1 ? one : many}`;

export function bytes(n) {
  const power = Math.min(Math.floor(Math.log2(n || 1) / 10), 4);
  return `${+(n / 1024 ** power).toPrecision(n / 1024 ** power < 1000 ? 3 : 4)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export const millis = (ms) => (ms < 1000 ? `${+ms.toPrecision(3)} ms` : `${+(ms / 1000).toPrecision(2)} s`);

export function span(seconds) {
  const [unit, size] = [["d", 86400], ["h", 3600], ["min", 60]].find(([, size]) => seconds >= 2 * size) ?? ["s", 1];
  return `${Math.max(Math.round(seconds / size), 0)} ${unit}`;
}
