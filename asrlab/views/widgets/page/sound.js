// The player, uploads and the microphone.

const UPLOAD_PIECE = 2 ** 20;
const RECORDER = `registerProcessor("recorder", class extends AudioWorkletProcessor {
  process([channels]) { if (channels.length) this.port.postMessage(channels[0]); return true; }
});`;

// Sends samples every tenth of a second, and returns a function that stops.
async function record(model, maxSeconds, onStop) {
  // These three are made for calls, and remove parts of the speech.
  const audio = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
  const stream = await navigator.mediaDevices.getUserMedia({ audio });
  const context = new AudioContext();
  const script = URL.createObjectURL(new Blob([RECORDER], { type: "text/javascript" }));
  await context.audioWorklet.addModule(script).finally(() => URL.revokeObjectURL(script));
  const node = new AudioWorkletNode(context, "recorder", { channelCount: 1, channelCountMode: "explicit" });
  let [held, sent] = [[], 0];
  const send = (last) => {
    model.send({ rate: context.sampleRate, first: sent === 0, last }, undefined, [
      Float32Array.from(held).buffer,
    ]);
    [held, sent] = [[], sent + held.length];
  };
  const stop = () => {
    node.port.onmessage = null;
    stream.getTracks().forEach((track) => track.stop());
    context.close();
    send(true);
    onStop();
  };
  node.port.onmessage = ({ data }) => {
    held.push(...data);
    if (sent >= maxSeconds * context.sampleRate) stop();
    else if (held.length >= context.sampleRate / 10) send(false);
  };
  context.createMediaStreamSource(stream).connect(node).connect(context.destination); // it outputs silence
  return stop;
}

async function upload(model, file, say) {
  const { max_mb } = model.get("_audio");
  if (file.size > max_mb * 1e6) return say(`${file.name}: past the limit of ${max_mb} MB`);
  say(`Reading ${file.name}…`);
  const content = await file.arrayBuffer();
  for (let start = 0; start <= file.size; start += UPLOAD_PIECE) {
    const piece = { name: file.name, first: start === 0, last: start + UPLOAD_PIECE > file.size };
    model.send(piece, undefined, [content.slice(start, start + UPLOAD_PIECE)]);
  }
}

// `onTime` is called whenever the playhead moves.
function makeSound(model, onTime) {
  const audio = make("audio", { controls: true, onkeydown: keepKeys });
  const picker = make("input", { type: "file", hidden: true });
  const button = (textContent) => make("button", { textContent, onkeydown: keepKeys });
  const [open, microphone, name] = [
    button("Open audio…"),
    button("Record"),
    make("span", { className: "tex2jax_ignore" }),
  ];
  const say = (text) => (model.set("message", text), model.save_changes());
  let [until, stop, ticking] = [Infinity, null, 0];

  const tick = () => {
    cancelAnimationFrame(ticking);
    if (audio.currentTime >= until) audio.pause();
    if (audio.paused) until = Infinity;
    else ticking = requestAnimationFrame(tick);
    onTime();
  };
  audio.onplay = audio.onseeked = audio.onended = audio.onemptied = tick;
  const load = () => {
    if (!model.get("_audio").wav) return;
    URL.revokeObjectURL(audio.src);
    audio.src = URL.createObjectURL(new Blob([model.get("_audio").wav], { type: "audio/wav" }));
    name.textContent = model.get("_audio").name;
  };
  model.on("change:_audio", load);
  load();

  open.onclick = () => picker.click();
  picker.onchange = () =>
    picker.files[0] && upload(model, picker.files[0], say).finally(() => (picker.value = ""));
  microphone.onclick = async () => {
    if (stop) return stop();
    audio.pause();
    microphone.disabled = true;
    try {
      stop = await record(
        model,
        model.get("_audio").max_seconds,
        () => ((stop = null), (microphone.textContent = "Record")),
      );
      microphone.textContent = "■ Stop";
    } catch (error) {
      say(
        navigator.mediaDevices
          ? `The microphone did not open: ${error.message}`
          : "A microphone needs localhost or HTTPS",
      );
    }
    microphone.disabled = false;
  };
  const sources = model.get("_audio").max_mb ? [open, microphone, picker] : []; // where the clip can be replaced
  return {
    audio,
    element: make("div", { className: "asrlab-sound" }, audio, ...sources, name),
    play(start, end) {
      [audio.currentTime, until] = [Math.max(0, start), end];
      audio.play().catch(() => {}); // a second click interrupts the first
    },
    close: () => (stop?.(), audio.pause(), cancelAnimationFrame(ticking), URL.revokeObjectURL(audio.src)),
  };
}
