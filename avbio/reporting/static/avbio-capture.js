// <avbio-capture> guides a person through one recording, and streams it to an avbio server.
// docs/page.md describes its attributes, events and texts.
"use strict";
{
  const SERVER = new URL("..", document.currentScript.src);
  const CHUNK_MS = 200, MESSAGE_BYTES = 1 << 19, MOST_RECORDING_MS = 40000;
  const HINT_MS = 1500; // a hint stays this long, so that it can be read
  const SILENCE_MS = 45000; // from a server that should be answering
  const TYPES = ["video/webm;codecs=vp8,opus", "video/webm", "video/mp4"];

  const TEXTS = {
    label: "Check by camera",
    intro: "This takes a few seconds, and needs your camera and microphone. The recording is not kept.",
    asking: "Allow the camera and the microphone when your browser asks.",
    preview: "Put your face in the oval, in good light. Say something to test the microphone.",
    connecting: "Connecting…",
    ready: "Start the recording, then read this aloud. With a screen reader, use headphones.",
    ready_free: "Start the recording, then say a few sentences about anything.",
    recording: "Recording. Read this aloud.",
    recording_free: "Recording. Keep talking.",
    checking: "Checking…",
    camera: "Your camera's picture",
    microphone: "Microphone",
    progress: "Progress",
    button_camera: "Turn on the camera",
    button_continue: "Continue",
    button_record: "Start recording",
    button_finish: "I have finished",
    button_again: "Try again",

    hint_no_face: "Put your face in the oval.",
    hint_too_dark: "Too dark. Add more light.",
    hint_too_close: "Move back a little.",
    hint_too_far: "Move closer.",
    hint_mouth_covered: "Uncover your mouth.",
    hint_turned_away: "Look at the camera.",
    hint_not_upright: "Hold the camera upright.",
    hint_unclear_face: "Hold still, in good light.",
    hint_slow_camera: "More light would help.",
    hint_no_sound: "Is the microphone muted?",
    hint_speak_up: "Speak up.",
    hint_noisy: "It is noisy. Speak up.",

    passed_check: "Thank you. The check is complete.",
    passed_signup: "You are signed up.",
    passed_login: "It is you. Welcome.",
    not_confirmed: "We could not confirm that. Try again, facing the camera in good light.",
    locked: "There have been too many tries. Try again {when}.",
    wrong_phrase: "We did not hear what was shown. Read it clearly, in order.",
    no_face: "We could not see your face. Face the camera in good light.",
    face_hidden: "Your face was out of sight for part of the time. Keep it in the oval.",
    several_faces: "We saw more than one face. Try again on your own.",
    no_speech: "We heard no speech. Check your microphone.",
    too_short: "That was too short. Speak slowly, and to the end.",
    too_long: "That was too long. Say only what is shown.",
    weak_evidence: "That was not enough to tell. Speak slowly, and move your lips clearly.",
    too_dark: "It was too dark. Add more light.",
    slow_camera: "The camera was too slow. More light often helps.",
    too_close: "Part of your face was cut off. Move back a little.",
    too_far: "You were too far away. Move closer.",
    mouth_covered: "We could not see your lips. Uncover your mouth.",
    turned_away: "Your head was turned. Look at the camera.",
    not_upright: "The picture lay on its side. Hold the camera upright.",
    unclear_face: "Your face was unclear. Hold the camera upright, in good light.",
    unsteady: "The picture shook. Hold the camera still.",
    noisy: "It was too noisy. Find a quieter place.",
    broken_take: "The picture was interrupted. Stay in the oval until the end.",
    out_of_step: "The sound came too late or too early. Try without a wireless headset.",
    unreadable: "We could not read the recording. Try another browser.",
    past_limit: "The recording was too large. Try another camera.",
    interrupted: "The time ran out. Try again.",
    expired: "The time ran out. Try again.",
    busy: "We are busy. Try again in a moment.",
    error: "Something went wrong on our side. Try again.",
    connection_lost: "The connection was lost. Check your network, and try again.",
    camera_refused: "The camera or microphone is blocked. Allow both in your browser's settings for this site.",
    camera_missing: "No camera or microphone was found. Connect both, and try again.",
    camera_busy: "The camera or microphone is not available. Close other programs that use it.",
    unsupported: "This browser cannot record here. Use a recent one, on a secure (https) page.",
  };
  const CAMERA_FAULTS = {
    NotAllowedError: "camera_refused",
    SecurityError: "camera_refused",
    NotFoundError: "camera_missing",
    OverconstrainedError: "camera_missing",
  };

  const STYLE = new CSSStyleSheet();
  STYLE.replaceSync(`
    :host { display: block; max-width: 28rem; --accent: var(--avbio-accent, #1758c7) }
    :host([hidden]), [hidden] { display: none !important }
    section { display: grid; gap: .75rem }
    p { margin: 0 }
    #message { min-height: 3em; outline: none }
    :host([state=done]) #message { min-height: 0; padding: .9rem 1rem; border-radius: .6rem;
      border-inline-start: .35rem solid #b25e00; background: #fff4e2; color: #3d2400 }
    :host([outcome=passed]) #message { border-color: #16793c; background: #e5f6ea; color: #0b3a1c }
    #phrase { font-size: clamp(1.9rem, 9.5vw, 2.9rem); font-weight: 700; line-height: 1.15; min-height: 1.15em;
      text-align: center; font-variant-numeric: tabular-nums; overflow-wrap: anywhere }
    #phrase span { display: inline-block; margin-inline: .3em }
    #stage { position: relative; aspect-ratio: 4 / 3; overflow: hidden; border-radius: .75rem;
      background: #15171c }
    video { width: 100%; height: 100%; object-fit: cover; transform: scaleX(-1); display: block }
    #guide { position: absolute; inset: 9% 27%; border: 3px solid #fff; border-radius: 50%;
      box-shadow: 0 0 0 100vmax #0007 }
    :host([state=recording]) #guide { border-color: #4cd97b }
    #hint { position: absolute; inset: auto .75rem .75rem; text-align: center; font-weight: 600 }
    #hint:not(:empty) { padding: .45rem .75rem; border-radius: .5rem; background: #ffd766; color: #241a00 }
    #gauges { display: grid; grid-template-columns: auto 1fr; gap: .25rem .75rem; align-items: center }
    label { font-size: .9em }
    meter, progress { width: 100%; height: 1rem; accent-color: var(--accent) }
    button { font: inherit; font-weight: 600; min-height: 3rem; padding: 0 1.25rem; cursor: pointer;
      border: 2px solid transparent; border-radius: .6rem; background: var(--accent); color: #fff }
    button:focus-visible { outline: 3px solid var(--accent); outline-offset: 2px }
    button[aria-disabled=true] { opacity: .5; cursor: default }
  `);

  function make(tag, attributes, ...children) {
    const element = document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.append(...children);
    return element;
  }

  class AvbioCapture extends HTMLElement {
    static texts = TEXTS;
    #texts = {};
    #parts = {};
    #shown = ["intro", "button_camera", {}];
    #run = null; // everything that one attempt holds

    constructor() {
      super();
      const part = (id, tag, attributes = {}, ...children) =>
        (this.#parts[id] = make(tag, { id, part: id, ...attributes }, ...children));
      const root = this.attachShadow({ mode: "open" });
      root.adoptedStyleSheets = [STYLE];
      root.append(part("all", "section", {},
        make("div", { role: "status" }, part("message", "p", { tabindex: -1 })),
        part("phrase", "p", { translate: "no", dir: "ltr", "aria-live": "polite", "aria-atomic": true }),
        part("stage", "div", {},
          part("video", "video", { playsinline: "", role: "img" }),
          part("guide", "div"),
          part("hint", "p", { "aria-live": "polite" })),
        part("gauges", "div", {},
          part("microphone", "label", { for: "level" }), part("level", "meter"),
          part("progress", "label", { for: "bar" }), part("bar", "progress", { value: 0 })),
        part("button", "button", { type: "button", "aria-describedby": "phrase" })));
      this.#parts.video.muted = true;
      this.#parts.button.onclick = () => this.#next();
    }

    connectedCallback() {
      if (Object.hasOwn(this, "texts")) { // set before this script ran
        this.#texts = this.texts;
        delete this.texts;
      }
      this.reset();
    }

    disconnectedCallback() { this.#release(); }

    get texts() { return this.#texts; }

    set texts(texts) {
      this.#texts = texts;
      this.#write();
    }

    /** Stop whatever is under way, and show the first step. */
    reset() {
      this.#release();
      this.#show("idle", "intro", "button_camera");
    }

    /** Gives a token. Replace it to get one in another way. */
    async openAttempt() {
      const response = await fetch(this.getAttribute("attempt-url"), { method: "POST" });
      if (!response.ok) throw new Error(`status ${response.status}`);
      return (await response.json()).token;
    }

    #text(key) { return this.#texts[key] ?? TEXTS[key]; }

    #write() {
      const parts = this.#parts, [message, button, { wait }] = this.#shown;
      const text = this.#text(message) ?? this.#text("not_confirmed");
      parts.message.textContent = wait ? text.replace("{when}", this.#inWords(wait)) : text;
      parts.button.textContent = this.#text(button);
      parts.all.setAttribute("aria-label", this.#text("label"));
      parts.video.setAttribute("aria-label", this.#text("camera"));
      for (const name of ["microphone", "progress"]) parts[name].textContent = this.#text(name);
    }

    #inWords(seconds) {
      const [count, unit] = seconds <= 90 ? [seconds, "second"]
        : seconds <= 5400 ? [seconds / 60, "minute"] : [seconds / 3600, "hour"];
      const language = this.#texts.locked ? this.closest("[lang]")?.lang || undefined : "en";
      const inLanguage = (tag) => new Intl.RelativeTimeFormat(tag).format(Math.ceil(count), unit);
      try {
        return inLanguage(language);
      } catch { // the page's tag is malformed
        return inLanguage(undefined);
      }
    }

    #show(state, message, button, details = {}) {
      const parts = this.#parts, hadFocus = this.shadowRoot.activeElement !== null;
      this.setAttribute("state", state);
      if (state === "done") this.setAttribute("outcome", details.outcome);
      else this.removeAttribute("outcome");
      this.#shown = [message, button, details];
      this.#write();
      parts.phrase.hidden = parts.stage.hidden = parts.gauges.hidden = !this.#run?.stream;
      parts.progress.hidden = parts.bar.hidden = !["recording", "checking"].includes(state);
      if (!["ready", "recording"].includes(state)) parts.phrase.replaceChildren();
      parts.hint.textContent = "";
      // A disabled button would lose the keyboard's focus.
      parts.button.setAttribute("aria-disabled", ["asking", "connecting", "checking"].includes(state));
      parts.button.hidden = details.outcome === "passed";
      if (hadFocus && parts.button.hidden) parts.message.focus();
    }

    #next() {
      const state = this.getAttribute("state");
      if (state === "idle" || state === "done") this.#openCamera();
      else if (state === "preview") this.#connect();
      else if (state === "ready") this.#record();
      else if (state === "recording") this.#stopRecording();
    }

    async #openCamera() {
      if (!navigator.mediaDevices?.getUserMedia || !window.MediaRecorder) return this.#end("unsupported");
      const run = (this.#run = { timers: {}, sending: Promise.resolve(), hinted: 0 });
      this.#show("asking", "asking", "button_camera");
      try {
        run.stream = await navigator.mediaDevices.getUserMedia({
          video: { facingMode: "user", width: 640, height: 480, frameRate: 30 },
          // The browser's clean-up of the sound delays it, and takes detail away.
          audio: { echoCancellation: false, noiseSuppression: false, autoGainControl: false },
        });
      } catch (error) {
        if (run === this.#run) this.#end(CAMERA_FAULTS[error.name] ?? "camera_busy");
        return;
      }
      if (run !== this.#run) return run.stream.getTracks().forEach((track) => track.stop());
      for (const track of run.stream.getTracks()) track.onended = () => this.#end("camera_busy");
      this.#parts.video.srcObject = run.stream;
      this.#show("preview", "preview", "button_continue");
      this.#parts.video.play().catch(() => {}); // it rejects if the camera is closed first
      this.#meter(run);
    }

    #meter(run) {
      run.audio = new AudioContext();
      const analyser = run.audio.createAnalyser(), samples = new Float32Array(analyser.fftSize);
      run.audio.createMediaStreamSource(run.stream).connect(analyser);
      run.timers.meter = setInterval(() => {
        analyser.getFloatTimeDomainData(samples);
        const power = samples.reduce((sum, value) => sum + value * value, 1e-9) / samples.length;
        this.#parts.level.value = 1 + (10 * Math.log10(power) + 10) / 50; // from -60 to -10 dB
      }, 80);
    }

    async #connect() {
      const run = this.#run;
      this.#show("connecting", "connecting", "button_continue");
      this.#expectAnswer();
      let token;
      try {
        token = await this.openAttempt();
      } catch (error) {
        if (run === this.#run) this.#end(error instanceof TypeError ? "connection_lost" : "error");
        return;
      }
      if (run !== this.#run) return;
      const address = new URL("v1/stream", new URL(this.getAttribute("server") ?? SERVER, location));
      address.protocol = address.protocol.replace("http", "ws");
      run.socket = new WebSocket(address);
      run.socket.onopen = () => run.socket.send(JSON.stringify({ token }));
      run.socket.onmessage = (event) => this.#hear(JSON.parse(event.data));
      run.socket.onclose = () => this.#end("connection_lost");
    }

    #expectAnswer() {
      clearTimeout(this.#run.timers.answer);
      this.#run.timers.answer = setTimeout(() => this.#end("connection_lost"), SILENCE_MS);
    }

    #hear(message) {
      const run = this.#run;
      this.#expectAnswer();
      if (message.type === "ready") {
        clearTimeout(run.timers.answer);
        Object.assign(run, { kind: message.kind, suffix: message.phrase ? "" : "_free" });
        this.#show("ready", `ready${run.suffix}`, "button_record");
        const words = message.phrase?.split(" ") ?? [];
        const size = words.every((word) => word.length === 1) ? 4 : 1; // digits go in fours
        for (let first = 0; first < words.length; first += size) {
          this.#parts.phrase.append(make("span", {}, words.slice(first, first + size).join(" ")), " ");
        }
      } else if (message.type === "status" && this.getAttribute("state") === "recording") {
        this.#parts.bar.value = message.progress;
        const hint = this.#text(`hint_${message.hint}`) ?? "";
        if (hint !== this.#parts.hint.textContent && performance.now() - run.hinted > HINT_MS) {
          this.#parts.hint.textContent = hint;
          run.hinted = hint ? performance.now() : 0;
        }
      } else if (message.type === "checking") {
        this.#stopRecording();
      } else if (message.type === "done") {
        this.#end(message.outcome, message.retry_in);
      }
    }

    #record() {
      const run = this.#run, mimeType = TYPES.find((type) => MediaRecorder.isTypeSupported(type));
      if (!mimeType) return this.#end("unsupported");
      const send = (data) => { // in order, though reading a chunk takes time
        run.sending = run.sending.then(async () => {
          const ready = data instanceof Blob ? await data.arrayBuffer() : data;
          if (run.socket.readyState === WebSocket.OPEN) run.socket.send(ready);
        });
      };
      run.recorder = new MediaRecorder(run.stream, {
        mimeType,
        videoBitsPerSecond: 1500000,
        // An MP4's fragment ends only at a key frame.
        videoKeyFrameIntervalDuration: mimeType === "video/mp4" ? 500 : undefined,
      });
      run.recorder.ondataavailable = ({ data }) => {
        for (let at = 0; at < data.size; at += MESSAGE_BYTES) send(data.slice(at, at + MESSAGE_BYTES));
      };
      run.recorder.onstop = () => send("end");
      run.recorder.onerror = () => run === this.#run && this.#end("camera_busy");
      run.recorder.start(CHUNK_MS);
      run.timers.recording = setTimeout(() => this.#stopRecording(), MOST_RECORDING_MS);
      this.#expectAnswer();
      this.#parts.bar.value = 0;
      this.#show("recording", `recording${run.suffix}`, "button_finish");
    }

    #stopRecording() {
      if (this.#run.recorder?.state !== "recording") return;
      this.#run.recorder.stop();
      this.#parts.bar.value = 1;
      this.#show("checking", "checking", "button_finish");
    }

    #end(outcome, wait) {
      const message = outcome === "passed" ? `passed_${this.#run.kind}` : outcome;
      this.#release();
      this.#show("done", message, "button_again", { outcome, wait });
      this.dispatchEvent(new CustomEvent("avbio-done", { detail: { outcome }, bubbles: true, composed: true }));
    }

    #release() {
      const run = this.#run;
      this.#run = this.#parts.video.srcObject = null;
      if (!run) return;
      Object.values(run.timers).forEach(clearTimeout);
      if (run.socket) {
        run.socket.onmessage = run.socket.onclose = null;
        run.socket.close();
      }
      run.stream?.getTracks().forEach((track) => track.stop());
      run.audio?.close();
    }
  }

  customElements.define("avbio-capture", AvbioCapture);
}
