// The slider's controls. Away from the chosen model, they put another in the table of variables.

const byId = (id) => document.getElementById(id);
const STEPS = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 };
const SNAP = 8; // pixels from the chosen model, within which a drag lands on it
const PAPER_WIDTH = 670; // pixels between the margins of A4
const sheet = byId("variables");
const heading = sheet.querySelector("h2");
const partsOf = (parent) => ({ table: parent.querySelector("table"), legend: parent.querySelector(".aside") });
const chosen = { ...partsOf(sheet), title: heading.textContent };
const other = partsOf(document.importNode(byId("other").content, true));
const hasRatio = models.columns.some(([column]) => column === "ratio");
const asRatio = (logarithm) => [ratio(logarithm), Math.exp(Math.min(logarithm, 700))];
let current = models.chosen;
let moveCursor;

function addRow(body, response, name, effect, figures) {
  const row = body.insertRow();
  for (const text of models.responses.length > 1 ? [models.responses[response], name] : [name]) {
    Object.assign(row.appendChild(document.createElement("th")), { scope: "row", textContent: text });
  }
  const mark = row.insertCell();
  mark.className = effect ? `plot bar ${effect > 0 ? "up" : "down"}` : "plot";
  mark.style.setProperty("--value", effect);
  for (const [column, label] of models.columns) {
    const [text, value] = figures[column] ?? [];
    const cell = row.insertCell();
    cell.dataset.label = label;
    if (text === undefined) continue;
    cell.textContent = text;
    cell.dataset.value = Number(value.toPrecision(7)); // all that the page holds
  }
  return row;
}

function addTerm(body, { response, name, effect, coef, scale, rows, step }) {
  if (hasRatio && rows === null) step = ratioStep(coef, scale);
  return addRow(body, response, step === 1 || rows !== null ? name : `${name} (per ${rounded(step, 1).replace("−", "-")})`, effect, {
    coefficient: [signed(coef * step), coef * step],
    ratio: asRatio(coef * step),
    deviation: hasRatio ? asRatio(coef * scale) : [signed(coef * scale), coef * scale],
    rows: rows === null ? [] : [rows.toLocaleString("en-US"), rows],
  });
}

function listModel(table, place) {
  const listed = termsAt(place)
    .map((term) => ({ ...term, coef: valueAt(term.coefs, place) }))
    .map((term) => ({ ...term, effect: term.coef * term.weight }))
    .sort((a, b) => Math.abs(b.effect) - Math.abs(a.effect));
  const body = document.createElement("tbody");
  models.responses.forEach((_, response) => {
    const rows = listed.filter((term) => term.response === response).map((term) => addTerm(body, term));
    if (models.intercepts.length) {
      const intercept = valueAt(models.intercepts[response], place);
      rows.push(addRow(body, response, "(intercept)", 0, { coefficient: [signed(intercept), intercept], ratio: asRatio(intercept) }));
    }
    if (models.responses.length > 1) rows[0].className = "first";
  });
  table.tBodies[0].replaceWith(body);
  const effects = listed.map((term) => term.effect);
  table.classList.toggle("grouped", models.responses.length > 1);
  table.style.setProperty("--low", effects.length ? Math.min(0, ...effects) : -1);
  table.style.setProperty("--high", effects.length ? Math.max(0, ...effects) : 1);
}

function show(place) {
  current = place;
  const moved = place !== models.chosen;
  const count = termsAt(place).length;
  const size = `${count || "no"} term${count === 1 ? "" : "s"}`;
  const title = `Not the chosen model: ${size}, under a ${place < models.chosen ? "stronger" : "weaker"} penalty`;
  if (moved) listModel(other.table, place);
  for (const [name, part] of Object.entries(partsOf(sheet))) part.replaceWith((moved ? other : chosen)[name]);
  heading.textContent = moved ? title : chosen.title;
  for (const part of [sheet, byId("path")]) part.classList.toggle("moved", moved);
  byId("skipped").textContent = skippedBefore(place);
  byId("slider").value = valueAt(stops, place);
  byId("slider").setAttribute("aria-valuetext", moved ? title : `The chosen model: ${size}`);
  byId("alpha").value = Number(valueAt(models.alphas, place).toPrecision(7));
  moveCursor(place);
}

// Why the slider has no model of the sizes just below this one.
function skippedBefore(place) {
  const size = termsAt(place).length;
  const smaller = termsAt(neighbour(place, -1)).length;
  if (size - smaller < 2) return "";
  const sizes = size - smaller === 2 ? size - 1 : `${smaller + 1} to ${size - 1}`;
  return `There is no model of ${sizes} term${sizes === 1 ? "" : "s"} here, because ${size - smaller} enter in one step of the penalty.`;
}

function showDragged() {
  const { valueAsNumber: stop, clientWidth: width } = byId("slider");
  show(Math.abs(stop - stops[models.chosen]) * width <= SNAP ? models.chosen : placeOf(stops, stop));
}

function showTypedAlpha() {
  const alpha = byId("alpha").valueAsNumber;
  show(Number.isNaN(alpha) ? current : placeOf(models.alphas.map((value) => -value), -alpha));
}

function redraw(width = byId("explore").clientWidth) {
  moveCursor = drawChart(width);
  moveCursor(current);
}

byId("slider").addEventListener("input", showDragged);
byId("slider").addEventListener("keydown", (event) => {
  if (!(event.key in STEPS)) return;
  event.preventDefault();
  show(neighbour(current, STEPS[event.key]));
});
byId("alpha").addEventListener("change", showTypedAlpha);
byId("previous").addEventListener("click", () => show(neighbour(current, -1)));
byId("next").addEventListener("click", () => show(neighbour(current, 1)));
byId("reset").addEventListener("click", () => show(models.chosen));
addEventListener("resize", () => redraw());
byId("explore").addEventListener("toggle", () => {
  if (!byId("explore").open) return show(models.chosen);
  byId("explore").scrollIntoView(); // which leaves the most room for the table
  byId("slider").focus({ preventScroll: true });
});
// Paper gets the model that the rest of the page is about, and the chart among the pictures.
addEventListener("beforeprint", () => {
  const place = current;
  show(models.chosen);
  byId("pictures").append(byId("path"));
  redraw(PAPER_WIDTH);
  const restore = () => {
    byId("explore").querySelector("summary").after(byId("path"));
    redraw();
    show(place);
  };
  addEventListener("afterprint", restore, { once: true });
});
heading.setAttribute("aria-live", "polite");
byId("explore").hidden = false;
drawKey();
redraw();
show(current);
