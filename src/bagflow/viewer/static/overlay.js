// One sample's scored tiles, painted straight into pixels: 100,000 canvas rectangles a frame would be too slow.
"use strict";

const SCORE_LEVELS = 65535;
const LINE_PX = 3;

class Tiles {
  // `data` is a file of scores, and `scan` gives the tiles' side and the image's size.
  constructor(data, scan, layers) {
    [this.x, this.y, this.z] = data.places.map((column) => unpack(column, Float32Array));
    this.scores = data.scores.map((column) => unpack(column, Uint16Array));
    this.representative = data.representative && unpack(data.representative, Uint8Array);
    Object.assign(this, { evidence: data.evidence, side: scan.side, size: scan.size, layers, orders: [] });
  }

  score(layer, row) {
    return this.scores[layer][row] / SCORE_LEVELS;
  }

  strength(layer, row) {
    return strengthOf(this.layers[layer], this.score(layer, row));
  }

  // The rows from the weakest to the strongest, so that the strongest of overlapping tiles shows.
  order(layer) {
    if (!this.orders[layer]) {
      const bins = Array.from({ length: 256 }, () => []);
      for (let row = 0; row < this.x.length; row++) bins[Math.round(255 * this.strength(layer, row))].push(row);
      this.orders[layer] = Uint32Array.from(bins.flat());
    }
    return this.orders[layer];
  }

  // The tile that shows at a point, or -1.
  at(x, y, slice, layer) {
    const covers = (row) => x >= this.x[row] && x < this.x[row] + this.side && y >= this.y[row] && y < this.y[row] + this.side;
    return this.order(layer).findLast((row) => covers(row) && (!this.z || this.z[row] === slice)) ?? -1;
  }

  // Unless `solid`, weak scores are nearly clear, so that they do not tint the tissue.
  fill(raster, view, layer, solid) {
    const palette = paletteOf(this.layers[layer], (strength) => (solid ? 1 : 0.15 + 0.85 * strength)), scores = this.scores[layer];
    this.#paint(raster, view, this.order(layer), 0, (row) => palette[scores[row] >> 8]);
  }

  // Outline the regions whose tiles reach `cutoff` or, with `singly`, each such tile.
  outline(raster, view, layer, cutoff, singly) {
    const palette = paletteOf(this.layers[layer], () => 1), scores = this.scores[layer], order = this.order(layer);
    const first = order.findIndex((row) => this.strength(layer, row) >= cutoff - 1e-4);
    if (first >= 0) this.#outline(raster, view, order.subarray(first), singly, (row) => palette[scores[row] >> 8]);
  }

  outlineRepresentatives(raster, view, colour) {
    this.chosen ??= Uint32Array.from(this.representative.keys()).filter((row) => this.representative[row]);
    const pixel = packed(...colour, 255);
    if (this.z) this.#paint(raster, view, this.chosen, -LINE_PX - 1, () => pixel, 2);
    else this.#outline(raster, view, this.chosen, false, () => pixel);
  }

  // A region's outline is what is left of its tiles, grown a little, once the tiles themselves are cleared.
  // Lines get a contrasting edge, or red would be lost on eosin.
  #outline(raster, view, rows, singly, colour) {
    const line = this.z ? LINE_PX : 2, edge = this.z ? packed(255, 255, 255, 255) : packed(0, 0, 0, 255);
    if (singly) {
      this.#paint(raster, view, rows, 0, () => edge, line + 1);
      return this.#paint(raster, view, rows, 0, colour, line);
    }
    this.#paint(raster, view, rows, line + 1, () => edge);
    this.#paint(raster, view, rows, line, colour);
    this.#paint(raster, view, rows, 0, () => 0);
  }

  #paint(raster, view, rows, grow, colour, frame = 0) {
    const { x, y, z, side } = this, { scale, slice } = view, [width, height] = this.size;
    for (let index = 0; index < rows.length; index++) {
      const row = rows[index];
      if (z && z[row] !== slice) continue;
      const left = Math.round((Math.max(x[row], 0) - view.x) * scale), top = Math.round((Math.max(y[row], 0) - view.y) * scale);
      const right = Math.max(Math.round((Math.min(x[row] + side, width) - view.x) * scale), left + 1) + grow;
      const bottom = Math.max(Math.round((Math.min(y[row] + side, height) - view.y) * scale), top + 1) + grow;
      if (right <= 0 || bottom <= 0 || left - grow >= raster.width || top - grow >= raster.height) continue;
      if (frame) raster.frame(left - grow, top - grow, right, bottom, colour(row), frame);
      else raster.fill(left - grow, top - grow, right, bottom, colour(row));
    }
  }
}

// A canvas whose pixels are set directly.
class Raster {
  constructor(canvas) {
    this.canvas = canvas;
  }

  // Clear the canvas, and let `paint` fill it. Without one, it is hidden.
  draw(width, height, paint) {
    this.canvas.hidden = !paint;
    if (!paint) return;
    if (width !== this.width || height !== this.height) {
      Object.assign(this.canvas, { width, height });
      Object.assign(this, { width, height, image: new ImageData(width, height) });
      this.pixels = new Uint32Array(this.image.data.buffer);
    }
    this.pixels.fill(0);
    paint(this);
    this.canvas.getContext("2d").putImageData(this.image, 0, 0);
  }

  fill(left, top, right, bottom, colour) {
    const { pixels, width } = this, from = Math.max(left, 0), length = Math.min(right, width) - from;
    const last = Math.min(bottom, this.height) * width;
    for (let start = Math.max(top, 0) * width + from; length > 0 && start < last; start += width) {
      if (length > 16) pixels.fill(colour, start, start + length);
      else for (let at = start; at < start + length; at++) pixels[at] = colour;
    }
  }

  frame(left, top, right, bottom, colour, line) {
    this.fill(left, top, right, top + line, colour);
    this.fill(left, bottom - line, right, bottom, colour);
    this.fill(left, top, left + line, bottom, colour);
    this.fill(right - line, top, right, bottom, colour);
  }
}

const packed = (red, green, blue, alpha) => ((alpha << 24) | (blue << 16) | (green << 8) | red) >>> 0;

function paletteOf(layer, opacity) {
  return Uint32Array.from({ length: 256 }, (_, level) =>
    packed(...layer.colours.slice(3 * level, 3 * level + 3), Math.round(255 * opacity(strengthOf(layer, level / 255)))),
  );
}
