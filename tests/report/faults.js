// What a reader would find wrong with the page as it is laid out now. Tables may scroll sideways only if `mayScroll`.
(mayScroll) => {
  const faults = [], lines = [];
  const channels = (colour) => colour.match(/[\d.]+/g)?.map(Number) ?? [0, 0, 0, 0];
  const over = ([r, g, b, a = 1], under) => [r, g, b].map((value, k) => a * value + (1 - a) * under[k]);
  const behind = (element) => {
    if (!element) return [255, 255, 255];
    const sheet = element.tagName === "svg" && element.querySelector(":scope > rect");
    return over(channels(sheet ? getComputedStyle(sheet).fill : getComputedStyle(element).backgroundColor), behind(element.parentElement));
  };
  const light = (rgb) => rgb.map((v) => (v <= 10 ? v / 3294 : ((v / 255 + 0.055) / 1.055) ** 2.4)).reduce((sum, v, k) => sum + v * [0.2126, 0.7152, 0.0722][k], 0.05);
  const walker = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT), range = document.createRange();
  while (walker.nextNode()) {
    const node = walker.currentNode, element = node.parentElement, text = node.data.trim().slice(0, 40);
    const style = getComputedStyle(element), inChart = element.closest("svg");
    if (!text || !element.checkVisibility({ visibilityProperty: true, opacityProperty: true })) continue;
    const [a, b] = [light(channels(inChart ? style.fill : style.color).slice(0, 3)), light(behind(element))];
    if (Math.max(a, b) / Math.min(a, b) < 4.5) faults.push(`contrast: ${text}`);
    range.selectNodeContents(node);
    const scroller = element.closest(".scroll"), frame = (scroller ?? document.documentElement).getBoundingClientRect();
    for (const box of range.getClientRects()) {
      if (box.right > frame.right + 2 || box.left < frame.left - 2) {
        if (!(scroller && mayScroll)) faults.push(`clipped: ${text}`);
      } else if (!/rotate/.test(element.getAttribute("transform"))) lines.push({ box, text, node });
    }
    for (const word of inChart ? [] : node.data.matchAll(/\p{Script=Latin}{3,}/gu)) {
      range.setStart(node, word.index);
      range.setEnd(node, word.index + word[0].length);
      if (new Set([...range.getClientRects()].filter((box) => box.width).map((box) => box.top)).size > 1) faults.push(`broken: ${word[0]}`);
    }
  }
  lines.sort((one, other) => one.box.top - other.box.top);
  lines.forEach((one, k) => {
    for (let j = k + 1; j < lines.length && lines[j].box.top < one.box.bottom - 0.35 * one.box.height; j++) {
      const other = lines[j], shared = Math.min(one.box.right, other.box.right) - Math.max(one.box.left, other.box.left);
      if (shared > 2 && one.node !== other.node) faults.push(`overlap: ${one.text} / ${other.text}`);
    }
  });
  for (const legend of document.querySelectorAll(".role-legend")) {
    const labels = [...legend.querySelectorAll(".role-legend-label")].map((label) => label.textContent);
    if (new Set(labels).size < labels.length) faults.push(`twin labels: ${labels}`);
  }
  if (document.documentElement.scrollWidth > innerWidth) faults.push("the page scrolls sideways");
  return [...new Set(faults)];
}
