// Copy and Download CSV, for every table. Both read the table as it stands, less its picture.

const isNumber = (cell) => "value" in cell.dataset;
const quoted = (text) => `"${text.replaceAll('"', '""')}"`;

// A spreadsheet would run some names as formulas. It takes what follows an apostrophe as text.
function inert(text) {
  return /^\s*[=+\-@＝＋－＠]./.test(text) && !Number.isFinite(Number(text)) ? `'${text}` : text;
}

function cellsOf(sheet) {
  const rows = [...sheet.querySelector("table").rows];
  return rows.map((row) => [...row.cells].filter((cell) => !cell.classList.contains("plot")));
}

// Rounded as on the page, but without the marks that a spreadsheet could misread.
function asPasted(cell) {
  const text = cell.textContent;
  return isNumber(cell) ? text.replaceAll("−", "-").replace(/[+,]/g, "") : inert(text);
}

// Excel's and Calc's formats for text keep them from turning the gene SEPT2 into a date, or 007 into 7.
function asMarkup(cell) {
  const escaped = Object.assign(document.createElement("td"), { textContent: asPasted(cell) }).innerHTML;
  return `<td${isNumber(cell) ? "" : ` sdnum="1033;0;@" style='mso-number-format:"\\@"'`}>${escaped}</td>`;
}

function copy(sheet) {
  const rows = cellsOf(sheet).map((cells) => cells.map(asPasted));
  const table = `<table>${cellsOf(sheet).map((cells) => `<tr>${cells.map(asMarkup).join("")}</tr>`).join("")}</table>`;
  const lines = rows.map((texts) => texts.map((text) => (text.includes('"') ? quoted(text) : text)));
  const forms = { "text/plain": lines.map((line) => line.join("\t")).join("\n"), "text/html": table };
  const blobs = Object.entries(forms).map(([type, text]) => [type, new Blob([text], { type })]);
  return navigator.clipboard.write([new ClipboardItem(Object.fromEntries(blobs))]);
}

function download(sheet) {
  const field = (cell) => (isNumber(cell) ? cell.dataset.value : quoted(inert(cell.textContent)));
  const lines = cellsOf(sheet).map((cells) => `${cells.map(field).join(",")}\r\n`);
  const link = document.createElement("a");
  // Without the byte order mark, Excel would not read it as UTF-8.
  link.href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
  link.download = `${sheet.classList.contains("moved") ? "other-model" : sheet.id}.csv`;
  link.click();
}

for (const sheet of document.querySelectorAll(".sheet")) {
  const status = sheet.querySelector("[role=status]");
  sheet.querySelector(".download").addEventListener("click", () => download(sheet));
  sheet.querySelector(".copy").addEventListener("click", async () => {
    try {
      await copy(sheet);
      status.textContent = "Copied.";
      setTimeout(() => status.replaceChildren(), 3000);
    } catch {
      status.textContent = "This browser refused to copy. Download the table instead.";
    }
  });
  sheet.querySelector(".tools").hidden = false;
}
