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

function explore({ sweep, shown, prices, domain, size: [width, height] }) {
  const one = (selector) => document.querySelector(`#explorer ${selector}`);
  const slider = one("#threshold"), last = Number(slider.max);
  const written = (value, digits) => value.toLocaleString(document.documentElement.lang, digits);
  const across = (threshold) => width * Math.min(1, Math.max(0, ((threshold ?? Infinity) - domain[0]) / (domain[1] - domain[0])));
  let costs;

  // Points run from the highest threshold down, and the slider the other way.
  function move() {
    const at = last - Number(slider.value), cost = costs[at], tiny = cost && Math.abs(cost) < 0.01;
    for (const [name, texts] of Object.entries(shown)) one(`[data-figure=${name}]`).textContent = texts[at];
    one("[data-figure=cost]").textContent = written(cost, tiny ? { maximumSignificantDigits: 3 } : { minimumFractionDigits: 3 });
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

  function price() {
    const stated = { ...prices, fp: one("#cost-fp").valueAsNumber || 0, fn: one("#cost-fn").valueAsNumber || 0 };
    const total = (amount) => Object.keys(stated).reduce((sum, outcome) => sum + amount(outcome), 0);
    costs = sweep.tp.map((_, at) => total((o) => stated[o] * sweep[o][at]) / total((o) => sweep[o][at]));
    const low = Math.min(0, ...costs), span = Math.max(0, ...costs) - low || 1;
    const step = 10 ** Math.floor(Math.log10(span / 4)), unit = step * [1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10].find((k) => 4 * k * step >= span * 0.999999);
    const steps = costs.map((cost, at) => `H${across(sweep.threshold[at])}V${height * (1 - (cost - low) / (4 * unit))}`);
    one("[data-chart=cost] .curve_marks path")?.setAttribute("d", `M${width},${height * (1 - (costs[0] - low) / (4 * unit))}${steps.join("")}`);
    const axes = document.querySelectorAll("[data-chart=cost] .role-axis-label");
    [...axes[axes.length - 1].children].forEach((label, k) => {
      label.textContent = written(low + k * unit, { maximumSignificantDigits: 3 });
    });
    move();
  }

  slider.addEventListener("input", move);
  for (const field of ["#cost-fp", "#cost-fn"]) one(field).addEventListener("input", price);
  one("#cheapest").addEventListener("click", () => {
    slider.value = last - costs.indexOf(Math.min(...costs));
    move();
  });
  one("form").addEventListener("reset", () => setTimeout(price));
  one("form").addEventListener("submit", (event) => event.preventDefault());
  price();
}

const stored = document.getElementById("sweep");
if (stored) explore(JSON.parse(stored.textContent));
