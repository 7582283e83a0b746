// The console's conveniences. Every page and form also works without them.
const REFRESH_MS = 2000;

async function fetchPage(url, options) {
  const response = await fetch(url, options);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  return { status: response.status, page };
}

// Keeps the parts marked data-live current. One that holds the focus or a selection is left alone.
function keepLive() {
  const status = document.getElementById("live-status") ?? {};
  const pause = document.getElementById("live-pause");
  let paused = false;
  if (pause) {
    pause.hidden = false;
    pause.onclick = () => {
      paused = !paused;
      pause.textContent = paused ? "Resume" : "Pause";
      if (paused) status.textContent = "Paused";
    };
  }
  const inUse = (part) =>
    part.querySelector(":focus-visible") || (!getSelection().isCollapsed && getSelection().containsNode(part, true));

  async function refresh() {
    const { status: code, page } = await fetchPage(location.href);
    if (paused) return "Paused";
    let note = `Updated ${new Date().toISOString().slice(11, 19)}`;
    for (const part of document.querySelectorAll("[data-live]")) {
      const fresh = page.getElementById(part.id);
      if (!fresh) return code === 200 || code === 401 ? "Not current: reload the page" : "Not current: the hub reports a fault";
      if (fresh.innerHTML === part.innerHTML) continue;
      if (inUse(part)) note += ", except where you are reading";
      else {
        const scrolled = part.querySelector(".table")?.scrollLeft;
        part.replaceChildren(...fresh.childNodes);
        if (scrolled) part.querySelector(".table")?.scrollTo(scrolled, 0);
      }
    }
    return note;
  }

  async function tick() {
    if (!paused && !document.hidden) {
      status.textContent = await refresh().catch(() => "Not current: the hub cannot be reached");
      status.className = status.textContent.startsWith("Not") ? "badge bad" : "muted";
    }
    setTimeout(tick, REFRESH_MS);
  }
  setTimeout(tick, REFRESH_MS);
}

// Sends the upload form without leaving the page, so that its files stay chosen for the next step.
function keepFiles(form) {
  const reading = document.getElementById("reading");
  form.addEventListener("submit", async (event) => {
    if (event.defaultPrevented) return;
    event.preventDefault();
    const body = new FormData(form, event.submitter);
    const answer = await fetchPage(form.action, { method: "POST", body }).catch(() => null);
    const fresh = answer?.page.getElementById("reading");
    if (fresh) reading.replaceChildren(...fresh.childNodes);
    else {
      const problem = Object.assign(document.createElement("p"), { className: "callout bad", role: "alert" });
      problem.textContent =
        answer?.page.querySelector("[role=alert]")?.textContent ??
        (answer
          ? "You are signed out. Reload the page to sign in."
          : "The files could not be sent. If one has changed since you chose it, choose it again.");
      reading.replaceChildren(problem);
    }
    if (fresh && body.has("store")) form.querySelectorAll("[type=file]").forEach((input) => (input.value = ""));
    release();
    reading.focus();
  });
  // Only what has been seen as read can be stored.
  form.addEventListener("input", ({ target }) => {
    const stale = target.type === "file" ? "[data-as-read], [data-for-these-files]" : "[data-as-read]";
    reading.querySelectorAll(stale).forEach((part) => part.remove());
  });
}

// A slow button says so, and its form is sent once.
let release = () => {};
function showBusy(event) {
  const { target: form, submitter: button } = event;
  if (form.ariaBusy) return event.preventDefault();
  if (!button?.dataset.busy) return;
  const text = button.textContent;
  [form.ariaBusy, button.textContent] = ["true", button.dataset.busy];
  release = () => ([form.ariaBusy, button.textContent] = [null, text]);
}
addEventListener("submit", showBusy, true);
addEventListener("pageshow", () => release());

const tickAll = document.getElementById("tick-all");
if (tickAll) {
  tickAll.hidden = false;
  tickAll.onclick = () => document.querySelectorAll("[type=checkbox][form]:not([data-singly])").forEach((box) => (box.checked = true));
}
if (document.querySelector("[data-live]")) keepLive();
if (document.getElementById("upload")) keepFiles(document.getElementById("upload"));
