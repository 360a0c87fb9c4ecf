// Lays a scene out. Elements are kept from one scene to the next, so nothing flickers or loses the focus.

const RAMP = Uint8Array.from({ length: 256 }, (_, level) => level);
const STEPS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

function makeProse(value) {
  const element = make("div");
  let shown;
  const paint = ({ html, style, timed }) => {
    const now = timed.length ? (timed.findLast(([time]) => time <= value("time"))?.[1] ?? "") : html;
    element.className = `asrlab-${style} tex2jax_ignore mathjax_ignore`;
    if (now !== shown) element.innerHTML = shown = now; // escaped in Python
  };
  return { element, paint, isPanel: false };
}

function makePanel(model, value, sound) {
  const canvas = make("canvas", { role: "img", tabIndex: 0 });
  const [title, legend, readout] = [make("b"), make("span", { className: "asrlab-legend" }), make("output")];
  const element = make("figure", {}, make("figcaption", {}, title, legend), canvas, readout);
  let [panel, scene, frame, pointer, explained] = [];

  const explain = () => {
    const named = new Map(panel.marks.filter((mark) => mark.legend).map((mark) => [mark.legend, mark]));
    const image = panel.marks.find((mark) => mark.key && isShown(mark, value));
    if (explained?.[0] === panel && explained[1] === image) return;
    explained = [panel, image];
    const symbols = { line: "━", dashes: "╌", dots: "●", rings: "○", crosses: "✕" };
    const entries = [...named].map(([text, { style, colour }]) =>
      make(
        "span",
        {},
        make("span", { textContent: symbols[style] ?? "■", style: `color: ${colour}` }),
        ` ${text}`,
      ),
    );
    if (image) {
      const { low, high, power, palette } = scene.rasters[image.raster];
      const bar = toCanvas(RAMP, [1, 256], scene.palettes[palette]);
      entries.push(
        make(
          "span",
          {},
          `${image.key} ${figures(low)} `,
          bar,
          ` ${figures(high)}${power === 1 ? "" : " (√)"}`,
        ),
      );
    }
    legend.replaceChildren(...entries);
  };
  const paint = (...latest) => {
    if (latest.length) [panel, scene] = latest;
    element.style.gridColumn = `span ${panel.span}`;
    canvas.style.height = `${panel.height}px`;
    canvas.ariaLabel = title.textContent = panel.title;
    frame = paintPanel(canvas, panel, scene, value, pointer);
    readout.textContent = pointer ? readOut(panel, scene, value, frame.data(...pointer)) : "";
    explain();
  };
  const choose = () => {
    const point = frame.data(...pointer);
    const box = panel.marks.findLast((mark) => (mark.sets || mark.plays) && within(mark, point));
    const picked =
      panel.picks && point[1] >= 0 ? { [panel.picks[0]]: Math.floor(point[1] * panel.picks[1]) } : {};
    Object.entries(box?.sets ?? picked).forEach(([name, chosen]) => model.set(name, chosen));
    model.save_changes();
    const moment = point[0] < 0 && panel.y.time ? point[1] : point[0];
    if (box?.plays) sound?.play(...box.plays);
    else if (panel.x.time && !panel.picks) sound?.play(moment - 0.15, moment + 0.45);
  };
  const point = (place) => ((pointer = place), paint());
  canvas.onpointermove = (event) => point([event.offsetX, event.offsetY]);
  canvas.onpointerleave = canvas.onblur = () => point(null);
  canvas.onclick = (event) => (point([event.offsetX, event.offsetY]), choose());
  canvas.onkeydown = (event) => {
    if (event.shiftKey || (!STEPS[event.key] && event.key !== "Enter")) return;
    (event.stopPropagation(), event.preventDefault());
    const from = pointer ?? [(frame.left + frame.right) / 2, (frame.top + frame.bottom) / 2];
    point(from.map((place, n) => place + 4 * (STEPS[event.key]?.[n] ?? 0)));
    if (event.key === "Enter") choose();
  };
  return { element, paint, isPanel: true };
}

function render({ model, el }) {
  const bar = make("div", { className: "asrlab-controls" });
  const body = make("div", { className: "asrlab-scene" });
  const message = make("p", { className: "asrlab-message tex2jax_ignore", role: "alert" });
  const follows = (item) => item.timed?.length || item.x?.time || item.marks?.some((mark) => mark.when.time);
  const sound = model.get("_audio") && makeSound(model, () => paint(follows));
  const [controls, parts] = [new Map(), []];
  el.classList.add("asrlab-view");
  el.append(bar, ...(sound ? [sound.element] : []), message, body);

  // Before playing starts and after it ends, a scene shows how things finish.
  const playhead = () => (sound && !sound.audio.ended ? sound.audio.currentTime : 0);
  const value = (name) =>
    name === "playhead" ? playhead() : name === "time" ? playhead() || 1e9 : model.get(name);

  function paint(wanted = () => true) {
    const scene = model.get("_scene");
    scene.items?.forEach((item, n) => wanted(item) && parts[n]?.paint(item, scene));
  }
  const painted = () => (paint(), el.dispatchEvent(new Event("asrlab-painted")));

  function layOut() {
    const scene = model.get("_scene");
    if (!scene.items) return;
    for (const control of scene.controls) {
      if (!controls.has(control.name)) {
        controls.set(control.name, makeControl(model, control));
        bar.append(controls.get(control.name).element);
        const chooses = (item) => item.marks?.some((mark) => control.name in mark.when);
        model.on(`change:${control.name}`, () => model.get("_scene").items?.some(chooses) && painted());
      }
      controls.get(control.name).update(control);
    }
    parts.splice(scene.items.length).forEach((part) => part.element.remove());
    scene.items.forEach((item, n) => {
      if (parts[n]?.isPanel === "marks" in item) return;
      const part = "marks" in item ? makePanel(model, value, sound) : makeProse(value);
      parts[n] ? parts[n].element.replaceWith(part.element) : body.append(part.element);
      parts[n] = part;
    });
    painted();
  }

  const say = () => (message.textContent = model.get("message"));
  const [size, theme] = [
    new ResizeObserver(() => paint()),
    new MutationObserver(() => setTimeout(paint, 300)),
  ];
  model.on("change:_scene", layOut);
  model.on("change:message", say);
  (layOut(), say());
  size.observe(body);
  theme.observe(document.body, { attributeFilter: ["data-jp-theme-name", "data-vscode-theme-kind"] });
  return () => (size.disconnect(), theme.disconnect(), sound?.close());
}

export default { render };
