// The reader's verdicts and notes. They are kept in the browser, and saved or loaded as CSV.
"use strict";

const COLUMNS = ["result", "sample_id", "patient_id", "verdict", "note", "blinded", "time"];
// As in bagflow's own tables, a cell that a spreadsheet would run gets a leading apostrophe.
const FORMULA = String.raw`(?='*[=+\-@\t\r])(?![+-][\d.]*$)`;

class Review {
  constructor(name) {
    this.prefix = `bagflow ${name} `;
    this.unkept = new Map();
  }

  // Each case has a key of its own, so that two tabs cannot undo each other's work.
  get(result, id) {
    return this.recall(JSON.stringify([result, id])) ?? {};
  }

  set(result, entry, change) {
    const known = { result, sample_id: entry.id, patient_id: entry.patient || entry.id, time: new Date().toISOString() };
    this.keep(JSON.stringify([result, entry.id]), { ...this.get(result, entry.id), ...known, ...change });
  }

  recall(key) {
    try {
      return this.unkept.get(key) ?? JSON.parse(localStorage.getItem(this.prefix + key));
    } catch {
      return null;
    }
  }

  keep(key, value) {
    try {
      localStorage.setItem(this.prefix + key, JSON.stringify(value));
    } catch {
      this.unkept.set(key, value);
      toast("This browser will not keep your verdicts. Save them as CSV before you close the page.");
    }
  }

  get rows() {
    const keys = new Set(this.unkept.keys());
    try {
      for (const key of Object.keys(localStorage)) if (key.startsWith(this.prefix)) keys.add(key.slice(this.prefix.length));
    } catch {
      // The browser keeps nothing, so all are in `unkept`.
    }
    return [...keys].sort().map((key) => this.recall(key)).filter((row) => row?.verdict || row?.note);
  }

  save() {
    const { rows } = this;
    if (!rows.length) return toast("There is no verdict or note to save yet.");
    const cell = (value = "") => `"${String(value).replace(new RegExp(`^${FORMULA}`), "'").replaceAll('"', '""')}"`;
    const lines = [COLUMNS, ...rows.map((row) => COLUMNS.map((column) => cell(row[column])))];
    const file = new Blob(["\ufeff", ...lines.map((line) => `${line.join(",")}\r\n`)], { type: "text/csv" });
    element("a", { href: URL.createObjectURL(file), download: "verdicts.csv" }).click();
  }

  // Take up a saved file. Where a case has a verdict or note already, the later one stays.
  async load(file) {
    const [header = [], ...lines] = parseCsv(await file.text());
    if (!COLUMNS.every((column) => header.includes(column))) return toast("That is not a file of verdicts, as this page saves them.");
    let taken = 0;
    for (const line of lines.filter((cells) => cells.some(Boolean))) {
      const row = Object.fromEntries(COLUMNS.map((column) => [column, (line[header.indexOf(column)] ?? "").replace(new RegExp(`^'${FORMULA}`), "")]));
      const here = this.get(row.result, row.sample_id);
      if ((here.verdict || here.note) && !(row.time > here.time)) continue;
      this.keep(JSON.stringify([row.result, row.sample_id]), row);
      taken++;
    }
    toast(`Cases loaded: ${taken}. Those with the same or a later entry here were left as they are.`);
  }
}

// A spreadsheet may have saved the file again with another separator.
function parseCsv(text) {
  const separator = text.match(/[,;\t]/)?.[0] ?? ",", lines = [[]];
  const cells = new RegExp(`(?:"([^"]*(?:""[^"]*)*)"|([^${separator}\\r\\n]*))(${separator}|\\r\\n?|\\n|$)`, "gy");
  for (const [, quoted, plain, end] of text.matchAll(cells)) {
    lines.at(-1).push(plain ?? quoted.replaceAll('""', '"'));
    if (end !== separator) lines.push([]);
  }
  return lines;
}
