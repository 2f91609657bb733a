// The list of cases, with its search and filters.
"use strict";

const PAGE_ROWS = 100;

class CaseList {
  // `reviewOf` gives a case's verdict and note, and `onpick` is called with the case that is clicked.
  constructor(reviewOf, onpick) {
    Object.assign(this, { reviewOf, onpick, all: [], shown: [] });
    $("search").oninput = $("filter").onchange = () => this.refresh();
    $("search").onkeydown = (event) => event.key === "Enter" && this.shown[0] && (onpick(this.shown[0]), event.target.blur());
    $("cases").onscroll = ({ target }) => {
      if (target.scrollTop + 3 * target.clientHeight > target.scrollHeight) this.#extend(target.children.length + PAGE_ROWS);
    };
  }

  // Blinded, the cases are numbered in an order that tells nothing, since an id such as "tumor_01" would.
  set(about) {
    const isBlind = $("blinded").checked, isCase = (entry) => entry.scan !== undefined;
    const shuffled = about.cases.filter(isCase).map((entry) => [hash(entry.id), entry]).sort((a, b) => a[0] - b[0]);
    for (const entry of about.cases) entry.name = entry.id;
    if (isBlind) shuffled.forEach(([, entry], number) => (entry.name = `Case ${number + 1}`));
    this.all = isBlind ? shuffled.map(([, entry]) => entry) : about.cases;
    this.about = about;
    this.filters = new Map([
      [`All ${about.nouns.samples}`, () => true],
      ["Without a verdict", (entry) => isCase(entry) && !this.reviewOf(entry).verdict],
      ["With a verdict or note", (entry) => this.reviewOf(entry).verdict || this.reviewOf(entry).note],
    ]);
    if (!isBlind) {
      this.#addFilters("", (entry) => [entry.remark, ...(entry.warnings ?? [])]);
      if (about.hasClasses) this.#addFilters("Outcome: ", (entry) => [entry.outcome]);
      this.#addFilters("", ({ answers }) => [answers?.[0].join(": ")], about.hasGroups);
    }
    setOptions($("filter"), [...this.filters.keys()], [...this.filters.keys()]);
    this.refresh();
  }

  #addFilters(prefix, valuesOf, wanted = true) {
    for (const value of new Set(wanted ? this.all.flatMap(valuesOf).filter(Boolean) : [])) {
      this.filters.set(prefix + value, (entry) => valuesOf(entry).includes(value));
    }
  }

  refresh() {
    const words = $("search").value.trim().toLowerCase(), passes = this.filters.get($("filter").value);
    const texts = (entry) => [entry.name, $("blinded").checked ? "" : entry.patient, this.reviewOf(entry).note ?? ""];
    this.shown = this.all.filter((entry) => passes(entry) && (!words || texts(entry).some((text) => text.toLowerCase().includes(words))));
    const { total, nouns } = this.about, order = $("blinded").checked ? "shuffled" : "doubtful first";
    $("count").textContent = `${thousands(this.shown.length)} of ${thousands(total)} ${nouns.samples}, ${order}`;
    $("cases").replaceChildren();
    this.#extend(PAGE_ROWS);
    this.select(this.current);
  }

  select(entry) {
    const place = this.shown.indexOf((this.current = entry));
    this.#extend(place + 2);
    $("cases").querySelector("[aria-current]")?.removeAttribute("aria-current");
    if (place >= 0) {
      const row = this.#row(entry);
      row.firstChild.setAttribute("aria-current", "true");
      $("cases").children[place].replaceWith(row);
      row.scrollIntoView({ block: "nearest" });
    }
    $("position").textContent = place < 0 ? "" : `${thousands(place + 1)} of ${thousands(this.shown.length)}`;
    $("previous").disabled = place <= 0;
    $("next").disabled = place + 1 >= this.shown.length;
  }

  step(by) {
    const entry = this.shown[this.shown.indexOf(this.current) + by];
    if (entry) this.onpick(entry);
  }

  #extend(length) {
    for (const entry of this.shown.slice($("cases").children.length, length)) $("cases").append(this.#row(entry));
  }

  #row(entry) {
    const { verdict, note } = this.reviewOf(entry), lines = [element("b", {}, entry.name)];
    if (!$("blinded").checked) {
      const summary = [entry.outcome, entry.answers && `${this.about.hasClasses ? "called" : entry.answers[0][0].toLowerCase()} ${entry.answers[0][1]}`];
      const remark = entry.warnings?.[0] ?? entry.remark;
      lines.push(entry.patient && element("span", { className: "quiet" }, entry.patient));
      lines.push(element("span", { className: "summary" }, remark && element("span", { className: remarkClass(entry) }, remark), remark && entry.answers && " · ", summary.filter(Boolean).join(", ")));
    }
    lines.push((verdict || note) && element("span", { className: "verdict" }, `✓ ${[verdict, note].filter(Boolean).join(": ")}`));
    const title = lines.filter(Boolean).map((line) => line.textContent).join("\n");
    return element("li", {}, element("button", { title, onclick: () => this.onpick(entry) }, ...lines));
  }
}

const remarkClass = (entry) => (entry.wrong ? "wrong" : entry.answers ? "unsure" : "quiet");

// FNV-1a with MurmurHash3's last step, so that similar ids land far apart.
function hash(text) {
  let value = 2166136261;
  for (const letter of text) value = Math.imul(value ^ letter.codePointAt(0), 16777619);
  value = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  value = Math.imul(value ^ (value >>> 13), 0xc2b2ae35);
  return (value ^ (value >>> 16)) >>> 0;
}
