// Ties the page together, and keeps its state in the address so that a link returns to the same spot.
"use strict";

const STOPPED = "This could not be loaded. If `bagflow view` has stopped, start it again and open its new address.";
const KEEP_ALIVE_MINUTES = 10;

class App {
  constructor(index) {
    Object.assign(this, { index, review: new Review(index.storage), turn: 0 });
    this.stage = new Stage(() => {
      clearTimeout(this.timer); // browsers limit how often the address may change
      this.timer = setTimeout(() => this.remember(), 200);
    }, index.mpp);
    this.list = new CaseList((entry) => this.review.get(this.result.key, entry.id), (entry) => this.pick(entry));
    document.title = `${index.title} · viewer`;
    $("title").textContent = index.title;
    setOptions($("result"), index.results.map(({ title }) => title));
    $("result").parentNode.hidden = index.results.length < 2;
    $("blinded").checked = this.review.recall("blinded") ?? false;
    this.#listen();
    if (!index.exported) setInterval(() => load("data/index.js"), KEEP_ALIVE_MINUTES * 60_000);
  }

  get result() {
    return this.index.results[$("result").value];
  }

  // Show what the address asks for.
  async restore() {
    const asked = new URLSearchParams(location.hash.slice(1)), number = (name) => parseFloat(asked.get(name));
    $("result").value = Math.max(this.index.results.findIndex(({ key }) => key === asked.get("result")), 0);
    // A link can turn blinding on, but never off.
    $("blinded").checked ||= asked.has("blinded") || (this.index.blinded && !asked.size);
    if (!(await this.#loadCases(asked.get("model")))) return;
    const layer = this.about.layers.findIndex(({ column }) => column === asked.get("layer"));
    if (layer >= 0) $("layer").value = layer;
    const entry = this.list.all.find(({ id }) => id === asked.get("case") || hash(id) === number("blinded"));
    if (!entry && asked.has("case")) toast("The case in this link is not here.");
    const spot = { x: number("x"), y: number("y"), width: number("width"), slice: number("slice") };
    await this.#open(entry ?? this.list.all[0], entry && isFinite(spot.x + spot.y) ? spot : null);
  }

  // Write the state into the address. While a case opens, there is no state to write.
  remember(how = "replaceState") {
    if (!this.entry || (this.opening && how === "replaceState")) return;
    const { id } = this.entry, layer = this.about.layers[$("layer").value]?.column;
    const state = { result: this.result.key, model: this.model, ...($("blinded").checked ? { blinded: hash(id) } : { case: id }), layer };
    const given = Object.entries({ ...state, ...this.stage.spot }).filter(([, value]) => value || value === 0);
    history[how](null, "", `#${new URLSearchParams(given)}`);
  }

  async pick(entry) {
    document.body.classList.remove("listing");
    this.remember();
    this.remember("pushState");
    await this.#open(entry);
  }

  // After a change of result, model or blinding, stay at the same spot of the same case.
  async #reload() {
    const { id } = this.entry ?? {}, { spot } = this.stage;
    if (!(await this.#loadCases(this.result.models[$("model").value]?.name))) return;
    const entry = this.list.all.find((other) => other.id === id);
    await this.#open(entry ?? this.list.all[0], entry && spot);
  }

  async #loadCases(model) {
    const { models } = this.result, turn = ++this.turn, isFirst = !this.about;
    this.opening = true;
    document.body.classList.toggle("blind", $("blinded").checked);
    this.stage.draw();
    setOptions($("model"), models.map(({ title }) => title));
    $("model").value = Math.max(models.findIndex(({ name }) => name === model), 0);
    const folder = `data/${$("result").value}/${$("model").value}`;
    const about = folder === this.folder ? this.about : await load(`${folder}/cases.js`);
    if (turn !== this.turn) return false;
    if (!about) return showProblem(STOPPED), false;
    Object.assign(this, { about, folder, model: models[$("model").value].name });
    document.body.classList.toggle("ct", about.isCt);
    if (isFirst && about.isCt) $("cutoff").value = 0;
    $("synthetic").hidden = !about.synthetic;
    $("show-gallery").hidden = !about.layers.length;
    setOptions($("layer"), about.layers.map(({ title }) => title));
    this.list.set(about);
    return true;
  }

  async #open(entry, spot) {
    const turn = ++this.turn, { about, stage } = this, hasScan = entry.scan !== undefined;
    Object.assign(this, { entry, opening: true });
    delete document.body.dataset.shown;
    this.list.select(entry);
    const siblings = entry.patient ? about.cases.filter(({ patient }) => patient === entry.patient) : [];
    showCase(entry, about, siblings, (other) => this.pick(other));
    this.#showReview();
    $("note").value = this.review.get(this.result.key, entry.id).note ?? "";
    $("evidence").replaceChildren();
    showProblem();
    stage.clear();
    const [scan, scores] = hasScan ? await Promise.all([load(`scans/${entry.scan}/scan.js`), load(`${this.folder}/${entry.scan}.js`)]) : [];
    if (turn !== this.turn) return;
    const tiles = scores?.places && scan?.size && new Tiles(scores, scan, about.layers);
    showTools(scan, tiles);
    if (!hasScan) showProblem(`This ${about.nouns.sample} was excluded.`, entry.excluded);
    else if (!scan) showProblem(STOPPED);
    else if (scores?.outdated) showProblem("A run has changed these results. Start `bagflow view` again.");
    else if ($("blinded").checked) showProblem(scan.problem && `The file of this ${about.nouns.sample} cannot be shown.`);
    else showProblem(scan.problem, ...scan.concerns);
    if (scan?.size) await stage.open(entry.scan, scan, tiles, about, spot);
    if (turn !== this.turn) return;
    if (tiles && !$("blinded").checked) {
      $("evidence").replaceChildren(...tileGroups(tiles.evidence, about, () => entry.scan, () => [], (tile, button) => this.#showTile(tile, button)));
    }
    this.opening = false;
    this.remember();
    document.body.dataset.shown = entry.name;
  }

  #showTile(tile, button) {
    $("evidence").querySelector("[aria-current]")?.removeAttribute("aria-current");
    button?.setAttribute("aria-current", "true");
    if (this.about.layers[$("layer").value].column !== "attention") $("layer").value = tile.layer;
    this.stage.showTile(tile.row);
  }

  #showReview() {
    showVerdicts(this.about.verdicts, this.review.get(this.result.key, this.entry.id), (verdict) =>
      this.#record({ verdict, blinded: $("blinded").checked }));
  }

  #record(change) {
    const { verdict } = this.review.get(this.result.key, this.entry.id);
    this.review.set(this.result.key, this.entry, verdict ? change : { blinded: $("blinded").checked, ...change });
    this.#showReview();
    this.list.select(this.entry);
  }

  async #showGallery() {
    $("gallery-tiles").replaceChildren("Looking through every case…");
    $("gallery").showModal();
    const groups = await load(`${this.folder}/gallery.js`), entries = new Map(this.about.cases.map((entry) => [entry.scan, entry]));
    const caption = ({ scan }) => [entries.get(scan).name, entries.get(scan).outcome && `Outcome: ${entries.get(scan).outcome}`].filter(Boolean);
    $("gallery-tiles").replaceChildren(...(!groups ? [STOPPED] : tileGroups(groups, this.about, ({ scan }) => scan, caption, async (tile) => {
      $("gallery").close();
      await this.pick(entries.get(tile.scan));
      if (this.entry.scan === tile.scan && this.stage.tiles) this.#showTile(tile);
    })));
  }

  #listen() {
    $("result").onchange = $("model").onchange = () => this.#reload();
    $("blinded").onchange = () => {
      this.review.keep("blinded", $("blinded").checked);
      $("search").value = "";
      this.#reload();
    };
    $("problem").onclick = () => showProblem();
    $("previous").onclick = () => this.list.step(-1);
    $("next").onclick = () => this.list.step(1);
    $("note").oninput = () => this.#record({ note: $("note").value });
    $("save").onclick = () => this.review.save();
    $("load").onclick = () => $("file").click();
    $("file").onchange = async ({ target }) => {
      await this.review.load(target.files[0]);
      target.value = "";
      this.#reload();
    };
    $("show-list").onclick = () => (document.body.classList.toggle("listing"), this.list.select(this.entry));
    $("show-gallery").onclick = () => this.#showGallery();
    $("show-help").onclick = () => $("help").showModal();
    for (const button of document.querySelectorAll(".close")) button.onclick = () => button.closest("dialog").close();
    $("copy-link").onclick = async () => {
      this.remember();
      try {
        await navigator.clipboard.writeText(location.href);
        toast(this.index.exported ? "Copied." : "Copied. Anyone on this machine who has the link can see every case.");
      } catch {
        toast("Copy the address from the browser's bar. It returns to this spot.");
      }
    };
    // A menu that kept the focus would take the next key for itself.
    addEventListener("change", ({ target }) => target.matches("select") && target.matches(":hover") && target.blur());
    addEventListener("popstate", () => this.restore());
    addEventListener("keydown", (event) => this.#press(event));
  }

  #press(event) {
    const { key, target } = event, { stage } = this;
    if (key === "Escape") return target.blur();
    if (event.ctrlKey || event.metaKey || event.altKey || target.closest("textarea, [type=search], dialog")) return;
    if (key.startsWith("Arrow") && target.matches("select, [type=range]")) return;
    const choose = (id, value) => (($(id).value = value), $("tools").oninput());
    const tiles = [...$("evidence").querySelectorAll("button")];
    const action = {
      n: () => this.list.step(1),
      p: () => this.list.step(-1),
      h: () => $("hide").click(),
      o: () => choose("style", $("style").value === "outline" ? "fill" : "outline"),
      l: () => choose("layer", ($("layer").selectedIndex + 1) % $("layer").length),
      t: () => tiles[(tiles.findIndex((tile) => tile.hasAttribute("aria-current")) + 1) % tiles.length]?.click(),
      "+": () => stage.zoom(2),
      "=": () => stage.zoom(2),
      "-": () => stage.zoom(0.5),
      0: () => $("fit").click(),
      "/": () => (document.body.classList.add("listing"), $("search").focus()),
      "?": () => $("help").showModal(),
      arrowleft: () => stage.pan(-1, 0),
      arrowright: () => stage.pan(1, 0),
      arrowup: () => stage.pan(0, -1),
      arrowdown: () => stage.pan(0, 1),
    }[key.toLowerCase()] ?? (/^[1-9]$/.test(key) && (() => $("verdicts").children[key - 1]?.click()));
    if (action) event.preventDefault(), action();
  }
}

let app;
load("data/index.js").then((index) => (index ? (app = new App(index)).restore() : showProblem(STOPPED)));
