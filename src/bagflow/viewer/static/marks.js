// What is drawn around the scores: outlines, the scale bar, the legend, and a CT scan's sides and profile.
"use strict";

// Clear a canvas, and return its context in the image's coordinates.
function cleared(canvas, width, height, view) {
  const context = canvas.getContext("2d"), size = [width, height].map((px) => Math.round(px * devicePixelRatio));
  if (canvas.width !== size[0] || canvas.height !== size[1]) [canvas.width, canvas.height] = size;
  context.resetTransform();
  context.clearRect(0, 0, ...size);
  const scale = view?.scale * devicePixelRatio;
  if (view) context.setTransform(scale, 0, 0, scale, -view.x * scale, -view.y * scale);
  return context;
}

function pathOf(rings) {
  const path = new Path2D();
  for (const ring of rings) {
    path.moveTo(ring[0], ring[1]);
    for (let index = 2; index < ring.length; index += 2) path.lineTo(ring[index], ring[index + 1]);
  }
  return path;
}

function stroke(context, path, strokeStyle, scale, px = 2) {
  Object.assign(context, { strokeStyle, lineWidth: px / scale, lineJoin: "bevel" }).stroke(path);
}

function drawSides(context, width, height) {
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  Object.assign(context, { font: "bold 18px system-ui", fillStyle: "white", strokeStyle: "black", lineWidth: 3, textAlign: "center" });
  for (const [side, x] of [["R", 18], ["L", width - 18]]) {
    context.strokeText(side, x, height / 2);
    context.fillText(side, x, height / 2);
  }
}

function drawScale(micronsPerPx) {
  if (($("scale").hidden = !micronsPerPx)) return;
  const most = 160 * micronsPerPx, power = 10 ** Math.floor(Math.log10(most));
  const microns = power * [5, 2, 1].find((step) => step * power <= most), [text, bar] = $("scale").children;
  text.textContent = microns >= 1000 ? `${microns / 1000} mm` : `${microns} µm`;
  bar.style.width = `${microns / micronsPerPx}px`;
}

function drawLegend(tiles, number, scan) {
  $("profile").hidden = $("legend").hidden = !tiles;
  if (!tiles) return;
  const layer = tiles.layers[number], cutoff = +$("cutoff").value;
  const [low, high] = [0.5 - cutoff / 2, 0.5 + cutoff / 2].map((value) => value.toFixed(2));
  $("cutoff-text").value = layer.low === null ? `≥ ${cutoff.toFixed(2)}` : `≤ ${low}, ≥ ${high}`;
  if (drawLegend.of?.[0] === tiles && drawLegend.of[1] === number) return;
  drawLegend.of = [tiles, number];
  const [title, bar, ...ends] = $("legend").children;
  title.textContent = layer.title;
  ends[0].textContent = layer.low === null ? "0" : `0: ${layer.low}`;
  ends[1].textContent = `1: ${layer.high}`;
  paintStrip(bar, Array.from({ length: 256 }, (_, level) => colourOf(layer, level / 255)));
  if (!tiles.z) return;
  const colours = scan.slices.map(() => "#d9dee7");
  for (const row of tiles.order(number)) colours[tiles.z[row]] = colourOf(layer, tiles.score(number, row));
  paintStrip($("profile"), colours);
}

function paintStrip(canvas, colours) {
  canvas.width = colours.length;
  const context = canvas.getContext("2d");
  colours.forEach((fillStyle, x) => Object.assign(context, { fillStyle }).fillRect(x, 0, 1, 1));
}
