"use strict";

for (const button of document.querySelectorAll("[data-sort]")) {
  button.addEventListener("click", () => {
    const heading = button.parentElement, body = heading.closest("table").tBodies[0];
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of heading.parentElement.children) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const order = (first, second) => {
      const [a, b] = [first, second].map((row) => row.cells[heading.cellIndex]);
      if (!heading.cellIndex) return sign * a.textContent.localeCompare(b.textContent, undefined, { numeric: true });
      const missing = (a.dataset.key === undefined) - (b.dataset.key === undefined);
      return missing || sign * (a.dataset.key - b.dataset.key);
    };
    body.append(...[...body.rows].sort(order));
  });
}

// Without a script, and on paper, a long table is whole.
for (const button of document.querySelectorAll(".unfold")) {
  const box = button.previousElementSibling;
  box.classList.add("folded");
  button.hidden = false;
  button.addEventListener("click", () => {
    box.classList.remove("folded");
    box.focus({ preventScroll: true });
    button.remove();
  });
}

// A typed amount, with either decimal mark; or the name of what is wrong with it.
function amountIn(text) {
  const typed = text.trim().replace(/^[−–]/, "-").replace(/(?<=\d)\s(?=\d{3}(?!\d))/g, "");
  const foreignMark = (1.5).toLocaleString(document.documentElement.lang).includes(",") ? "." : ",";
  if (!/^[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?$/i.test(typed)) return "not_an_amount";
  if (typed.includes(foreignMark) && /^[+-]?[1-9]\d{0,2}[.,]\d{3}$/.test(typed)) return "two_amounts";
  const amount = Number(typed.replace(",", "."));
  return Math.abs(amount) < 1e200 ? amount : "not_an_amount";
}

function explore({ sweep, shown, stake, byRow, problems, domain, size: [width, height] }) {
  const one = (selector) => document.querySelector(`#explorer ${selector}`);
  const slider = one("#threshold"), last = Number(slider.max);
  const written = (value, digits) => value.toLocaleString(document.documentElement.lang, digits);
  const across = (threshold) => width * Math.min(1, Math.max(0, ((threshold ?? Infinity) - domain[0]) / (domain[1] - domain[0])));
  const fields = [...document.querySelectorAll("#explorer [data-outcome]")], sign = stake === "gain" ? -1 : 1;
  let means; // the cost or the gain of a row at each threshold; null while an amount cannot be read

  // Points run from the highest threshold down, and the slider the other way.
  function move() {
    const at = last - Number(slider.value), mean = means?.[at], size = Math.abs(mean);
    const decimals = size >= 1e4 ? 0 : size >= 100 ? 1 : 3, digits = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
    for (const [name, texts] of Object.entries(shown)) one(`[data-figure=${name}]`).textContent = texts[at];
    one("[data-figure=cost]").textContent = means ? written(mean, size && size < 0.01 ? { maximumSignificantDigits: 3 } : digits) : "–";
    slider.setAttribute("aria-valuetext", shown.threshold[at]);
    slider.dataset.threshold = sweep.threshold[at] ?? "";
    for (const [chart, x, y] of [["roc", "fpr", "recall"], ["precision_recall", "recall", "precision"], ["gains", "flagged", "recall"]]) {
      const place = `translate(${width * sweep[x][at]},${height * (1 - (sweep[y][at] ?? 1))})`;
      one(`[data-chart=${chart}] .chosen_marks path`)?.setAttribute("transform", place);
    }
    for (const rule of document.querySelectorAll("#explorer .chosen_marks line")) {
      rule.setAttribute("transform", rule.getAttribute("transform").replace(/\([^,]*/, `(${across(sweep.threshold[at])}`));
    }
  }

  function drawMeans() {
    const low = Math.min(0, ...means), span = Math.max(0, ...means) - low || 1;
    const step = 10 ** Math.floor(Math.log10(span / 4)), unit = step * [1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10].find((k) => 4 * k * step >= span * 0.999999);
    const up = (mean) => height * (1 - (mean - low) / (4 * unit));
    const steps = means.map((mean, at) => `H${across(sweep.threshold[at])}V${up(mean)}`);
    one("[data-chart=cost] .curve_marks path")?.setAttribute("d", `M${width},${up(means[0])}${steps.join("")}`);
    const axes = document.querySelectorAll("[data-chart=cost] .role-axis-label");
    [...axes[axes.length - 1].children].forEach((label, k) => {
      label.textContent = written(low + k * unit, { maximumSignificantDigits: 3 });
    });
  }

  function price() {
    const stated = Object.fromEntries(fields.map((field) => [field.dataset.outcome, amountIn(field.value)]));
    for (const field of fields) field.setAttribute("aria-invalid", typeof stated[field.dataset.outcome] === "string");
    const rows = sweep.tp[0] + sweep.fp[0] + sweep.fn[0] + sweep.tn[0];
    const part = (outcome, at) => stated[outcome] * (byRow[outcome]?.[at] ?? sweep[outcome][at] / rows);
    const isIdle = sign * part("fp", last) <= sign * part("tn", 0) && sign * part("fn", 0) <= sign * part("tp", last);
    const problem = Object.values(stated).find((amount) => typeof amount === "string") ?? (isIdle ? "nothing_at_stake" : null);
    means = problem ? null : sweep.tp.map((_, at) => Object.keys(stated).reduce((sum, outcome) => sum + part(outcome, at), 0));
    one("#problem").textContent = problems[problem] ?? "";
    one("#cheapest").disabled = !means;
    one("[data-chart=cost]").classList.toggle("void", !means);
    if (means) drawMeans();
    move();
  }

  slider.addEventListener("input", move);
  for (const field of fields) field.addEventListener("input", price);
  one("#cheapest").addEventListener("click", () => {
    slider.value = last - means.indexOf(sign > 0 ? Math.min(...means) : Math.max(...means));
    move();
  });
  one("form").addEventListener("reset", () => setTimeout(price));
  one("form").addEventListener("submit", (event) => event.preventDefault());
  // After Back, a browser may refill the fields, and sends no event for it.
  addEventListener("pageshow", () => setTimeout(price));
  price();
}

const stored = document.getElementById("sweep");
if (stored) explore(JSON.parse(stored.textContent));
