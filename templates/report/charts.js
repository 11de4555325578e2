const MARGIN = { left: 52, right: 22, top: 24, bottom: 34 };

function linearAxis(title, limit, largest) {
  const end = Math.max(limit, largest) * 1.06;
  const step = 2 ** Math.ceil(Math.log2(end / 6));
  const ticks = Array.from({ length: Math.floor(end / step) + 1 }, (_, index) => index * step);
  return { title, ticks, share: (value) => value / end };
}

function logAxis(title, values) {
  const logs = values.map(Math.log10).sort(order);
  const [low, high] = [logs[0] - 0.25, logs.at(-1) + 0.25];
  const ticks = [];
  for (let power = Math.floor(low); power <= high; ++power) {
    for (const digit of high - low < 2.5 ? [1, 2, 5] : [1]) ticks.push(digit * 10 ** power);
  }
  const share = (value) => (Math.log10(value) - low) / (high - low);
  const inside = ticks.filter((tick) => share(tick) >= 0 && share(tick) <= 1);
  return { title, ticks: inside, share, least: 10 ** low, greatest: 10 ** high };
}

const tickText = (tick) => (tick < 1 ? short(tick) : whole(tick));

// `marks` gets the functions from values to pixels.
function plot(width, height, title, across, up, marks) {
  const [left, right, top, bottom] = [MARGIN.left, width - MARGIN.right, MARGIN.top, height - MARGIN.bottom];
  const x = (value) => left + across.share(value) * (right - left);
  const y = (value) => bottom - up.share(value) * (bottom - top);
  const centred = { "text-anchor": "middle" };
  return svg(
    "svg",
    { width, height, role: "img", "aria-label": `${title}: ${up.title} against ${across.title}` },
    svg("text", { x: left, y: 13, class: "title" }, title),
    across.ticks.flatMap((tick) => [
      svg("line", { x1: x(tick), x2: x(tick), y1: top, y2: bottom, class: "grid" }),
      svg("text", { x: x(tick), y: bottom + 14, ...centred }, tickText(tick)),
    ]),
    up.ticks.flatMap((tick) => [
      svg("line", { x1: left, x2: right, y1: y(tick), y2: y(tick), class: "grid" }),
      svg("text", { x: left - 6, y: y(tick) + 4, "text-anchor": "end" }, tickText(tick)),
    ]),
    svg("text", { x: (left + right) / 2, y: height - 4, ...centred }, across.title),
    svg("text", { transform: `translate(11 ${(top + bottom) / 2}) rotate(-90)`, ...centred }, up.title),
    marks(x, y),
  );
}

const MOST_DOTS = 400;

function resourcePlot(target, rows, width) {
  const [registers, lds, spills] = ["registers", "lds_bytes", "spills"].map(reader);
  const isKnown = data.limits[target] !== null;
  const limits = data.limits[target] ?? { registers: 8, lds_bytes: 8192 }; // only to span the axes
  const hasRegisters = rows.some((row) => registers(row) !== null);
  const [name, limit] = hasRegisters ? ["registers", limits.registers] : ["threads", 1024];
  const across = reader(name);
  const known = rows.filter((row) => across(row) !== null && lds(row) !== null);
  const ldsLimit = limits.lds_bytes / 1024;
  const axes = [
    linearAxis(name, limit, most(known, across)),
    linearAxis("LDS, KiB", ldsLimit, most(known, lds) / 1024),
  ];

  function dots(x, y) {
    // Instances that would be drawn on top of each other share a dot.
    let groups = groupBy(known, (row) => `${across(row)} ${lds(row)}`);
    const cell = (row) => 1000 * Math.round(x(across(row)) / 9) + Math.round(y(lds(row) / 1024) / 9);
    if (groups.size > MOST_DOTS) groups = groupBy(known, cell);
    const fullest = most([...groups.values()], (members) => members.length);
    return [...groups.values()].map((members) => {
      const spilling = members.filter(spills).length;
      const conditions = [`target=${target}`, ...spanOf(name, members), ...spanOf("lds_bytes", members)];
      const title = [
        members.length === 1 ? data.ids[members[0]] : plural(members.length, "instance"),
        conditions.slice(1).join(" "),
        ...(spilling ? [`${whole(spilling)} with spills`] : []),
      ];
      return svg(
        "circle",
        {
          cx: x(across(members[0])),
          cy: y(lds(members[0]) / 1024),
          r: 2 + 4 * Math.sqrt(members.length / Math.max(fullest, 8)),
          class: spilling ? "danger" : "",
          onclick: () => toggleConditions(conditions),
        },
        svg("title", {}, title.join("\n")),
      );
    });
  }

  if (!isKnown) return plot(width, 280, target, ...axes, dots);
  return plot(width, 280, target, ...axes, (x, y) => [
    svg("path", { class: "limit", d: `M${x(0)} ${y(ldsLimit)}H${x(limit)}V${y(0)}` }),
    svg(
      "text",
      { x: x(limit), y: 13, "text-anchor": "end", class: "limit-label" },
      `limits: ${whole(limit)}, ${short(ldsLimit)} KiB`,
    ),
    ...dots(x, y),
  ]);
}

function spanOf(name, rows) {
  const values = rows.map(reader(name)).sort(order);
  const [low, high] = [values[0], values.at(-1)];
  return low === high ? [`${name}=${low}`] : [`${name}>=${low}`, `${name}<=${high}`];
}

function drawResources(rows) {
  byId("resources-card").hidden = !valuesOf("lds_bytes").length;
  const sources = {
    built: "As the compiler reported them; red dots spill. Emulated kernels have no registers.",
    generated: "Registers are known once the folder is built.",
    spec: "The families' own estimates. A built folder gives the compiler's figures.",
  };
  const hint = sources[data.stage];
  const hasEmulated = Object.keys(data.limits).some((target) => target.startsWith("emu-"));
  show("resources-hint", hasEmulated ? hint : hint.replace(/ Emulated.*/, ""));
  const targets = [...groupBy(rows, reader("target"))];
  show("resources", targets.map(() => html("div")));
  const boxes = [...byId("resources").children];
  const widths = boxes.map((box) => box.clientWidth);
  targets.forEach(([target, own], index) => boxes[index].append(resourcePlot(target, own, widths[index])));
}

function drawRoofline() {
  const { target, emulated, tflops, gbps, series } = data.roofline;
  byId("roofline-card").hidden = false;
  const intensityOf = (result) => (1000 * result.tflops) / result.gbps;
  const roofAt = (intensity) => Math.min(tflops.rate, (intensity * gbps.rate) / 1000);
  const results = series.flatMap((each, index) =>
    each.results.map((result) => ({ ...result, colour: `color: var(--series-${index % 4})` })),
  );
  // Without a count of operations, a result has no place in the plot, and memory is its roof.
  const counted = results.filter((result) => result.tflops !== null);
  const ridge = (1000 * tflops.rate) / gbps.rate;
  const across = logAxis("operations per byte", [ridge, ...counted.map(intensityOf)]);
  const up = logAxis("TFLOP/s", [tflops.rate, roofAt(across.least), ...counted.map((r) => r.tflops)]);

  const marks = (x, y) => [
    svg("polyline", {
      class: "roof",
      points: [across.least, ridge, across.greatest].map((at) => `${x(at)},${y(roofAt(at))}`).join(" "),
    }),
    ...counted.map((result) =>
      svg(
        "circle",
        { cx: x(intensityOf(result)), cy: y(result.tflops), r: 4, style: result.colour },
        svg("title", {}, `${result.name}\n${result.instance}\n${result.tflops} TFLOP/s, ${result.gbps} GB/s`),
      ),
    ),
  ];
  byId("roofline").hidden = !counted.length;
  if (counted.length) show("roofline", plot(byId("roofline").clientWidth, 400, target, across, up, marks));
  show(
    "roofline-hint",
    emulated ? html("span", { class: "danger" }, "These ran on the CPU, and say nothing about a GPU. ") : "",
    counted.length
      ? `Roofs: ${short(tflops.rate)} TFLOP/s (${tflops.source === "nominal" ? "nominal, for 16-bit matrix instructions" : tflops.source}) and`
      : "Roof:",
    ` ${short(gbps.rate)} GB/s (${gbps.source}).`,
    series.map((each, index) => html("span", { style: `color: var(--series-${index % 4})` }, ` ● ${each.name}`)),
  );
  const share = (result) =>
    result.tflops === null ? result.gbps / gbps.rate : result.tflops / roofAt(intensityOf(result));
  drawList("results", results, [
    ["problem", "name", (r) => html("span", { title: r.instance }, html("span", { style: r.colour }, "● "), r.name)],
    ["µs", "number", (r) => short(r.us)],
    ["TFLOP/s", "number", (r) => (r.tflops === null ? "" : short(r.tflops))],
    ["GB/s", "number", (r) => short(r.gbps)],
    ["of the roof", "number bar", (r) => `${Math.round(100 * share(r))}%`, share],
  ]);
}
