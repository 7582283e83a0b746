// The console's conveniences. Every page and form also works without them.
const REFRESH_MS = 2000;

async function fetchPage(url, options) {
  const response = await fetch(url, options);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  labelCells(page);
  return { status: response.status, page };
}

// Tables of results and decisions become cards on a phone, where each cell needs its heading.
function labelCells(root) {
  for (const table of root.querySelectorAll(".table:has(.result, .badge, .prose, input)")) {
    const headings = [...table.querySelectorAll("thead th")].map((heading) => heading.textContent);
    table.classList.add("labelled");
    for (const cell of table.querySelectorAll("tbody td")) cell.dataset.label = headings[cell.cellIndex];
  }
}

// No id or call stays on the screen of someone who has been signed out, here or elsewhere.
function watchSession(name) {
  async function check() {
    const answer = await fetch("/session").catch(() => null);
    if (!answer?.ok || (await answer.text()) === name) return;
    document.body.replaceChildren();
    document.title = "adaptms";
    location.reload();
  }
  setInterval(check, REFRESH_MS);
  document.addEventListener("visibilitychange", check);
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
  // Each copy of a form has a ticket of its own, which differs after its hyphen.
  const content = (part) => part.innerHTML.replace(/(name="ticket" value="\w+)-\w+/g, "$1");
  const inUse = (part) =>
    part.querySelector(":focus-visible") || (!getSelection().isCollapsed && getSelection().containsNode(part, true));

  async function refresh() {
    const { status: code, page } = await fetchPage(location.href);
    if (paused) return "Paused";
    let note = `Updated ${new Date().toISOString().slice(11, 19)}`;
    for (const part of document.querySelectorAll("[data-live]")) {
      const fresh = page.getElementById(part.id);
      if (!fresh) return code === 200 || code === 401 ? "Not current: reload the page" : "Not current: the hub reports a fault";
      if (content(fresh) === content(part)) continue;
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
  let changed = false;
  form.addEventListener("submit", async (event) => {
    if (event.defaultPrevented) return;
    event.preventDefault();
    const body = new FormData(form, event.submitter);
    changed = false;
    const answer = await fetchPage(form.action, { method: "POST", body }).catch(() => null);
    const fresh = answer?.page.getElementById("reading");
    // A reading of files that are no longer the chosen ones is not shown.
    if (changed && !body.has("store")) return release();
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
    if (!changed && reading.querySelector("[data-stored]")) form.querySelectorAll("[type=file]").forEach((input) => (input.value = ""));
    release();
    reading.focus();
  });
  // Only what has been seen as read can be stored.
  form.addEventListener("input", ({ target }) => {
    changed = true;
    const stale = target.type === "file" ? "[data-as-read], [data-for-these-files]" : "[data-as-read]";
    reading.querySelectorAll(stale).forEach((part) => part.remove());
  });
}

// A slow button says so. That a decision happens once is the hub's business: see deciding.py.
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
// A page that Back brings out of memory may be stale, or belong to a session that has ended.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

const tickAll = document.getElementById("tick-all");
if (tickAll) {
  tickAll.hidden = false;
  tickAll.onclick = () => document.querySelectorAll("[type=checkbox][form]:not([data-singly])").forEach((box) => (box.checked = true));
}
// What an edit would change is offered for saving only until the form is changed again.
for (const form of document.querySelectorAll("[data-outdates]")) {
  form.addEventListener("input", () => document.querySelector(`${form.dataset.outdates} form`)?.remove());
}
// Paper cannot be unfolded. A ledger's entries stay in their one line.
addEventListener("beforeprint", () => document.querySelectorAll("details.card:has(.table), .card > details:has(.features)").forEach((part) => (part.open = true)));
labelCells(document);
const who = document.querySelector("[data-who]")?.dataset.who;
if (who) watchSession(who);
if (document.querySelector("[data-live]")) keepLive();
if (document.getElementById("upload")) keepFiles(document.getElementById("upload"));
