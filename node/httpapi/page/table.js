// Each routing table, as a column of places for each bucket.

import { $, count, html, label, svg } from "./draw.js";

const healths = ["good", "questionable", "bad"];
const fewestBuckets = 8;
const height = 144;
const rows = 16;

function drawBucket(bucket, depth, x, columnWidth, step) {
  const filled = healths.flatMap((health) => Array(bucket[health] ?? 0).fill(health));
  const across = Math.max(bucket.capacity / rows, 1);
  const places = Array.from({ length: bucket.capacity }, (_, i) => svg("rect", {
    class: filled[i] ?? "",
    x: x + (i % across) * columnWidth,
    y: height - (Math.floor(i / across) + 1) * (height / rows),
    width: Math.max(columnWidth - 2, 1), height: height / rows - 2, rx: 2,
  }));
  return svg("g", {},
    svg("title", {}, `${count(depth, "bit", "bits")} shared: ${filled.length} of ${bucket.capacity}`),
    ...places,
    ...(depth % step ? [] : [label(x + (across * columnWidth) / 2 - 1, height + 14, "middle", depth)]));
}

function drawTable({ addr, external, node_id, buckets, contacts }, width) {
  const columns = buckets.map((bucket) => Math.max(bucket.capacity / rows, 1));
  const gap = 0.3;
  const columnWidth = Math.min(width / Math.max(columns.reduce((sum, n) => sum + n + gap, 0), fewestBuckets), 44);
  let x = 0;
  const drawn = buckets.map((bucket, depth) => {
    const left = x;
    x += (columns[depth] + gap) * columnWidth;
    return drawBucket(bucket, depth, left, columnWidth, Math.ceil(14 / columnWidth));
  });
  const words = healths.map((health) => `${contacts[health]} ${health}`).join(", ");
  return html("figure", {},
    html("figcaption", {}, html("b", {}, external ? `${addr} as ${external}` : addr), html("code", {}, node_id)),
    buckets.length
      ? svg("svg", { role: "img", "aria-label": `Contacts: ${words}` }, ...drawn)
      : html("p", { class: "quiet" }, "No contacts yet."));
}

let endpoints = [], shown;

function draw() {
  const width = $("#tables").clientWidth;
  // Redrawing would close a tooltip, and drop an ID that is being selected.
  const state = JSON.stringify([width, endpoints], (name, value) => (["last_query", "remembered"].includes(name) ? 0 : value));
  if (state !== shown) $("#tables").replaceChildren(...endpoints.map((endpoint) => drawTable(endpoint, width)));
  shown = state;
}

export function showTables(latest) {
  endpoints = latest;
  draw();
}

addEventListener("resize", draw);
