// @ts-check
// Sorts and filters the tables, and opens a node to its pods. The page reads without it.
// Names reach the page only through textContent.
"use strict";

/** A shorter table needs no filter. */
const MIN_FILTERED = 8;
/** @type {Record<string, number>} */
const SIZES = { "": 1, m: 1e-3, B: 1, Ki: 2 ** 10, Mi: 2 ** 20, Gi: 2 ** 30 };
/** @type {Record<string, number>} */
const AGES = { s: 1, m: 60, h: 3600, d: 86400 };
const FIGURE = /^~?(\d+(?:\.\d+)?)(m|B|Ki|Mi|Gi|s|h|d)?(?![\w:-])/;
const collator = new Intl.Collator("en", { numeric: true });

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} text
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function element(tag, text = "") {
  const made = document.createElement(tag);
  made.textContent = text;
  return made;
}

/**
 * Puts a cell's content into a button, which the keyboard can reach.
 * @param {Element} cell
 * @returns {HTMLButtonElement}
 */
function asButton(cell) {
  const button = element("button");
  button.type = "button";
  button.append(...cell.childNodes);
  cell.append(button);
  return button;
}

/**
 * A number for each text, or null unless the column holds figures. "-" is below them all.
 * @param {string[]} texts
 * @returns {number[] | null}
 */
function figures(texts) {
  const found = texts.map((text) => FIGURE.exec(text));
  if (!found.some(Boolean) || !found.every((it, at) => it || /^-?$/.test(texts[at]))) return null;
  // "5m" is five minutes beside "2h", and five millicores anywhere else.
  const units = found.some((it) => it && /[shd]/.test(it[2] ?? "")) ? AGES : SIZES;
  return found.map((it) => (it ? Number(it[1]) * (units[it[2] ?? ""] ?? 1) : -1));
}

/**
 * Each click on a title goes on to the next order: one way, the other, and as it was.
 * @param {HTMLTableElement} table
 * @returns {void}
 */
function makeSortable(table) {
  const titles = [...table.querySelectorAll("thead tr:last-child th")];
  /** @type {WeakMap<Element, number>} */
  const places = new WeakMap();
  titles.forEach((title, column) => {
    if (!title.textContent) return;
    const orders = title.className ? ["ascending", "descending"] : ["descending", "ascending"];
    asButton(title).addEventListener("click", () => {
      const order = orders[orders.indexOf(title.getAttribute("aria-sort") ?? "") + 1];
      titles.forEach((it) => it.removeAttribute("aria-sort"));
      if (order) title.setAttribute("aria-sort", order);
      for (const body of table.tBodies) {
        const rows = [...body.rows].filter((row) => row.querySelector("td"));
        rows.forEach((row, at) => places.has(row) || places.set(row, at));
        const texts = rows.map((row) => row.cells[column]?.textContent?.trim() ?? "");
        const numbers = figures(texts);
        const sign = order ? (order === "ascending" ? 1 : -1) : 0;
        /** @type {(a: number, b: number) => number} */
        const compare = (a, b) =>
          sign * (numbers ? numbers[a] - numbers[b] : collator.compare(texts[a], texts[b])) ||
          (places.get(rows[a]) ?? 0) - (places.get(rows[b]) ?? 0);
        // Rows move far faster while they are out of the page.
        const subheadings = [...body.rows].filter((row) => !row.querySelector("td"));
        body.replaceChildren(...subheadings);
        body.append(...[...rows.keys()].sort(compare).map((at) => rows[at]));
      }
    });
  });
}

/**
 * A row stays if it has every word that was typed.
 * @param {HTMLTableElement} table
 * @returns {void}
 */
function addFilter(table) {
  const rows = [...table.querySelectorAll("tr")].filter((row) => row.matches("tbody tr:has(td)"));
  if (rows.length < MIN_FILTERED) return;
  const [bar, input, status] = [element("div"), element("input"), element("output", `${rows.length} rows`)];
  bar.className = "filter";
  Object.assign(input, { type: "search", placeholder: "Filter", spellcheck: false });
  input.setAttribute("aria-label", `Filter: ${table.parentElement?.getAttribute("aria-label")}`);
  /** @type {string[] | undefined} */
  let texts;
  input.addEventListener("input", () => {
    const words = input.value.toLowerCase().split(/\s+/);
    const all = (texts ??= rows.map((row) => [...row.cells].map((it) => it.textContent).join(" ").toLowerCase()));
    rows.forEach((row, at) => (row.hidden = !words.every((word) => all[at].includes(word))));
    const shown = rows.filter((row) => !row.hidden).length;
    status.textContent = shown === rows.length ? `${shown} rows` : `${shown} of ${rows.length} rows`;
  });
  bar.append(input, status);
  table.parentElement?.before(bar);
}

/**
 * @param {string} id of a template that pod_data.rs has filled
 * @returns {string[]}
 */
function lines(id) {
  const template = /** @type {HTMLTemplateElement} */ (document.getElementById(id));
  return (template.content.textContent ?? "").split("\n");
}

/**
 * @param {string} node
 * @returns {string[][]} the cells of each of its pods
 */
function podsOn(node) {
  const [names, rows] = [lines("pod-names"), lines("pod-rows")];
  const pods = [];
  for (let at = rows.indexOf(node) + 1; at > 0 && rows[at]?.includes("\t"); at++) {
    const [start, rest, ...cells] = rows[at].split("\t");
    pods.push([names[Number(start)] + rest, ...cells]);
  }
  return pods;
}

/**
 * @param {HTMLDialogElement} dialog
 * @returns {void}
 */
function makeNodesOpen(dialog) {
  const [title, body, code] = ["h2", "tbody", "code"].map((it) => /** @type {HTMLElement} */ (dialog.querySelector(it)));
  const command = code.textContent ?? "";
  for (const cell of document.querySelectorAll("#nodes tbody td:first-child")) {
    asButton(cell).dataset.node = cell.textContent ?? "";
  }
  document.getElementById("nodes")?.classList.add("opens");
  document.getElementById("nodes")?.addEventListener("click", ({ target }) => {
    const node = /** @type {Element} */ (target).closest("[data-node]")?.getAttribute("data-node");
    if (!node) return;
    const pods = podsOn(node);
    title.textContent = `${node}: ${pods.length} ${pods.length === 1 ? "pod" : "pods"}`;
    // A forged name must not become part of a command that someone pastes.
    code.textContent = /^\w[\w.-]*$/.test(node) ? command.replace("--pods NODE", `--pods ${node}`) : command;
    dialog.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
    body.replaceChildren();
    for (const cells of pods) {
      const row = body.appendChild(element("tr"));
      row.append(...cells.map((it) => element("td", it)));
      row.cells[0].className = "n";
    }
    dialog.showModal();
  });
  dialog.querySelector(".top button")?.addEventListener("click", () => dialog.close());
}

for (const table of document.querySelectorAll("table")) {
  makeSortable(table);
  addFilter(table);
}
const pods = document.querySelector("dialog");
if (pods) makeNodesOpen(pods);
