"""`import-ck` on lists written for these tests."""

import pytest

from ck_support import emitted, error_of, invoke, result_of


def row(spec="Spec", tile="256, 128, 128, 32", ending=""):
    copy = "S<4, 64, 1>, S<1, 0, 2>, S<1, 0, 2>, 2, 8, 8, 0"
    return (
        "DeviceGemm_Xdl_CShuffleV3<Row, Col, Row, F16, F16, F16, F32, F16, PassThrough, "
        f"PassThrough, PassThrough, {spec}, {tile}, 8, 8, 32, 32, 2, 2, {copy}, {copy}, "
        f"1, 1, S<1, 32, 1, 8>, 8{ending}>"
    )


def listing(*rows, template="template <GemmSpecialization Spec>"):
    return f"{template}\nusing list = std::tuple<\n" + ",\n".join(rows) + "\n>;\n"


USES = """
#include "list.hpp"
constexpr auto Padded = GemmSpecialization::MNKPadding;
void add(List& instances) {
  add_device_operation_instances(instances, list<GemmSpecialization::Default>{});
  // add_device_operation_instances(instances, list<GemmSpecialization::MPadding>{});
  if (ck::get_device_name() != "gfx950") {
    add_device_operation_instances(instances, list<Padded>{});
  } else {
    add_device_operation_instances(instances, list<GemmSpecialization::KPadding>{});
  }
}
"""
ID = "ck_gemm_v3_f16_rcr_128x128x32_v1"


def imported(folder, text, *options):
    (folder / "list.hpp").write_bytes(text if isinstance(text, bytes) else text.encode())
    return result_of("import-ck", folder, "-o", folder / "spec.yaml", *options)


def ids(folder, *options):
    return {each["id"] for each in result_of("list", folder / "spec.yaml", *options)}


def test_a_row_stands_for_each_use_of_its_list_on_the_devices_that_get_it(tmp_path):
    (tmp_path / "uses.cpp").write_text(USES)
    report = imported(tmp_path, listing(row()))
    assert (report["instances"], report["rows"]) == (3, [])
    assert ids(tmp_path, "--target", "gfx90a") == {ID, f"{ID}_padding_mnk"}
    assert ids(tmp_path, "--target", "gfx950") == {ID, f"{ID}_padding_k"}

    spec = (tmp_path / "spec.yaml").read_text()
    result_of("import-ck", tmp_path / "uses.cpp", "-o", tmp_path / "spec.yaml")
    assert (tmp_path / "spec.yaml").read_text() == spec


def test_a_list_that_nothing_uses_takes_defaults_and_says_so(tmp_path):
    (reported,) = imported(tmp_path, listing(row()))["rows"]
    assert (reported["line"], reported["status"]) == (3, "assumed")
    assert ids(tmp_path) == {ID}


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace(", ", " ,\n\t/* a, b> */ "),
        lambda text: text.replace("Device", "::ck::tensor_operation::device::Device"),
        lambda text: text.replace("S<", "ck::Sequence<").replace("F16", "ck::half_t"),
        lambda text: text.replace("8, 0,", "8u, false,"),
        lambda text: "static constexpr ck::index_t kTile = 128;\n" + text.replace("128", "kTile"),
        lambda text: b"// Gr\xf6\xdfe\n" + text.encode(),
    ],
)
def test_other_spellings_give_the_same_instance(tmp_path, saved):
    assert imported(tmp_path, saved(listing(row("GemmSpecialization::Default"))))["rows"] == []
    assert ids(tmp_path) == {ID}


@pytest.mark.parametrize(
    ("bad", "status", "words"),
    [
        (row(tile="256, 2 * 64, 128, 32"), "unreadable", "found `* 64"),
        (row(tile="256, kTile, 128, 32"), "unreadable", "MPerBlock is kTile"),
        (row(tile="256, 128, 128"), "unreadable", "39 template arguments, not 40 to 46"),
        (row().replace("32, 32, 2", "32, 16, 2"), "unreadable", "NPerXDL is 16, against"),
        (row(ending=", " + "S<" * 99 + ">" * 99), "unreadable", "nest more than 32 deep"),
        (row(tile="256, 128, 128, 512"), "refused", "lds: the tiles"),
        (row(tile="128, 128, 128, 32"), "refused", "wave_count: "),
        ("DeviceGemmXdl<F16, 256>", "other_template", "no family"),
    ],
)
def test_a_bad_row_is_reported_with_its_line_and_spares_the_others(tmp_path, bad, status, words):
    text = listing(bad, row()).replace("Spec,", "GemmSpecialization::Default,")
    (reported,) = imported(tmp_path, text)["rows"]
    assert (reported["file"], reported["line"], reported["status"]) == ("list.hpp", 3, status)
    assert words in reported["why"] and ids(tmp_path) == {ID}
    printed = invoke("import-ck", tmp_path, "-o", tmp_path / "spec.yaml").stdout
    assert f"list.hpp:3: {status}: " in printed


def test_rows_that_are_switched_off_stay_out_unless_asked_for(tmp_path):
    off, on = (row(f"GemmSpecialization::{name}") for name in ("KPadding", "Default"))
    text = listing(f"#if 0 // too slow\n{off},\n#else\n{on}\n#endif", template="")
    assert [each["status"] for each in imported(tmp_path, text)["rows"]] == ["disabled"]
    assert ids(tmp_path) == {ID}
    imported(tmp_path, text, "--with-disabled")
    assert ids(tmp_path) == {ID, f"{ID}_padding_k"}


def test_aliases_that_never_end_are_refused_quickly(tmp_path):
    doubling = "".join(f"using T{n + 1} = ck::Tuple<T{n}, T{n}>;\n" for n in range(14))
    rows = [row(ending=", T14"), row(ending=", Ping"), row("GemmSpecialization::Default")]
    report = imported(tmp_path, f"{doubling}using Ping = Pong; using Pong = Ping;{listing(*rows)}")
    first, second = (each["why"] for each in report["rows"])
    assert "expands to over" in first and "more than 32 aliases" in second


def test_nothing_is_lost_and_an_empty_import_fails(tmp_path):
    spec = tmp_path / "spec.yaml"
    assert "no row that can be imported" in error_of("import-ck", tmp_path, "-o", spec)
    assert "cannot read" in error_of("import-ck", tmp_path / "gone", "-o", spec)
    (tmp_path / "list.hpp").write_bytes(b"\x7fELF\2\1\1\0")
    assert "list.hpp: not a text file" in error_of("import-ck", tmp_path, "-o", spec)
    assert not spec.exists()
    spec.write_text("mine")
    assert "did not write it" in error_of("import-ck", tmp_path, "-o", spec)
    assert spec.read_text() == "mine"


def test_a_files_name_stays_a_comment(tmp_path):
    (tmp_path / "a\n- {op: gemm} #.hpp").write_text(listing(row()))
    result_of("import-ck", tmp_path, "-o", tmp_path / "spec.yaml")
    assert ids(tmp_path) == {ID}


def test_generated_headers_import_as_the_same_instances(tmp_path):
    imported(tmp_path, listing(row(ending=", BlockGemmPipelineScheduler::Interwave")))
    result_of("generate", tmp_path / "spec.yaml", "-o", tmp_path / "out")
    result_of("import-ck", tmp_path / "out", "-o", tmp_path / "spec.yaml")
    assert ids(tmp_path) == set(emitted(tmp_path / "out")) == {f"{ID}_scheduler_interwave"}
