"use strict";
(() => {
  const ROWS_IN_VIEW = 20;
  const MOST_CURVES = 300;
  const GREY = "#b8b8b8";
  const byId = (id) => document.getElementById(id);
  const { ownPaths, paths } = JSON.parse(byId("paths").textContent);

  // The place on the path is a number of vertices: 2.5 is halfway from the third to the fourth.
  let path, place;

  function unpack(packed) {
    const bytes = Uint8Array.from(atob(packed.values), (letter) => letter.charCodeAt(0));
    const values = new DataView(bytes.buffer);
    let offset = 0;
    const variables = packed.names.map((name, j) => {
      const coefs = new Float64Array(packed.alphas.length);
      for (const [first, length] of packed.runs[j]) {
        for (let vertex = first; vertex < first + length; vertex++, offset += 4) {
          coefs[vertex] = packed.peaks[j] * values.getFloat32(offset, true);
        }
      }
      return { name, coefs, scale: packed.scales[j], colour: packed.colours[j] ?? GREY };
    });
    return { ...packed, variables, last: packed.alphas.length - 1, stops: stopsOf(packed) };
  }

  // Where each vertex lies on the slider: mostly by log alpha, and partly by its number, so that
  // a segment along which alpha stands still has some length too.
  function stopsOf({ alphas, numbers, count }) {
    const floor = (alphas.filter((alpha) => alpha > 0).pop() ?? 1) / 2;
    const depths = alphas.map((alpha) => Math.log(Math.max(alphas[0], floor) / Math.max(alpha, floor)));
    const deepest = depths[depths.length - 1] || 1;
    const stops = depths.map((depth, k) => (3 * depth) / deepest + numbers[k] / count);
    return stops.map((stop) => stop / (stops[stops.length - 1] || 1));
  }

  function valueAt(values, where) {
    const before = Math.floor(where);
    const share = where - before;
    return share ? (1 - share) * values[before] + share * values[before + 1] : values[before];
  }

  // The first place at which values that never fall reach a target.
  function placeOf(values, target) {
    const after = values.findIndex((value) => value >= target);
    if (after <= 0) return after < 0 ? values.length - 1 : 0;
    return after - (values[after] - target) / (values[after] - values[after - 1]);
  }

  const format = (value, digits = 4) => String(Number(value.toPrecision(digits)));

  function drawCurves() {
    const { width, height } = byId("curves");
    const pen = byId("curves").getContext("2d");
    const curves = path.variables
      .slice(0, MOST_CURVES)
      .map(({ coefs, scale, colour }) => ({ effects: coefs.map((coef) => coef * scale), colour }));
    const extreme = (pick) =>
      curves.reduce((most, { effects }) => effects.reduce((a, b) => pick(a, b), most), 0);
    const top = extreme(Math.max);
    const range = top - extreme(Math.min) || 1;
    const zero = { effects: path.stops.map(() => 0), colour: "#777777" };
    pen.clearRect(0, 0, width, height);
    for (const { effects, colour } of [...curves.reverse(), zero]) {
      pen.strokeStyle = colour;
      pen.lineWidth = colour === GREY ? 1.5 : 3.5;
      pen.beginPath();
      effects.forEach((effect, k) =>
        pen.lineTo(width * path.stops[k], height * (0.02 + (0.96 * (top - effect)) / range)),
      );
      pen.stroke();
    }
  }

  function addRow(body, { name, colour, coef, effect }, largest) {
    const row = body.insertRow();
    const heading = row.appendChild(document.createElement("th"));
    heading.scope = "row";
    heading.textContent = name;
    const bar = row.insertCell().appendChild(document.createElement("div"));
    const width = (50 * Math.abs(effect)) / (largest || 1);
    bar.style.width = `${width}%`;
    bar.style.marginLeft = `${effect < 0 ? 50 - width : 50}%`;
    bar.style.background = colour;
    row.insertCell().textContent = format(effect);
    row.insertCell().textContent = format(coef);
  }

  function listModel() {
    const terms = path.variables
      .map(({ name, colour, coefs, scale }) => {
        const coef = valueAt(coefs, place);
        return { name, colour, coef, effect: coef * scale };
      })
      .filter((term) => term.coef !== 0)
      .sort((a, b) => Math.abs(b.effect) - Math.abs(a.effect));
    const body = document.createElement("tbody");
    for (const term of byId("all").checked ? terms : terms.slice(0, ROWS_IN_VIEW)) {
      addRow(body, term, Math.abs(terms[0].effect));
    }
    byId("model").tBodies[0].replaceWith(body);
    byId("more").hidden = terms.length <= ROWS_IN_VIEW;
    return terms.length;
  }

  function describePrecision() {
    const skipped = path.numbers[Math.ceil(place)] - path.numbers[Math.floor(place)] > 1;
    if (skipped) {
      return `Approximate here: to stay small, this page leaves out some of the path's ${path.count} bends.`;
    }
    if (path.exact) return "The path is exact: this is the best model at this alpha.";
    return Number.isInteger(place)
      ? "The path is a grid of solved models, and this is one of them."
      : "The path is a grid of solved models. This point lies between two, so it is approximate.";
  }

  function describe(count) {
    const size = count === 1 ? "1 variable" : `${count || "No"} variables`;
    const where =
      place === path.start && ownPaths ? "The chosen model. " : place === path.last ? "The end of the path. " : "";
    const alpha = format(valueAt(path.alphas, place), 6);
    return `${where}${size} at alpha ${alpha}; intercept ${format(valueAt(path.intercepts, place))}.`;
  }

  function show(where) {
    place = Math.min(Math.max(where, 0), path.last);
    const stop = valueAt(path.stops, place);
    const summary = describe(listModel());
    byId("slider").value = stop;
    byId("slider").setAttribute("aria-valuetext", summary);
    byId("cursor").style.left = `${100 * stop}%`;
    byId("alpha").value = format(valueAt(path.alphas, place), 10);
    byId("summary").textContent = summary;
    byId("precision").textContent = describePrecision();
  }

  function choose() {
    path = unpack(paths[Number(byId("response").value)]);
    byId("explorer").style.setProperty("--rows", Math.min(path.variables.length, ROWS_IN_VIEW));
    drawCurves();
    show(path.start);
  }

  function showTypedAlpha() {
    const alpha = byId("alpha").valueAsNumber;
    show(Number.isNaN(alpha) ? place : placeOf(path.alphas.map((value) => -value), -alpha));
  }

  byId("slider").addEventListener("input", () => show(placeOf(path.stops, byId("slider").valueAsNumber)));
  byId("alpha").addEventListener("change", showTypedAlpha);
  byId("previous").addEventListener("click", () => show(Math.ceil(place) - 1));
  byId("next").addEventListener("click", () => show(Math.floor(place) + 1));
  byId("reset").addEventListener("click", () => show(path.start));
  byId("all").addEventListener("change", () => show(place));
  byId("response").addEventListener("change", choose);
  choose();
  byId("explorer").hidden = false;
})();
