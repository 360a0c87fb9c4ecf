// Paints one panel of a scene (scene.py) on a canvas.

const FONT = "13px system-ui, sans-serif";
const PLAYHEAD = "#D55E00";
const ROW_NAMES = 150; // pixels; longer names are squeezed
const bytes = (view) => new Uint8Array(view.buffer, view.byteOffset, view.byteLength);

function toCanvas(levels, [height, width], palette, canvas = document.createElement("canvas")) {
  const colours = new Uint32Array(bytes(palette).slice().buffer);
  const image = new ImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  for (let index = 0; index < pixels.length; index++) pixels[index] = colours[levels[index]];
  Object.assign(canvas, { width, height }).getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

const isShown = (mark, value) =>
  Object.entries(mark.when).every(([name, wanted]) =>
    name === "time"
      ? wanted[0] <= value(name) && value(name) < (wanted[1] ?? Infinity)
      : value(name) === wanted,
  );

// Where the plot lies inside its canvas, and the maps between data and pixels.
function frameOf(context, { x, y }, width, height) {
  const widest = (ticks, most = 110) =>
    Math.min(
      most,
      ticks.reduce((most, [, name]) => Math.max(most, context.measureText(name).width), 0),
    );
  const bare = !x.ticks.length && !y.ticks.length;
  const least = y.ticks.length || y.label || x.time ? 54 : 12;
  const left = bare ? 2 : Math.max(least, widest(y.ticks, ROW_NAMES) + (y.label ? 28 : 10));
  const right = width - (y.names.length ? widest(y.names) + 10 : bare ? 2 : 12);
  const top = x.names.length ? widest(x.names) + 10 : 7;
  const bottom = height - (x.label ? 38 : 22);
  return {
    bare,
    left,
    right,
    top,
    bottom,
    px: (value) => left + ((value - x.start) / (x.stop - x.start)) * (right - left),
    py: (value) => bottom + ((value - y.start) / (y.stop - y.start)) * (top - bottom),
    data: (across, down) => [
      x.start + ((across - left) / (right - left)) * (x.stop - x.start),
      y.start + ((down - bottom) / (top - bottom)) * (y.stop - y.start),
    ],
  };
}

function write(context, text, across, down, align, upright = false) {
  context.save();
  context.translate(across, down);
  if (upright) context.rotate(-Math.PI / 2);
  context.textAlign = align;
  context.fillText(text, 0, 0, { left: 110, right: ROW_NAMES }[align]);
  context.restore();
}

function paintAxes(context, { x, y }, { bare, left, right, top, bottom, px, py }, height) {
  const spaced = (ticks, place, room, paint) => {
    let last = -Infinity;
    const gaps = ticks.length > 1 ? Math.abs(place(ticks[1][0]) - place(ticks[0][0])) : 99;
    // Letters may shrink a little to fit, and after that some are left out.
    const size = ticks.every(([, name]) => name.length === 1) ? Math.max(8, Math.min(13, gaps + 1)) : 13;
    context.font = FONT.replace("13", size);
    for (const [value, name] of ticks) {
      if (Math.abs(place(value) - last) < Math.min(room(name), size < 13 ? size - 1.5 : 99)) continue;
      paint(name, (last = place(value)));
    }
    context.font = FONT;
  };
  if (!bare)
    (context.fillRect(left - 1, top, 1, bottom - top), context.fillRect(left - 1, bottom, right - left, 1));
  spaced(
    x.ticks,
    px,
    (name) => context.measureText(name).width + 3,
    (name, at) => (context.fillRect(at, bottom, 1, 4), write(context, name, at, bottom + 13, "center")),
  );
  spaced(
    y.ticks,
    py,
    () => 11,
    (name, at) => (context.fillRect(left - 4, at, 4, 1), write(context, name, left - 7, at, "right")),
  );
  spaced(
    x.names,
    px,
    () => 11,
    (name, at) => write(context, name, at, top - 5, "left", true),
  );
  spaced(
    y.names,
    py,
    () => 11,
    (name, at) => write(context, name, right + 5, at, "left"),
  );
  write(context, x.label, (left + right) / 2, height - 8, "center");
  write(context, y.label, 8, (top + bottom) / 2, "center", true);
}

const PAINTERS = {
  Image(context, { x, y, raster }, { px, py }, scene) {
    const source = scene.rasters[raster];
    source.canvas ??= toCanvas(bytes(source.levels), source.shape, scene.palettes[source.palette]);
    const [width, height] = [px(x[1]) - px(x[0]), py(y[1]) - py(y[0])];
    context.imageSmoothingEnabled = Math.abs(width) < source.shape[1] || Math.abs(height) < source.shape[0];
    context.transform(width, 0, 0, height, px(x[0]), py(y[0]));
    context.drawImage(source.canvas, 0, 0, 1, 1);
  },
  Box(context, { x, y, text, fill, sets }, { px, py }, scene, ink) {
    if (sets) return;
    const place = [px(x[0]), py(y[0]), px(x[1]) - px(x[0]), py(y[1]) - py(y[0])];
    Object.assign(context, { globalAlpha: fill || 1, lineWidth: 3 });
    fill ? context.fillRect(...place) : context.strokeRect(...place);
    Object.assign(context, { globalAlpha: 1, fillStyle: ink, textAlign: "center" });
    const room = Math.abs(place[2]) + 2;
    if (text && context.measureText(text).width < 1.6 * room)
      context.fillText(text, place[0] + place[2] / 2, place[1] + place[3] / 2, room);
  },
  Points(context, { x, y, style, size }, { px, py }) {
    const joined = style === "line" || style === "dashes";
    context.lineWidth = joined ? size : 1.8;
    context.setLineDash(style === "dashes" ? [6, 4] : []);
    context.beginPath();
    x.forEach((_, n) => {
      if (x[n] === null) return;
      const [across, down] = [px(x[n]), py(y[n])];
      if (joined) return n && x[n - 1] !== null ? context.lineTo(across, down) : context.moveTo(across, down);
      if (style !== "crosses")
        return (context.moveTo(across + size, down), context.arc(across, down, size, 0, 2 * Math.PI));
      for (const lean of [size, -size])
        (context.moveTo(across - size, down - lean), context.lineTo(across + size, down + lean));
    });
    style === "dots" ? context.fill() : context.stroke();
  },
};

// Returns the frame, for turning the pointer's place into data.
function paintPanel(canvas, panel, scene, value, pointer) {
  const [width, height, scale] = [canvas.clientWidth, panel.height, window.devicePixelRatio];
  const size = { width: Math.round(width * scale), height: Math.round(height * scale) };
  if (canvas.width !== size.width || canvas.height !== size.height) Object.assign(canvas, size);
  const context = canvas.getContext("2d");
  context.reset();
  const ink = getComputedStyle(canvas).color;
  context.scale(scale, scale);
  Object.assign(context, { font: FONT, textBaseline: "middle", fillStyle: ink });
  const frame = frameOf(context, panel, width, height);
  const { left, right, top, bottom, px, py } = frame;
  paintAxes(context, panel, frame, height);

  context.beginPath();
  context.rect(left, top - 2, right - left + 2, bottom - top + 2);
  context.clip();
  for (const mark of panel.marks.filter((mark) => isShown(mark, value))) {
    context.save();
    context.fillStyle = context.strokeStyle = mark.colour === "ink" ? ink : mark.colour;
    PAINTERS[mark.kind](context, mark, frame, scene, ink);
    context.restore();
  }
  const cross = (colour, across, down, thickness) => {
    context.fillStyle = colour;
    if (across !== null) context.fillRect(across - thickness / 2, top, thickness, bottom - top);
    if (down !== null) context.fillRect(left, down - thickness / 2, right - left, thickness);
  };
  const time = value("playhead");
  if (time) cross(PLAYHEAD, panel.x.time ? px(time) : null, panel.y.time ? py(time) : null, 2);
  if (pointer) cross("#9999", ...pointer, 1);
  return frame;
}

const within = (mark, point) =>
  ["x", "y"].every((axis, n) => (point[n] - mark[axis][0]) * (point[n] - mark[axis][1]) <= 0);
const figures = (number) => String(+number.toPrecision(3)).replace("-", "−");

// What lies under the pointer, in words.
function readOut(panel, scene, value, point) {
  const image = panel.marks.findLast((mark) => mark.key && isShown(mark, value) && within(mark, point));
  if (!image) return "";
  const { levels, shape, low, high, power } = scene.rasters[image.raster];
  const cell = (axis, n, cells) =>
    Math.min(
      cells - 1,
      Math.floor(((point[n] - image[axis][0]) / (image[axis][1] - image[axis][0])) * cells),
    );
  const level = bytes(levels)[cell("y", 1, shape[0]) * shape[1] + cell("x", 0, shape[1])];
  const place = ({ time, ticks }, at) =>
    time
      ? `${at.toFixed(2)} s`
      : ticks.reduce(
          (near, tick) => (Math.abs(tick[0] - at) < Math.abs(near[0] - at) ? tick : near),
          [Infinity, ""],
        )[1];
  return `${place(panel.y, point[1])} → ${place(panel.x, point[0])}: ${figures(low + (level / 255) ** (1 / power) * (high - low))}`;
}
