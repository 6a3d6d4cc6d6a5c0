// The hosts of a keyed network.

import { $, count, html, number, say } from "./draw.js";

const states = ["dead", "suspect", "left", "alive"]; // the worrying ones first

const chip = ({ addr, node_id, state, vnodes }) =>
  html("li", { class: state, title: `${node_id}, ${count(vnodes, "position", "positions")}` }, state === "alive" ? addr : `${addr} ${state}`);

export function showMembers({ keys, members, foreign, stale }) {
  const groups = states.map((state) => members.filter((member) => member.state === state)).filter((group) => group.length);
  say($("#members .legend"), ...groups.map((group) => html("span", { class: group[0].state }, `${number(group.length)} ${group[0].state}`)));
  say($("#members ul"), ...groups.flat().map(chip));
  say($("#members .quiet"),
    `Sealed with key ${keys[0]}.`,
    foreign ? ` ${count(foreign, "datagram", "datagrams")} came without a key of ours.` : "",
    stale ? ` ${count(stale, "datagram", "datagrams")} came from a clock too far from ours.` : "");
}
