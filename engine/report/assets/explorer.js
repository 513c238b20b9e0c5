// The drill-down. Users' text only ever goes into text nodes, and never to Plotly.

const byId = (id) => document.getElementById(id);
const exactly = new Intl.NumberFormat("en", { maximumFractionDigits: 2 }).format;
const about = (number) => (Math.abs(number) < 0.005 ? "0" : exactly(Number(number.toPrecision(3))));
const quoted = (word) => (/^[\w.,:=@+\/-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

function element(tag, content, properties = {}) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...content);
  return made;
}

function explore(shared, nodes) {
  const MOST_LISTED = 200;
  const leafLevel = shared.levels.at(-1);
  const levels = [...shared.levels].sort((a, b) => a.nodes - b.nodes);
  for (const node of nodes) {
    node.level = levels.find((level) => level.name === node.level);
    node.name = node.level.columns.map((column) => node.ids[column]).join(" · ") || "Total";
  }
  // A job need not forecast its total. The root is then only a place to drill down from.
  const root = nodes.find((node) => !node.level.columns.length) ?? { name: "All", level: { columns: [] } };
  let trail = [root];
  let shown;

  const isUnder = (node, parent) =>
    levels.indexOf(node.level) > levels.indexOf(parent.level) &&
    parent.level.columns.every((column) => node.ids[column] === parent.ids[column]);
  const below = () => nodes.filter((node) => isUnder(node, trail.at(-1)));

  function drillTo(path) {
    trail = path;
    const under = below();
    const offered = levels.filter((level) => under.some((node) => node.level === level));
    const splits = (level) => under.filter((node) => node.level === level).length > 2;
    byId("level").replaceChildren(...offered.map((level) => new Option(`By ${level.name}`, level.name)));
    byId("level").value = (offered.find(splits) ?? offered.at(-1))?.name;
    byId("search").value = "";
    show(trail.at(-1).future ? trail.at(-1) : under[0]);
  }

  function open(node) {
    if (node.level === leafLevel) show(node);
    else drillTo([...trail, node]);
  }

  function list() {
    const words = byId("search").value.toLowerCase().split(" ").filter(Boolean);
    const matches = (node) => words.every((word) => node.name.toLowerCase().includes(word));
    const found = below().filter(words.length ? matches : (node) => node.level.name === byId("level").value);
    const lines = found.slice(0, MOST_LISTED).map((node) => {
      const bar = element("i", [], { className: "bar" });
      bar.style.width = `${(100 * node.value) / found[0].value || 0}%`;
      const content = [element("span", [node.name]), element("span", [about(node.value)]), bar];
      return element("button", content, { onclick: () => open(node), ariaCurrent: String(node === shown) });
    });
    const heading = found.length ? `Forecast ${shared.money}, largest first` : "Nothing on this page matches.";
    byId("children").replaceChildren(element("small", [heading]), ...lines);
  }

  function describe(node) {
    const worth = shared.money === "value" ? `, worth ${about(node.value)}` : "";
    const facts = [`${about(node.total)} units expected over ${shared.horizon}${worth}.`];
    if (node.order != null) {
      const stock = node.on_hand == null ? "unknown stock" : exactly(node.on_hand);
      facts.push(`Order ${exactly(node.order)}, with ${stock} on hand and ${exactly(node.on_order)} on order.`);
    }
    const pairs = node.level.columns.map((column) => quoted(`${shared.columns[column]}=${node.ids[column]}`));
    byId("name").textContent = node.name;
    byId("facts").textContent = facts.join(" ");
    byId("command").textContent = ["shelfcast explain DIR", ...pairs].join(" ");
  }

  function show(node) {
    shown = node;
    const crumb = (parent, place) => element("button", [parent.name], { onclick: () => drillTo(trail.slice(0, place + 1)) });
    byId("trail").replaceChildren(...trail.filter((parent) => parent !== node).map(crumb));
    describe(node);
    const row = (span, place) => [span, ...node.scenarios[place].map(about)].map((cell) => element("td", [cell]));
    byId("scenarios").replaceChildren(...shared.spans.map((span, place) => element("tr", row(span, place))));
    const { fan, steps } = structuredClone(shared);
    [node.history, ...node.future].forEach((values, place) => (fan.data[place].y = values));
    const labels = node.steps.map((step, place) => (place && step >= 0.005 ? "+" : "") + about(step));
    Object.assign(steps.data[0], { x: [...node.steps, 0], text: [...labels, about(node.total)] });
    draw(byId("fan"), fan);
    draw(byId("steps"), steps);
    list();
  }

  function link(label, node) {
    const jump = () => {
      drillTo([root]);
      byId("level").value = leafLevel.name;
      show(node);
      byId("explorer").scrollIntoView();
    };
    label.replaceWith(element("button", [label.textContent], { className: "link", onclick: jump }));
  }

  const byRow = new Map(nodes.map((node) => [String(node.row), node]));
  for (const label of document.querySelectorAll("[data-node]")) {
    if (byRow.has(label.dataset.node)) link(label, byRow.get(label.dataset.node));
  }
  byId("level").onchange = byId("search").oninput = list;
  drillTo(trail);
}

if (byId("explorer")) explore(JSON.parse(byId("explorer").dataset.shared), JSON.parse(byId("nodes").textContent));
