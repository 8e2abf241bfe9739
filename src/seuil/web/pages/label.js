// The labelling page. The server holds every answer; users' text reaches the page only as text nodes.

const $ = (id) => document.getElementById(id);
const KEYED = 9; // classes that have a digit
const HISTORY_STEP = 8;
const asked = new URLSearchParams(location.search).get("lang") ?? "";

let words = {};
let page = null; // as the server last gave it
let item = null; // on the screen: the page's, or one of the history
let ticked = new Set(); // in multilabel
let choices = [];
let active = -1; // the choice that Enter takes
let busy = false;
let unsent = null; // a request that got no reply: sent again, it keeps its token, and so counts once
let historyCount = HISTORY_STEP;

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function tell(id, written) {
  const text = written?.replace(/ ([:;%])/g, "\u00a0$1"); // French sets these apart, and no line may start with one
  if ($(id).textContent !== (text ?? "")) $(id).textContent = text ?? "";
  $(id).hidden = !text;
}

async function call(path, query = {}, body = null) {
  const options = body && { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`/api/${path}?${new URLSearchParams({ lang: asked, ...query })}`, options ?? {});
  return response.json();
}

// Runs one exchange at a time, and says whether it went through. The page stays where it is if it did not.
async function exchange(work, alert = "refusal") {
  if (busy) return false;
  busy = true;
  document.body.ariaBusy = "true";
  try {
    const refusal = await work();
    tell(alert, refusal);
    return !refusal;
  } catch {
    tell(alert, words.unreachable);
    return false;
  } finally {
    busy = false;
    document.body.ariaBusy = "false";
  }
}

function send(request, { alert, keepItem = false } = {}) {
  return exchange(async () => {
    const content = JSON.stringify(request);
    if (unsent?.content !== content) unsent = { content, token: crypto.randomUUID() };
    const reply = await call("do", {}, { ...request, token: unsent.token });
    unsent = null;
    show(reply.refused ? await call("page") : reply, keepItem);
    return reply.refused?.message;
  }, alert);
}

function load(keepItem = false) {
  return exchange(async () => show(await call("page"), keepItem));
}

async function answer(labels) {
  if (!item) return;
  const group = [...$("group-items").querySelectorAll(":checked")].map((box) => box.value);
  const title = item.title;
  if (await send({ do: "answer", key: item.key, labels, seen: item.seen, group })) {
    const said = labels === null ? words.skipped : labels.join(", ") || words.no_label;
    $("saved").textContent = `✓ ${title} → ${said}${group.length && labels ? ` (+${group.length})` : ""}`;
  }
}

async function undo() {
  if (page.undo !== null && (await send({ do: "undo", number: page.undo }))) $("saved").textContent = words.undone;
}

async function choose(choice) {
  if (!choice || busy) return;
  let name = choice.name;
  if (choice.isNew) {
    if (!(await send({ do: "add", name }, { keepItem: true }))) return;
    name = page.classes.at(-1).name;
  }
  if (!page.multilabel) return answer([name]);
  if (!ticked.delete(name)) ticked.add(name);
  $("search").value = "";
  showChoices();
  $("item").focus({ preventScroll: true });
}

function show(fresh, keepItem) {
  page = fresh;
  if (keepItem && item) {
    ticked = new Set(page.classes.map((own) => own.name).filter((name) => ticked.has(name)));
    showChoices();
  } else {
    showItem(page.item);
  }
  $("undo").disabled = page.undo === null;
  for (const id of ["renamed", "merged", "into"]) {
    $(id).replaceChildren(...page.classes.map((own) => new Option(`${own.name} (${own.count})`, own.name)));
  }
  showFigures(page);
  showHistory();
}

function showItem(shown) {
  item = shown;
  const isCorrection = Boolean(item) && item.key !== page.item?.key;
  $("question").hidden = $("skip").hidden = !item;
  $("done").hidden = Boolean(item);
  $("confirm").hidden = !(item && page.multilabel);
  $("cancel").hidden = !isCorrection;
  if (!item) return $("finish").focus();
  Object.assign($("item").dataset, { key: item.key, drawn: item.drawn });
  $("title").textContent = item.title;
  $("why").textContent = item.why.message;
  Object.assign($("original"), { hidden: !item.original, href: `/original/${item.key}` });
  const text = (field) => field.value + (field.cut ? ` ${words.cut}` : "");
  const pairs = item.fields.flatMap((own) => [element("dt", { dir: "auto" }, own.name), element("dd", {}, element("bdi", {}, text(own)))]);
  const isOneText = item.fields.length === 1;
  $("fields").replaceChildren(isOneText ? element("p", { className: "text", dir: "auto" }, text(item.fields[0])) : element("dl", {}, ...pairs));
  $("fields").scrollTop = 0;
  $("group").hidden = !item.group.length;
  $("group-items").replaceChildren(
    ...item.group.map((own) => element("label", {}, element("input", { type: "checkbox", checked: true, value: own.key }), element("bdi", {}, own.text))),
  );
  ticked = new Set(item.labels ?? []);
  $("search").value = "";
  showChoices();
  if (!document.querySelector("dialog[open]")) $("item").focus({ preventScroll: true });
  if ($("item").getBoundingClientRect().top < 0) scrollTo(0, 0);
}

const folded = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase().replace(/[\s_-]+/g, " ").trim();

// A few classes keep their places, and so their digits. Among many, the likeliest or the best matches come first.
function matchingChoices(typed) {
  const search = folded(typed);
  if (!search) {
    const first = [...item.suggested, ...ticked];
    const place = (own) => (first.includes(own.name) ? first.indexOf(own.name) : first.length);
    return page.classes.length <= KEYED ? page.classes : page.classes.toSorted((one, other) => place(one) - place(other));
  }
  const hasAll = (text) => search.split(" ").every((word) => folded(text).includes(word));
  const rank = (own) => [folded(own.name) === search, folded(own.name).startsWith(search), hasAll(own.name), hasAll(`${own.name} ${own.about}`)].indexOf(true);
  const found = page.classes.filter((own) => rank(own) >= 0).toSorted((one, other) => rank(one) - rank(other));
  return found.some((own) => rank(own) === 0) ? found : [...found, { name: typed.trim(), isNew: true }];
}

function showChoices() {
  const isSearch = Boolean(folded($("search").value));
  choices = matchingChoices($("search").value);
  // A slip of the fingers must not make a class, so Enter alone takes a new one only while there are hardly any.
  const canTakeFirst = !choices[0]?.isNew || page.classes.length < 2;
  const suggestion = page.multilabel ? -1 : choices.findIndex((own) => own.name === item.suggested[0]);
  active = isSearch ? (canTakeFirst ? 0 : -1) : suggestion;
  $("choices").replaceChildren(
    ...choices.map((own, position) => {
      const isSuggested = item.suggested.includes(own.name);
      const button = element(
        "button",
        { className: isSuggested ? "suggested" : "", title: own.about ?? "", tabIndex: position < KEYED ? 0 : -1, onclick: () => choose(own) },
        ...(position < KEYED && !isSearch ? [element("kbd", {}, position + 1)] : []),
        element("bdi", { className: "name" }, ...own.name.split(/(?<=[_/])/).flatMap((part) => [part, element("wbr")])),
        element("small", isSuggested ? { title: words.suggested, ariaLabel: words.suggested } : {}, own.isNew ? words.add_class + (active < 0 ? ` (↓ ${words.key_enter})` : "") : isSuggested ? "★" : ""),
      );
      if (page.multilabel || ticked.size) button.ariaPressed = ticked.has(own.name);
      return button;
    }),
  );
  if (!choices.length) $("choices").append(element("p", {}, words.no_class_yet));
  $("choices").scrollTop = 0;
  activate(active);
}

function activate(position) {
  active = position;
  [...$("choices").children].forEach((button, own) => button.classList.toggle("active", own === active));
}

function showFigures(figures) {
  $("progress").textContent = figures.progress.message;
  tell("problems", figures.problems.map((own) => own.message).join(" "));
  $("figures").hidden = !figures.measures;
  tell("accuracy", figures.accuracy?.message);
  tell("interval", figures.interval.message);
  tell("promise", figures.promise?.message);
  tell("notes", figures.notes.map((own) => own.message).join(" "));
  $("only-draws").checked = figures.only_draws;
  showCurve(figures.curve);
}

// Each point is a number of labels, then the accuracy and the ends of its interval.
function showCurve(points) {
  $("curve").toggleAttribute("hidden", points.length < 2);
  if (points.length < 2) return;
  const most = points.at(-1)[0];
  const [x, y] = [(labels) => 40 + (254 * labels) / most, (share) => 108 - 100 * share];
  const shape = (tag, attributes, text = "") => {
    const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    made.textContent = text;
    return made;
  };
  const line = (list, column) => list.map((point) => `${x(point[0])},${y(point[column])}`).join(" ");
  const percent = new Intl.NumberFormat(words.lang, { style: "percent" });
  $("curve").replaceChildren(
    ...[0, 0.5, 1].flatMap((share) => [
      shape("line", { x1: x(0), x2: x(most), y1: y(share), y2: y(share) }),
      shape("text", { x: 36, y: y(share) + 4, "text-anchor": "end" }, percent.format(share)),
    ]),
    shape("polygon", { points: `${line(points, 2)} ${line(points.toReversed(), 3)}` }),
    shape("polyline", { points: line(points, 1) }),
    shape("text", { x: x(0), y: 124 }, "0"),
    shape("text", { x: x(most), y: 124, "text-anchor": "end" }, `${most.toLocaleString(words.lang)} ${words.labels}`),
  );
}

async function showHistory() {
  const search = $("history-search").value;
  const found = await call("history", { search, count: historyCount }).catch(() => null);
  if (!found || search !== $("history-search").value) return;
  $("more").hidden = !found.more;
  $("history").replaceChildren(
    ...found.items.map((own) => {
      const labels = own.labels === null ? words.skipped : own.labels.join(", ") || words.no_label;
      const correct = () => exchange(async () => showItem(await call("item", { key: own.key })));
      return element("li", {}, element("button", { onclick: correct }, element("b", { dir: "auto" }, labels), element("span", { dir: "auto" }, own.text)));
    }),
  );
}

function onKey(event) {
  const target = event.target;
  if (!page || document.querySelector("dialog[open]") || target === $("history-search") || event.isComposing) return;
  const isTyping = target === $("search");
  const hasText = isTyping && target.value !== "";
  const run = (action) => {
    event.preventDefault();
    if (!event.repeat) action(); // a key that is held down must not label item after item
  };
  if (event.key === "z" && (event.ctrlKey || event.metaKey) && !hasText) return run(undo);
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "ArrowLeft" && !hasText) return run(undo);
  if (!item) return;
  if (event.key === "ArrowRight" && !hasText) return run(() => answer(null));
  if (event.key === "Escape") return run(() => showItem(hasText ? item : page.item));
  if (["ArrowDown", "ArrowUp"].includes(event.key) && target !== $("fields") && choices.length) {
    event.preventDefault();
    activate(event.key === "ArrowDown" ? (active + 1) % choices.length : Math.max(active, 0) ? active - 1 : choices.length - 1);
    if (!isTyping) $("item").focus({ preventScroll: true });
    return $("choices").children[active].scrollIntoView({ block: "nearest" });
  }
  if (event.key === "Enter" && !target.matches("button, a")) {
    return run(() => (page.multilabel && active < 0 && !hasText ? answer([...ticked]) : choose(choices[active])));
  }
  if (isTyping) return;
  // By its place on the keyboard, since a French one needs Shift for digits.
  const digit = /^Digit([1-9])$/.exec(event.code)?.[1] ?? /^[1-9]$/.exec(event.key)?.[0];
  if (event.key === "/") return run(() => $("search").focus());
  if (digit) return run(() => choose(choices[digit - 1]));
  if (/^\p{L}$/u.test(event.key)) $("search").focus();
}

function onSubmit(id, request) {
  $(id).onsubmit = async (event) => {
    event.preventDefault();
    const { name, to } = request();
    const isDone = await send(request(), { alert: "classes-refusal", keepItem: true });
    tell("classes-done", isDone ? `✓ ${name}${to ? ` → ${to}` : ""}` : "");
    if (isDone) $(id).reset();
  };
}

function finish() {
  return exchange(async () => {
    const ending = await call("ending");
    tell("caution", ending.caution?.message);
    $("ending-saved").textContent = ending.saved.message;
    $("command").replaceChildren(...ending.command.split(/(?<= )/).map((word) => element("span", {}, word)));
    $("ending-dialog").showModal();
  });
}

async function stop() {
  clearInterval(polling);
  await call("stop", {}, {}).catch(() => null);
  $("stopped").hidden = false;
  $("stop").hidden = $("ending-dialog").querySelector(".close").hidden = true;
}

words = await call("words");
document.documentElement.lang = words.lang;
for (const own of document.querySelectorAll("[data-word]")) own.textContent = words[own.dataset.word];
for (const own of document.querySelectorAll("[data-label]")) own.placeholder = own.ariaLabel = words[own.dataset.label];
$("other-language").href = `/?lang=${words.lang === "fr" ? "en" : "fr"}`;

addEventListener("keydown", onKey);
$("search").oninput = showChoices;
$("skip").onclick = () => answer(null);
$("undo").onclick = undo;
$("confirm").onclick = () => answer([...ticked]);
$("cancel").onclick = () => showItem(page.item);
$("only-draws").onchange = (event) => send({ do: "only_draws", wanted: event.target.checked }, { keepItem: true });
$("history-search").oninput = showHistory;
$("more").onclick = () => {
  historyCount *= 3;
  showHistory();
};
$("manage").onclick = () => $("classes-dialog").showModal();
$("finish").onclick = finish;
$("copy").onclick = () => navigator.clipboard.writeText($("command").textContent).then(() => ($("copy").textContent = words.copied));
$("stop").onclick = stop;
for (const dialog of document.querySelectorAll("dialog")) {
  dialog.querySelector(".close").onclick = () => dialog.close();
  dialog.onclose = () => item && $("item").focus({ preventScroll: true });
}
onSubmit("add-form", () => ({ do: "add", name: $("new-class").value }));
onSubmit("rename-form", () => ({ do: "rename", name: $("renamed").value, to: $("new-name").value }));
onSubmit("merge-form", () => ({ do: "rename", name: $("merged").value, to: $("into").value }));

// Only the figures change by themselves: an item must never change under a key that is on its way down.
const polling = setInterval(() => busy || document.hidden || call("figures").then(showFigures, () => null), 1500);
addEventListener("pageshow", (event) => event.persisted && load());
document.addEventListener("visibilitychange", async () => {
  const fresh = document.hidden ? null : await call("page").catch(() => null);
  if (fresh && !busy && fresh.undo !== page.undo) show(fresh);
});
await load();
