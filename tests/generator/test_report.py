"""`report`, in a real browser."""

import json
import shutil
from pathlib import Path

import pytest

from support import cli, need, need_compiler
from workspace import PLAIN, failure, ids, rows, run, spec, write

sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect

QUIET = (
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
)
MARKUP = "</script><img src=x onerror=alert(1)><!-- & 'é'"
GRID = f"""\
version: 1
family: grid
id: "{{tile_m}}x{{tile_n}}_d{{depth}}"
axes:
  tile_m: [16, 32, 64]
  tile_n: [16, 32, 64]
  depth: {{min: 1, max: 4000}}
derived:
  registers: tile_m + depth % 200
  lds_bytes: tile_n * 4 * (1 + depth % 250)
rules:
  area: {{check: tile_m * tile_n <= 2048, why: "{MARKUP}"}}
"""


@pytest.fixture(scope="module")
def browser():
    program = need(shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def open_report(browser):
    """The page may load nothing but itself, and may raise, log or pop up nothing."""
    page, surprises = browser.new_page(viewport={"width": 1280, "height": 900}), []
    for event in ("pageerror", "console", "dialog"):
        page.on(event, lambda what: surprises.append(what))
    page.on("request", lambda r: r.is_navigation_request() or surprises.append(r.url))

    def open_(*arguments):
        run("report", *arguments)
        page.goto(Path("report.html").resolve().as_uri())
        return settled(page)

    yield open_
    page.close()
    assert not surprises


def settled(page):
    expect(page.locator("body")).to_have_attribute("aria-busy", "false", timeout=30_000)
    return page


def cells(page, selector):
    return page.eval_on_selector_all(
        selector, "rows => rows.map(row => [...row.children].map(cell => cell.textContent))"
    )


def test_twenty_thousand_rows_filter_sort_and_scroll_with_few_elements(open_report):
    page = open_report(spec("{family: grid, where: tile_m >= tile_n}", family=GRID))
    expect(page.locator("#shown")).to_have_text("20,000 of 20,000")
    assert page.locator("*").count() < 2000
    page.locator("#instances").evaluate("table => table.scrollIntoView()")
    page.evaluate("document.getElementById('instances').scrollTop = 1e9")
    expect(page.get_by_text("grid_64x32_d4000", exact=True)).to_be_in_viewport(ratio=0.5)

    page.get_by_label("Filter").fill("32X depth > 3990 tile_n!=16")
    assert [row[0] for row in cells(page, "#body > div")] == [
        f"grid_32x32_d{depth}" for depth in range(3991, 4001)
    ]
    page.get_by_role("button", name="registers").click()
    assert cells(page, "#body > div")[0] == ["grid_32x32_d3999", "gfx942", "231", "32,000"]
    page.get_by_label("Filter").fill("deepth>3")
    expect(page.locator("#shown")).to_have_text("no column deepth")
    page.get_by_role("button", name="Clear").click()
    expect(page.locator("#shown")).to_have_text("20,000 of 20,000")


def test_the_tiles_the_rules_and_users_text(open_report):
    page = open_report(spec("{family: grid, depth: [1, 2], where: tile_m >= tile_n}", family=GRID))
    classes = page.eval_on_selector_all("#tiles td", "cells => cells.map(cell => cell.className)")
    assert classes == [
        *("has", "valid", "valid"),
        *("has", "has", "valid"),
        *("has", "has", "refused"),
    ]
    assert page.locator("#tiles .refused").get_attribute("title").endswith(f"area: {MARKUP}")
    assert cells(page, "#rules tr")[1:] == [
        ["grid", "where", "6", "tile_m >= tile_n"],
        ["grid", "area", "2", MARKUP],
    ]
    assert page.locator("img").count() == 0 and page.locator("#roofline-card").is_hidden()
    page.locator("#tiles button").last.click()
    assert [row[0] for row in cells(page, "#body > div")] == ["grid_64x32_d1", "grid_64x32_d2"]


def test_a_built_folder_with_bench_results(open_report):
    need_compiler("gfx942")
    entry = "{family: plain_gemm, dtype: f16, layout: rcr, threads: [32, 64, 128]}"
    cli("build", spec(entry, family=PLAIN), "-o", "out")
    Path("spec.yaml").unlink()
    built = rows("list", "out")
    results = [
        {"name": MARKUP, "us": 9, "tflops": 4.3, "gbps": 2150, "instance": built[0]["id"]},
        {"name": "large", "us": 9, "tflops": 250, "gbps": 100, "instance": built[1]["id"]},
    ]
    write("bench.json", json.dumps(results))
    write("bench.csv", f"name;us;tflops;gbps;instance\r\nsaved;9;1,5;1000;{built[0]['id']}\r\n")
    page = open_report(
        "out", "--bench", "bench.json", "--bench", "bench.csv", "--peak-tflops", 1000
    )

    assert [(row[0], int(row[3])) for row in cells(page, "#body > div")] == [
        (row["id"], row["resources"]["registers"]) for row in built
    ]
    expect(page.locator("#resources")).to_contain_text("limits: 512, 64 KiB")
    dot, limit = (page.locator(f"#resources {s}").first for s in ("circle", ".limit"))
    left, width = (limit.evaluate(f"path => path.getBBox().{side}") for side in ("x", "width"))
    share = (float(dot.get_attribute("cx")) - left) / width
    assert share == pytest.approx(built[0]["resources"]["registers"] / 512, abs=1e-3)
    assert cells(page, "#rules tr")[1][:3] == ["plain_gemm", "whole_waves", "1"]
    titles, cost = cells(page, "#costs tr")
    assert cost[:3] == ["gfx942", "plain_gemm", "2"]
    assert ("measured" in titles) == Path("out/.tilewright-build/.ninja_log").exists()

    assert page.locator("#roofline circle").count() == 3
    assert [(row[0], row[-1]) for row in cells(page, "#results tr")[1:]] == [
        (f"● {MARKUP}", "50%"),
        ("● large", "25%"),
        ("● saved", "23%"),
    ]
    page.set_viewport_size({"width": 400, "height": 800})
    page.wait_for_timeout(100)
    assert settled(page).evaluate("document.documentElement.scrollWidth") <= 400

    Path("moved").mkdir()
    for file in ("libkernels.so", "kernels.gfx942.pack", "manifest.json", "manifest.py"):
        shutil.copy(Path("out", file), "moved")
    page = open_report("moved", "--bench", "bench.json")
    expect(page.locator("#resources")).to_contain_text("limits: 512, 64 KiB")
    assert page.locator("#rules").is_hidden() and page.locator("#roofline circle").count() == 2
    write("moved/manifest.json", Path("out/manifest.json").read_text().replace("gfx942", "mine"))
    page = open_report("moved", "--bench", "bench.json")
    assert page.locator("#resources circle").count() and not page.locator(".limit").count()


def test_a_result_without_operations_is_set_against_the_memory_roof(open_report):
    path = spec("family: toy")
    result = {"name": "norm", "us": 9, "tflops": None, "gbps": 500, "instance": ids(path)[0]}
    write("bench.json", json.dumps([result]))
    write("bench.csv", f"name,us,tflops,gbps,instance\nnorm,9,,500,{result['instance']}\n")
    for file in ("bench.json", "bench.csv"):
        page = open_report(path, "--bench", file, "--peak-gbps", 2000)
        assert cells(page, "#results tr")[1][2:] == ["", "500", "25%"]


def test_only_a_report_is_replaced_and_slips_get_a_message():
    path = spec("family: toy")
    run("report", path, "-o", "new/r.html")
    first = Path("new/r.html").read_bytes()
    run("report", path, "-o", "new/r.html")
    assert Path("new/r.html").read_bytes() == first
    assert "is no report" in failure("report", path, "-o", path) and ids(path)
    assert "is a folder" in failure("report", path, "-o", "new")
    assert "need --bench" in failure("report", path, "--peak-gbps", 1)
    for text, words in (
        ("name  us  tflops\n", "--format json"),
        ("[1]", "--format json"),
        ("name,us,tflops,gbps,instance\nrow,1,nan,1,x\n", "row: a time or a rate is not positive"),
        ("name,us,tflops,gbps,instance\nrow,1,1,1,other\n", "none of the timed instances"),
    ):
        assert words in failure("report", path, "--bench", write("bench.txt", text))
