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
  const byRow = new Map(nodes.map((node) => [String(node.row), node]));
  const every = levels.reduce((count, level) => count + level.nodes, 0);
  let trail = [root];
  let shown;

  const isUnder = (node, parent) =>
    levels.indexOf(node.level) > levels.indexOf(parent.level) &&
    parent.level.columns.every((column) => node.ids[column] === parent.ids[column]);
  const below = () => nodes.filter((node) => isUnder(node, trail.at(-1)));

  // Every view has an address, so that it can be linked to and Back returns to it.
  const addressOf = (path) => `#node=${path.filter((node) => node !== root).map((node) => node.row).join("/")}`;
  const anchor = (content, path, properties) => element("a", content, { href: addressOf(path), ...properties });

  function follow() {
    const rows = location.hash.startsWith("#node=") ? location.hash.slice("#node=".length).split("/") : [];
    const path = [root, ...rows.map((row) => byRow.get(row)).filter(Boolean)];
    const parents = path.filter((node) => node.level !== leafLevel);
    if (!shown || parents.at(-1) !== trail.at(-1)) drillTo(parents);
    show(path.at(-1).future ? path.at(-1) : below()[0]);
    if (rows.length) byId("explorer").scrollIntoView();
  }

  function drillTo(path) {
    trail = path;
    const under = below();
    const offered = levels.filter((level) => under.some((node) => node.level === level));
    const splits = (level) => under.filter((node) => node.level === level).length > 2;
    byId("level").replaceChildren(...offered.map((level) => new Option(`By ${level.name}`, level.name)));
    byId("level").value = (offered.find(splits) ?? offered.at(-1))?.name;
    byId("search").value = "";
  }

  function remainder(listed) {
    const rest = (name, whole) => whole - listed.reduce((sum, node) => sum + node[name], 0);
    const parent = trail.at(-1);
    const series = rest("series", parent.series ?? shared.series);
    const value = parent.future ? about(Math.max(rest("value", parent.value), 0)) : "";
    const cells = [`${exactly(series)} more series, not listed`, value].map((text) => element("span", [text]));
    return series > 0 ? [element("p", cells, { className: "remainder" })] : [];
  }

  function searched(found) {
    const count = `${exactly(found.length)} found` + (found.length > MOST_LISTED ? `, of which ${MOST_LISTED} are listed` : "");
    const partial = `${count} among the ${exactly(nodes.length)} on this page. “shelfcast serve” searches all ${exactly(every)}.`;
    return nodes.length < every ? partial : `${count}.`;
  }

  function list() {
    const words = byId("search").value.toLowerCase().split(" ").filter(Boolean);
    const matches = (node) => words.every((word) => node.ids.join(" ").toLowerCase().includes(word));
    const found = words.length ? nodes.filter(matches) : below().filter((node) => node.level.name === byId("level").value);
    const listed = found.slice(0, MOST_LISTED);
    const lines = listed.map((node) => {
      const bar = element("i", [], { className: "bar" });
      bar.style.width = `${(100 * node.value) / found[0].value || 0}%`;
      const content = [element("span", [node.name]), element("span", [about(node.value)]), bar];
      const path = isUnder(node, trail.at(-1)) ? [...trail, node] : [node];
      return anchor(content, path, { ariaCurrent: String(node === shown) });
    });
    const heading = words.length ? searched(found) : `Forecast ${shared.money}, largest first`;
    byId("children").replaceChildren(element("small", [heading]), ...lines, ...(words.length ? [] : remainder(listed)));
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
    const causes = (shared.causes[node.row] ?? []).map((cause) => element("p", [cause], { className: "alert" }));
    byId("causes").replaceChildren(...causes);
    byId("command").textContent = ["shelfcast explain DIR", ...pairs].join(" ");
  }

  // The first `always` steps are drawn even where they are zero.
  function drawSteps(place, figure, steps, end, always) {
    const [trace] = figure.data;
    const label = (step, at) => (at && step >= 0.005 ? "+" : "") + about(step);
    Object.assign(trace, { x: [...steps, 0], text: [...steps.map(label), end] });
    trace.textposition = trace.text.map((text) => (text === "0" ? "outside" : "auto"));
    const kept = (_, at) => at < always || at === steps.length || steps[at] !== 0;
    for (const name of ["x", "y", "text", "textposition", "measure"]) trace[name] = trace[name].filter(kept);
    draw(place, figure);
  }

  function show(node) {
    shown = node;
    const crumb = (parent, place) => anchor([parent.name], trail.slice(0, place + 1));
    byId("trail").replaceChildren(...trail.filter((parent) => parent !== node).map(crumb));
    describe(node);
    const row = (span, place) => [span, ...node.scenarios[place].map(about)].map((cell) => element("td", [cell]));
    byId("scenarios").replaceChildren(...shared.spans.map((span, place) => element("tr", row(span, place))));
    const { fan, steps, order_steps } = structuredClone(shared);
    [node.history, ...node.future].forEach((values, place) => (fan.data[place].y = values));
    draw(byId("fan"), fan);
    drawSteps(byId("steps"), steps, node.steps, about(node.total), node.steps.length);
    byId("ordering").hidden = !node.order_steps;
    if (node.order_steps) drawSteps(byId("order-steps"), order_steps, node.order_steps, exactly(node.order), 4);
    list();
  }

  for (const label of document.querySelectorAll("[data-node]")) {
    const node = byRow.get(label.dataset.node);
    if (node) label.replaceWith(anchor([label.textContent], [node], { className: "link" }));
  }
  byId("level").onchange = byId("search").oninput = list;
  addEventListener("hashchange", () => location.hash.startsWith("#section") || follow());
  follow();
}

if (byId("explorer")) explore(JSON.parse(byId("explorer").dataset.shared), JSON.parse(byId("nodes").textContent));
