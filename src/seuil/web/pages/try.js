// The page on which to try a row. Users' text reaches it only as text nodes.

const $ = (id) => document.getElementById(id);
const SHOWN_CLASSES = 8;
const words = await (await fetch(`/words${location.search}`)).json();
let model = null;

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// The reply; or null, with the refusal on the screen.
async function call(path, options = {}) {
  const headers = $("token").value ? { authorization: `Bearer ${$("token").value}` } : {};
  const reply = await fetch(path, { ...options, headers })
    .then((response) => response.json())
    .catch(() => ({ error: { message: words.unreachable } }));
  Object.assign($("refusal"), { hidden: !reply.error, textContent: reply.error?.message ?? "" });
  $("token-form").hidden = reply.error?.status !== 401;
  return reply.error ? null : reply;
}

async function open() {
  model = await call(`/model?lang=${words.lang}`);
  if (!model) return;
  $("progress").textContent = model.digest;
  $("row").hidden = false;
  $("upload").hidden = !model.documents;
  $("cells").replaceChildren(
    ...model.columns.map((column, position) => {
      const isText = column.role === "text";
      const field = element(isText ? "textarea" : "input", { value: isText ? "" : model.example[column.name], dir: "auto" });
      const list = element("datalist", { id: `values-${position}` }, ...(column.values ?? []).map((value) => new Option(value)));
      field.setAttribute("list", list.id);
      return element("label", { className: isText ? "wide" : "" }, element("span", { dir: "auto" }, column.name), field, list);
    }),
  );
}

async function decide() {
  const fields = [...$("cells").querySelectorAll("input, textarea")];
  const cells = model.columns.map((column, position) => [column.name, fields[position].value]);
  let body = JSON.stringify(Object.fromEntries(cells));
  if ($("file").files.length) {
    body = new FormData();
    for (const [name, value] of [...cells, ["file", $("file").files[0]]]) body.append(name, value);
  }
  const answer = await call(`/predict?explain=true&lang=${words.lang}`, { method: "POST", body });
  $("answer").hidden = !answer;
  if (!answer) return;
  $("decision").textContent = answer.status === "decided" ? [answer.decision].flat().join(", ") || "∅" : words[answer.status];
  $("reason").textContent = answer.reason ?? "";
  $("explanation").textContent = answer.explanation?.replaceAll("); ", ")\n") ?? "";
  const percent = new Intl.NumberFormat(words.lang, { style: "percent", minimumFractionDigits: 1 });
  const chances = Object.entries(answer).filter(([name, value]) => name.startsWith("p_") && value !== null);
  chances.sort((one, other) => other[1] - one[1]);
  $("probabilities").replaceChildren(
    ...chances.slice(0, SHOWN_CLASSES).flatMap(([name, value]) => [element("dt", { dir: "auto" }, name.slice(2)), element("dd", {}, percent.format(value))]),
  );
}

document.documentElement.lang = words.lang;
for (const own of document.querySelectorAll("[data-word]")) own.textContent = words[own.dataset.word];
for (const [id, action] of [["token-form", open], ["row", decide]]) {
  $(id).onsubmit = (event) => {
    event.preventDefault();
    action();
  };
}
await open();
