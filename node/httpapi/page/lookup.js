// A lookup's two walks, drawn as they happen: time across, nearness to the hash upward.

import { lines } from "./api.js";
import { $, count, html, label, millis, number, roundUp, rule, say, svg } from "./draw.js";

const peersShown = 200;
const deepest = 40; // bits; no honest node of any real network shares more

let current;

class Lookup {
  hashes = {};
  queries = [];
  peers = 0;
  end = 0;
  running = true;
  began = performance.now();
  stop = new AbortController();

  add(event) {
    this.hashes[event.placement] = event.twin ?? event.infohash;
    this.end = event.at_ms;
    if (event.event === "found") return this.found(event);
    const open = this.queries.find(({ last }) =>
      isSilent(last) && last.node === event.node && last.placement === event.placement && last.aside === event.aside);
    if (event.event === "asked" && (!open || event.aside)) this.queries.push({ sent: event.at_ms, last: event });
    else if (open) open.last = event;
  }

  found({ peer, placement, node, at_ms }) {
    this.first ??= at_ms;
    if (++this.peers > peersShown) return;
    $("#peers").append(html("li", { class: placement, title: `From ${node}, under the ${placement}` }, peer));
  }

  get outcome() {
    const answered = this.queries.filter(({ last }) => last.event === "answered").length;
    const cost = `${count(this.queries.length, "query", "queries")} in ${millis(this.end)}, ${number(answered)} answered.`;
    if (!this.peers) return `The network answered, and nobody has it. ${cost}`;
    const shown = this.peers > peersShown ? ` The first ${peersShown}:` : "";
    return `${count(this.peers, "peer", "peers")}, the first ${this.first ? `after ${millis(this.first)}` : "at once"}. ${cost}${shown}`;
  }
}

const isSilent = (event) => event.event === "asked" || event.event === "gave-up";

// nearness is the shared bits with their fraction, which keeps nodes apart on the chart.
function nearness({ node_id, twin, infohash }) {
  if (!node_id) return 0;
  const distance = BigInt(`0x${node_id}`) ^ BigInt(`0x${twin ?? infohash}`);
  return Math.min(160 - Math.log2(Number(distance)), deepest);
}

function drawQuery({ sent, last }, now, x, level) {
  const end = x(last.event === "asked" ? now : last.at_ms);
  const reply = last.event === "answered" ? `${last.nodes} nodes, ${last.peers} peers` : last.event;
  const mark = svg("g", { class: `query ${isSilent(last) ? "silent" : last.event}` },
    svg("title", {}, `${last.node}, ${last.shared_bits} bits: ${reply}`),
    svg("line", { x1: x(sent), x2: end, y1: level, y2: level }));
  if (last.peers) mark.append(svg("circle", { class: "halo", cx: end, cy: level, r: 6.5 }));
  if (!isSilent(last)) mark.append(svg("circle", { cx: end, cy: level, r: 2.75 }));
  return mark;
}

function drawWalk(placement, now, bits) {
  const chart = $(`#walks .${placement} svg`);
  const queries = current.queries.filter(({ last }) => last.placement === placement);
  const left = 48, right = chart.clientWidth - 6, top = 8, bottom = chart.clientHeight - 20;
  const longest = roundUp(Math.max(now, 0.1));
  // A square root, or the wait for dead nodes would squeeze all that matters into a corner.
  const x = (ms) => left + Math.sqrt(ms / longest) * (right - left);
  const y = (share) => bottom - share * (bottom - top);
  // On a keyed network there is nothing to close in on: the holders are asked at once.
  const keyed = $("main").classList.contains("keyed");
  const level = (query, i) => y(keyed ? 1 - (i + 1) / (queries.length + 1) : nearness(query.last) / bits);
  const scale = keyed ? [[0, ""]] : [[0, 0], [0.5, bits / 2], [1, `${bits} bits`]];
  say($(`#walks .${placement} code`), current.hashes[placement] ?? (current.running ? "" : "not asked"));
  chart.setAttribute("aria-label", `${count(queries.length, "query", "queries")} toward the ${placement}`);
  chart.replaceChildren(
    ...scale.flatMap(([share, text]) => rule(left, right, y(share), text)),
    ...[[0, "start"], [longest / 16, "middle"], [longest / 4, "middle"], [longest, "end"]]
      .map(([ms, anchor]) => label(x(ms), bottom + 16, anchor, ms ? millis(+ms.toPrecision(2)) : "0")),
    ...queries.map((query, i) => drawQuery(query, now, x, level(query, i))));
}

function draw() {
  if (!current) return;
  const now = current.running ? Math.max(performance.now() - current.began, current.end) : current.end;
  const bits = 2 * Math.ceil(Math.max(4, ...current.queries.map(({ last }) => nearness(last))) / 2);
  for (const placement of ["key", "twin"]) drawWalk(placement, now, bits);
}

function animate(lookup) {
  draw();
  if (lookup.running) requestAnimationFrame(() => animate(lookup));
}

// infohashIn takes a hybrid magnet link's v1 swarm, where most of its peers are.
function infohashIn(typed) {
  const text = typed.replace(/%3a/gi, ":");
  return (/urn:btih:(\w+)/i.exec(text) ?? /urn:btmh:1220(\w+)/i.exec(text) ?? /^\W*(\w+)\W*$/.exec(text))?.[1];
}

function tell(tone, text) {
  $("#outcome").className = tone;
  say($("#outcome"), text);
}

export async function lookUp(typed) {
  current?.stop.abort();
  const lookup = (current = new Lookup());
  $("#target").value = typed;
  $("#target").focus();
  $("#peers").replaceChildren();
  $("#walks").hidden = false;
  tell("quiet", "Asking the network…");
  animate(lookup);
  try {
    const infohash = infohashIn(typed);
    if (!infohash) throw new Error("That is not an infohash or a magnet link.");
    for await (const event of lines(`v1/trace/${infohash}`, lookup.stop.signal)) lookup.add(event);
    tell("", lookup.outcome);
  } catch (error) {
    if (lookup === current) tell("bad", error.message);
  }
  lookup.running = false;
  $("#walks").hidden = !current.running && current.queries.length === 0;
}

$("#lookup").addEventListener("submit", (event) => {
  event.preventDefault();
  lookUp($("#target").value);
});
addEventListener("resize", draw);
