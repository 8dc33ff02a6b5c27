"""The advice and the tables for choosing a method, from made-up metrics."""

import pandas as pd
import pytest
from support.made_up_results import CELL, row_of, write

from cefi.bench.report.pages.parts import choosing_part
from cefi.bench.report.render.canvas import Canvas
from cefi.bench.report.render.outline import Outline, Paragraph
from cefi.bench.report.render.printed import written
from cefi.bench.report.source import Source
from cefi.bench.report.table import Number, Table, row_id
from cefi.bench.report.views.leaks import membership
from cefi.bench.results import records
from cefi.bench.results.reader import load

SOLO, SOFT, INPUTS = ("solo", "none"), ("cefi", "soft_vote"), ("input_sharing", "soft_vote")
DEFAULT, RIVAL = ("cefi_auto", "none"), ("analytic", "ratio")


def shown(*folders):
    """The part's sentences, and its tables by their slugs."""
    part = choosing_part([Source(load(folders))], Canvas())
    paragraphs = [item for item in part.shown if isinstance(item, Paragraph)]
    said = " ".join(f"{one.lead} {''.join(map(written, one.parts))}" for one in paragraphs)
    items = Outline("", "", [], [part]).items
    return said, {item.slug: item for item in items if isinstance(item, Table)}


def scores(*folders):
    return {str(row[0]): row[1] for row in shown(*folders)[1]["methods"].rows}


def test_a_rival_that_wins_is_bold_and_a_method_that_shares_inputs_is_left_out(tmp_path):
    others = {RIVAL: 0.85, ("centralised", "none"): 0.95, INPUTS: 0.9}
    found = scores(write(tmp_path, accuracy=others))
    assert [method for method, score in found.items() if score.lead] == ["Analytic head"]
    assert [score.value for score in found.values()] == pytest.approx([0.5, 0.8, 0.73, 0.85])


@pytest.mark.parametrize(("seeds", "tied"), [((0, 1, 2), 2), ((0,), 0)])
def test_a_lead_inside_its_interval_is_a_tie_and_one_seed_decides_nothing(seeds, tied, tmp_path):
    close = {RIVAL: [0.83, 0.79, 0.81], ("cefi_plus", "ratio"): 0.5}
    found = scores(write(tmp_path, seeds, accuracy=close))
    assert [score.lead for score in found.values() if score.lead] == ["tied"] * tied


def test_methods_are_compared_only_in_the_cells_that_ran_them_all(tmp_path):
    easy = {SOLO: 0.9, SOFT: 0.97, RIVAL: 0.96}
    found = scores(write(tmp_path / "a"), write(tmp_path / "b", partition="skewed", accuracy=easy))
    means = [found[method].value for method in ("Solo", "CE-FI", "Analytic head")]
    assert means == pytest.approx([0.9, 0.97, 0.96])


def real_sites(folder, default_at_home=0.9, counts=(1, 1, 1), risks=None):
    """Two data sets. The default gains over all rows in one of them, and the rival in both."""
    own = {"solo": 0.9, "cefi_auto": default_at_home, "cefi_plus": 0.88}
    further = {(method, "none"): 0.51 for method in ("ds_fl", "fed_md", "fed_gh")} | {RIVAL: 0.9}
    folders = []
    for dataset, default, sent in (("heart", 0.52, 1e3), ("gas_drift", 0.8, 9e6)):
        cell = {"dataset": dataset, "shared_set": dataset, "partition": "natural"}
        accuracy = further | {DEFAULT: default}
        cell |= {"experiment": dataset, "training_bytes": sent}
        write(folder / dataset, accuracy=accuracy, counts=counts, **cell)
        metrics = pd.read_csv(folder / dataset / "metrics.csv")
        metrics["site_accuracy"] = metrics["method"].map(own).fillna(0.8)
        for column, by_method in (risks or {}).items():
            metrics[column] = metrics["method"].map(by_method).fillna(0.6)
        alone = metrics[metrics["method"] == "solo"]
        alone = alone.assign(method="cefi_auto", ablation="alone", variant="alone")
        pd.concat([metrics, alone]).to_csv(folder / dataset / "metrics.csv", index=False)
        folders.append(folder / dataset)
    return folders


def test_the_advice_follows_the_results_and_keeps_real_sites_apart(tmp_path):
    said, tables = shown(*real_sites(tmp_path))
    assert "your own data, choose cefi_auto, the default: " in said
    assert "any member's data, choose Analytic head, which gains +0.400" in said
    assert "+0.020 ± 0.000 of accuracy with 3 hospitals (where Analytic head gains +0.400" in said
    few = [str(row[0]) for row in tables["shortlist"].rows]
    assert len(few) == 6 and {"Solo", "CE-FI", "cefi_auto, without peers"} <= set(few)
    assert "your own data, stay alone" in shown(*real_sites(tmp_path, default_at_home=0.85))[0]


def test_real_sites_are_shown_by_auc_and_log_loss_where_the_results_have_them(tmp_path):
    assert "risks" not in shown(*real_sites(tmp_path))[1]
    risks = {"auc": {"cefi_auto": 0.7}, "site_log_loss": {"cefi_auto": 0.2}}
    said, tables = shown(*real_sites(tmp_path, counts=(19, 1), risks=risks))
    assert "+0.100 ± 0.000 of AUC with 3 hospitals" in said
    table = tables["risks"]
    rows = {(r[0], str(r[1])): dict(zip(table.titles, r, strict=True)) for r in table.rows}
    auc = rows["AUC", "cefi_auto, the default"]["3 hospitals: all"]
    loss = rows["Log loss", "cefi_auto, the default"]["3 hospitals: own"]
    assert (auc.value, loss.value) == pytest.approx((0.7, 0.2)) and auc.lead == loss.lead == "best"
    assert written(rows["AUC", "cefi_auto, without peers"]["3 hospitals: all"]) == "0.600"


def test_real_sites_with_frozen_encoders_are_shown_though_fewer_methods_ran(tmp_path):
    cell = {"experiment": "pacs", "dataset": "pacs", "shared_set": "pacs", "partition": "natural"}
    accuracy = {DEFAULT: 0.6, RIVAL: 0.6}
    pacs = write(tmp_path / "pacs", accuracy=accuracy, encoders="stand_in", **cell)
    metrics = pd.read_csv(pacs / "metrics.csv")
    metrics.assign(site_accuracy=0.9).to_csv(pacs / "metrics.csv", index=False)
    said, tables = shown(*real_sites(tmp_path), pacs)
    assert "+0.100 ± 0.000 of accuracy with 3 styles of picture" in said
    row = row_of(tables["methods"], "the default")
    assert (row["Real sites: all"], row["Frozen encoders at real sites: all"]) == ("0.660", "0.600")


def test_two_cells_of_the_same_sites_are_told_apart(tmp_path):
    cell = {"dataset": "heart", "shared_set": "heart", "partition": "natural"}
    whole = write(tmp_path / "a", **cell)
    small = write(tmp_path / "b", experiment="small_sites", marks="a subset", **cell)
    cells = {str(row[1]) for row in shown(whole, small)[1]["evidence-real-sites"].rows}
    assert {"Heart disease, 3 hospitals", "Heart disease, 3 hospitals (small sites)"} < cells


def test_a_fits_bytes_are_the_mean_of_the_cells_and_each_number_links_to_its_row(tmp_path):
    tables = shown(*real_sites(tmp_path))[1]
    assert row_of(tables["methods"], "the default")["A fit's bytes (real sites)"] == "4.5 MB"
    evidence = tables["evidence-real-sites"]
    rows = {f"#{row_id(evidence.slug, k)}": evidence.rows[at] for k, at in evidence.anchors.items()}
    for row in (*tables["methods"].rows, *tables["shortlist"].rows):
        for number in (entry for entry in row if isinstance(entry, Number)):
            there = rows[number.link]
            assert there[0] == str(row[0])
            assert number.value in [entry.value for entry in there if isinstance(entry, Number)]


def test_what_the_default_gives_away_is_its_worst_attack_beside_chance(tmp_path):
    usual = CELL | {"seed": 0, "method": "cefi_auto", "defence": "none", "attack": "lira"}
    found = usual | {"goal": "membership", "metric": "tpr_at_1%", "baseline": 0.01}
    copied = usual | {"goal": "extraction", "metric": "agreement", "baseline": 0.4}
    attacks = [
        found | {"value": 0.02},
        found | {"value": 0.05, "attack": "nearest_record", "shared_set": "made_up"},
        found | {"value": 0.9, "marks": "attack.planted=200", "sweep": "attack.planted=200"},
        found | {"value": 0.8, "ablation": "no_noise", "variant": "no_noise"},
        found | {"value": 0.3, "method": "cefi_plus"},
        *(copied | {"answers": count, "value": v} for count, v in ((10, 0.5), (100, 0.9))),
    ]
    records.write_table(write(tmp_path), "privacy", attacks)
    said, tables = shown(tmp_path)
    assert "5.0% of its records, where blind guessing would get 1.0%" in said
    assert "can copy a member's classifier" in said and "90.0% of queries, against 40.0%" in said
    listed = [(row[2], row[4]) for row in tables["default-leaks"].rows]
    assert listed == [("LiRA", ""), ("nearest record", ""), ("LiRA", "no noise"), ("LiRA", "")]
    (table,) = membership(load([tmp_path]).privacy, Canvas().names)
    for _, _, _, share, _ in tables["default-leaks"].rows[:3]:
        linked = table.rows[table.anchors[share.link.rpartition("--")[2]]]
        assert linked[-1].value == share.value
