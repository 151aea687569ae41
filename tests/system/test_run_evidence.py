"""`ndtune run` changes a launch only on evidence that the app's output stays as it is."""

import hashlib
import json

import pytest
from test_run import interposed, repeats


def second_run(ndtune, app):
    """The kernel's row in the second of two runs, which both print what the app prints alone."""
    alone = ndtune.call(*app).stdout
    for _ in range(2):
        output, _, (row,) = interposed(ndtune, *app)
        assert output == alone
    return row


def first_run(ndtune, app):
    output, _, (row,) = interposed(ndtune, *app)
    assert output == ndtune.call(*app).stdout
    return row


def test_a_variant_that_is_wrong_only_on_evolved_data_is_not_applied(ndtune):
    row = second_run(ndtune, repeats(value="x + 1 + (REWRITTEN && x > 15)", launches=70))
    assert "rewrite" not in (row["settings"] or {})
    assert ndtune.details("wrong")
    # Launches 1, 20 and 61.
    ((description,),) = ndtune.sql("SELECT description FROM kernel_versions")
    manifest = json.loads(description)["manifest"]
    assert manifest["args"][1]["value"] == [60]
    assert [data["launch"]["value"] for data in manifest["datasets"]] == [[19], [0]]


def test_a_variant_that_is_wrong_only_on_the_first_data_is_not_applied(ndtune):
    row = second_run(ndtune, repeats(value="x + 1 + (REWRITTEN && launch == 0)"))
    assert "rewrite" not in (row["settings"] or {})
    assert ndtune.details("wrong")


def test_a_kernel_is_left_alone_unless_the_tuner_gets_the_apps_own_output(ndtune):
    app = repeats(value="(int)((ulong)data >> 4) + launch")
    for _ in range(2):
        _, _, (row,) = interposed(ndtune, *app)
        assert (row["changed"], row["settings"]) == (0, None)
        assert "cannot reproduce the app's launch" in row["left_alone"]
    assert len(ndtune.sql("SELECT * FROM jobs")) == 1


def test_launches_that_write_only_zeros_verify_nothing(ndtune):
    row = first_run(ndtune, repeats(value="2 * x"))
    assert "nothing but zeros" in row["left_alone"]
    assert ndtune.sql("SELECT * FROM jobs") == []


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"options": "-cl-fast-relaxed-math"}, "-cl-fast-relaxed-math"),
        ({"options": "-DA=1 -cl-unsafe-math-optimizations"}, "-cl-unsafe-math-optimizations"),
        ({"head": "#pragma clang fp reassociate(on)"}, "the pragma reassociate"),
        ({"options": "-cl-std=CL3.0", "items": 4100, "local": [64]}, "groups are not uniform"),
        ({"head": '#if __has_include("a.h")\n#endif'}, "__has_include"),
    ],
)
def test_a_kernel_that_recorded_data_cannot_vouch_for_is_left_alone(ndtune, settings, reason):
    assert reason in first_run(ndtune, repeats(**settings))["left_alone"]
    assert ndtune.sql("SELECT * FROM kernel_versions") == []


def test_a_variant_is_built_from_the_headers_that_the_app_got(ndtune, monkeypatch):
    monkeypatch.chdir(ndtune.folder)
    for name, text in {
        "lib/amp.h": "#include <config.h>",
        "lib/config.h": "#define GAIN 1",
        "site/config.h": "#define GAIN 3",
    }.items():
        (ndtune.folder / name).parent.mkdir(exist_ok=True)
        (ndtune.folder / name).write_text(text)
    app = repeats(head="#include <amp.h>", value="x + GAIN", options="-I site -I lib")
    row = second_run(ndtune, app)
    assert (row["changed"], "rewrite" in row["settings"]) == (3, True)

    (ndtune.folder / "config.h").write_text("#define GAIN 5")
    assert "drivers differ" in first_run(ndtune, app)["left_alone"]


def test_what_release_0_2_recorded_is_kept_but_not_applied(ndtune):
    app = repeats()
    name = first_run(ndtune, app)["name"]
    # That release named a site by its source and geometry, and recorded no output.
    ((source,),) = ndtune.sql("SELECT description ->> 'source_hash' FROM kernel_versions")
    identity = f"advance{source} 4096x0x0 0x0x0 false"
    old = "advance-" + hashlib.sha256(identity.encode()).hexdigest()[:12]
    ndtune.sql(f"UPDATE kernels SET name = '{old}'")
    ndtune.sql(
        f"UPDATE kernel_versions SET name = '{old}', description = json_remove("
        f"replace(description, '{name}', '{old}'), '$.manifest.datasets',"
        " '$.manifest.args[0].expect')"
    )
    _, _, (row,) = interposed(ndtune, *app, options=["--no-tune"])
    assert (row["changed"], row["left_alone"]) == (0, "it has not been tuned")
    assert len(ndtune.sql("SELECT * FROM best")) == 1
