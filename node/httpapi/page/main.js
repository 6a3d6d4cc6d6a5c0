// Asks the node for its state once a second, and shows it.

import { ApiError, get, hasToken, setToken } from "./api.js";
import { showAnnouncements } from "./announcements.js";
import { $, bytes, compact, count, html, number, say, span, term } from "./draw.js";
import { showMembers } from "./members.js";
import { showTables } from "./table.js";
import { showTraffic } from "./traffic.js";

const badge = (tone, text) => html("span", { class: tone }, text);

function showProblem(tone, text) {
  $("#problem").hidden = !text;
  $("#problem").className = `notice ${tone}`;
  say($("#problem"), text);
}

function showState({ joined, reachable, problem, dormant, network, uptime_s }) {
  say($("#about"), `${network} network · up ${span(uptime_s)}`);
  say($("#state"),
    joined ? badge("good", "Joined") : badge("bad", "Not joined"),
    reachable ? badge("good", "Reachable") : badge("questionable", "Not reached"));
  const notices = [problem && `${joined ? "Not reached" : "Not joined"}: ${problem}.`, dormant && `Dormant: ${dormant}.`];
  showProblem(joined && !dormant ? "" : "bad", notices.filter(Boolean).join(" "));
}

function showFigures({ endpoints, keyed, network_size, store, announcements, running, queued }) {
  const small = (text) => html("small", {}, text);
  $("#figures").replaceChildren(
    term("Network", network_size ? compact(network_size) : "–", small(network_size === 1 ? "node" : "nodes")),
    keyed
      ? term("Records moved", compact(keyed.handed_on + keyed.repaired))
      : term("Contacts", number(endpoints.reduce((sum, e) => sum + e.contacts.good, 0)), small("good")),
    term("Peers held", compact(store.records), small(`for ${count(store.keys, "key", "keys")}`)),
    term("Store", bytes(store.bytes), small(`of ${bytes(store.limit)}`)),
    term("Announcements", number(announcements)),
    term("Operations", number(running), small(queued ? `and ${number(queued)} queued` : "running")),
  );
}

function showFailure(error) {
  if (error.code === "unauthorized") {
    $("main").hidden = true;
    $("#unlock").hidden = false;
    say($("#state"), badge("questionable", "Locked"));
    showProblem("", "");
    say($("#token-error"), hasToken() ? "That token is wrong." : "");
    $("#token").select();
    return;
  }
  $("main").classList.add("stale");
  say($("#state"), badge("bad", "Offline"));
  showProblem("bad", error instanceof ApiError ? error.message : "The node does not answer. Still trying.");
}

function show(status, health) {
  $("main").hidden = false;
  $("main").classList.remove("stale");
  showState(status);
  showFigures(status);
  $("main").classList.toggle("keyed", !!status.keyed);
  if (status.keyed) showMembers(status.keyed);
  else showTables(status.endpoints);
  showTraffic(status);
  showAnnouncements(health);
}

async function refresh() {
  await Promise.all([get("v1/status"), get("v1/status/announcements")]).then((replies) => show(...replies), showFailure);
}

$("#unlock").addEventListener("submit", async (event) => {
  event.preventDefault();
  // What no token holds could not go in a header.
  setToken($("#token").value.replace(/[^!-~]/g, ""));
  $("#unlock").hidden = true;
  await refresh();
  $("#target").focus();
});

do {
  if ($("#unlock").hidden && (!document.hidden || $("main").hidden)) await refresh();
} while (await new Promise((resolve) => setTimeout(resolve, 1000, true)));
