// Each table's filter, order and columns are kept in the history entry, so that Back restores them.
const state = history.state ?? {};
const remember = () => history.replaceState(state, "");
const plain = text => text.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");  // "LB-HR" finds lbhr
addEventListener("hashchange", remember);

for (const section of document.querySelectorAll("section.protocol")) {
  const own = state[section.id] ??= { filter: "", column: null, sign: 1, all: false };
  const [box, all] = section.querySelectorAll(".tools input");
  const body = section.querySelector(".sortable"), rows = [...body.rows];
  const headings = [...section.querySelectorAll("thead th")];

  function compare(...pair) {
    const [a, b] = pair.map(row => row.cells[own.column]);
    const [x, y] = [a.dataset.value, b.dataset.value];
    if (x === undefined) return own.sign * a.textContent.localeCompare(b.textContent);
    return x && y ? own.sign * (x - y) : !x - !y;  // empty cells go last
  }

  function show() {
    const words = own.filter.split(/\s+/).map(plain);
    for (const row of rows) row.hidden = !words.every(word => plain(row.dataset.words).includes(word));
    section.querySelector(".none").hidden = !own.filter || rows.some(row => !row.hidden);
    section.classList.toggle("all", own.all);
    for (const heading of headings) heading.removeAttribute("aria-sort");
    headings[own.column]?.setAttribute("aria-sort", own.sign > 0 ? "ascending" : "descending");
    if (own.column !== null) body.append(...[...rows].sort(compare));
  }

  function change(changes) {
    Object.assign(own, changes);
    remember();
    show();
  }

  box.addEventListener("input", () => change({ filter: box.value }));
  all.addEventListener("change", () => change({ all: all.checked }));
  headings.forEach((heading, column) => heading.addEventListener("click", () => {
    change({ column, sign: own.column === column ? -own.sign : 1 });
  }));
  box.value = own.filter;
  all.checked = own.all;
  show();
}
