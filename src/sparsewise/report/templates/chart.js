// The slider's chart. It is drawn at the width that it is shown, so that its letters keep their size.

const MOST_CURVES = 300;
const MOST_COLOURS = 7; // the later ones are like those of an effect's direction
const FRAME = { left: 62, right: 12, top: 24, bottom: 42, height: 200 };
const chart = document.getElementById("chart");

// The chosen model's strongest terms, and then those that grow largest.
const ranked = terms
  .map((term) => ({ term, now: Math.abs(term.coefs[models.chosen]) * term.weight, ever: term.peak * term.weight }))
  .sort((a, b) => b.now - a.now || b.ever - a.ever)
  .slice(0, MOST_CURVES)
  .map(({ term }, rank) => ({ ...term, colour: rank < MOST_COLOURS ? models.colours[rank] : null }));

function shape(name, attributes, text = "") {
  const element = chart.appendChild(document.createElementNS(chart.namespaceURI, name));
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.textContent = text;
  return element;
}

// Round numbers between two ends.
function ticksBetween(low, high) {
  const power = 10 ** Math.floor(Math.log10((high - low) / 5));
  const step = power * [1, 2, 5, 10].find((factor) => (high - low) / (factor * power) <= 5);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, k) => (first + k) * step);
}

function drawAxes(x, y, ticks) {
  const floor = FRAME.height - FRAME.bottom;
  const notation = Math.max(...ticks.map(Math.abs)) >= 1e6 ? "compact" : "standard";
  for (const tick of ticks) {
    const text = tick.toLocaleString("en-US", { notation, maximumSignificantDigits: 3 }).replace("-", "−");
    shape("line", { x1: x(0), x2: x(1), y1: y(tick), y2: y(tick), class: tick ? "grid" : "zero" });
    shape("text", { x: x(0) - 6, y: y(tick) + 4, "text-anchor": "end" }, text);
  }
  let latest = { left: -Infinity };
  sizes.forEach((size, place) => {
    const left = x(stops[place]);
    if (left - latest.left < 44 || size === latest.size) return;
    latest = { left, size };
    shape("line", { x1: left, x2: left, y1: floor, y2: floor + 5, class: "zero" });
    shape("text", { x: left, y: floor + 18, "text-anchor": "middle" }, size);
  });
  shape("text", { x: 0, y: 12 }, "effect of one standard deviation");
  shape("text", { x: x(0.5), y: FRAME.height - 5, "text-anchor": "middle" }, "terms in the model");
}

// Returns a function that moves the cursor to a place.
function drawChart(width) {
  const curves = ranked.map(({ coefs, weight, colour }) => ({ effects: coefs.map((coef) => coef * weight), colour }));
  const extreme = (pick) => curves.reduce((most, { effects }) => effects.reduce((a, b) => pick(a, b), most), 0);
  const [low, high] = [extreme(Math.min), extreme(Math.max)];
  const floor = FRAME.height - FRAME.bottom;
  const x = (stop) => FRAME.left + stop * (width - FRAME.left - FRAME.right);
  const y = (effect) => FRAME.top + ((high - effect) / (high - low)) * (floor - FRAME.top - 6);
  chart.replaceChildren();
  chart.setAttribute("viewBox", `0 0 ${width} ${FRAME.height}`);
  drawAxes(x, y, ticksBetween(low, high));
  for (const { effects, colour } of curves.reverse()) {
    const entry = Math.max(effects.findIndex((effect) => effect !== 0) - 1, 0);
    const points = stops.map((stop, k) => `${x(stop).toFixed(1)},${y(effects[k]).toFixed(1)}`);
    shape("polyline", { points: points.slice(entry).join(" "), ...(colour && { style: `stroke: ${colour}`, class: "named" }) });
  }
  const upright = { y1: FRAME.top - 4, y2: floor };
  shape("line", { ...upright, x1: x(stops[models.chosen]), x2: x(stops[models.chosen]), class: "chosen" });
  const cursor = shape("line", { ...upright, class: "cursor" });
  return (place) => cursor.setAttribute("transform", `translate(${x(valueAt(stops, place))})`);
}

function drawKey() {
  const named = ranked.filter(({ colour }) => colour);
  const label = ({ response, name }) => (models.responses.length > 1 ? `${models.responses[response]}: ${name}` : name);
  const entries = named.map((term) => [label(term), `solid ${term.colour}`]);
  if (named.length < terms.length) entries.push(["others", "solid var(--rule)"]);
  for (const [text, line] of [...entries, ["the chosen model", "dotted var(--ink)"]]) {
    const item = document.getElementById("key").appendChild(document.createElement("li"));
    item.textContent = text;
    item.style.setProperty("--line", line);
  }
}
