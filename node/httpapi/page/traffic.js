// Datagrams a second, since the page was opened.

import { $, bytes, compact, label, number, roundUp, rule, span, svg, term } from "./draw.js";

const shortest = 10, longest = 120; // seconds in view
let samples = [], rates = [];

function record({ uptime_s: at, traffic }) {
  // A sample from the future was taken before the node restarted.
  samples = samples.filter((sample) => sample.at < at && sample.at >= at - longest);
  samples.push({ at, in: traffic.datagrams_in, out: traffic.datagrams_out });
  rates = samples.slice(1).map((sample, i) => {
    const before = samples[i], seconds = sample.at - before.at;
    return { ago: at - sample.at, in: (sample.in - before.in) / seconds, out: (sample.out - before.out) / seconds };
  });
}

function drawRates() {
  const chart = $("#traffic");
  const left = 46, right = chart.clientWidth, top = 6, bottom = chart.clientHeight - 18;
  const most = roundUp(Math.max(10, ...rates.flatMap((rate) => [rate.in, rate.out])));
  const seconds = Math.max(rates[0]?.ago ?? 0, shortest);
  const x = (ago) => right - (ago / seconds) * (right - left);
  const y = (rate) => bottom - (rate / most) * (bottom - top);
  const series = (name) => {
    const points = rates.map((rate) => `${x(rate.ago)},${y(rate[name])}`).join(" ");
    return svg("g", { class: name },
      svg("polygon", { points: `${x(rates[0].ago)},${bottom} ${points} ${right},${bottom}` }),
      svg("polyline", { points }));
  };
  chart.replaceChildren(
    ...[0, most / 2, most].flatMap((rate) => rule(left, right, y(rate), `${compact(rate)}/s`)),
    label(left, bottom + 15, "start", `${span(seconds)} ago`),
    label(right, bottom + 15, "end", "now"),
    ...(rates.length ? ["out", "in"].map(series) : []));
  const now = rates.at(-1) ?? { in: 0, out: 0 };
  chart.setAttribute("aria-label", `${Math.round(now.in)} datagrams a second in, ${Math.round(now.out)} out`);
}

export function showTraffic(status) {
  record(status);
  drawRates();
  const t = status.traffic, ended = t.replies + t.unanswered;
  $("#totals").replaceChildren(
    term("Queries answered", number(Object.values(t.answered).reduce((sum, n) => sum + n))),
    term("Declined", number(t.refused + t.limited + t.ignored)),
    term("Received", bytes(t.bytes_in)),
    term("Queries sent", number(t.queries)),
    term("Replied to", ended ? `${Math.round((100 * t.replies) / ended)}%` : "–"),
    term("Sent", bytes(t.bytes_out)));
}

addEventListener("resize", drawRates);
