// The zoomable picture with its layers. OpenSeadragon moves the view and draws a slide; the rest is drawn here.
"use strict";

const UP_CLOSE_PX = 110; // a tile this wide shows cells, which a fill would hide
const MAP_PX = 140;

class Stage {
  // `onchange` is called when the view has come to rest somewhere else.
  constructor(onchange, exportedMpp) {
    $("coarse").textContent = `This export has about ${exportedMpp} µm/px. Only a few places are sharper.`;
    const gestures = { clickToZoom: false, dblClickToZoom: true };
    this.viewer = OpenSeadragon({
      element: $("slide"),
      drawer: "canvas", // WebGL may not use pictures from disk
      showNavigationControl: false,
      keyboardNavEnabled: false,
      imageLoaderLimit: 6,
      immediateRender: true,
      animationTime: 0.35,
      zoomPerScroll: 1.4,
      minZoomImageRatio: 0.5,
      visibilityRatio: 0.3,
      gestureSettingsMouse: gestures,
      gestureSettingsTouch: gestures,
    });
    Object.assign(this, { onchange, exportedMpp, scores: new Raster($("scores")), chosen: new Raster($("chosen")), turn: 0 });
    this.viewer.addHandler("update-viewport", () => this.#moved());
    this.viewer.addHandler("viewport-change", () => this.#moved());
    this.viewer.addHandler("animation-finish", onchange);
    this.viewer.addHandler("tile-load-failed", ({ tiledImage }) => {
      const isCurrent = tiledImage === this.viewer.world.getItemAt(0);
      if (isCurrent) toast("Part of the slide could not be loaded, and is shown coarsely.");
    });
    this.viewer.addHandler("canvas-key", (event) => (event.preventDefaultAction = true));
    this.viewer.addHandler("canvas-scroll", (event) => {
      if (!this.scan?.slices || event.originalEvent.ctrlKey) return;
      event.preventDefaultAction = true;
      this.showSlice(this.wanted - Math.sign(event.scroll));
    });
    for (const type of ["pointermove", "pointerdown"]) {
      $("slide").addEventListener(type, (event) => this.#point(this.#inside($("stage"), event)), true);
      $("map").addEventListener(type, (event) => event.buttons && this.#goByMap(event));
    }
    $("slice").oninput = $("window").onchange = () => this.showSlice(+$("slice").value);
    $("tools").oninput = () => (this.draw(), onchange());
    $("zoom-in").onclick = () => this.zoom(2);
    $("zoom-out").onclick = () => this.zoom(0.5);
    $("fit").onclick = () => this.fit(this.scan?.home, 0.04);
  }

  clear() {
    this.turn++;
    this.viewer.close();
    this.scan = this.tiles = this.picture = this.marked = this.pointer = this.slice = null;
    $("slices").hidden = true;
    this.draw();
  }

  // Show a scan, at `spot` if one is given. `about` describes the model.
  async open(number, scan, tiles, about, spot) {
    this.clear();
    const turn = this.turn, [width, height] = scan.size.map(Math.ceil), stored = scan.stored && new Set(scan.stored);
    const folder = `scans/${number}`, overview = scan.overview && loadImage(`${folder}/overview.jpg`);
    const tileSource = {
      width, height, tileSize: scan.pyramid?.tile ?? Math.max(width, height), tileOverlap: 0,
      getTileUrl: (level, column, row) => `${folder}/images/${level}_${column}_${row}.jpg`,
      tileExists: (level, column, row) => !!scan.pyramid && (stored?.has(`${level}_${column}_${row}`) ?? true),
    };
    this.viewer.viewport.maxZoomPixelRatio = scan.slices ? 12 : 3;
    await new Promise((done) => this.viewer.addTiledImage({ tileSource, success: done, error: done }));
    if (turn !== this.turn) return;
    const paths = Object.entries(scan.outlines).map(([name, rings]) => [name, pathOf(rings)]);
    Object.assign(this, { scan, tiles, about, folder, paths, width });
    if (scan.slices) {
      setOptions($("window"), scan.windows.map(capital));
      $("slice").max = scan.slices.length - 1;
      $("slices").hidden = false;
    }
    this.viewer.viewport.resize(new OpenSeadragon.Point($("slide").clientWidth, $("slide").clientHeight));
    if (spot?.width > 0) this.fit([spot.x - spot.width / 2, spot.y, spot.x + spot.width / 2, spot.y], 0, true);
    else this.fit(scan.home, 0.04, true);
    if (scan.slices) return this.showSlice(spot?.slice >= 0 ? spot.slice : this.#firstSlice());
    const picture = await overview;
    if (turn === this.turn) (this.picture = picture), this.draw();
  }

  // The view: its top-left corner in the image's pixels, and screen pixels to one of those.
  get view() {
    const bounds = this.viewer.viewport.getBounds(true), { width, slice } = this;
    return { x: bounds.x * width, y: bounds.y * width, scale: $("stage").clientWidth / (bounds.width * width), slice };
  }

  get spot() {
    if (!this.scan) return {};
    const bounds = this.viewer.viewport.getBounds(), centre = bounds.getCenter();
    const [x, y, width] = [centre.x, centre.y, bounds.width].map((value) => Math.round(value * this.width));
    return { x, y, width, ...(this.scan.slices && { slice: this.wanted }) };
  }

  fit(box, margin, immediately = false) {
    if (!this.scan) return;
    const [left, top, right, bottom] = box.map((value) => value / this.width), room = margin * Math.max(right - left, bottom - top);
    const rectangle = new OpenSeadragon.Rect(left - room, top - room, right - left + 2 * room, Math.max(bottom - top, 1e-9) + 2 * room);
    this.viewer.viewport.fitBounds(rectangle, immediately);
  }

  zoom(factor) {
    this.viewer.viewport.zoomBy(factor).applyConstraints();
  }

  pan(across, down) {
    if (down && this.scan?.slices) return this.showSlice(this.wanted + down);
    const step = this.viewer.viewport.getBounds().width / 6;
    this.viewer.viewport.panBy(new OpenSeadragon.Point(across * step, down * step)).applyConstraints();
  }

  showTile(row) {
    const { x, y, z, side } = this.tiles;
    this.marked = row;
    if (z) this.showSlice(z[row]);
    else this.fit([x[row], y[row], x[row] + side, y[row] + side], 0.6);
    this.draw();
  }

  // A slice and its layers change together, once its picture is there. Those scrolled past are skipped.
  async showSlice(index) {
    this.wanted = $("slice").value = clamp(Math.round(index), 0, this.scan.slices.length - 1);
    const turn = this.turn, address = () => `${this.folder}/images/${$("window").value}_${this.wanted}.jpg`;
    if (this.loading === turn) return;
    this.loading = turn;
    for (let shown; shown !== address(); ) {
      const slice = this.wanted, picture = await loadImage((shown = address()));
      if (turn !== this.turn) return;
      Object.assign(this, { slice, picture });
      $("slice-name").value = `${slice + 1} of ${this.scan.slices.length} (${this.scan.slices[slice]})`;
      this.draw();
    }
    this.loading = null;
    this.onchange();
  }

  #firstSlice() {
    const top = !$("blinded").checked && this.tiles?.order(0).at(-1);
    return Number.isInteger(top) ? this.tiles.z[top] : this.scan.slices.length >> 1;
  }

  #moved() {
    if (this.scan && JSON.stringify([this.view, $("stage").clientHeight]) !== this.drawn) this.draw();
  }

  draw() {
    const { clientWidth: width, clientHeight: height } = $("stage"), { scan } = this, view = scan && this.view;
    this.drawn = JSON.stringify([view, height]);
    const isOn = (name) => $(name).checked && !$("hide").checked && !($("blinded").checked && $(name).closest(".unblinded"));
    const tiles = !$("hide").checked && !$("blinded").checked && this.tiles, layer = +$("layer").value;
    const isClose = scan && (!!scan.slices || (scan.side * view.scale > UP_CLOSE_PX && !!scan.pyramid));
    const outlined = $("style").value === "outline" || ($("style").value === "auto" && isClose);
    const isGrey = !!tiles && $("style").value === "grey", isBare = !this.about?.hasPixels;
    $("stage").classList.toggle("grey", isGrey);
    this.scores.draw(width, height, tiles && ((raster) =>
      outlined ? tiles.outline(raster, view, layer, +$("cutoff").value, isClose) : tiles.fill(raster, view, layer, isGrey || isBare)));
    $("scores").style.opacity = Math.min($("opacity").value * (outlined || isBare ? 1.7 : 1), 1);
    this.chosen.draw(width, height, tiles?.representative && isOn("representatives") && ((raster) =>
      tiles.outlineRepresentatives(raster, view, this.about.representativeColour)));

    const [picture, lines] = [$("picture"), $("lines")].map((canvas) => cleared(canvas, width, height, view));
    if (this.picture) picture.drawImage(this.picture, 0, 0, ...(scan.overview ?? scan.size));
    for (const [name, path] of scan ? this.paths : []) {
      if (isOn(name)) stroke(lines, path, getComputedStyle(document.querySelector(`i.${name}`)).color, view.scale);
    }
    if (tiles && this.marked !== null && !tiles.z) {
      const box = new Path2D(), gap = 7 / view.scale;
      box.rect(tiles.x[this.marked] - gap, tiles.y[this.marked] - gap, tiles.side + 2 * gap, tiles.side + 2 * gap);
      stroke(lines, box, "white", view.scale, 6);
      stroke(lines, box, "#1558b0", view.scale, 3);
    }
    if (scan?.slices && scan.mpp) drawSides(lines, width, height);
    drawScale(scan?.mpp && scan.mpp / view.scale);
    $("coarse").hidden = !(scan?.stored && scan.pyramid && scan.mpp / view.scale < this.exportedMpp / 1.5 && scan.mpp < this.exportedMpp / 1.5);
    const strongest = tiles?.z && tiles.order(layer).findLast((row) => tiles.z[row] === view.slice);
    $("slice-score").value = Number.isInteger(strongest) ? tiles.score(layer, strongest).toFixed(2) : "";
    drawLegend(tiles, layer, scan);
    this.#drawMap(view, width, height);
    this.#point(this.pointer);
  }

  #drawMap(view, width, height) {
    const [left, top, right, bottom] = this.scan?.home ?? [];
    const seesAll = !view || (width / view.scale > right - left && height / view.scale > bottom - top);
    if (($("map").hidden = seesAll || !this.picture)) return;
    const scale = (this.mapScale = MAP_PX / Math.max(right - left, bottom - top));
    const size = [right - left, bottom - top].map((length) => Math.ceil(length * scale));
    Object.assign($("map").style, { width: `${size[0]}px`, height: `${size[1]}px` });
    const map = cleared($("map"), ...size, { x: left, y: top, scale }), box = new Path2D();
    map.drawImage(this.picture, 0, 0, ...(this.scan.overview ?? this.scan.size));
    box.rect(view.x, view.y, width / view.scale, height / view.scale);
    stroke(map, box, "#1558b0", scale);
  }

  #goByMap(event) {
    const [x, y] = this.#inside($("map"), event).map((px, axis) => (this.scan.home[axis] + px / this.mapScale) / this.width);
    this.viewer.viewport.panTo(new OpenSeadragon.Point(x, y));
  }

  #inside(box, event) {
    const { left, top } = box.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  // Give the values under the pointer.
  #point(pointer) {
    this.pointer = pointer;
    if (!pointer || !this.scan) return void ($("pointer").textContent = "");
    const { view, tiles } = this, x = view.x + pointer[0] / view.scale, y = view.y + pointer[1] / view.scale;
    const row = tiles && !$("blinded").checked ? tiles.at(x, y, view.slice, +$("layer").value) : -1;
    const values = row < 0 ? [] : tiles.layers.map((layer, number) => `${layer.title}: ${tiles.score(number, row).toFixed(3)}`);
    if (tiles?.representative?.[row]) values.push("Representative");
    if (this.scan.unit === "level-0 pixels") values.push(`x ${thousands(x)}, y ${thousands(y)}`);
    $("pointer").textContent = values.join("  ·  ");
  }
}
