const table = new InstanceTable();
let pendingCharts;

function drawSummary() {
  const figure = (name, value, kind = "") =>
    html("div", { class: kind }, html("dt", {}, name), html("dd", {}, value));
  const spilling = rowsThatPass([termOf("spills", ">", "0")]).length;
  const stages = { spec: "Spec", generated: "Generated library", built: "Built library" };
  const targets = Object.keys(data.limits).join(", ");
  show("subtitle", `${stages[data.stage]} for ${targets} · Tilewright ${data.release}`);
  show(
    "summary",
    figure("instances", whole(data.ids.length)),
    figure("families", whole(valuesOf("family").length)),
    data.removed ? figure("removed by rules", compact(sum(data.removed, (each) => each.at(-1)))) : "",
    valuesOf("spills").length ? figure("with spills", whole(spilling), spilling ? "danger" : "") : "",
    data.costs.length ? figure("CPU to compile, estimated", duration(sum(data.costs, (c) => c.estimated))) : "",
  );
}

function update() {
  const terms = readTerms();
  const rows = rowsThatPass(terms);
  const stranger = terms.find(({ name }) => name !== "id" && !columns.has(name));
  byId("shown").className = stranger ? "danger" : "";
  show("shown", stranger ? `no column ${stranger.name}` : `${whole(rows.length)} of ${whole(data.ids.length)}`);
  table.setRows(rows);
  // The table follows each key at once, and the rest when the typing pauses.
  clearTimeout(pendingCharts);
  document.body.ariaBusy = "true";
  pendingCharts = setTimeout(() => {
    drawTiles(terms);
    drawResources(rows);
    drawRules(terms);
    drawCosts(terms);
    document.body.ariaBusy = "false";
  }, pendingCharts ? 80 : 0);
}

function drawAll() {
  update();
  if (data.roofline) drawRoofline();
}

addChoices();
drawSummary();
drawAll();
byId("filter").addEventListener("input", update);
byId("filter").addEventListener("reset", () => setTimeout(update)); // once the fields are empty
byId("filter").addEventListener("submit", (event) => event.preventDefault());

let drawnWidth = innerWidth;
addEventListener("resize", () => {
  if (innerWidth !== drawnWidth) drawAll();
  drawnWidth = innerWidth;
});
