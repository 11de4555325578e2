"""A family's expressions mean the same in the generated C++ as in Python."""

import itertools
import math
import subprocess
from pathlib import Path

import yaml

from support import ROOT, cli, write_spec
from tilewright import paths

EXPRESSIONS = [
    "(m - 7) // (n - 20) + (m - 7) % (n - 20) * 100",
    "(m - 7) // width + 100 * ((m - 7) % width) + (0 - n) // 3",
    "ceil_div(m - 7, width) + 100 * ceil_div(n, -3)",
    "gcd(m - 7, n * width) + 100 * abs(n - m) - -m + +n",
    "min(m, n, width) + 100 * max(m - 9, -2, n - m) + min(m / 4, 2)",
    "m / 4 + n * 0.125 - (m - n) / (width + 0.5) + abs(1.5 - m) + 1e-3",
    "(2 < m <= n) + 2 * (m != n) + 4 * (not m) + 8 * (not m > n) - (m == 1)",
    "(m in (1, width, n)) + 2 * (n not in [0, 5]) + max(m > 1, n > 1)",
    "(m > 4 and n < 9 or m == 0 and dtype == 'f32') + 2 * (layout[0] == 'c' or n > 3)",
    "m if m > n else n / 2 if width > 3 else -1",
    "m * 2**40 + n * 2**31 + sizeof(dtype) * target.wave_size",
    "(100 // m if m > 0 else 0) + doubled + (10 if wide else 0)",
]
WHY = 'quote " slash \\ percent %s %n trigraph ??/ comment */ {{ 7 * 7 }} ${HOME} größe 1'
SIZES = list(itertools.product([0, 1, 3, 5, 7, 8, 19], repeat=2))


def in_python(expression, m, n, width):
    class target:
        wave_size = 64

    names = {"m": m, "n": n, "width": width, "dtype": "f32", "layout": "rcr", "target": target}
    names |= {"doubled": 2 * m + width, "wide": n > width, "gcd": math.gcd, "sizeof": lambda _: 4}
    return eval(expression, names | {"ceil_div": lambda a, b: math.ceil(a / b)})


def test_generated_cpp_agrees_with_python(tmp_path):
    chosen = " else ".join(f"({text}) if case == {n}" for n, text in enumerate(EXPRESSIONS))
    family = {
        **{"version": 1, "family": "sums", "op": "gemm", "template": "empty.j2"},
        "id": "{dtype}_{out_dtype}_{layout}_{case}_{width}",
        "axes": {"dtype": "f32", "out_dtype": "f32", "layout": "rcr", "width": [3, 8]}
        | {"case": {"min": 0, "max": len(EXPRESSIONS) - 1}},
        "derived": {"doubled": "2 * m + width", "wide": "n > width"},
        "requires": {"fits": {"check": "wide or m % width == 0", "why": WHY}},
        "launch": {"threads": 64, "lds_bytes": 0, "blocks": 1, "cost": f"{chosen} else 0"},
    }
    (tmp_path / "sums.yaml").write_text(yaml.safe_dump(family))
    (tmp_path / "empty.j2").write_text("")
    spec = write_spec(tmp_path, [{"family": "sums"}], families=["sums.yaml"])
    cli("generate", spec, "-o", tmp_path / "out")
    subprocess.run(
        [
            *("c++", "-std=c++17", "-Wall", "-Werror", f"-I{paths.INCLUDE}", f"-I{ROOT}/runtime"),
            f"-I{tmp_path}/out/src",
            *(tmp_path / "out/src/table.cpp", Path(__file__).with_name("evaluate_table.cpp")),
            *("-o", tmp_path / "evaluate"),
        ],
        check=True,
    )
    sizes = "\n".join(f"{m} {n}" for m, n in SIZES)
    lines = subprocess.check_output([tmp_path / "evaluate"], input=sizes, text=True).splitlines()
    assert len(lines) == len(SIZES) * len(EXPRESSIONS) * 2
    for line in lines:
        instance_id, m, n, cost, why = line.split("\t")
        m, n, case, width = map(int, [m, n, *instance_id.split("_")[-2:]])
        expected = in_python(EXPRESSIONS[case], m, n, width)
        assert math.isclose(float(cost), expected, rel_tol=1e-15), line
        assert why == ("" if n > width or m % width == 0 else WHY)
