// The node's own announcements. It sends counts and the worst hundred, however many it keeps.

import { $, count, html, number, say, span } from "./draw.js";
import { lookUp } from "./lookup.js";

function newRow(infohash) {
  const button = html("button", { title: "Look it up" }, infohash);
  button.addEventListener("click", () => lookUp(infohash));
  const cell = (kind) => html("td", { class: kind });
  return html("tr", { id: `kept-${infohash}` }, html("td", {}, button), cell("extra"), cell(""), cell("extra quiet"), cell("extra quiet"));
}

function row({ infohash, port, seed, health, last_round: last, next_round: next }, now) {
  const tr = $(`#kept-${infohash}`) ?? newRow(infohash);
  const since = (time) => (now - Date.parse(time)) / 1000;
  const [, portCell, lastCell, whenCell, nextCell] = tr.cells;
  say(portCell, seed ? `${port}, seed` : `${port}`);
  say(lastCell, html("span", { class: health }, last ? (last.error ?? count(last.copies, "copy", "copies")) : "waiting"));
  say(whenCell, last ? `${span(since(last.at))} ago` : "");
  say(nextCell, next && since(next) < 0 ? `in ${span(-since(next))}` : "now");
  return tr;
}

export function showAnnouncements(health) {
  const healths = ["failing", "waiting", "stored"].filter((name) => health[name]);
  const total = healths.reduce((sum, name) => sum + health[name], 0);
  say($("#kept-counts"), ...healths.map((name) => html("span", { class: name }, `${number(health[name])} ${name}`)));

  // A row is kept, and its focus given back, for whoever is tabbing through.
  const body = $("#kept tbody"), focused = document.activeElement;
  const rows = health.worst.map((kept) => row(kept, Date.parse(health.at)));
  if (rows.length !== body.rows.length || rows.some((tr, i) => tr !== body.rows[i])) {
    body.replaceChildren(...rows);
    focused.focus({ preventScroll: true });
  }
  $("#kept").hidden = total === 0;

  let note = "";
  if (total === 0) note = "None. twinkad announce --via hands this node a torrent to keep announced.";
  if (total > rows.length) {
    note = `The ${rows.length} worst off, of ${number(total)}, at ${new Date(health.at).toLocaleTimeString()}. GET /v1/announcements lists them all.`;
  }
  say($("#kept-note"), note);
}
