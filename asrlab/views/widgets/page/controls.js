// Sliders, menus and text boxes. While Python is busy, Jupyter keeps only their newest values.

const make = (tag, properties = {}, ...children) => {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
};

// JupyterLab would take these keys to move between cells.
const keepKeys = (event) =>
  /^(Arrow|Page|Home|End|Enter$| $)/.test(event.key) && !event.shiftKey && event.stopPropagation();

function makeControl(model, { kind, name }) {
  const type = { slider: "range", text: "text", switch: "checkbox" }[kind];
  const input = type ? make("input", { type, spellcheck: false }) : make("select");
  const element = make("label", { className: `asrlab-${kind}` }, make("span"), input, make("output"));
  let stops = [];
  input.dataset.control = name;
  input.onkeydown = keepKeys;
  input.oninput = () => {
    model.set(
      name,
      kind === "text" ? input.value : kind === "switch" ? input.checked : stops[input.value][0],
    );
    model.save_changes();
  };
  const show = () => {
    const value = model.get(name);
    const index = stops.findIndex(([stop]) => stop === value);
    if (kind === "switch") input.checked = value;
    else if (kind === "text") input.value !== value && (input.value = value);
    else if (index >= 0) input.value = index;
    if (kind === "slider" && index >= 0)
      input.ariaValueText = element.lastChild.textContent = stops[index][1];
  };
  const update = (control) => {
    if (kind === "menu" && JSON.stringify(stops) !== JSON.stringify(control.stops))
      input.replaceChildren(...control.stops.map(([, text], index) => new Option(text, index)));
    stops = control.stops;
    element.firstChild.textContent = control.label;
    Object.assign(input, { disabled: !control.enabled, max: stops.length - 1 });
    show();
  };
  model.on(`change:${name}`, show);
  return { element, update };
}
