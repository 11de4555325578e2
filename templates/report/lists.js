const MOST_LINES = 2000;

// A column is its title, its class, its content, and for a bar how full that is.
function drawList(id, records, fields) {
  const cell = ([, kind, contentOf, shareOf], record) => {
    const style = shareOf ? { style: `--share: ${100 * shareOf(record)}%` } : {};
    return html("td", { class: kind, ...style }, contentOf(record));
  };
  const titles = fields.map(([title, kind]) => html("th", { class: kind.includes("number") ? "number" : "" }, title));
  const lines = records.slice(0, MOST_LINES).map((record) => html("tr", {}, fields.map((field) => cell(field, record))));
  const rest = records.length ? `and ${whole(records.length - MOST_LINES)} more` : "none";
  if (lines.length < records.length || !records.length) {
    lines.push(html("tr", {}, html("td", { class: "prose", colspan: fields.length }, rest)));
  }
  show(id, html("tr", {}, titles), lines);
}

function drawRules(terms) {
  byId("rules-card").hidden = !data.removed;
  const records = (data.removed ?? [])
    .map(([target, family, rule, why, count]) => ({ target, family, rule, why, count }))
    .filter(({ target, family }) => recordPasses(terms, { target, family }));
  const rules = [...groupBy(records, ({ family, rule, why }) => `${family} ${rule} ${why}`).values()]
    .map((same) => ({ ...same[0], count: sum(same, (each) => each.count) }))
    .sort((a, b) => b.count - a.count);
  drawList("rules", rules, [
    ["family", "", (r) => r.family],
    ["rule", "", (r) => r.rule],
    ["removed", "number bar", (r) => whole(r.count), (r) => r.count / rules[0].count],
    ["why", "prose", (r) => r.why],
  ]);
}

function drawCosts(terms) {
  const isMeasured = data.costs.some((cost) => "measured" in cost);
  const costs = data.costs
    .filter(({ target, family }) => recordPasses(terms, { target, family }))
    .sort((a, b) => b.estimated - a.estimated);
  const largest = most(costs, (cost) => Math.max(cost.estimated, cost.measured ?? 0));
  const timeField = (name) => [
    name,
    "number bar",
    (cost) => (name in cost ? duration(cost[name]) : ""),
    (cost) => (cost[name] ?? 0) / largest,
  ];
  const measured = " Measured is the last build's clock time, so a cache or a busy machine shows in it.";
  show("costs-hint", `On one core, without the host runtime.${isMeasured ? measured : ""}`);
  drawList("costs", costs, [
    ["target", "", (cost) => cost.target],
    ["family", "", (cost) => cost.family],
    ["kernels", "number", (cost) => whole(cost.kernels)],
    timeField("estimated"),
    ...(isMeasured ? [timeField("measured")] : []),
  ]);
}
