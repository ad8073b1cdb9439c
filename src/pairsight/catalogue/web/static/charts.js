// Small plots. The map has no background, since that would need the network.
import { h, number } from "./dom.js?token=TOKEN";

const WIDTH = 560;
const text = (x, y, words, anchor = "middle") => h("text", { x, y, "text-anchor": anchor }, words);
const line = (x1, y1, x2, y2) => h("line.axis", { x1, y1, x2, y2 });
const chart = (height, label, ...parts) => h("svg.chart", { viewBox: `0 0 ${WIDTH} ${height}`, role: "img", "aria-label": label }, parts);
const day = (seconds) => new Date(1000 * seconds).toISOString().slice(0, 10);
const extent = (values) => values.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, -Infinity]);

function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
}

function ticks(most) {
  const step = Math.max(1, roundStep(most / 5));
  return Array.from({ length: Math.ceil(most / step) + 1 }, (_, index) => index * step);
}

export function discoveryChart(points) {
  const [sightings, individuals] = points.at(-1), [across, up] = [ticks(sightings), ticks(individuals)];
  const x = (value) => 66 + (470 * value) / across.at(-1), y = (value) => 205 - (190 * value) / up.at(-1);
  return chart(250, `${individuals} individuals after ${sightings} sightings`,
    up.map((value) => [line(x(0), y(value), 536, y(value)), text(58, y(value) + 4, number(value), "end")]),
    across.map((value) => text(x(value), 223, number(value))), text(300, 244, "Confirmed sightings"),
    h("text", { transform: "translate(13 110) rotate(-90)", "text-anchor": "middle" }, "Individuals"),
    h("polyline.line", { points: points.map(([a, b]) => `${x(a)},${y(b)}`).join(" ") }));
}

export function timeChart(seen) {
  const times = seen.map((own) => own.time).filter((time) => time != null);
  if (!times.length) return h("p.soft", null, "These photos have no dates.");
  const [first, last] = extent(times), x = (time) => (last > first ? 20 + (520 * (time - first)) / (last - first) : 280);
  const ends = last > first ? [text(14, 52, day(first), "start"), text(546, 52, day(last), "end")] : text(280, 52, day(first));
  return chart(60, `Seen from ${day(first)} to ${day(last)}`, line(20, 22, 540, 22), ends,
    times.map((time) => h("circle", { cx: x(time), cy: 22, r: 6 }, h("title", null, day(time)))));
}

export function placeChart(seen) {
  const placed = seen.filter((own) => own.latitude != null);
  if (!placed.length) return h("p.soft", null, "These photos have no places.");
  const [{ latitude, longitude }] = placed, shrink = Math.cos((latitude * Math.PI) / 180), KM = 111.2;
  const points = placed.map((own) => [(((own.longitude - longitude + 540) % 360) - 180) * shrink * KM, (own.latitude - latitude) * KM]);
  const [[west, east], [south, north]] = [0, 1].map((axis) => extent(points.map((point) => point[axis])));
  const scale = Math.min(480 / Math.max(east - west, 0.2), 150 / Math.max(north - south, 0.2));
  const drawn = points.map(([a, b]) => [280 + (a - (west + east) / 2) * scale, 98 - (b - (south + north) / 2) * scale]);
  const bar = roundStep(50 / scale);
  return chart(220, `${placed.length} sightings with a place`,
    h("rect.axis", { x: 1, y: 1, width: 558, height: 218, rx: 6 }), text(548, 20, "N ↑", "end"),
    h("polyline.path", { points: drawn.map(String).join(" ") }),
    drawn.map(([cx, cy], index) => h("circle", { cx, cy, r: 6 }, h("title", null, `${placed[index].latitude}, ${placed[index].longitude}`))),
    h("line.line", { x1: 14, y1: 204, x2: 14 + bar * scale, y2: 204 }),
    text(22 + bar * scale, 208, bar < 1 ? `${Math.round(1000 * bar)} m` : `${number(bar)} km`, "start"));
}
